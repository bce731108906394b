"""OpenAI's Responses API."""

from collections.abc import Iterable
from typing import Any, ClassVar

from promptward.content.dialects import responses
from promptward.content.prompt import Request
from promptward_evals.providers.answers import Json, answer, count, tool_call, unfinished
from promptward_evals.providers.openai import OpenAIChat
from promptward_evals.providers.provider import Connection, Reply
from promptward_evals.providers.reasoning import openai_objections

_INCOMPLETE = {"max_output_tokens": "length", "content_filter": "content_filter"}
_POLICY_CODES = ("invalid_prompt", "bio_policy", "image_content_policy_violation")


class OpenAIResponses(OpenAIChat):
    """Shares the account and the prices of chat completions."""

    streaming_fields: ClassVar[Json] = {"stream": True}

    def _route(self, connection: Connection) -> tuple[str, dict[str, str]]:
        return "/responses", {}

    def _body(self, request: Request) -> Json:
        return responses.body(request)

    def _objections(self, body: Json) -> Iterable[str]:
        reasoning = body.get("reasoning")
        return openai_objections(self._id, body, reasoning.get("effort") if isinstance(reasoning, dict) else None)

    def _reply(self, status: int, body: Any, retry_after: float | None = None) -> Reply:
        error = body.get("error") if status == 200 and isinstance(body, dict) else None
        if isinstance(error, dict) and error.get("code") in _POLICY_CODES:
            return answer("", None, "content_filter", body.get("model"), None)
        return super()._reply(status, body, retry_after)

    def _read(self, body: Json) -> Reply:
        reason = (body.get("incomplete_details") or {}).get("reason")
        finish = {"completed": "stop", "incomplete": _INCOMPLETE.get(reason or "")}.get(body["status"])
        if not finish:
            return unfinished(reason or body["status"])
        items = body["output"]
        if finish == "stop" and any(item.get("status") in ("incomplete", "failed") for item in items):
            return unfinished("an incomplete item")
        messages = [item["content"] for item in items if item["type"] == "message"]
        text = "\n".join("".join(part.get("text") or part.get("refusal") or "" for part in each) for each in messages)
        refused = any(part["type"] == "refusal" for parts in messages for part in parts)
        asked = [item for item in items if item["type"] == "function_call"]
        calls = [tool_call(item["call_id"], item["name"], item["arguments"]) for item in asked]
        thoughts = [item.get("summary") or item.get("content") or () for item in items if item["type"] == "reasoning"]
        reasoning = "\n".join(part["text"] for parts in thoughts for part in parts)
        reply, usage = answer(text, calls, finish, body.get("model"), reasoning, refused), body.get("usage") or {}
        reply.input_tokens, reply.output_tokens = count(usage.get("input_tokens")), count(usage.get("output_tokens"))
        reply.cost = self._cost(reply, usage.get("cost"), usage.get("input_tokens_details"))
        return reply

    def _gather(self, events: list[Json]) -> Json | None:
        endings = [event for event in events if event.get("type") in ("response.completed", "response.incomplete")]
        if not endings:
            return None
        # Some servers do not repeat the items at the end.
        items = [event["item"] for event in events if event.get("type") == "response.output_item.done"]
        return {**endings[-1]["response"], "output": endings[-1]["response"].get("output") or items}

    def _has_token(self, event: Json) -> bool:
        return bool(event.get("delta"))
