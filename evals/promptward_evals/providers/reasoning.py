"""Parameters that the makers' reasoning models are known to reject. Where it is not certain, the API decides."""

import re
from collections.abc import Iterator

from promptward_evals.providers.answers import Json

_OPENAI_REASONS = re.compile(r"(ft:)?(o[134]|gpt-[5-9])(?![a-z0-9])(?!.*-(chat|search-api))")
# Later ones can be told not to reason, and then take sampling parameters.
_OPENAI_ALWAYS_REASONS = re.compile(r"(ft:)?(o[134]|gpt-5)(?![.a-z0-9])")
_OPENAI_WITHOUT_STOP = re.compile(r"(o3|o4-mini)(-\d{4}-\d\d-\d\d)?")
_OPENAI_NEUTRAL = {
    "temperature": 1,
    "top_p": 1,
    "presence_penalty": 0,
    "frequency_penalty": 0,
    "logprobs": False,
    "top_logprobs": 0,
    "logit_bias": {},
}
CLAUDE_WITHOUT_SAMPLING = re.compile(r"claude-(opus-4-[78]|[a-z]+-[5-9]|mythos-preview)(?![a-z0-9])")


def openai_objections(model_id: str, body: Json, effort: str | None) -> Iterator[str]:
    if not _OPENAI_REASONS.match(model_id):
        return
    if "max_tokens" in body:
        yield "it takes max_completion_tokens in place of max_tokens"
    if body.get("stop") and _OPENAI_WITHOUT_STOP.fullmatch(model_id):
        yield "it rejects stop"
    sampling = [name for name, neutral in _OPENAI_NEUTRAL.items() if body.get(name) not in (None, neutral)]
    if sampling and (_OPENAI_ALWAYS_REASONS.match(model_id) or effort not in (None, "none")):
        yield f"it rejects {', '.join(sampling)} when it reasons"


def claude_objections(model_id: str, body: Json) -> Iterator[str]:
    thinking = body["thinking"] if isinstance(body.get("thinking"), dict) else {}
    sampling = [name for name, neutral in (("temperature", 1), ("top_k", None)) if body.get(name, neutral) != neutral]
    if isinstance(body.get("top_p"), int | float) and body["top_p"] < 0.95:
        sampling.append("top_p")
    if sampling and CLAUDE_WITHOUT_SAMPLING.match(model_id):
        yield f"it rejects {', '.join(sampling)}"
    elif sampling and thinking.get("type") in ("enabled", "adaptive"):
        yield f"it rejects {', '.join(sampling)} when it thinks"
    if thinking.get("type") == "enabled":
        if body.get("tool_choice", {}).get("type") in ("any", "tool"):
            yield "it rejects a tool_choice that forces a call when it thinks"
        if body["max_tokens"] <= thinking.get("budget_tokens", 0):
            yield "max_tokens must be above thinking.budget_tokens"
