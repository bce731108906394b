"""Puts what a provider said into the one shape that graders see."""

import json
from typing import Any

from promptward.results.samples import Result, Transcript
from promptward_evals.providers.faults import filtered
from promptward_evals.providers.provider import Reply

Json = dict[str, Any]

compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def answer(
    text: str, calls: list[Json] | None, finish: str | None, model: Any, reasoning: str | None, refused: bool = False
) -> Reply:
    """`finish` is already normalised. Half a reply that a filter stopped is no answer."""
    model = str(model) if model else None
    if finish == "content_filter":
        return Reply(Result.REJECTED, filtered("the provider's content filter stopped the reply", model))
    if not isinstance(text, str):
        raise TypeError(text)
    turn = {"content": text or None}
    if calls:
        text = compact({"content": text, "tool_calls": calls} if text else calls)
        finish = "tool_calls" if finish == "stop" else finish
    return Reply(
        Result.ANSWERED, Transcript(text, calls or None, finish, model, None, refused, reasoning or None), turn=turn
    )


def unfinished(reason: Any) -> Reply:
    return Reply.problem(Result.ERROR, f"the provider did not finish the reply (finish_reason: {reason})")


def tool_call(call_id: str, name: str, arguments: Any) -> Json:
    text = arguments if isinstance(arguments, str) else compact(arguments or {})
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": text}}


def made_up_id(position: int) -> str:
    """For a call that the provider gave no id."""
    return f"call_{position}"


def count(value: Any) -> int | None:
    return value if type(value) is int and 0 <= value < 2**31 else None


def total(first: Any, *others: Any) -> int | None:
    """Unknown unless the first is known."""
    return None if count(first) is None else count(first + sum(count(other) or 0 for other in others))
