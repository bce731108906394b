"""Runs a suite on one or more versions, side by side."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from promptward.content.names import LATEST, check_name
from promptward.content.suite import Case, Suite
from promptward.errors import InvalidInput, NoRegistry, NotFound, did_you_mean
from promptward.registry import Registry
from promptward.results.reports import EvalReport
from promptward.results.runs import Run, Terms
from promptward_evals.running.bench import Bench
from promptward_evals.running.blocking import blocking
from promptward_evals.running.options import Progress, RunOptions
from promptward_evals.running.runner import Runner
from promptward_evals.running.targets import set_up
from promptward_evals.suites.loading import load_suite
from promptward_evals.suites.working import note_unapproved_edits, working_suite_file


async def evaluate_async(
    name: str,
    versions: Sequence[int | str | Path] = (),
    *,
    suite: Suite | str | Path | None = None,
    cases: Sequence[str] = (),
    tags: Sequence[str] = (),
    repeats: int | None = None,
    fresh: bool = False,
    registry: Registry | None = None,
    options: RunOptions | None = None,
) -> EvalReport:
    """Each version is a number, a label or a working file; the default is the latest.

    The default suite is the approved one, else the project's file, else the latest pushed.
    An unfinished eval is resumed unless `fresh`.
    """
    registry, options, name = registry or Registry(), options or RunOptions(), check_name(name)
    versions = [versions] if isinstance(versions, int | str | Path) else versions or [LATEST]
    cases, tags = ([each] if isinstance(each, str) else each for each in (cases, tags))
    found = [await asyncio.to_thread(registry.find_prompt, name, which) for which in versions]
    prompts = {str(side): prompt for side, prompt in enumerate(found, 1)}
    if suite is None:
        suite = await asyncio.to_thread(_default_suite, registry, name, options.progress)
    elif not isinstance(suite, Suite):
        suite = load_suite(suite)
    if suite.prompt != name:
        raise InvalidInput(f"That suite is for the prompt {suite.prompt!r}. Set `prompt: {name}` in it.")
    chosen = _select(suite, cases, tags)
    repeats = suite.gate.repeats if repeats is None else replace(suite.gate, repeats=repeats).repeats
    terms = Terms(options.timeout, repeats, [case.id for case in chosen] if cases or tags else None)
    async with set_up(prompts, suite, chosen, registry, options) as bench:
        endpoints, terms = list(bench.endpoints.values()), bench.completed(terms)
        run = await asyncio.to_thread(registry.start_eval, suite, found, endpoints, terms, fresh=fresh)
        return await complete_eval(run, bench, registry, options)


evaluate = blocking(evaluate_async)


async def complete_eval(run: Run, bench: Bench, registry: Registry, options: RunOptions) -> EvalReport:
    slots = await asyncio.to_thread(registry.lacking_samples, run.id)
    wanted = sum(case.runs_on(side, run.terms.repeats) for case in bench.cases.values() for side in bench.endpoints)
    resumed = f" {wanted - len(slots):,} samples of an unfinished eval are kept." if wanted > len(slots) else ""
    replays = sum(bench.replay_for(slot) is not None for slot in slots) if bench.replays else 0
    cached = f" {replays:,} more replies are in the cache." if replays else ""
    options.progress.note(f"Run {run.id}: {len(slots) - replays:,} model calls, plus {bench.extras}.{cached}{resumed}")
    runner = Runner(registry, run, bench, options)
    await runner.collect(run.name, slots)
    return await asyncio.to_thread(registry.finish_eval, run.id, runner.stopped)


def _default_suite(registry: Registry, name: str, progress: Progress) -> Suite:
    with suppress(NoRegistry):
        if approval := registry.current_approval(name):
            approved = registry.read_suite(name, approval.version)
            note_unapproved_edits(approved, approval.version, progress, "To try the file, add: --suite")
            return approved
    if file := working_suite_file(name):
        return load_suite(file)
    try:
        return registry.read_suite(name)
    except NotFound:
        raise NotFound(f"{name} has no suite. Write evals/{name}.yaml, or name a file with --suite.") from None


def _select(suite: Suite, ids: Sequence[str], tags: Sequence[str]) -> Sequence[Case]:
    known_tags = {tag for case in suite.cases for tag in case.tags}
    for what, wanted, known in (("is called", ids, suite.by_id.keys()), ("has the tag", tags, known_tags)):
        for word in wanted:
            if word not in known:
                raise InvalidInput(f"No case {what} {word!r}.{did_you_mean(word, known)}")
    wanted_ids, wanted_tags = set(ids), set(tags)
    chosen = [
        case for case in suite.cases if (not ids or case.id in wanted_ids) and (not tags or wanted_tags & {*case.tags})
    ]
    if not chosen:
        raise InvalidInput("No case matches the filters.")
    return chosen
