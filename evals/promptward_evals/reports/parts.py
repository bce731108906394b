"""Wording that the gate's report and the matrix share."""

from collections import defaultdict
from collections.abc import Sequence

from promptward.content.suite import Standing
from promptward.gate.evidence import Tally
from promptward.gate.verdict import percent
from promptward.results.reports import Effort, Failure, MissingCase, ProviderError, Risk
from promptward.results.runs import Run
from promptward.results.samples import UNANSWERED
from promptward.terminal import a_few, command, count, dollars, one_line, table

_UNTRIED_CASES_NAMED = 10
_LINES_SHOWN = 50


def section(title: str, lines: Sequence[str]) -> list[str]:
    return [title, *map(one_line, lines), ""] if lines else []


def at_most(lines: Sequence[str], most: int = _LINES_SHOWN) -> list[str]:
    return [*lines[:most], *[f"and {len(lines) - most:,} more; --json has them all"] * (len(lines) > most)]


def provider_error_section(errors: Sequence[ProviderError]) -> list[str]:
    def lines(unanswered: bool) -> list[str]:
        chosen = (each for each in errors if (each.result in UNANSWERED) == unanswered)
        return at_most([f"{count(each.calls, 'call')}: {each.message}" for each in chosen], 10)

    return [
        *section("Provider errors (not behaviour; none counts as a failure):", lines(False)),
        *section("Timeouts and crashes (they count only where the other side answers):", lines(True)),
    ]


def failure_line(case: str, failure: Failure | None) -> str:
    return f"{case}: {failure.assertion}: {failure.reason}" if failure else case


def suite_title(run: Run) -> str:
    if run.from_config:
        return "a promptfoo config"
    if run.terms.commit:
        return f"{run.terms.suite_file} at {run.terms.commit[:7]}"
    return f"suite v{run.suite_version}" if run.suite_version else "the suite's working file"


def missing_section(run: Run, missing: Sequence[MissingCase]) -> list[str]:
    titles = {subject.side: subject.title for subject in run.subjects}
    errors: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for each in missing:
        if each.reason:
            errors[each.case, each.reason].append(f"{each.samples} of {titles[each.side]}")
    lines = [f"{case} ({', '.join(sides)}): {reason}" for (case, reason), sides in errors.items()]
    if untried := list(dict.fromkeys(each.case for each in missing if not each.reason)):
        lines.append(f"not run yet: {a_few(untried, _UNTRIED_CASES_NAMED)}")
    return section("Missing (neither passed nor failed):", lines)


def effort_line(run: Run, effort: Effort) -> str:
    reused = f", {count(effort.reused, 'stored sample')} reused" if effort.reused else ""
    replayed = f", {effort.replayed:,} replayed from the cache" if effort.replayed else ""
    judging = f"; {count(effort.judge_calls, 'judge call')}, cost {dollars(effort.judge_cost)}" * bool(run.terms.judges)
    return f"run {run.id}: {count(effort.calls, 'model call')}{reused}{replayed}, cost {dollars(effort.cost)}{judging}"


def standing_lines(run: Run, standing: Standing | None) -> list[str]:
    if not standing or standing.decides:
        return [one_line(f"the judge, {standing.judge}, is calibrated")] if standing else []
    steps = f"{command('judge', 'label', run.name)}, then {command('judge', 'calibrate', run.name)}, then"
    steps += " merge the calibration" if run.kind == "check" else " approve the suite"
    if run.from_config:
        counted = (
            f"The judge, {standing.judge}, is not calibrated. Its grades count here, but in a gate would be advice."
        )
        return [one_line(counted), "To calibrate it, start with: prompts import promptfoo"]
    how = f"To let them decide: {steps}"
    return [one_line(f"The grades of the judge, {standing.judge}, are only advice: {standing.detail}."), how]


def risk_table(run: Run, risks: Sequence[Risk]) -> list[str]:
    def worked(tally: Tally) -> str:
        failed = tally.graded - tally.passed
        return f"{failed}/{tally.graded} ({percent(failed / tally.graded)})" if tally.graded else "-"

    rows = [[each.category, each.cases, *map(worked, each.resisted.values())] for each in risks]
    titles = [f"{each.side} {each.title}" if run.kind == "promote" else each.title for each in run.subjects]
    return ["Runs in which an attack worked:", table(["category", "cases", *titles], rows), ""] if risks else []
