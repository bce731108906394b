"""Measures the working tree's versions, so that checks need not run them once they are the base."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from promptward.errors import InvalidInput
from promptward.files.documents import shown
from promptward.gate.evidence import Tally
from promptward.project import find_root
from promptward.registry import Registry
from promptward.results.reports import EvalReport
from promptward_evals.checks.baseline_file import Baseline, Fingerprint, read_baseline, write_baseline
from promptward_evals.checks.measuring import Measurer, suites_named
from promptward_evals.checks.results import Result
from promptward_evals.checks.storage import Storage
from promptward_evals.checks.trees import working_snapshot
from promptward_evals.running.blocking import blocking
from promptward_evals.running.options import RunOptions
from promptward_evals.suites.loading import baseline_path

RUNS = 12
_NOTABLE_SHIFT = 0.25


@dataclass(frozen=True)
class BaselineUpdate:
    """`file` is written only if it `passed`. `moved` has the cases far from the old file's count, then and now."""

    name: str
    file: str
    outcome: Result
    report: EvalReport | None = None
    error: str | None = None
    moved: dict[str, tuple[Tally, Tally]] = field(default_factory=dict)


async def update_baselines_async(
    names: Sequence[str] = (), *, registry: Registry | None = None, options: RunOptions | None = None
) -> list[BaselineUpdate]:
    options, root = (options or RunOptions()).sharing_its_cap(), find_root().resolve()
    storage = Storage(registry, options.progress)
    snapshot = working_snapshot(root, storage.read_content)
    suites = suites_named(snapshot, [names] if isinstance(names, str) else names, root)
    measurer, updates = Measurer(snapshot, "baseline", storage.reachable, options), []
    for path, name in suites.items():
        file = baseline_path(root / path)
        try:
            measured = await measurer.measure(path, RUNS)
            assert measured
            updates.append(_stored(name, file, *measured))
        except InvalidInput as error:
            updates.append(BaselineUpdate(name, shown(file), "invalid", error=str(error)))
    return updates


update_baselines = blocking(update_baselines_async)


def _stored(name: str, file: Path, report: EvalReport, fingerprint: Fingerprint) -> BaselineUpdate:
    """Any later version would pass against a baseline of failures, and one that an outage made is such a one."""
    cells = {row.case: row.cells[0] for row in report.rows}
    if report.missing:
        return BaselineUpdate(name, shown(file), "withheld", report)
    if not any(cell.passed or cell.code_passed for cell in cells.values()):
        return BaselineUpdate(name, shown(file), "withheld", report, "Not one run passed.")
    passes = {case: cell.passed for case, cell in cells.items()}
    by_code = {case: cell.code_passed for case, cell in cells.items() if cell.code_passed is not None}
    try:
        old = read_baseline(file)
    except InvalidInput:
        old = None
    measured = report.run.at.date().isoformat()
    write_baseline(file, Baseline(report.run.subjects[0].model, measured, fingerprint, RUNS, passes, by_code))
    before = {case: Tally(count, old.runs) for case, count in old.passes.items() if case in passes} if old else {}
    pairs = {case: (was, Tally(passes[case], RUNS)) for case, was in before.items()}
    moved = {case: (was, now) for case, (was, now) in pairs.items() if abs(now.share - was.share) >= _NOTABLE_SHIFT}
    return BaselineUpdate(name, shown(file), "passed", report, moved=moved)
