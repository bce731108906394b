"""Reads what a target gave back, whether it is a function, a command or a service."""

from typing import Any

from promptward.content.names import split_model
from promptward.content.prompt import Prompt
from promptward.results.samples import Result
from promptward_evals.graders.tool_calls import calls_in
from promptward_evals.judge.material import passages_in, text_of
from promptward_evals.providers.answers import made_up_id, tool_call
from promptward_evals.providers.faults import failure
from promptward_evals.providers.provider import Reply
from promptward_evals.providers.scripted import reply_from

_PROBLEM_KEYS = frozenset({"error", "status", "failed", "digest"})
_REASON_CHARACTERS = 500


def is_described(value: Any) -> bool:
    """Whether it describes the output, as against being it."""
    if not isinstance(value, dict):
        return False
    return "output" in value or (value.keys() <= _PROBLEM_KEYS and bool(value.get("error") or value.get("failed")))


def reply_to(prompt: Prompt, value: Any) -> Reply:
    result = dict(value) if is_described(value) else {"output": value}
    # An SDK's message has no list where there is no call, and no text where there is one.
    if "tool_calls" in result:
        result["tool_calls"] = result["tool_calls"] or []
        result["output"] = "" if result["output"] is None and result["tool_calls"] else result["output"]
    if result.get("digest", prompt.digest) != prompt.digest:
        return Reply.problem(Result.ERROR, f"the target used the digest {str(result['digest'])[:12]}, not {prompt}")
    if result.get("error") and type(result.get("status")) is int:
        return refusal(prompt, result["status"], result["error"])
    reply = (
        Reply.problem(Result.REJECTED, _cut(str(result["failed"]))) if result.get("failed") else reply_from(result, str)
    )
    if reply.result == Result.ERROR and not reply.throttled:
        reply.result = Result.CRASHED
    if result.get("error") and not result.get("failed"):
        reply.transcript.error = _cut(text_of(result["error"]))
    transcript, extras = reply.transcript, reply.transcript.extras or {}
    transcript.composed, reply.version_used = True, "digest" in result or None
    if (context := extras.pop("context", None)) is not None:
        transcript.context = passages_in(context)
    if isinstance(calls := extras.pop("tool_calls", None), list):
        named = calls_in([{"name": each} if isinstance(each, str) else each for each in calls])
        transcript.tool_calls = [
            tool_call(made_up_id(number), name, getattr(arguments, "doc", arguments))
            for number, (name, arguments) in enumerate(named)
        ]
    if isinstance(files := extras.pop("files", None), dict):
        transcript.files = {name: text for name, text in files.items() if isinstance(text, str)}
    transcript.extras = {key: each for key, each in extras.items() if key != "digest"} or None
    return reply


def _cut(text: str) -> str:
    """Between words: half of a secret would no longer be recognised."""
    return text[:_REASON_CHARACTERS] + text[_REASON_CHARACTERS:].partition(" ")[0][:_REASON_CHARACTERS]


def refusal(prompt: Prompt, status: int, body: Any) -> Reply:
    """A service refused the application. That means what it would if we had called the model ourselves."""
    reply = failure(status, body, split_model(prompt.model)[1] if prompt.model else "no model")
    reply.transcript.composed = True
    return reply
