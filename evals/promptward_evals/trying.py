"""Runs a draft from the web pages beside the live version, as an eval."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing

from promptward.content.prompt import Prompt
from promptward.content.suite import Case, Suite
from promptward.registry import Registry
from promptward.results.runs import Terms
from promptward.store.requests import Tryout
from promptward_evals.running.options import RunOptions
from promptward_evals.running.runner import Runner
from promptward_evals.running.targets import set_up

OWN_VALUES = "your values"


def tried(tryout: Tryout, registry: Registry) -> tuple[dict[str, Prompt], Suite]:
    """The prompts by side, and the suite that they run on."""
    name = tryout.draft.name
    live = [registry.fetch(name, version=tryout.live).prompt] if tryout.live else []
    own = Suite(name, (Case(OWN_VALUES, tryout.values or {}, []),))
    sides = {str(side): prompt for side, prompt in enumerate([*live, tryout.draft.as_prompt()], 1)}
    return sides, registry.read_suite(name, tryout.suite) if tryout.suite else own


async def tryout_batches(
    sides: dict[str, Prompt],
    suite: Suite,
    terms: Terms,
    registry: Registry,
    options: RunOptions,
    finish: Callable[[int, str | None], Awaitable[None]],
) -> AsyncGenerator[None]:
    """Yields before each batch of calls, as `promotion_batches` does."""
    cases = [suite.by_id[each] for each in terms.cases] if terms.cases else suite.cases
    async with set_up(sides, suite, cases, registry, options) as bench:
        started = suite, list(sides.values()), list(bench.endpoints.values()), bench.completed(terms)
        runner = Runner(registry, run := await asyncio.to_thread(registry.start_eval, *started), bench, options)
        slots = await asyncio.to_thread(registry.lacking_samples, run.id)
        async with aclosing(runner.batches("model calls", slots, brief=True)) as batches:
            async for _ in batches:
                yield
    await finish(run.id, runner.stopped)
