"""The cases behind a refusal, each with its outputs and the command that runs it alone."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from promptward.content.suite import Case
from promptward.content.suite_changes import describe_assertion
from promptward.gate.evidence import BASELINE, CANDIDATE, Tally
from promptward.gate.verdict import Fault, Outcome
from promptward.registry import Registry
from promptward.results.reports import CaseFinding, GateReport
from promptward.results.samples import Sample
from promptward.terminal import shortened
from promptward_evals.checks.planning import Plan
from promptward_evals.checks.results import Regression
from promptward_evals.checks.review import expects_otherwise

DETAILED = 20
_OUTPUT_CHARACTERS = 4_000
_ON_THE_AVERAGE = {Fault.WORSE, Fault.THRESHOLD}


def regressions_in(
    report: GateReport, plan: Plan, registry: Registry, command: Callable[[str, str], str]
) -> list[Regression]:
    """The largest fall comes first."""
    assert plan.suite
    regressions = []
    for position, each in enumerate(sorted(_to_blame(report), key=lambda each: (-_fall(each), each.case))):
        edited = expects_otherwise(each.case, plan.at_fork, plan.working)
        alone = command(plan.pair.name, each.case)
        regression = Regression(each.case, each.candidate, each.baseline, each.failure, alone, edited)
        if position < DETAILED:
            samples = registry.read_samples(report.run.id, each.case)
            regression = _detailed(regression, plan.suite.by_id[each.case], samples)
        regressions.append(regression)
    return regressions


def _fall(finding: CaseFinding) -> float:
    return (finding.baseline.share if finding.baseline else 1) - finding.candidate.share


def _to_blame(report: GateReport) -> list[CaseFinding]:
    """A loss can be spread over cases that all still pass most of their runs."""
    if report.verdict.unanswered:
        return [CaseFinding(case, Tally(0, 0), None, None) for case in report.verdict.unanswered]
    faults = {objection.fault for objection in report.verdict.objections}
    if report.verdict.outcome != Outcome.REFUSED or faults.isdisjoint(
        {*_ON_THE_AVERAGE, Fault.CASE_BROKEN, Fault.REQUIRED}
    ):
        return []
    fell = [each for each in (*report.flaky, *report.pre_existing) if _fall(each) > 0 and faults & _ON_THE_AVERAGE]
    return list({each.case: each for each in (*report.failed, *fell)}.values())


def _detailed(regression: Regression, case: Case, samples: Sequence[Sample]) -> Regression:
    return replace(
        regression,
        vars=case.vars,
        assertions=tuple(map(describe_assertion, case.assertions)),
        output=_output(samples, CANDIDATE, passed=False),
        baseline_output=_output(samples, BASELINE, passed=True),
    )


def _output(samples: Sequence[Sample], side: str, *, passed: bool) -> str | None:
    """One that shows the difference, if there is one."""
    own = [each for each in samples if each.side == side]
    if not (graded := [each for each in own if each.status != "missing" or each.code_passed] or own):
        return None
    transcript = min(
        graded, key=lambda each: (each.code_passed or each.status == "passed") != passed
    ).attempt.transcript
    text = transcript.output if transcript.output is not None else f"({transcript.error})"
    return shortened(text, _OUTPUT_CHARACTERS)
