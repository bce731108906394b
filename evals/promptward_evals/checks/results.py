"""What a check reports."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from promptward.gate.evidence import Tally
from promptward.gate.stability import Drift, Unstable
from promptward.results.reports import EvalReport, Failure, GateReport, ProviderError

MOST_ROUNDS = 3

Result = Literal["refused", "invalid", "withheld", "passed", "unaffected"]
EXIT_CODES: dict[Result, int] = {"refused": 1, "invalid": 2, "withheld": 3, "passed": 0, "unaffected": 0}


def gravest(results: Iterable[Result]) -> Result:
    return min(results, key=list(EXIT_CODES).index, default="unaffected")


class OverSuites:
    """A report whose outcome is the gravest of its suites'."""

    suites: list[Any]

    @property
    def outcome(self) -> Result:
        return gravest(each.outcome for each in self.suites)

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.outcome]


@dataclass(frozen=True)
class Regression:
    """`command` runs just this case. `edited` means that the change also drops the case or expects something else.

    Only the first few have their `vars`, `assertions` and outputs.
    """

    case: str
    candidate: Tally
    baseline: Tally | None
    failure: Failure | None
    command: str
    edited: bool
    vars: dict[str, object] = field(default_factory=dict)
    assertions: tuple[str, ...] = ()
    output: str | None = None
    baseline_output: str | None = None


@dataclass(frozen=True)
class Round:
    """One attempt that was refused. `tried` is its difference from the base."""

    attempt: str
    at: str
    tried: str
    result: str
    cases: list[str]


@dataclass
class SuiteCheck:
    """`why` says how the change affects it, and `review` lists the edits that a person must see.

    `gate` is the verdict on the base's `cases`. `added` holds the change's own cases, which decide nothing.
    """

    name: str
    file: str
    outcome: Result = "unaffected"
    why: list[str] = field(default_factory=list)
    review: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    cases: list[str] = field(default_factory=list)
    gate: GateReport | None = None
    regressions: list[Regression] = field(default_factory=list)
    added: EvalReport | None = None
    unstable: list[Unstable] = field(default_factory=list)
    drift: Drift | None = None
    provider_errors: list[ProviderError] = field(default_factory=list)
    rounds: list[Round] = field(default_factory=list)


@dataclass
class CheckReport(OverSuites):
    """`commit` is where the change left `base`. `folder` is the project's, from the top of the repository.

    `suites` leaves out those with nothing to report. `hand_off` is the file, once a person must take over.
    """

    base: str
    commit: str
    branch: str
    folder: str
    suites: list[SuiteCheck] = field(default_factory=list)
    review: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    hand_off: str | None = None
    hand_off_text: str | None = None
