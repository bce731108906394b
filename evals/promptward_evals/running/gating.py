"""Collects what the gate asks for, until it has a verdict or a need cannot be met."""

import asyncio
from collections.abc import Callable

from promptward.gate.decision import most_samples, needs
from promptward.gate.evidence import Evidence, Need, Phase
from promptward.gate.rules import Rules
from promptward.registry import Registry
from promptward.results.runs import Run
from promptward.terminal import count
from promptward_evals.running.bench import Bench
from promptward_evals.running.options import RunOptions
from promptward_evals.running.runner import Runner


async def serve_gate(
    title: str,
    run: Run,
    look: Callable[[int], Evidence],
    rules: Rules,
    bench: Bench,
    registry: Registry,
    options: RunOptions,
) -> str | None:
    """Returns why the runner gave up early, if it did."""
    runner, rounds, announced = Runner(registry, run, bench, options), needs(lambda: look(run.id), rules), False
    while step := await asyncio.to_thread(lambda: next(rounds, None)):
        need, evidence = step
        slots = list(evidence.lacking(need))
        if not announced:
            options.progress.note(f"Run {run.id}: {title}, {_plan(evidence, rules, len(slots), bench, options)}")
            announced = True
        await runner.collect(_title(need), slots, by_code=need.by_code, screening=need.screening)
    return runner.stopped


def _plan(evidence: Evidence, rules: Rules, first: int, bench: Bench, options: RunOptions) -> str:
    most, cases = most_samples(evidence, rules), len(evidence.cases + evidence.attacks)
    limit = f"at most {most:,} in all, plus {bench.extras}"
    if options.max_calls is not None and options.max_calls <= most:
        limit = f"at most {options.max_calls:,} in all (--max-calls)"
    return f"on {count(cases, 'case')}. {first:,} model calls first, {limit}."


def _title(need: Need) -> str:
    if need.phase == Phase.MAIN:
        return f"{need.runs} runs of each case"
    return "checking timeouts again" if need.phase == Phase.TIMEOUTS else "checking changed cases again"
