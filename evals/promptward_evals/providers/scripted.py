"""Reads a reply that the user's own code or service gave."""

import re
from collections.abc import Callable
from typing import Any

from promptward.results.samples import Result, Transcript
from promptward_evals.graders.expectation import compact_json, quoted
from promptward_evals.providers.answers import count
from promptward_evals.providers.provider import Reply

_READ_KEYS = ("output", "error", "metadata", "cost", "cached", "latencyMs", "finishReason", "isRefusal")
_THROTTLED = re.compile(r"\b429\b|rate.?limit|too many requests", re.IGNORECASE)


def reply_from(result: Any, redact: Callable[[str], str]) -> Reply:
    """From promptfoo's shape of a provider's response."""
    if isinstance(result, dict) and (error := result.get("error")):
        reply = Reply.problem(Result.ERROR, redact(error if isinstance(error, str) else compact_json(error))[:500])
        reply.throttled = bool(_THROTTLED.search(str(error)))
        return reply
    if not isinstance(result, dict) or (output := result.get("output")) is None:
        return Reply.problem(Result.ERROR, f"there is no `output` in {quoted(redact(compact_json(result)))}")
    usage, metadata = (each if isinstance(each := result.get(key), dict) else {} for key in ("tokenUsage", "metadata"))
    is_text, finish = isinstance(output, str), result.get("finishReason")
    extras = {key: each for key, each in result.items() if key not in (*_READ_KEYS, "tokenUsage")}
    transcript = Transcript(
        output if is_text else compact_json(output),
        finish_reason=finish if isinstance(finish, str) else None,
        refused=result.get("isRefusal") is True,
        parsed=not is_text,
        metadata=metadata or None,
        extras=extras | ({"tokenUsage": usage} if usage else {}) or None,
    )
    measures = count(usage.get("prompt")), count(usage.get("completion")), _amount(result.get("cost"))
    return Reply(Result.ANSWERED, transcript, *measures, latency_ms=_amount(result.get("latencyMs")))


def _amount(value: Any) -> float | None:
    return float(value) if isinstance(value, int | float) and 0 <= value < 1e9 else None
