"""All that the runner needs to fill a slot."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from promptward.content.digest import digest_of
from promptward.content.suite import Case
from promptward.gate.evidence import Slot
from promptward.results.runs import Terms
from promptward.results.samples import Attempt
from promptward_evals.graders.grading import Grader
from promptward_evals.redaction import Secrets
from promptward_evals.running.job import Job

# A dataclass evaluates its annotations, which would load even a lazy import.
if TYPE_CHECKING:
    from promptward_evals.acting.tool_loop import ToolLoop
    from promptward_evals.judge.jurors import Jury


@dataclass(frozen=True)
class Bench:
    """`replays` are by a job's key. `endpoints`, `loops` and `watched`, a digest of the application, are by side."""

    cases: Mapping[str, Case]
    endpoints: Mapping[str, str]
    job: Callable[[str, Case], Job]
    grader: Grader
    replays: Mapping[str, Attempt] = field(default_factory=dict)
    secrets: Secrets | None = None
    jury: Jury | None = None
    loops: Mapping[str, ToolLoop] = field(default_factory=dict)
    watched: Mapping[str, str | None] = field(default_factory=dict)

    def replay_for(self, slot: Slot) -> Attempt | None:
        return self.replays.get(self.job(slot.side, self.cases[slot.case]).key(slot.repeat) or "")

    @property
    def extras(self) -> str:
        """The calls that a count of samples leaves out."""
        kinds = ["retries", *["later turns"] * bool(self.loops), *["judge calls"] * bool(self.jury)]
        return f"any {' and '.join(filter(None, [', '.join(kinds[:-1]), kinds[-1]]))}"

    def completed(self, terms: Terms) -> Terms:
        digests = list(dict.fromkeys(self.watched.values())) or [None]
        watched = digests[0] if len(digests) == 1 else digest_of(digests)
        return replace(terms, judges=self.jury.described if self.jury else [], watched=watched)
