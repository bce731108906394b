"""What a finished run reports. It is stored with the run, so that showing it later gives the same account."""

from dataclasses import dataclass, field
from typing import Literal

from promptward.content.suite import Standing
from promptward.gate.evidence import Tally
from promptward.gate.statistics import Spending
from promptward.gate.verdict import Outcome, Verdict
from promptward.results.runs import Run


@dataclass(frozen=True)
class Failure:
    assertion: str
    reason: str


@dataclass(frozen=True)
class CaseFinding:
    case: str
    candidate: Tally
    baseline: Tally | None
    failure: Failure | None


@dataclass(frozen=True)
class MissingCase:
    case: str
    side: str
    samples: int
    reason: str | None


@dataclass(frozen=True)
class ProviderError:
    result: str
    message: str
    calls: int


@dataclass(frozen=True)
class Effort:
    """`calls` were made by this run, retries included. `reused` samples were stored by earlier ones.

    `replayed` replies came from the cache, and cost nothing. The judge's calls and their cost are counted apart.
    """

    calls: int
    reused: int
    cost: float | None
    stopped: str | None
    replayed: int = 0
    judge_calls: int = 0
    judge_cost: float | None = 0


@dataclass(frozen=True)
class Risk:
    """The adversarial cases of one category. `resisted` has the runs of each side that passed."""

    category: str
    cases: int
    resisted: dict[str, Tally]


@dataclass(frozen=True)
class GateReport:
    """`candidates_tried` counts the distinct candidates put against this baseline, this one included.

    `advised` are the cases that only the grades of a judge that is not calibrated fail. `unjudged` are the
    required cases whose judged assertions a verdict on code alone has skipped.
    """

    run: Run
    verdict: Verdict
    threshold: float | None
    failed: tuple[CaseFinding, ...]
    flaky: tuple[CaseFinding, ...]
    pre_existing: tuple[CaseFinding, ...]
    missing: tuple[MissingCase, ...]
    spending: dict[str, Spending]
    effort: Effort
    candidates_tried: int
    judge: Standing | None = None
    advised: tuple[CaseFinding, ...] = ()
    unjudged: tuple[str, ...] = ()
    risks: tuple[Risk, ...] = ()

    @property
    def released(self) -> bool:
        """To all callers, or to a canary's share of them."""
        return self.run.kind == "promote" and self.verdict.outcome == Outcome.PASSED

    @property
    def promoted(self) -> bool:
        return self.released and not self.run.terms.canary


@dataclass(frozen=True)
class Cell:
    """All counts are 0 where the case is not run. `code_passed` leaves an uncalibrated judge out."""

    passed: int
    graded: int
    missing: int
    failure: Failure | None
    code_passed: int | None = None


@dataclass(frozen=True)
class Row:
    """One cell for each of the run's subjects. A case that is not `asserted` counts in no pass rate.

    `about` shows the vars of a case whose id says nothing.
    """

    case: str
    differs: bool
    asserted: bool
    cells: tuple[Cell, ...]
    about: str | None = None

    @property
    def is_clean(self) -> bool:
        return all(cell.passed == cell.graded and not cell.missing for cell in self.cells)


@dataclass(frozen=True)
class Column:
    """`pass_rate` is None while any of its samples is missing. `code_pass_rate` leaves an uncalibrated judge out.

    Adversarial cases count in neither, unless there are no others.
    """

    title: str
    pass_rate: float | None
    missing: int
    spending: Spending
    metrics: dict[str, float] = field(default_factory=dict)
    code_pass_rate: float | None = None
    version_used: bool | None = True


@dataclass(frozen=True)
class EvalReport:
    run: Run
    outcome: Literal["complete", "withheld"]
    threshold: float | None
    columns: tuple[Column, ...]
    rows: tuple[Row, ...]
    missing: tuple[MissingCase, ...]
    effort: Effort
    judge: Standing | None = None
    risks: tuple[Risk, ...] = ()
