"""What nightly runs and stored baselines show."""

from collections.abc import Sequence

from promptward.gate.evidence import Tally
from promptward.gate.stability import NIGHTS_NEEDED, Drift, Unstable
from promptward.gate.verdict import percent, points
from promptward.results.reports import EvalReport
from promptward.terminal import count, local_time, one_line, table
from promptward_evals.reports.parts import (
    at_most,
    effort_line,
    failure_line,
    missing_section,
    provider_error_section,
    section,
)
lazy from promptward_evals.checks.baselines import BaselineUpdate
lazy from promptward_evals.checks.nightly import NightlyReport, SuiteNight


def unstable_section(unstable: Sequence[Unstable]) -> list[str]:
    lines = [
        f"{each.case}: {' '.join(str(night or '-') for night in each.nights)}"
        + " (too few nights)" * (not each.erratic)
        for each in sorted(unstable, key=lambda each: not each.erratic)
    ]
    return section("Unstable, by night (they count in the average, but one alone cannot block):", at_most(lines))


def drift_lines(drift: Drift | None) -> list[str]:
    if not drift:
        return []
    title = (
        f"The provider has drifted: with nothing changed, the last night's pass rate is {points(drift.change.diff)} "
        f"points from that of the {count(drift.nights, 'night')} before."
    )
    return section(title, _moves(drift.moved))


def _moves(moved: dict[str, tuple[Tally, Tally]]) -> list[str]:
    return at_most([f"{case}: {was} -> {now}" for case, (was, now) in moved.items()])


def nightly_text(report: NightlyReport) -> str:
    lines = [line for suite in report.suites for line in _night_lines(suite, report)]
    return "\n".join([*lines, one_line(nightly_headline(report))])


def nightly_headline(report: NightlyReport) -> str:
    names = ", ".join(each.name for each in report.suites if each.outcome == report.outcome)
    return {
        "refused": f"{names} got worse though nothing changed. The night is recorded in {report.history}.",
        "invalid": f"{names} could not be run.",
        "withheld": f"The night of {names} is incomplete, which says nothing about it.",
        "passed": f"The night is recorded in {report.history}.",
        "unaffected": "Nothing was recorded.",
    }[report.outcome]


def _night_lines(suite: SuiteNight, report: NightlyReport) -> list[str]:
    lines = [one_line(f"== {suite.name} ({suite.file}) on {report.base} at {report.commit[:7]}"), ""]
    if not suite.report:
        return [*lines, one_line(suite.error or "Skipped: only a judge that is not calibrated can fail its cases."), ""]
    rows = [
        [
            local_time(night.at),
            night.commit[:7],
            percent(night.pass_rate) if night.complete else "incomplete",
            ", ".join(night.models),
        ]
        for night in suite.nights
    ]
    lines += [table(["night", "commit", "pass rate", "answered by"], rows), ""] if rows else []
    lines += section("Failed tonight:", _failures(suite.report))
    lines += unstable_section(suite.unstable) + drift_lines(suite.drift) + provider_error_section(suite.provider_errors)
    if len(suite.nights) < NIGHTS_NEEDED:
        lines.append(f"Until there are {NIGHTS_NEEDED} nights, every case without a bad one may block.")
    return [*lines, *_ending(suite.report), *map(one_line, filter(None, [suite.error])), ""]


def _failures(report: EvalReport) -> list[str]:
    cells = ((row.case, row.cells[0]) for row in report.rows if row.cells[0].passed < row.cells[0].graded)
    return at_most([failure_line(f"{case} passed {cell.passed}/{cell.graded}", cell.failure) for case, cell in cells])


def _ending(report: EvalReport) -> list[str]:
    stopped = [one_line(f"The run stopped because {report.effort.stopped}.")] * bool(report.effort.stopped)
    return [*missing_section(report.run, report.missing), effort_line(report.run, report.effort), *stopped]


def baselines_text(updates: Sequence[BaselineUpdate]) -> str:
    lines = []
    for each in updates:
        lines += [one_line(f"== {each.name}"), ""]
        if each.report:
            lines += section("Failed:", _failures(each.report))
            lines += [*section("Far from the old baseline:", _moves(each.moved)), *_ending(each.report)]
        if each.report and each.outcome == "passed":
            rate = percent(each.report.columns[0].pass_rate or 0)
            result = f"Wrote {each.file}, with a pass rate of {rate}. Checks use it once it is on the base branch."
        else:
            why = each.error or "Samples are missing; the same command runs only those."
            result = f"{each.file} was not written. {why}"
        lines += [one_line(result), ""]
    return "\n".join(lines).rstrip()
