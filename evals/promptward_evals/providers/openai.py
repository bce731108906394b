"""OpenAI's chat completions, and every server that imitates them."""

import json
import os
from typing import Any

from promptward.content.prompt import Prompt, Request
from promptward.errors import InvalidInput
from promptward.results.samples import Result, Transcript
from promptward_evals.providers.faults import classify
from promptward_evals.providers.http import CallFailed, Endpoint
from promptward_evals.providers.pricing import price_list
from promptward_evals.providers.provider import Reply

_DEFAULT_BASE_URL = "https://api.openai.com/v1"
_ACCOUNT_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
_compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class OpenAIChat:
    capacity: int | None = None

    def __init__(self, model_id: str) -> None:
        key = os.environ.get("OPENAI_API_KEY", "").strip()
        if not key:
            raise InvalidInput(
                f"openai:{model_id} needs OPENAI_API_KEY. For a server that takes no key, set it to any value."
            )
        headers = {
            name: os.environ[variable] for name, variable in _ACCOUNT_HEADERS.items() if os.environ.get(variable)
        }
        base_url = os.environ.get("OPENAI_BASE_URL", "").strip() or _DEFAULT_BASE_URL
        self._http = Endpoint(
            base_url, "/chat/completions", {"Authorization": f"Bearer {key}", **headers}, key, "OPENAI"
        )
        self.endpoint = self._http.public_url
        self._cost = price_list(model_id, self.endpoint)

    def check(self, prompt: Prompt) -> None:
        pass

    async def complete(self, request: Request) -> Reply:
        body = request.to_openai()
        body.update(body.pop("extra_body", ()))
        try:
            response = await self._http.post(body)
        except CallFailed as error:
            return Reply.problem(Result.ERROR, str(error))
        # Gateways report some failures inside a 200.
        if response.status != 200 or (isinstance(response.body, dict) and response.body.get("error")):
            result, message = classify(response.status, response.body, body["model"])
            return Reply.problem(result, self._http.redact(message), response.retry_after)
        try:
            return self._read(response.body)
        except (KeyError, IndexError, TypeError, AttributeError):
            return Reply.problem(
                Result.ERROR, self._http.redact(f"not a chat completion: {str(response.body)[:200]!r}")
            )

    def _read(self, body: dict[str, Any]) -> Reply:
        choice = body["choices"][0]
        finish = choice.get("finish_reason")
        if finish == "content_filter":
            return Reply.problem(Result.REJECTED, "the provider's content filter stopped the reply")
        message = choice["message"]
        text, calls = message.get("content") or message.get("refusal") or "", message.get("tool_calls") or None
        if isinstance(text, list):
            text = "".join(part["text"] for part in text if part.get("type") == "text")
        cut_off = finish in ("error", "abort", "insufficient_system_resource") or not (text or calls or finish)
        if cut_off or choice.get("error") or not isinstance(text, str):
            return Reply.problem(Result.ERROR, f"the provider did not finish the reply (finish_reason: {finish})")
        if calls:
            text = _compact({"content": text, "tool_calls": calls} if text else calls)
        usage = body.get("usage") or {}
        tokens = _count(usage.get("prompt_tokens")), _count(usage.get("completion_tokens"))
        cost = usage.get("cost")
        if not (isinstance(cost, int | float) and 0 <= cost < 1e6):
            cost = self._cost(*tokens, _count((usage.get("prompt_tokens_details") or {}).get("cached_tokens")) or 0)
        model = body.get("model")
        return Reply(
            Result.ANSWERED, Transcript(text, calls, finish and str(finish), model and str(model)), *tokens, cost
        )

    async def aclose(self) -> None:
        await self._http.aclose()


def _count(value: Any) -> int | None:
    return value if type(value) is int and 0 <= value < 2**31 else None
