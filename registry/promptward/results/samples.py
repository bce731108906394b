"""An attempt is one call. A sample is a slot's reply with its grade; without both it is missing."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any, Literal

from promptward.gate.evidence import Slot


class Result(StrEnum):
    """How a call ended. Only the first two say anything about the prompt."""

    ANSWERED = "answered"
    REJECTED = "rejected"
    TIMEOUT = "timeout"
    ERROR = "error"
    MODEL_GONE = "model_gone"
    DENIED = "denied"
    # A reply for a slot that a concurrent run had just filled: paid for, but no sample.
    SURPLUS = "surplus"


REPLIES = (Result.ANSWERED, Result.REJECTED)


@dataclass
class Transcript:
    """One shape for every provider. `model` is the id that the provider says answered.

    `tool_calls` have the shape of OpenAI's chat completions. With any, `output` is their JSON.
    `finish_reason` is stop, length, tool_calls or content_filter, or Gemini's word for a malformed call.
    `refused` is the provider's own flag. `error` explains any result but an answer.
    `parsed` means that `output` is the JSON of a value that a script or an HTTP service gave.
    `extras` is whatever else that one returned for graders to read.
    """

    output: str | None = None
    tool_calls: list[dict[str, Any]] | None = None
    finish_reason: str | None = None
    model: str | None = None
    error: str | None = None
    refused: bool = False
    reasoning: str | None = None
    parsed: bool = False
    metadata: dict[str, Any] | None = None
    extras: dict[str, Any] | None = None


@dataclass(slots=True)
class Attempt:
    """Numbered within its run. Unknown tokens and cost are None, never zero.

    A reply with a `request_key` can be replayed. One that is `replayed` keeps the measures of the call that made it.
    """

    run_id: int
    number: int
    slot: Slot
    result: Result
    latency_ms: float
    input_tokens: int | None
    output_tokens: int | None
    cost: float | None
    at: datetime
    transcript: Transcript
    first_token_ms: float | None = None
    request_key: str | None = None
    replayed: bool = False


@dataclass
class Check:
    """One assertion's result. `passed` is None when the grader itself broke; `raised` blames the output for it.

    `metrics` are the named scores that a script gave, and `members` the results within a set.
    """

    assertion: str
    passed: bool | None
    score: float
    reason: str
    raised: bool = False
    metrics: dict[str, float] | None = None
    members: "list[Check] | None" = None

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "Check":
        check = cls(**stored)
        check.members = check.members and list(map(cls.from_stored, stored["members"]))
        return check


@dataclass(slots=True)
class Grade:
    """Of the attempt with this run and number. With `passed` None it records only why grading broke.

    `output` is what the assertions saw, where a transform changed it.
    """

    run_id: int
    attempt: int
    passed: bool | None
    score: float | None
    checks: list[Check]
    source: Literal["code", "judge"] = "code"
    metrics: dict[str, float] | None = None
    output: Any = None

    @property
    def raised(self) -> bool:
        return self.passed is False and any(check.raised and not check.passed for check in self.checks)


@dataclass(frozen=True)
class Sample:
    """The attempt that stands for a slot: its reply, else its last error."""

    side: str
    case: str
    phase: str
    repeat: int
    status: Literal["passed", "failed", "missing"]
    score: float | None
    checks: list[Check]
    attempts: int
    attempt: Attempt
    metrics: dict[str, float] | None
    transformed: Any
