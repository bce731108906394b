"""OpenAI's chat completions, and every server that imitates them."""

from collections.abc import Iterable
from typing import Any, ClassVar

from promptward.content.endings import finish_reason
from promptward.content.prompt import Request
from promptward.pricing import list_price, seller
from promptward_evals.providers.accounts import OPENAI
from promptward_evals.providers.answers import (
    Json,
    answer,
    count,
    made_up_id,
    tool_call,
    total,
    unfinished,
)
from promptward_evals.providers.provider import Connection, Reply
from promptward_evals.providers.remote import RemoteModel
lazy from promptward_evals.providers.reasoning import openai_objections

_TEXT_FIELDS = ("content", "refusal", "reasoning", "reasoning_content")


class OpenAIChat(RemoteModel):
    service = OPENAI
    streaming_fields: ClassVar[Json] = {"stream": True, "stream_options": {"include_usage": True}}

    def __init__(self, model_id: str, connection: Connection) -> None:
        super().__init__(model_id, connection)
        self._seller = seller(model_id, self._http.public_url, self.service.name)

    def _route(self, connection: Connection) -> tuple[str, dict[str, str]]:
        return "/chat/completions", {}

    def _body(self, request: Request) -> Json:
        body = request.to_openai()
        body.update(body.pop("extra_body", ()))
        return body

    def _objections(self, body: Json) -> Iterable[str]:
        return openai_objections(self._id, body, body.get("reasoning_effort"))

    def _read(self, body: Json) -> Reply:
        choice = body["choices"][0]
        finish = finish_reason(given := choice.get("finish_reason"))
        message = {} if finish == "content_filter" else choice["message"]
        refusal, calls = message.get("refusal"), message.get("tool_calls")
        text = message.get("content") or refusal or ""
        if isinstance(text, list):
            text = _text_of(text)
        if legacy := not calls and message.get("function_call"):
            calls = [tool_call(made_up_id(0), legacy["name"], legacy.get("arguments"))]
        if (given and not finish) or choice.get("error") or not (text or calls or finish):
            return unfinished(given)
        thought = message.get("reasoning_content") or message.get("reasoning")
        reasoning = thought if isinstance(thought, str) else None
        reply = answer(text, calls, finish, body.get("model"), reasoning, bool(refusal))
        if calls:
            reply.turn |= {
                name: message[name] for name in ("reasoning_content", "reasoning_details") if message.get(name)
            }
        usage = body.get("usage") or {}
        reply.input_tokens, reply.output_tokens = count(usage.get("prompt_tokens")), _output_tokens(usage)
        reply.cost = self._cost(reply, usage.get("cost"), usage.get("prompt_tokens_details"))
        return reply

    def _cost(self, reply: Reply, reported: Any, input_details: Json | None) -> float | None:
        if isinstance(reported, int | float) and 0 <= reported < 1e6:
            return reported
        cache = map(count, map(input_details.get, ("cached_tokens", "cache_write_tokens"))) if input_details else ()
        return list_price(self._seller, self._priced_model(reply), reply.input_tokens, reply.output_tokens, *cache)

    def _priced_model(self, reply: Reply) -> str:
        return self._id

    def _gather(self, events: list[Json]) -> Json | None:
        choices = [choice for event in events for choice in event.get("choices") or () if not choice.get("index")]
        deltas = [choice.get("delta") or {} for choice in choices]
        message: Json = {name: "".join(_text_of(delta.get(name)) for delta in deltas) for name in _TEXT_FIELDS}
        message["tool_calls"] = _joined_calls(deltas)
        reasons = [choice["finish_reason"] for choice in choices if choice.get("finish_reason")]
        if _last(choices, "error") or not reasons:
            return None
        finish = next((each for each in reasons if not finish_reason(each)), reasons[-1])
        choice = {"message": message, "finish_reason": finish}
        return {"choices": [choice], "model": _last(events, "model"), "usage": _last(events, "usage")}

    def _has_token(self, event: Json) -> bool:
        deltas = [choice.get("delta") or {} for choice in event.get("choices") or ()]
        return any(delta.get(name) for delta in deltas for name in (*_TEXT_FIELDS, "tool_calls", "function_call"))


def _text_of(content: str | list[Json] | None) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return content or ""


def _output_tokens(usage: Json) -> int | None:
    """Some compatible servers count reasoning beside the completion, which their total gives away."""
    written = count(usage.get("completion_tokens"))
    if details := usage.get("completion_tokens_details"):
        with_reasoning = total(written, details.get("reasoning_tokens"))
        if with_reasoning and total(usage.get("prompt_tokens"), with_reasoning) == usage.get("total_tokens", -1):
            return with_reasoning
    return written


def _last(items: list[Json], key: str) -> Any:
    return next((item[key] for item in reversed(items) if item.get(key)), None)


def _joined_calls(deltas: list[Json]) -> list[Json]:
    calls: list[Json] = []
    open_calls: dict[int | None, Json] = {}
    for delta in deltas:
        legacy = [{"function": delta["function_call"]}] if delta.get("function_call") else []
        for piece in delta.get("tool_calls") or legacy:
            call, function = open_calls.get(piece.get("index")), piece.get("function") or {}
            # Some servers give every call the same index, or none.
            if call is None or (function.get("name") and piece.get("id") not in (None, "", call["id"])):
                call = open_calls[piece.get("index")] = tool_call(piece.get("id") or made_up_id(len(calls)), "", "")
                calls.append(call)
            call["function"]["name"] = function.get("name") or call["function"]["name"]
            call["function"]["arguments"] += function.get("arguments") or ""
    return calls
