"""The release workflow: check everything, collect what the gate asks for, and let the registry decide."""

import asyncio
from collections.abc import Sequence

from promptward.content.names import PRODUCTION, version_number
from promptward.gate.evidence import BASELINE
from promptward.registry import Registry
from promptward.results.reports import GateReport
from promptward.results.runs import Terms
from promptward.store.promotions import rules_of
from promptward_evals.running.blocking import blocking
from promptward_evals.running.gating import serve_gate
from promptward_evals.running.options import RunOptions
from promptward_evals.running.targets import set_up
from promptward_evals.suites.working import note_unapproved_edits


async def promote_async(
    name: str,
    version: int | str,
    *,
    label: str = PRODUCTION,
    accept: Sequence[str] = (),
    reason: str = "",
    registry: Registry | None = None,
    options: RunOptions | None = None,
) -> GateReport | None:
    """The label has moved if the report says `promoted`. None means that the version already holds it."""
    registry, options, version = registry or Registry(), options or RunOptions(), version_number(version)
    accept = [accept] if isinstance(accept, str) else list(accept)
    matchup = await asyncio.to_thread(registry.read_matchup, name, version, label)
    if matchup.baseline == matchup.candidate:
        return None
    suite, approval = matchup.suite, matchup.approval
    rules = rules_of(suite, accept)
    note_unapproved_edits(suite, approval.version, options.progress, "To use the file: prompts suite approve")
    terms = Terms(options.timeout, suite.gate.repeats, None, label, matchup.label_event, approval.id, accept, reason)
    expendable = [BASELINE] if rules.accepted.baseline else []
    judged = rules.accepted.grades != "code" and not (suite.judge and suite.judge.is_model(matchup.candidate.model))
    async with set_up(matchup.sides, suite, suite.gate_cases, registry, options, expendable, judged=judged) as bench:
        run = await asyncio.to_thread(registry.start_promotion, name, version, bench.endpoints, bench.completed(terms))
        against = f"against v{matchup.baseline.version}" if matchup.baseline else "as the first version"
        title = f"{matchup.candidate} {against}"
        stopped = await serve_gate(title, run, registry.read_evidence, rules, bench, registry, options)
    return await asyncio.to_thread(registry.finish_promotion, run.id, stopped)


promote = blocking(promote_async)
