"""Runs the base branch's versions, to learn which cases are stable and whether a provider drifts."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from promptward.errors import InvalidInput
from promptward.gate.stability import Drift, Unstable, unstable_cases
from promptward.project import find_root
from promptward.registry import Registry
from promptward.results.nights import Night, latest_drift
from promptward.results.reports import EvalReport, ProviderError
from promptward_evals.checks.history import History
from promptward_evals.checks.measuring import Measurer, suites_named
from promptward_evals.checks.results import OverSuites, Result
from promptward_evals.checks.storage import Storage
from promptward_evals.checks.trees import open_trees
from promptward_evals.git.base import Base, find_tip
from promptward_evals.git.repository import Repository
from promptward_evals.running.blocking import blocking
from promptward_evals.running.options import RunOptions


@dataclass
class SuiteNight:
    """`nights` end with tonight, if it completed any case. A drop under an unchanged version counts as refused."""

    name: str
    file: str
    outcome: Result = "unaffected"
    report: EvalReport | None = None
    error: str | None = None
    nights: list[Night] = field(default_factory=list)
    unstable: list[Unstable] = field(default_factory=list)
    drift: Drift | None = None
    provider_errors: list[ProviderError] = field(default_factory=list)


@dataclass(frozen=True)
class NightlyReport(OverSuites):
    """`history` is the file or the registry that holds the nights."""

    base: str
    commit: str
    history: str
    suites: list[SuiteNight]


async def nightly_async(
    names: Sequence[str] = (),
    *,
    base: str | None = None,
    history: str | Path | None = None,
    registry: Registry | None = None,
    options: RunOptions | None = None,
) -> NightlyReport:
    """Each call is one night. Without a `history` file, the registry keeps it."""
    options, root = (options or RunOptions()).sharing_its_cap(), find_root().resolve()
    storage, repository = Storage(registry, options.progress), Repository.around(root)
    branch, tip = find_tip(repository, base)
    registry = storage.configured if history is None else storage.reachable
    kept = History(registry, None if history is None else Path(history))
    report = NightlyReport(branch, tip, str(history or registry.location), [])
    with open_trees(repository, root, Base(branch, tip, tip), storage.read_content) as trees:
        measurer = Measurer(trees.fork, "nightly", registry, options, tip)
        for path, name in suites_named(trees.fork, [names] if isinstance(names, str) else names, root).items():
            report.suites.append(suite := SuiteNight(name, path))
            try:
                await _run(suite, measurer, kept)
            except InvalidInput as error:
                suite.outcome, suite.error = "invalid", trees.fork.placed(str(error))
    return report


nightly = blocking(nightly_async)


async def _run(suite: SuiteNight, measurer: Measurer, history: History) -> None:
    registry = measurer.registry
    if not (measured := await measurer.measure(suite.file)):
        return
    suite.report = report = measured[0]
    suite.provider_errors = await asyncio.to_thread(registry.read_provider_errors, report.run.id)
    if night := await asyncio.to_thread(registry.read_night, report.run.id):
        history.add(suite.file, night)
    suite.nights = await asyncio.to_thread(history.nights, suite.name, suite.file)
    suite.unstable = unstable_cases(sorted(row.case for row in report.rows), [each.results for each in suite.nights])
    if report.missing:
        suite.outcome = "withheld"
    elif not night:
        suite.outcome, suite.error = "withheld", "Not one run passed, so it is not recorded."
    else:
        suite.drift = latest_drift(suite.nights)
        suite.outcome = "refused" if suite.drift and suite.drift.is_a_drop else "passed"
