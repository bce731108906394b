"""What a person needs to take over a change that keeps failing its check."""

import json

from promptward.terminal import count
from promptward_evals.checks.results import CheckReport, Regression, SuiteCheck
from promptward_evals.reports.check import REVIEW, counts, review_lines
from promptward_evals.reports.gate import verdict_sentence
from promptward_evals.reports.markdown import block, code, listed

_DECISION = """\
## To decide

- If the base's answers are right, find another way to make the change, or drop it.
- If the right answer has changed, merge the new expectation first, in a change of its own."""


def hand_off_text(report: CheckReport, asked: str | None) -> str:
    parts = [f"# Hand-off: {code(report.branch)} fails its check against {code(report.base)}"]
    parts += ["It was handed over with this reason:", block(asked)] if asked else []
    parts += [_DECISION, *listed(f"## {REVIEW}", review_lines(report))]
    for suite in report.suites:
        parts += _suite_parts(suite) if suite.outcome == "refused" else []
    return "\n\n".join(parts) + "\n"


def _suite_parts(suite: SuiteCheck) -> list[str]:
    assert suite.gate
    parts = [f"## {code(suite.name)}, after {count(len(suite.rounds), 'attempt')}", block(verdict_sentence(suite.gate))]
    parts += (part for regression in suite.regressions for part in _regression_parts(regression))
    for number, each in enumerate(suite.rounds, 1):
        failing = f" Failing: {', '.join(map(code, each.cases))}." * bool(each.cases)
        parts += [f"### Round {number}, {each.at}", "Against the base, it tried:", block(each.tried, "diff")]
        parts.append(f"Result: {code(each.result)}.{failing}")
    return parts


def _regression_parts(regression: Regression) -> list[str]:
    parts = [f"### Failed case {code(regression.case)}: {counts(regression)}"]
    given = [f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in regression.vars.items()]
    if given := [*given, *(f"assert {each}" for each in regression.assertions)]:
        parts.append(block("\n".join(given)))
    for title, output in (("The base's output:", regression.baseline_output), ("The output now:", regression.output)):
        parts += [title, block(output)] if output is not None else []
    if failure := regression.failure:
        parts.append(f"Why it fails: {code(f'{failure.assertion}: {failure.reason}')}")
    return [*parts, block(regression.command, "sh")]
