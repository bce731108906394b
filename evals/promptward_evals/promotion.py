"""The release workflow: check everything, collect what the gate asks for, and let the registry decide."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing

from promptward.content.names import PRODUCTION, version_number
from promptward.gate.evidence import BASELINE
from promptward.registry import Registry
from promptward.results.reports import GateReport
from promptward.results.runs import Terms
from promptward.store.promotions import Matchup, rules_of
from promptward_evals.following import follow_async
from promptward_evals.running.blocking import blocking
from promptward_evals.running.gating import gate_batches
from promptward_evals.running.options import RunOptions
from promptward_evals.running.runner import Runner
from promptward_evals.running.targets import set_up
from promptward_evals.suites.working import note_unapproved_edits


async def promote_async(
    name: str,
    version: int | str,
    *,
    label: str = PRODUCTION,
    accept: Sequence[str] = (),
    reason: str = "",
    canary: float | None = None,
    registry: Registry | None = None,
    options: RunOptions | None = None,
) -> GateReport | None:
    """The label has moved if the report says `promoted`. None means that the version already holds it.

    With a `canary`, a version that passes gets only that percentage of the calls, and the report says `released`.
    On a server a worker runs the gate, and carries on if this is interrupted.
    """
    registry, options, version = registry or Registry(), options or RunOptions(), version_number(version)
    accept = [accept] if isinstance(accept, str) else list(accept)
    matchup = await asyncio.to_thread(registry.read_matchup, name, version, label)
    if matchup.baseline == matchup.candidate:
        return None
    approved = matchup.suite, matchup.approval.version
    note_unapproved_edits(*approved, options.progress, "To use the file: prompts suite approve")
    if registry.is_remote:
        request = await asyncio.to_thread(
            registry.request_promotion, name, version, label, accept, reason, options.limits, canary
        )
        if request is None:
            return None
        return await follow_async(request.id, registry=registry, progress=options.progress)
    reports = []

    async def finish(run_id: int, stopped: str | None) -> None:
        reports.append(await asyncio.to_thread(registry.finish_promotion, run_id, stopped))

    async for _ in promotion_batches(
        matchup, matchup.terms(options.timeout, accept, reason, canary), registry, options, finish
    ):
        pass
    return reports[0]


promote = blocking(promote_async)


async def promotion_batches(
    matchup: Matchup,
    terms: Terms,
    registry: Registry,
    options: RunOptions,
    finish: Callable[[int, str | None], Awaitable[None]],
    *,
    brief: bool = False,
) -> AsyncGenerator[None]:
    """Yields before each batch of calls. `finish` gets the run, and why it stopped early if it did."""
    suite, candidate, rules = matchup.suite, matchup.candidate, rules_of(matchup.suite, terms.accept)
    expendable = [BASELINE] if rules.accepted.baseline else []
    judged = rules.accepted.grades != "code" and not (suite.judge and suite.judge.is_model(candidate.model))
    against = f"against v{matchup.baseline.version}" if matchup.baseline else "as the first version"
    async with set_up(matchup.sides, suite, suite.gate_cases, registry, options, expendable, judged=judged) as bench:
        started = candidate.name, candidate.version or 0, bench.endpoints, bench.completed(terms)
        runner = Runner(registry, await asyncio.to_thread(registry.start_promotion, *started), bench, options)
        batches = gate_batches(f"{candidate} {against}", runner, registry.read_evidence, rules, brief=brief)
        async with aclosing(batches):
            async for _ in batches:
                yield
    await finish(runner.run.id, runner.stopped)
