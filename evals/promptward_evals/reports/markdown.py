"""Reports for a pull request or a job's summary. Users' and models' words go only in code, where they stay text."""

import re
from collections.abc import Sequence

from promptward.gate.verdict import percent, points
from promptward.terminal import one_line, printable, shortened
from promptward_evals.checks.results import CheckReport, Regression, SuiteCheck
from promptward_evals.reports.check import REVIEW, closing_lines, counts, note_lines, review_lines, suite_lines
from promptward_evals.reports.parts import at_most

# GitHub takes 65,536 in a comment.
_MOST_CHARACTERS = 60_000
_BLOCK_CHARACTERS = 12_000
_LINE_CHARACTERS = 300
_ROWS = 20
_TITLES = {
    "refused": "failed",
    "invalid": "not completed",
    "withheld": "verdict withheld",
    "passed": "passed",
    "unaffected": "nothing affected",
}


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def code(text: str) -> str:
    text = shortened(one_line(text), _LINE_CHARACTERS)
    ticks = _ticks(text, 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text or ' '}`"


def block(text: str, language: str = "text", most: int = _BLOCK_CHARACTERS) -> str:
    text = shortened(printable(text), most)
    ticks = _ticks(text, 3)
    return f"{ticks}{language}\n{text}\n{ticks}"


def listed(title: str, lines: Sequence[str]) -> list[str]:
    return [title, "\n".join(f"- {code(line)}" for line in at_most(lines, _ROWS))] if lines else []


def joined(parts: Sequence[str]) -> str:
    """Whole parts are left out, so that no cut ends inside a block."""
    kept, size = [], 0
    for part in parts:
        if (size := size + len(part) + 2) > _MOST_CHARACTERS:
            kept.append("The rest is left out. The job's log has all of it.")
            break
        kept.append(part)
    return "\n\n".join(kept) + "\n"


def check_markdown(report: CheckReport) -> str:
    where = f" Commands run in {code(report.folder)}." * bool(report.folder)
    parts = [
        f"## Prompt check: {_TITLES[report.outcome]}",
        f"Against {code(report.base)} at {report.commit[:7]}.{where}",
    ]
    if ran := [each for each in report.suites if each.outcome != "unaffected"]:
        header = "| Prompt | Result | Pass rate | Base | Change in points |\n| --- | --- | --- | --- | --- |"
        parts.append("\n".join([header, *map(_row, ran)]))
    parts += [block("\n".join(map(one_line, closing)))] if (closing := closing_lines(report)) else []
    parts += listed(f"### {REVIEW}", review_lines(report)) + listed("### Notes", note_lines(report))
    for suite in ran:
        parts += listed(f"### Errors in {code(suite.name)}", suite.errors)
        if suite.regressions:
            parts += [f"### Regressions in {code(suite.name)}", *map(_regression, suite.regressions[:_ROWS])]
        errors = [f"{each.calls:,} x {each.message}" for each in suite.provider_errors]
        parts += listed(f"### Provider errors in {code(suite.name)}", errors)
    for suite in ran:
        whole = block("\n".join(suite_lines(suite, report)).rstrip())
        parts.append(f"<details><summary>Full report</summary>\n\n{whole}\n\n</details>")
    if report.hand_off_text:
        parts.append(f"<details><summary>Hand-off</summary>\n\n{report.hand_off_text}\n</details>")
    return joined(parts)


def _row(suite: SuiteCheck) -> str:
    verdict = suite.gate.verdict if suite.gate else None
    rates, change = (verdict.rates, verdict.change) if verdict else (None, None)
    cells = [
        code(suite.name).replace("|", "\\|"),
        _TITLES[suite.outcome],
        percent(rates.candidate, rates.baseline) if rates else "-",
        percent(rates.baseline, rates.candidate) if rates and rates.baseline is not None else "-",
        f"{points(change.diff)} ({points(change.lo)} to {points(change.hi)})" if change else "-",
    ]
    return f"| {' | '.join(cells)} |"


def _regression(regression: Regression) -> str:
    failure = regression.failure
    why = f": {code(f'{failure.assertion}: {failure.reason}')}" if failure else ""
    return f"Case {code(regression.case)} {counts(regression)}{why}\n\n{block(regression.command, 'sh')}"
