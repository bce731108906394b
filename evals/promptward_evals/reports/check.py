"""A check's report as text: each suite's verdict, the edits to review, and what to do next."""

from collections.abc import Sequence

from promptward.gate.verdict import Fault
from promptward.results.reports import EvalReport
from promptward.terminal import a_few, one_line
from promptward_evals.checks.results import MOST_ROUNDS, CheckReport, Regression, SuiteCheck
from promptward_evals.graders.expectation import quoted
from promptward_evals.reports.gate import finding_lines, verdict_sentence
from promptward_evals.reports.history import drift_lines, unstable_section
from promptward_evals.reports.parts import (
    at_most,
    effort_line,
    failure_line,
    missing_section,
    provider_error_section,
    section,
)

REVIEW = "Needs a person's review"
_OUTPUT_WIDTH = 300
_HEADLINES = {
    "refused": "Check failed: {names} regressed against {base}.",
    "invalid": "Check not completed: {names} could not be checked.",
    "withheld": "Verdict withheld for {names}. That is no regression, and no pass.",
    "passed": "Check passed: it found no regression against {base}.",
    "unaffected": "Nothing to check: the change affects no suite, compared with {base}. No model was called.",
}


def check_text(report: CheckReport) -> str:
    lines = [line for suite in report.suites for line in suite_lines(suite, report)]
    lines += section(f"{REVIEW} (the check goes by the rules of {report.base}):", at_most(review_lines(report)))
    lines += section("Notes:", at_most(note_lines(report)))
    return "\n".join([*lines, one_line(headline(report)), *map(one_line, closing_lines(report))])


def headline(report: CheckReport) -> str:
    names = dict.fromkeys(each.name for each in report.suites if each.outcome == report.outcome)
    if report.outcome == "passed" and not any(each.gate for each in report.suites):
        return f"Check passed: the change only adds cases, compared with {report.base}."
    gates = [each.gate for each in report.suites if each.gate]
    if report.outcome == "passed" and (spared := [case for each in gates for case in each.verdict.spared]):
        return f"Check passed, though {', '.join(spared)} fell. An unstable case cannot block alone."
    return _HEADLINES[report.outcome].format(names=", ".join(names), base=report.base)


def review_lines(report: CheckReport) -> list[str]:
    return [*report.review, *(f"{suite.file}: {each}" for suite in report.suites for each in suite.review)]


def note_lines(report: CheckReport) -> list[str]:
    return [*report.notes, *(f"{suite.name}: {each}" for suite in report.suites for each in suite.notes)]


def suite_lines(suite: SuiteCheck, report: CheckReport) -> list[str]:
    if suite.outcome == "unaffected":
        return []
    why = f": {'; '.join(suite.why)}" * bool(suite.why)
    lines = [one_line(f"== {suite.name} ({suite.file}) against {report.base} at {report.commit[:7]}{why}"), ""]
    lines += section("Errors:", suite.errors)
    lines += section("Regressions:", [line for each in suite.regressions for line in _regression_lines(each)])
    lines += unstable_section(suite.unstable) + drift_lines(suite.drift) + provider_error_section(suite.provider_errors)
    if gate := suite.gate:
        lines += finding_lines(gate, {each.case for each in suite.regressions})
        lines += [one_line(verdict_sentence(gate)), ""]
    return lines + (_added_lines(suite.added) if suite.added else [])


def counts(regression: Regression) -> str:
    if not regression.candidate.graded:
        return "never answered"
    return f"passed {regression.candidate}" + f", base {regression.baseline}" * bool(regression.baseline)


def _regression_lines(regression: Regression) -> list[str]:
    lines = [failure_line(f"{regression.case} ({counts(regression)})", regression.failure)]
    for title, output in (("base", regression.baseline_output), ("now", regression.output)):
        lines += [f"  {title}: {quoted(output, _OUTPUT_WIDTH)}"] * (output is not None)
    return [*lines, f"  to reproduce: {regression.command}"]


def _added_lines(added: EvalReport) -> list[str]:
    cells = [(row, row.cells[0]) for row in added.rows if row.cells[0].graded]
    lines = [
        failure_line(f"{row.case} passed {cell.passed}/{cell.graded}", cell.failure)
        if row.asserted
        else f"{row.case} asserts nothing"
        for row, cell in cells
    ]
    lines = section("Cases that the change adds (they block nothing until they are merged):", at_most(lines))
    return [*lines, *missing_section(added.run, added.missing), effort_line(added.run, added.effort), ""]


def closing_lines(report: CheckReport) -> list[str]:
    if report.outcome == "withheld":
        return ["Change nothing because of it. The same command runs only what is missing."]
    if not (refused := [each for each in report.suites if each.outcome == "refused"]):
        return []
    if report.hand_off:
        rounds = max(len(each.rounds) for each in refused)
        why = f"{rounds} different attempts have failed" if rounds >= MOST_ROUNDS else "The change is handed over"
        return [f"Stop here. {why}, and a person must decide. Give them the hand-off: {report.hand_off}"]
    lines = [
        f"To fix it, change {_what_to_change(refused)}, then run the check again.",
        f"Do not change the case, its context or the threshold: they are read from {report.base}, so that cannot pass.",
    ]
    if edited := [each.case for suite in refused for each in suite.regressions if each.edited]:
        lines.append(f"This change also edits or drops {a_few(edited)}.")
    if any(suite.regressions for suite in refused):
        lines.append(
            "If the right answer itself has changed, merge the new expectation first, in a change of its own that a "
            "person reviews."
        )
    if rounds := max(len(each.rounds) for each in refused):
        lines.append(f"That was attempt {rounds} of {MOST_ROUNDS}. After the last, a person takes over.")
    return lines


def _what_to_change(refused: Sequence[SuiteCheck]) -> str:
    faults = {objection.fault for each in refused if each.gate for objection in each.gate.verdict.objections}
    also = ["the application"] * any(each.gate and each.gate.run.terms.watched for each in refused)
    also += ["the model"] * bool(faults & {Fault.COST, Fault.LATENCY, Fault.TIMEOUTS, Fault.OWN_JUDGE})
    return "the prompt or the tool descriptions" + "".join(f", or {each}" for each in also)
