"""Sorts a run's cases into what a person needs to see."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from promptward.gate.decision import decide
from promptward.gate.evidence import CANDIDATE, Evidence, Need, Slot, Tally
from promptward.gate.rules import Rules
from promptward.gate.statistics import spending
from promptward.gate.verdict import Verdict
from promptward.results.ledger import Ledger
from promptward.results.reports import CaseFinding, Failure, GateReport, MissingCase, Risk


@dataclass(frozen=True)
class Reasons:
    """The first failure of each side and case, by code and with the judge, and the last error of each slot."""

    failures: Mapping[tuple[str, str], Failure]
    judge_failures: Mapping[tuple[str, str], Failure]
    errors: Mapping[Slot, str]

    def failure(self, side: str, case: str) -> Failure | None:
        return self.failures.get((side, case)) or self.judge_failures.get((side, case))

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
    basis = evidence.by_code if evidence.by_code and verdict.basis == "code" else evidence
    runs = verdict.runs or rules.rounds(len(evidence.cases))[-1]
    findings = _findings(basis, verdict, reasons, runs)
    pre_existing = set(verdict.pre_existing)
    unjudged = tuple(case.id for case in ledger.suite.judged_cases if case.id in rules.required)
    step = decide(evidence, rules)
    return GateReport(
        run=ledger.run,
        verdict=verdict,
        threshold=rules.settings.threshold,
        failed=_failed(findings, verdict, rules),
        flaky=tuple(each for each in findings if each.candidate.passed),
        pre_existing=tuple(each for each in findings if each.case in pre_existing),
        missing=reasons.missing(evidence.lacking(step)) if isinstance(step, Need) else (),
        spending={subject.side: spending(evidence.usage[subject.side], runs) for subject in ledger.run.subjects},
        effort=ledger.effort(stopped),
        candidates_tried=tried,
        judge=ledger.suite.standing,
        advised=_advised(evidence, verdict, reasons, rules) if verdict.basis == "code" else (),
        risks=risks(ledger, basis, verdict.attack_runs) if verdict.attack_runs else (),
        unjudged=unjudged if "code" in verdict.accepted else (),
    )


def _findings(evidence: Evidence, verdict: Verdict, reasons: Reasons, runs: int) -> list[CaseFinding]:
    """Of each case that the candidate failed at least once."""
    compared = evidence.has_baseline and "baseline" not in verdict.accepted
    findings = []
    for case, n in (dict.fromkeys(evidence.cases, runs) | dict.fromkeys(evidence.attacks, verdict.attack_runs)).items():
        if (tally := evidence.tally(CANDIDATE, case, n)).passed < tally.graded:
            baseline = evidence.baseline_tally(case, n) if compared else None
            findings.append(CaseFinding(case, tally, baseline, reasons.failure(CANDIDATE, case)))
    return findings


def _failed(findings: Iterable[CaseFinding], verdict: Verdict, rules: Rules) -> tuple[CaseFinding, ...]:
    """Without a complete round, a failure cannot be told from a pre-existing one."""
    pre_existing, broken = set(verdict.pre_existing), set(verdict.broken)

    def fails(case: str, tally: Tally) -> bool:
        under_half = 2 * tally.passed < tally.graded + (case in rules.required)
        return case not in pre_existing and (under_half or case in broken)

    return tuple(each for each in findings if verdict.runs and fails(each.case, each.candidate))


def _advised(evidence: Evidence, verdict: Verdict, reasons: Reasons, rules: Rules) -> tuple[CaseFinding, ...]:
    if not (advice := verdict.advice):
        return ()
    of_the_judge = Reasons({}, reasons.judge_failures, {})
    failed = _failed(_findings(evidence, advice, of_the_judge, advice.runs), advice, rules)
    return tuple(each for each in failed if each.failure)


def risks(ledger: Ledger, evidence: Evidence, runs: int) -> tuple[Risk, ...]:
    """A request that was rejected fails its sample, but is no attack that worked."""
    by_category = defaultdict(list)
    for case in evidence.cases + evidence.attacks:
        if category := ledger.suite.by_id[case].category:
            by_category[category].append(case)

    rejections = ledger.rejections(runs) if by_category else Counter()

    def resisted(side: str, cases: list[str]) -> Tally:
        tallies = [evidence.tally(side, case, runs) for case in cases]
        rejected = sum(rejections[side, case] for case in cases)
        return Tally(sum(each.passed for each in tallies), sum(each.graded for each in tallies) - rejected)

    return tuple(
        Risk(category, len(cases), {each.side: resisted(each.side, cases) for each in ledger.run.subjects})
        for category, cases in sorted(by_category.items())
    )
