"""Timeouts and crashes. They are confirmed on fresh pairs of calls, so that a provider's bad minute blames nobody."""

from collections.abc import Collection

from promptward.gate.evidence import BASELINE, CANDIDATE, Evidence, Need, Phase
from promptward.gate.rules import CONFIRMING_RUNS
from promptward.gate.statistics import sign_p
from promptward.gate.verdict import Fault, Objection, Outcome, Verdict

TIMEOUT_PAIRS = 30
_ALPHA = 0.01


def candidate_unanswered(evidence: Evidence) -> Need | Verdict | None:
    """One case that it never answers is too few for the first test, and would withhold the verdict for ever."""
    cases = evidence.never_answered(CANDIDATE)
    if _more_often(evidence, CANDIDATE, Phase.MAIN, evidence.never_answered(BASELINE)):
        cases = tuple(dict.fromkeys(case for side, case in evidence.lone_timeouts[Phase.MAIN] if side == CANDIDATE))
    if not isinstance(counts := confirmed(evidence, CANDIDATE, cases) if cases else None, tuple):
        return counts
    message = f"it times out or crashes where the baseline answers ({counts[0]} fresh calls, against {counts[1]})"
    objections = (Objection(Fault.TIMEOUTS, message),)
    return Verdict(Outcome.REFUSED, objections=objections, unanswered=cases[:CONFIRMING_RUNS])


def baseline_cut_short(evidence: Evidence) -> Objection | None:
    """Retries replace its slow replies with quick ones, so a short timeout could make a good baseline look bad."""
    counts = evidence.timed_out[BASELINE], evidence.timed_out[CANDIDATE]
    if sign_p(*counts) > _ALPHA:
        return None
    message = (
        f"{counts[0]:,} of the live version's samples timed out before a retry got through, against {counts[1]:,} of "
        "the candidate's, so its slower replies were not graded; use a longer --timeout"
    )
    return Objection(Fault.BASELINE_TIMEOUTS, message)


def confirmed(evidence: Evidence, side: str, cases: tuple[str, ...]) -> Need | tuple[int, int] | None:
    """The fresh pairs in which only this side went unanswered, and only the other; None if that could be chance."""
    others = evidence.never_answered(BASELINE if side == CANDIDATE else CANDIDATE)
    if counts := _more_often(evidence, side, Phase.TIMEOUTS, others):
        return counts
    cases = cases[:CONFIRMING_RUNS]
    runs = evidence.outdated_timeout_runs + TIMEOUT_PAIRS // len(cases)
    return None if evidence.meets(need := Need(Phase.TIMEOUTS, (BASELINE, CANDIDATE), cases, runs)) else need


def _more_often(evidence: Evidence, side: str, phase: Phase, apart_from: Collection[str]) -> tuple[int, int] | None:
    sides = [each for each, case in evidence.lone_timeouts[phase] if case not in apart_from]
    counts = sides.count(side), len(sides) - sides.count(side)
    return counts if sign_p(*counts) <= _ALPHA else None
