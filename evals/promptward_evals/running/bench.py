"""All that the runner needs to fill a slot."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from promptward.content.suite import Case
from promptward.gate.evidence import Slot
from promptward.results.runs import Terms
from promptward.results.samples import Attempt
from promptward_evals.graders.grading import Grader
from promptward_evals.redaction import Secrets
from promptward_evals.running.job import Job

if TYPE_CHECKING:
    from promptward_evals.acting.tool_loop import ToolLoop
    from promptward_evals.judge.jurors import Jury


@dataclass(frozen=True)
class Bench:
    """`endpoints` are by side, and `replays` by a job's key. `watched` is a digest of the application's files."""

    cases: Mapping[str, Case]
    endpoints: Mapping[str, str]
    job: Callable[[str, Case], Job]
    grader: Grader
    replays: Mapping[str, Attempt] = field(default_factory=dict)
    secrets: Secrets | None = None
    jury: "Jury | None" = None
    loop: "ToolLoop | None" = None
    watched: str | None = None

    def replay_for(self, slot: Slot) -> Attempt | None:
        return self.replays.get(self.job(slot.side, self.cases[slot.case]).key(slot.repeat) or "")

    @property
    def extras(self) -> str:
        """The calls that a count of samples leaves out."""
        kinds = ["retries", *["later turns"] * bool(self.loop), *["judge calls"] * bool(self.jury)]
        return f"any {' and '.join(filter(None, [', '.join(kinds[:-1]), kinds[-1]]))}"

    def completed(self, terms: Terms) -> Terms:
        return replace(terms, judges=self.jury.described if self.jury else [], watched=self.watched)
