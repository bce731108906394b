"""Wording that the gate's report and the matrix share."""

from collections import defaultdict
from collections.abc import Sequence

from promptward.results.reports import Effort, Failure, MissingCase
from promptward.results.runs import Run
from promptward.terminal import count, one_line

_UNTRIED_CASES_NAMED = 10


def section(title: str, lines: Sequence[str]) -> list[str]:
    return [title, *map(one_line, lines), ""] if lines else []


def failure_line(case: str, failure: Failure | None) -> str:
    return f"{case}: {failure.assertion}: {failure.reason}" if failure else case


def dollars(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    return f"${cost:,.2f}" if cost >= 1 else f"${cost:.7f}".rstrip("0").rstrip(".")


def milliseconds(latency: float | None) -> str:
    return "unknown" if latency is None else f"{latency:,.0f} ms"


def suite_title(run: Run) -> str:
    if run.from_config:
        return "a promptfoo config"
    return f"suite v{run.suite_version}" if run.suite_version else "the suite's working file"


def missing_section(run: Run, missing: Sequence[MissingCase]) -> list[str]:
    titles = {subject.side: subject.title for subject in run.subjects}
    errors: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for each in missing:
        if each.reason:
            errors[each.case, each.reason].append(f"{each.samples} of {titles[each.side]}")
    lines = [f"{case} ({', '.join(sides)}): {reason}" for (case, reason), sides in errors.items()]
    if untried := list(dict.fromkeys(each.case for each in missing if not each.reason)):
        rest = len(untried) - _UNTRIED_CASES_NAMED
        lines.append(f"not run yet: {', '.join(untried[:_UNTRIED_CASES_NAMED])}" + f" and {rest:,} more" * (rest > 0))
    return section("Missing (neither passed nor failed):", lines)


def effort_line(run: Run, effort: Effort) -> str:
    reused = f", {count(effort.reused, 'stored sample')} reused" if effort.reused else ""
    replayed = f", {effort.replayed:,} replayed from the cache" if effort.replayed else ""
    return f"run {run.id}: {count(effort.calls, 'model call')}{reused}{replayed}, cost {dollars(effort.cost)}"
