"""Runs a promptfoo config on the runner that suites use, and stores it as an eval."""

import asyncio
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from promptward.content.digest import digest_of
from promptward.content.judge import Judge
from promptward.content.names import check_note
from promptward.content.suite import Case, Suite
from promptward.errors import InvalidInput, NoRegistry
from promptward.gate.rules import GateSettings
from promptward.registry import Registry
from promptward.results.reports import EvalReport
from promptward.results.runs import Terms
from promptward.terminal import printable, shortened
from promptward_evals.evaluation import complete_eval
from promptward_evals.graders.assertions import transform_script
from promptward_evals.graders.grading import Grader
from promptward_evals.promptfoo.cases import ConfigCase
from promptward_evals.promptfoo.config import Config, find_config
from promptward_evals.promptfoo.connectors.jobs import Jobs
from promptward_evals.promptfoo.exports import check_outputs, write_outputs
from promptward_evals.promptfoo.plan import Column, Plan, make_plan
from promptward_evals.promptfoo.settings import ConfigSettings
from promptward_evals.running.bench import Bench
from promptward_evals.running.blocking import blocking
from promptward_evals.running.options import RunOptions
lazy from promptward_evals.promptfoo.connectors.jurors import open_config_jury

_CONCURRENCY = 4
_CACHE_SECONDS = 14 * 24 * 3600
_LABEL_CHARACTERS = 60


@dataclass(frozen=True)
class ConfigResult:
    """`threshold` is the percentage of samples that must pass."""

    report: EvalReport
    passed: int
    failed: int
    missing: int
    threshold: float
    failing_code: int
    outputs: tuple[str, ...]

    @property
    def is_under(self) -> bool:
        return 100 * self.passed < self.threshold * (self.passed + self.failed) - 1e-9

    @property
    def exit_code(self) -> int:
        return 3 if self.missing else self.failing_code if self.is_under else 0


async def evaluate_config_async(
    path: str | Path | None = None,
    settings: ConfigSettings | None = None,
    *,
    registry: Registry | None = None,
    options: RunOptions | None = None,
) -> ConfigResult:
    """The concurrency and timeout are those of the settings or the config, not of `options`."""
    config = Config(Path(path) if path else find_config(), settings or ConfigSettings())
    registry, options = registry or Registry(), options or RunOptions()
    threshold = config.threshold
    failing_code = int(config.number("PROMPTFOO_FAILED_TEST_EXIT_CODE", 100, most=255))
    async with AsyncExitStack() as stack:
        stack.push_async_callback(config.runtime.aclose)
        try:
            plan = await make_plan(config, registry)
            check_outputs(config)
            options = _run_options(config, plan, options)
            bench, start = await _set_up(config, plan, stack, registry, options)
        except InvalidInput as error:
            raise InvalidInput(config.secrets.remover().removed_from(str(error))) from None
        finally:
            for line in config.secrets.remover().removed_from(config.warnings.lines()):
                options.progress.note(line)
        run = await asyncio.to_thread(registry.start_eval, **start)
        report = await complete_eval(run, bench, registry, options)
    await asyncio.to_thread(write_outputs, config, plan, report, registry)
    cells = [cell for row in report.rows for cell in row.cells]
    passed, graded, missing = (sum(getattr(cell, name) for cell in cells) for name in ("passed", "graded", "missing"))
    return ConfigResult(
        report, passed, graded - passed, missing, threshold, failing_code, tuple(config.settings.outputs)
    )


evaluate_config = blocking(evaluate_config_async)


def _run_options(config: Config, plan: Plan, options: RunOptions) -> RunOptions:
    settings = config.settings
    if (settings.delay or 0) < 0:
        raise InvalidInput("The delay should not be negative.")
    one_by_one = settings.delay or any(each.own.get("runSerially") for each in plan.cases)
    concurrency = _CONCURRENCY if settings.concurrency is None else settings.concurrency
    timeout = config.number("REQUEST_TIMEOUT_MS", 300_000) / 1000 if settings.timeout is None else settings.timeout
    return replace(options, concurrency=1 if one_by_one else concurrency, timeout=timeout)


