"""Runs a suite as a test, under pytest or any other runner."""

import asyncio
from pathlib import Path

from promptward.errors import Unavailable
from promptward.gate.evidence import CANDIDATE
from promptward.gate.verdict import Outcome
from promptward.project import find_root
from promptward.registry import Registry
from promptward.results.reports import GateReport
from promptward.results.runs import Terms
from promptward.store.checks import Precedent, check_rules
from promptward_evals.checks.measuring import subject_of
from promptward_evals.checks.storage import Storage
from promptward_evals.checks.trees import working_snapshot
from promptward_evals.reports.gate import gate_text
from promptward_evals.running.blocking import blocking
from promptward_evals.running.gating import serve_gate
from promptward_evals.running.options import RunOptions
from promptward_evals.running.runner import Runner
from promptward_evals.running.targets import set_up
from promptward_evals.suites.working import suite_file


def assert_suite_passes(
    suite: str | Path, *, registry: Registry | None = None, options: RunOptions | None = None
) -> GateReport:
    """The working prompt must meet the working suite's threshold, limits and required cases.

    `suite` is a prompt's name, or a suite's file. An outage raises Unavailable, and never an AssertionError.
    """
    __tracebackhide__ = True
    report = blocking(_judge)(suite_file(suite).resolve(), registry, options or RunOptions())
    if report.verdict.outcome == Outcome.WITHHELD:
        raise Unavailable(f"No verdict on {report.run.name}.\n{gate_text(report)}")
    if report.verdict.outcome == Outcome.REFUSED:
        raise AssertionError(f"{report.run.name} fails its suite.\n{gate_text(report)}")
    return report


async def _judge(path: Path, registry: Registry | None, options: RunOptions) -> GateReport:
    root, storage = find_root(path.parent), Storage(registry, options.progress)
    suite, prompt, site = subject_of(working_snapshot(root, storage.read_content), str(path))
    suite.check_approvable()
    registry, prompts, sites = storage.registry, {CANDIDATE: prompt}, {CANDIDATE: site} if site else None
    async with set_up(prompts, suite, suite.gate_cases, registry, options, sites=sites) as bench:
        terms, rules = (
            bench.completed(Terms(options.timeout, suite.gate.repeats)),
            check_rules(suite, Precedent(), None),
        )
        run = await asyncio.to_thread(registry.start_check, suite, prompts, bench.endpoints, terms, Precedent())
        stopped = await serve_gate(
            prompt.name, Runner(registry, run, bench, options), registry.read_check_evidence, rules
        )
    return await asyncio.to_thread(registry.finish_check, run.id, stopped)
