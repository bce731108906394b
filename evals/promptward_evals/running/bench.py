"""All that the runner needs to fill a slot."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from promptward.content.prompt import Request
from promptward.content.suite import Case
from promptward.gate.evidence import Slot
from promptward.results.samples import Attempt
from promptward_evals.graders.grading import Grader
from promptward_evals.providers.provider import Provider, Reply
from promptward_evals.redaction import Secrets
from promptward_evals.scripts.script import Script

RETRIES = 3


@dataclass(frozen=True)
class Target:
    """A provider, and how to treat it. The run goes on without an `expendable` one whose model is gone.

    `reshape` is applied to each answer before it is stored, and `transform` before it is graded.
    `delay` is a rest after each call, in seconds.
    """

    provider: Provider
    expendable: bool = False
    retries: int = RETRIES
    delay: float = 0
    reshape: Callable[[Reply], None] | None = None
    transform: Script | None = None


class Job(NamedTuple):
    """Only a request with a `digest` can be cached."""

    target: Target
    request: Request
    digest: str | None = None

    def key(self, repeat: int) -> str | None:
        return self.digest and f"{self.digest}:{repeat}"


@dataclass(frozen=True)
class Bench:
    """`endpoints` are by side, and `replays` by a job's key."""

    cases: Mapping[str, Case]
    endpoints: Mapping[str, str]
    job: Callable[[str, Case], Job]
    grader: Grader
    replays: Mapping[str, Attempt] = field(default_factory=dict)
    secrets: Secrets | None = None

    def replay_for(self, slot: Slot) -> Attempt | None:
        return self.replays.get(self.job(slot.side, self.cases[slot.case]).key(slot.repeat) or "")
