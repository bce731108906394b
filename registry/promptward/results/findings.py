"""Sorts a run's cases into what a person needs to see."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from promptward.gate.decision import decide
from promptward.gate.evidence import BASELINE, CANDIDATE, Evidence, Need, Slot
from promptward.gate.rules import Rules
from promptward.gate.statistics import spending
from promptward.gate.verdict import Verdict
from promptward.results.ledger import Ledger
from promptward.results.reports import CaseFinding, Failure, GateReport, MissingCase


@dataclass(frozen=True)
class Reasons:
    """The first failure of each side and case, and the last error of each slot."""

    failures: Mapping[tuple[str, str], Failure]
    errors: Mapping[Slot, str]

    def missing(self, slots: Iterable[Slot]) -> tuple[MissingCase, ...]:
        counts: Counter[tuple[str, str]] = Counter()
        why = {}
        for slot in slots:
            counts[slot.case, slot.side] += 1
            if slot in self.errors:
                why[slot.case, slot.side] = self.errors[slot]
        return tuple(MissingCase(*key, count, why.get(key)) for key, count in counts.items())


def gate_report(
    ledger: Ledger,
    evidence: Evidence,
    rules: Rules,
    verdict: Verdict,
    reasons: Reasons,
    tried: int,
    stopped: str | None,
) -> GateReport:
    runs = verdict.runs or rules.settings.rounds(len(evidence.cases))[-1]
    compared = evidence.has_baseline and "baseline" not in verdict.accepted
    pre_existing, broken = set(verdict.pre_existing), set(verdict.broken)
    failed, flaky, old = [], [], []
    for case in evidence.cases:
        tally = evidence.tally(CANDIDATE, case, runs)
        if tally.passed == tally.graded:
            continue
        baseline = evidence.tally(BASELINE, case, runs) if compared else None
        finding = CaseFinding(case, tally, baseline, reasons.failures.get((CANDIDATE, case)))
        fails = 2 * tally.passed < tally.graded or (2 * tally.passed == tally.graded and case in rules.required)
        if case in pre_existing:
            old.append(finding)
        # Without a complete round, a failure cannot be told from a pre-existing one.
        elif verdict.runs and (fails or case in broken):
            failed.append(finding)
        if tally.passed:
            flaky.append(finding)
    step = decide(evidence, rules)
    return GateReport(
        run=ledger.run,
        verdict=verdict,
        threshold=rules.settings.threshold,
        failed=tuple(failed),
        flaky=tuple(flaky),
        pre_existing=tuple(old),
        missing=reasons.missing(evidence.lacking(step)) if isinstance(step, Need) else (),
        spending={subject.side: spending(evidence.usage[subject.side], runs) for subject in ledger.run.subjects},
        effort=ledger.effort(stopped),
        candidates_tried=tried,
    )
