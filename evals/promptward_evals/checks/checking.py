"""The check of a change: find its base, plan, run what it affects, and count the attempt."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from promptward.errors import InvalidInput, NotFound, PromptwardError, did_you_mean
from promptward.files import names_a_file
from promptward.files.writing import write_text
from promptward.project import CONFIG_FILE, find_root
from promptward.registry import Registry
from promptward.terminal import command, shell
from promptward_evals.checks.history import History
from promptward_evals.checks.pairing import Pair, pairs_in
from promptward_evals.checks.planning import Plan, Planner
from promptward_evals.checks.results import MOST_ROUNDS, CheckReport
from promptward_evals.checks.review import project_edits
from promptward_evals.checks.rounds import Rounds
from promptward_evals.checks.snapshot import is_a_definition
from promptward_evals.checks.storage import Storage
from promptward_evals.checks.suite_check import Checker, without_calls
from promptward_evals.checks.trees import Trees, open_trees
from promptward_evals.environment import project_secrets
from promptward_evals.git.base import find_base
from promptward_evals.git.repository import Repository
from promptward_evals.running.blocking import blocking
from promptward_evals.running.options import RunOptions
lazy from promptward_evals.reports.hand_off import hand_off_text


async def check_async(
    names: Sequence[str] = (),
    *,
    base: str | None = None,
    cases: Sequence[str] = (),
    everything: bool = False,
    history: str | Path | None = None,
    hand_off: str | None = None,
    registry: Registry | None = None,
    options: RunOptions | None = None,
) -> CheckReport:
    """`names` are prompts, or their files or suites'. With `cases` or `everything`, unaffected suites run too.

    `hand_off` is a reason to hand a refused change over to a person at once.
    """
    options = (options or RunOptions()).sharing_its_cap()
    names, cases = ([each] if isinstance(each, str) else list(each) for each in (names, cases))
    root, storage = find_root(), Storage(registry, options.progress)
    repository = Repository.around(root)
    with open_trees(repository, root, find_base(repository, base), storage.read_content) as trees:
        report = CheckReport(trees.base.name, trees.base.fork, repository.branch, trees.folder)
        if not trees.changed and report.branch == report.base and not (everything or cases):
            report.notes.append(f"HEAD is on {report.base} itself, so only edits that are not committed would count")
        plans = await asyncio.to_thread(_plans, trees, report, names, cases, everything)
        rounds, checker = Rounds(trees, report.branch), None
        for plan in plans:
            check, attempt = without_calls(plan), None
            if plan.why or plan.added:
                checker = checker or _checker(trees, storage, history, base, options, report)
                check, attempt = await checker.check(plan, cases)
            if not cases:
                rounds.count(plan, check, attempt)
            if check.outcome != "unaffected" or check.review or check.notes:
                report.suites.append(check)
    if not cases:
        if not names:
            rounds.keep_only({plan.pair.file for plan in plans})
        _hand_over(report, rounds, hand_off)
    return report


check = blocking(check_async)


def _plans(trees: Trees, report: CheckReport, names: list[str], cases: list[str], everything: bool) -> list[Plan]:
    if not (trees.changed or names or cases or everything) and any(trees.root.glob("evals/**/*.*")):
        return []
    if not (pairs := list(pairs_in(trees))):
        raise trees.no_suite()
    report.review = project_edits(trees)
    report.notes += [] if names or cases else _unguarded(trees, pairs)
    chosen = [pair for name in names for pair in _named(name, pairs, trees)] if names else pairs
    plans = [Planner(trees, pair, everything or bool(cases)).plan() for pair in dict.fromkeys(chosen)]
    known = {case for plan in plans for case in (*plan.added, *(plan.suite.by_id if plan.suite else ()))}
    for case in () if any(plan.errors for plan in plans) else cases:
        if case not in known:
            raise InvalidInput(f"No case is called {case!r}.{did_you_mean(case, known)}")
    return plans


def _named(name: str, pairs: list[Pair], trees: Trees) -> list[Pair]:
    path = os.path.relpath(Path(name).resolve(), trees.root) if names_a_file(name) else None
    found = [
        pair
        for pair in pairs
        if name in (pair.name, pair.was)
        or (path and path in (pair.file, pair.working, *trees.working.prompt_files.get(pair.name, ())))
    ]
    if not found:
        raise NotFound(f"No suite under evals/ is for {name!r}.{did_you_mean(name, (each.name for each in pairs))}")
    return found


def _unguarded(trees: Trees, pairs: list[Pair]) -> list[str]:
    """A pass must not be taken to cover what no suite looks at."""
    guarded, changed = {pair.name for pair in pairs}, set(trees.changed)
    paired = {pair.working for pair in pairs}
    notes = [f"{path} cannot be read" for path in trees.working.unreadable if path in changed and path not in paired]
    nested = (path.removesuffix(CONFIG_FILE) for path in trees.working.known if path.endswith(f"/{CONFIG_FILE}"))
    for folder in (each for each in nested if any(path.startswith(each) for path in changed)):
        notes.append(f"{folder} changed, and is a project of its own. Check it there: {shell('cd', folder)}")
    for name, paths in trees.working.prompt_files.items() if any(map(is_a_definition, changed)) else ():
        if name in guarded or not paths[0].startswith("prompts/"):
            continue
        differs = not changed.isdisjoint(paths)
        with suppress(PromptwardError, KeyError):
            differs = trees.working.prompt(name).digest != trees.fork.prompt(name).digest
        notes += [f"{name} changed, and has no suite to check it"] * differs
    return notes


def _checker(
    trees: Trees,
    storage: Storage,
    history: str | Path | None,
    base: str | None,
    options: RunOptions,
    report: CheckReport,
) -> Checker:
    def alone(name: str, case: str) -> str:
        return command("check", name, "--base", base or trees.base.name, "--case", case)

    file = None if history is None else Path(history).resolve()
    if file and file.is_relative_to(top := trees.repository.top):
        path = file.relative_to(top).as_posix()
        # A history that is committed is one more rule, which the change must not set.
        if path in trees.checkout.entries or trees.repository.paths("ls-files", "--", path):
            trees.checkout.take(lambda each: each == path and each in trees.checkout.entries)
            file = trees.checkout.top / path
    if file and not file.exists():
        report.notes.append(f"there is no history in {history} yet, so any case may block")
    return Checker(trees, storage.registry, History(storage.reachable, file), options, alone)


def _hand_over(report: CheckReport, rounds: Rounds, asked: str | None) -> None:
    refused = [each for each in report.suites if each.outcome == "refused"]
    if asked and refused:
        rounds.asked = project_secrets(find_root()).removed_from(asked)
    rounds.save()
    if refused and (rounds.asked or any(len(each.rounds) >= MOST_ROUNDS for each in refused)):
        report.hand_off, report.hand_off_text = str(rounds.hand_off), hand_off_text(report, rounds.asked)
        write_text(rounds.hand_off, report.hand_off_text)
