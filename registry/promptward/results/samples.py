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
    # A reply that called tools and got their results. The loop's last reply carries its totals.
    TURN = "turn"
    # A target failed in a way that may be an outage, or may be the version's doing.
    CRASHED = "crashed"


REPLIES = (Result.ANSWERED, Result.REJECTED)
# These may be an outage or the version's doing, which shows only beside another version.
UNANSWERED = (Result.TIMEOUT, Result.CRASHED)
MAX_TURNS = "max_turns"

# The sources of grades. One that is CODE_ONLY assumes full marks from the judge, and stands for no sample.
CODE, CODE_ONLY = "code", "code-only"


@dataclass
class Transcript:
    """One shape for every provider. `model` is the id that the provider says answered.

    `tool_calls` have the shape of OpenAI's chat completions. With any, `output` is their JSON.
    `finish_reason` is stop, length, tool_calls or content_filter, or Gemini's word for a malformed call.
    `refused` is the provider's own flag. `error` explains any result but an answer.
    `parsed` means that `output` is the JSON of a value that a script or an HTTP service gave.
    `extras` is whatever else that one returned for graders to read.

    After a tool loop, `turns` are the messages that followed the request, `tool_calls` are those of all turns, and
    `output` is the last text. `context` is what a target retrieved, and `files` are those left in the workspace: text,
    or {"base64": ...}. `composed` marks a target's reply, whose tool calls are unknown unless it lists them.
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
    turns: list[dict[str, Any]] | None = None
    context: list[str] | None = None
    files: dict[str, Any] | None = None
    composed: bool = False


@dataclass(slots=True)
class Attempt:
    """Numbered within its run. Unknown tokens and cost are None, never zero.

    A reply with a `request_key` can be replayed. One that is `replayed` keeps the measures of the call that made it.
    `version_used` is whether a target used the version under test, where that is known.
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
    version_used: bool | None = None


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
    members: list[Check] | None = None

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Check:
        check = cls(**stored)
        check.members = check.members and list(map(cls.from_stored, stored["members"]))
        return check


@dataclass(slots=True)
class Grade:
    """Of the attempt with this run and number. With `passed` None it records only why grading broke.

    `output` is what the assertions saw, where a transform changed it. `source` is CODE, CODE_ONLY or a run's judges.
    """

    run_id: int
    attempt: int
    passed: bool | None
    score: float | None
    checks: list[Check]
    source: str = CODE
    metrics: dict[str, float] | None = None
    output: Any = None

    @property
    def raised(self) -> bool:
        return self.passed is False and any(check.raised and not check.passed for check in self.checks)


@dataclass(slots=True)
class JudgeCall:
    """One call to a judge. `question` is a digest of all that it was asked, and `verdict` is None unless valid.

    `run_id` is None in a calibration.
    """

    key: str
    run_id: int | None
    question: str
    vote: int
    model: str
    endpoint: str
    outcome: str
    verdict: dict[str, Any] | None
    reply: str | None
    latency_ms: float
    input_tokens: int | None
    output_tokens: int | None
    cost: float | None
    at: datetime


@dataclass(frozen=True)
class Sample:
    """The attempt that stands for a slot: its reply, else its last error.

    `code_passed` is its grade without the judge, where the judge has a say.
    """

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
    code_passed: bool | None = None
