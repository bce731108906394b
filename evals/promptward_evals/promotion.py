"""The release workflow: check everything, collect what the gate asks for, and let the registry decide."""

import asyncio
from collections.abc import Sequence

from promptward.content.names import PRODUCTION, version_number
from promptward.gate.decision import most_samples, needs
from promptward.gate.evidence import BASELINE, Evidence, Need, Phase
from promptward.gate.rules import Rules
from promptward.registry import Registry
from promptward.results.reports import GateReport
from promptward.results.runs import Terms
from promptward.store.promotions import Matchup, rules_of
from promptward.terminal import count
from promptward_evals.running.bench import Bench
from promptward_evals.running.blocking import blocking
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
        runner = Runner(registry, run, bench, options)
        rounds, announced = needs(lambda: registry.read_evidence(run.id), rules), False
        while step := await asyncio.to_thread(lambda: next(rounds, None)):
            need, evidence = step
            slots = list(evidence.lacking(need))
            if not announced:
                options.progress.note(f"Run {run.id}: {_plan(matchup, evidence, rules, len(slots), bench, options)}")
                announced = True
            await runner.collect(_title(need), slots, by_code=need.by_code)
    return await asyncio.to_thread(registry.finish_promotion, run.id, runner.stopped)


promote = blocking(promote_async)


def _plan(matchup: Matchup, evidence: Evidence, rules: Rules, first: int, bench: Bench, options: RunOptions) -> str:
    against = f"against v{matchup.baseline.version}" if matchup.baseline else "as the first version"
    most, cases = most_samples(evidence, rules), len(evidence.cases + evidence.attacks)
    limit = f"at most {most:,} in all, plus {bench.extras}"
    if options.max_calls is not None and options.max_calls <= most:
        limit = f"at most {options.max_calls:,} in all (--max-calls)"
    return f"{matchup.candidate} {against}, on {count(cases, 'case')}. {first:,} model calls first, {limit}."


def _title(need: Need) -> str:
    if need.phase == Phase.MAIN:
        return f"{need.runs} runs of each case"
    return "checking timeouts again" if need.phase == Phase.TIMEOUTS else "checking changed cases again"