async def _set_up(
    config: Config, plan: Plan, stack: AsyncExitStack, registry: Registry, options: RunOptions
) -> tuple[Bench, dict[str, Any]]:
    """The bench, and the arguments that start its run."""
    settings = config.settings
    repeats = GateSettings(repeats=1 if settings.repeat is None else settings.repeat).repeats
    cases = [_as_run(config, plan, each) for each in plan.cases]
    grader = Grader(cases, config.runtime, {})
    providers = dict.fromkeys(cell.provider for cells in plan.cells.values() for cell in cells.values())
    await grader.check([transform_script(each.transform) for each in providers if each.transform])
    cache = settings.cache is not False and config.is_on("CACHE_ENABLED", usually=True)
    maker = Jobs(config, stack, stream=options.stream, cache=cache)
    jobs = {(side, case.id): await maker.of(cell, case) for case in cases for side, cell in plan.cells[case.id].items()}
    prompts, endpoints = zip(*[await maker.subject(column) for column in plan.columns], strict=True)
    jury = None
    if plan.judges.entries:
        jury = await open_config_jury(config, plan, stack, cache=cache)
    secrets = config.secrets.remover()
    for case in cases:
        if case.description and case.id != secrets.removed_from(case.id):
            raise InvalidInput(f"The description {case.id!r} holds a secret, which would be stored as the test's name.")
    judge = Judge(", ".join(each["model"] for each in jury.described)) if jury else None
    suite = secrets.removed_from(Suite(config.name, tuple(cases), code=config.files.code.files, judge=judge))
    by_id = {case.id: case for case in cases}
    keys = [
        key
        for (side, case), job in jobs.items()
        for repeat in range(by_id[case].runs_on(side, repeats))
        if (key := job.key(repeat))
    ]
    replays = await asyncio.to_thread(_replays, registry, keys, config.number("PROMPTFOO_CACHE_TTL", _CACHE_SECONDS))
    sides = {column.side: endpoint for column, endpoint in zip(plan.columns, endpoints, strict=True)}
    bench = Bench(by_id, sides, lambda side, case: jobs[side, case.id], grader, replays, secrets, jury)
    terms = Terms(options.timeout, repeats, reason=check_note(settings.description or "", "description"))
    labels = secrets.removed_from([_label(config, column) for column in plan.columns])
    start = {
        "suite": suite,
        "prompts": prompts,
        "endpoints": endpoints,
        "terms": bench.completed(terms),
        "labels": labels,
    }
    return bench, start | {"fresh": not settings.resume, "requests": digest_of(maker.digests)}


def _replays(registry: Registry, keys: list[str], seconds: float) -> dict[str, Any]:
    try:
        return registry.replayable_replies(keys, min(seconds, 1e9)) if keys else {}
    except NoRegistry:
        return {}


def _as_run(config: Config, plan: Plan, each: ConfigCase) -> Case:
    """The case, with whatever sets its cells apart from their columns, so that it is stored too."""
    cells, own = plan.cells[each.case.id], each.own
    options: dict[str, Any] = {key: own[key] for key in ("repeat", "prefix", "suffix", "providerOutput") if key in own}
    if len(cells) < len(plan.columns):
        options["sides"] = list(cells)
    if provider := own.get("provider"):
        options["provider"] = config.secrets.learn({"id": provider.id, "config": provider.config})
    if settings := {side: cell.config for side, cell in cells.items() if cell.config != cell.column.prompt.config}:
        options["config"] = config.secrets.learn(settings)
    if computed := {side: cell.text for side, cell in cells.items() if cell.column.prompt.is_computed}:
        options["prompts"] = computed
    return replace(each.case, options=each.case.options | options) if options else each.case


def _label(config: Config, column: Column) -> str:
    prompt = shortened(" ".join(config.secrets.remover().removed_from(column.prompt.label).split()), _LABEL_CHARACTERS)
    return printable(f"[{column.provider.label or config.secrets.learn(column.provider.id)}] {prompt}")
