"""Collects what the gate asks for, until it has a verdict or a need cannot be met."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

from promptward.gate.decision import most_samples, needs
from promptward.gate.evidence import Evidence, Need, Phase
from promptward.gate.rules import Rules
from promptward.terminal import count
from promptward_evals.running.bench import Bench
from promptward_evals.running.options import RunOptions
from promptward_evals.running.runner import Runner


async def gate_batches(
    title: str, runner: Runner, look: Callable[[int], Evidence], rules: Rules, *, brief: bool = False
) -> AsyncGenerator[None]:
    """Yields before each batch of calls. A batch is a round, or with `brief` some seconds of one."""
    run, options, announced = runner.run, runner.options, False
    rounds = needs(lambda: look(run.id), rules)
    while step := await asyncio.to_thread(lambda: next(rounds, None)):
        need, evidence = step
        slots = list(evidence.lacking(need))
        if not announced:
            options.progress.note(f"Run {run.id}: {title}, {_plan(evidence, rules, len(slots), runner.bench, options)}")
            announced = True
        async with aclosing(runner.batches(_title(need), slots, need.by_code, need.screening, brief)) as batches:
            async for _ in batches:
                yield


async def serve_gate(title: str, runner: Runner, look: Callable[[int], Evidence], rules: Rules) -> str | None:
    """Returns why the runner gave up early, if it did."""
    async for _ in gate_batches(title, runner, look, rules):
        pass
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
