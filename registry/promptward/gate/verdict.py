"""What the gate answers."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from promptward.gate.statistics import Change


class Outcome(StrEnum):
    PASSED = "passed"
    REFUSED = "refused"
    WITHHELD = "withheld"


class Ground(StrEnum):
    """Why a candidate passed."""

    FIRST_VERSION = "first_version"
    BETTER = "better"
    CASE_FIXED = "case_fixed"
    TIE = "tie"
    SAFER = "safer"
    ACCEPTED_LOSS = "accepted_loss"
    NOT_WORSE = "not_worse"
    ONLY_ADVICE = "only_advice"


class Fault(StrEnum):
    """Why it did not."""

    WORSE = "worse"
    CASE_BROKEN = "case_broken"
    NO_BETTER = "no_better"
    INCONCLUSIVE = "inconclusive"
    THRESHOLD = "threshold"
    REQUIRED = "required"
    COST = "cost"
    LATENCY = "latency"
    TIMEOUTS = "timeouts"
    BASELINE_TIMEOUTS = "baseline_timeouts"
    VARIABLES = "variables"
    UNCALIBRATED = "uncalibrated"
    OWN_JUDGE = "own_judge"
    VERSION_UNUSED = "version_unused"
    MISSING = "missing"
    UNKNOWN_COST = "unknown_cost"
    UNKNOWN_LATENCY = "unknown_latency"
    BASELINE_GONE = "baseline_gone"
    ONLY_ERRORS = "only_errors"
    CHANGED_MEANWHILE = "changed_meanwhile"


@dataclass(frozen=True)
class Objection:
    """`accept` is what a reviewer would pass to `--accept`, or None if nothing settles it."""

    fault: Fault
    message: str
    accept: str | None = None


@dataclass(frozen=True)
class Rates:
    candidate: float
    baseline: float | None


@dataclass(frozen=True)
class Verdict:
    """`runs` is the runs of each case that it rests on, and `attack_runs` those of each adversarial one.

    `rates` covers the ordinary cases. `counted_rates` leaves out pre-existing failures, and is held to the threshold.
    `resample` means that these samples can never settle the question, so asking again takes new ones.
    While a judge is not calibrated, `basis` says whose grades the figures are from, and `advice` is what the judge's
    would decide. A `stored` baseline was used, or was set aside for fresh runs. `spared` are unstable cases without
    which there would be no refusal. `unanswered` are the cases on which the candidate timed out or crashed.
    A check counts the baseline as failing those that are `written_off`, because it always did so there.
    """

    outcome: Outcome
    ground: Ground | None = None
    objections: tuple[Objection, ...] = ()
    accepted: tuple[str, ...] = ()
    runs: int = 0
    rates: Rates | None = None
    counted_rates: Rates | None = None
    change: Change | None = None
    pre_existing: tuple[str, ...] = ()
    broken: tuple[str, ...] = ()
    fixed: tuple[str, ...] = ()
    baseline_under_threshold: bool = False
    resample: bool = False
    attack_runs: int = 0
    basis: Literal["code", "judge"] | None = None
    advice: Verdict | None = None
    stored: Literal["used", "set_aside"] | None = None
    spared: tuple[str, ...] = ()
    unanswered: tuple[str, ...] = ()
    written_off: tuple[str, ...] = ()


def percent(share: float, *others: float | None) -> str:
    """Adds decimals until the share cannot be mistaken for 0%, 100% or any of the others."""
    rivals = [other for other in (0, 1, *others) if other is not None and other != share]
    for places in range(4):
        if all(f"{share:.{places}%}" != f"{other:.{places}%}" for other in rivals):
            break
    return f"{round(share * 100, places):g}%"


def points(share: float) -> str:
    return f"{min(max(share, -1), 1) * 100:+.1f}"
