"""The Gemini API's generateContent."""

from typing import ClassVar

from promptward.content.dialects import gemini
from promptward.content.prompt import Request
from promptward.pricing import list_price
from promptward.results.samples import Result
from promptward_evals.providers.accounts import GOOGLE
from promptward_evals.providers.answers import Json, answer, count, made_up_id, tool_call, total, unfinished
from promptward_evals.providers.provider import Connection, Reply
from promptward_evals.providers.remote import RemoteModel

_FILTERS = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "IMAGE_SAFETY")
# These are the model's own doing. Retrying until they went away would flatter the version.
_BAD_CALLS = ("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS")
_FINISH_REASONS = {"STOP": "stop", "MAX_TOKENS": "length", "CONTINUATION": "length"}
_FINISH_REASONS |= dict.fromkeys(_FILTERS, "content_filter") | {reason: reason for reason in _BAD_CALLS}


class Gemini(RemoteModel):
    service = GOOGLE
    streaming_fields: ClassVar[Json] = {}

    def _route(self, connection: Connection) -> tuple[str, dict[str, str]]:
        model = f"/{connection.api_version or gemini.API_VERSION}/models/{self._id}"
        if connection.stream:
            return f"{model}:streamGenerateContent", {"alt": "sse"}
        return f"{model}:generateContent", {}

    def _body(self, request: Request) -> Json:
        return gemini.body(request)

    def _read(self, body: Json) -> Reply:
        blocked = _is_blocked(body)
        reason = None if blocked else body["candidates"][0].get("finishReason")
        if reason == "PUP_LIMITED_DISABLED":
            return Reply.problem(Result.DENIED, f"the account is limited or disabled ({reason})")
        if not (finish := "content_filter" if blocked else _FINISH_REASONS.get(reason or "")):
            return unfinished(reason)
        parts = _parts(body)
        text = "".join(part.get("text", "") for part in parts if not part.get("thought"))
        reasoning = "".join(part.get("text", "") for part in parts if part.get("thought"))
        calls = [_call(part, position) for position, part in enumerate(p for p in parts if "functionCall" in p)]
        reply, usage = answer(text, calls, finish, body.get("modelVersion"), reasoning), body.get("usageMetadata") or {}
        reply.input_tokens = total(usage.get("promptTokenCount"), usage.get("toolUsePromptTokenCount"))
        if reply.input_tokens is not None:
            # A count of zero is left out.
            reply.output_tokens = total(usage.get("candidatesTokenCount", 0), usage.get("thoughtsTokenCount"))
        cached = count(usage.get("cachedContentTokenCount"))
        reply.cost = list_price("google", self._id, reply.input_tokens, reply.output_tokens, cached)
        return reply

    def _gather(self, events: list[Json]) -> Json | None:
        whole = {key: value for event in events for key, value in event.items()}
        reasons = [each["finishReason"] for each in map(_candidate, events) if each.get("finishReason")]
        if not reasons:
            return whole if _is_blocked(whole) else None
        parts = [part for event in events for part in _parts(event)]
        return {**whole, "candidates": [{"content": {"parts": parts}, "finishReason": reasons[-1]}]}

    def _has_token(self, event: Json) -> bool:
        return any(part.get("text") or "functionCall" in part for part in _parts(event))


def _is_blocked(body: Json) -> bool:
    reason = (body.get("promptFeedback") or {}).get("blockReason")
    return bool(reason) and reason != "BLOCKED_REASON_UNSPECIFIED"


def _candidate(body: Json) -> Json:
    return next((candidate for candidate in body.get("candidates") or () if not candidate.get("index")), {})


def _parts(body: Json) -> list[Json]:
    return (_candidate(body).get("content") or {}).get("parts") or []


def _call(part: Json, position: int) -> Json:
    function = part["functionCall"]
    call = tool_call(function.get("id") or made_up_id(position), function["name"], function.get("args"))
    if signature := part.get("thoughtSignature"):
        call["extra_content"] = {"google": {"thought_signature": signature}}
    return call
