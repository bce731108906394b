"""A trial holds the samples of one fingerprint. A run is one request to add to a trial and report on it."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal

from promptward.content.digest import digest_of
from promptward.content.prompt import Prompt
from promptward.errors import InvalidInput

SAMPLES_KEPT = timedelta(days=7)

RunKind = Literal["eval", "promote", "check", "baseline", "nightly"]
Origin = Literal["local", "worker", "uploaded"]


@dataclass(frozen=True)
class Subject:
    """The provenance of one side of a trial. `version` is None for a working file.

    `label` names a column of a promptfoo config, or a side of a check.
    """

    side: str
    digest: str
    version: int | None
    model: str
    endpoint: str
    params: dict[str, Any]
    tools: dict[str, int | None]
    label: str | None = None

    @classmethod
    def of(cls, side: str, prompt: Prompt, endpoint: str) -> Subject:
        tools = {tool.name: tool.version for tool in prompt.tools}
        return cls(side, prompt.digest, prompt.version, prompt.model or "", endpoint, prompt.params, tools)

    @property
    def title(self) -> str:
        return self.label or (f"v{self.version}" if self.version else f"file:{self.digest[:6]}")


@dataclass(frozen=True)
class RunLimits:
    """`timeout` is in seconds, for one call. `max_calls` counts retries too.

    With `stream`, replies are streamed and the time to first token is measured.
    """

    concurrency: int = 8
    timeout: float = 120
    max_calls: int | None = None
    stream: bool = False

    def __post_init__(self) -> None:
        if not 1 <= self.concurrency <= 1000:
            raise InvalidInput("The concurrency should be from 1 to 1000.")
        if not 0 < self.timeout <= 86_400:
            raise InvalidInput("The timeout should be a number of seconds above 0, and at most a day.")
        if (self.max_calls or 0) < 0:
            raise InvalidInput("The cap on calls should not be negative.")


@dataclass(frozen=True)
class Terms:
    """What a run was asked. A promotion's `label_event` and `approval` must still be the last at its end.
    With a `canary`, a pass gives the candidate only that percentage of the calls.

    `judges` describes each model that grades it, and `watched` is a digest of the application's files.

    A check or a nightly run takes its `suite_file` from a git `commit`. `precedent` is the digest of what a check knew
    beforehand, and `fingerprint` that of all that a night's results depend on.
    """

    timeout: float
    repeats: int
    cases: list[str] | None = None
    label: str | None = None
    label_event: int | None = None
    approval: int | None = None
    accept: list[str] = field(default_factory=list)
    reason: str = ""
    judges: list[dict[str, Any]] = field(default_factory=list)
    watched: str | None = None
    commit: str | None = None
    suite_file: str | None = None
    precedent: str | None = None
    fingerprint: str | None = None
    canary: float | None = None

    @property
    def judge_source(self) -> str:
        """Each set-up gives its own grades to a trial's replies, so that two never mix in one verdict."""
        return f"judge:{digest_of(self.judges)[:16]}"


@dataclass(frozen=True)
class Run:
    """`outcome` is None while it runs, and stays None if it was interrupted."""

    id: int
    kind: RunKind
    name: str
    trial: int
    origin: Origin
    subjects: tuple[Subject, ...]
    suite_digest: str
    suite_version: int | None
    terms: Terms
    actor: str
    at: datetime
    outcome: str | None

    @property
    def from_config(self) -> bool:
        return self.kind == "eval" and self.subjects[0].label is not None

    @property
    def is_a_gate(self) -> bool:
        return self.kind in ("promote", "check")

    def subject(self, side: str) -> Subject | None:
        return next((subject for subject in self.subjects if subject.side == side), None)
