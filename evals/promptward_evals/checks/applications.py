"""Compares a suite's application in the working tree with the base's."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from promptward.content.suite import Suite
from promptward.errors import InvalidInput
from promptward.gate.evidence import BASELINE, CANDIDATE
from promptward.terminal import a_few
from promptward_evals.acting.locations import code_files
from promptward_evals.acting.site import Site
from promptward_evals.checks.pairing import Pair
from promptward_evals.checks.reach import Reach
from promptward_evals.checks.trees import Trees

_DEPENDENCIES = re.compile(r"(requirements[^/]*\.txt|pyproject\.toml|package(-lock)?\.json|\.lock)$")


@dataclass(frozen=True)
class Applications:
    """`sites` has no baseline if the application is new. `touched` are its changed files."""

    sites: dict[str, Site]
    why: list[str]
    review: list[str]
    touched: list[str]


def compare_applications(
    trees: Trees, pair: Pair, rules: Suite, at_fork: Suite | None, working: Suite | None
) -> Applications:
    """Each tree's own suite says where its target is. Even with no change in sight, the base runs on its own files."""
    now, then = (each if each and (each.target or not rules.target) else rules for each in (working, at_fork))
    after = Reach(trees.working, pair.name, now, rules)
    trees.checkout.take(lambda _: True)
    trees.checkout.open_up(map(trees.from_top, after.files))
    before = _of_the_base(trees, pair, then, rules, is_new=at_fork is None)
    reaches = [after, before] if before else [after]
    surely = sorted({path for each in reaches for path in each.surely(trees.changed)})
    perhaps = sorted({path for each in reaches for path in each.perhaps(trees.changed)} - set(surely))
    why = [f"{a_few(surely)} changed"] * bool(surely)
    why += [f"{a_few(perhaps)} changed, which the application may use"] * bool(perhaps)
    outside = tuple(path for path in perhaps if path.startswith("../"))
    sites = {CANDIDATE: replace(after.site, suspected=after.site.suspected + outside)}
    if before:
        others = {name for name, _ in before.fetches().items() ^ after.fetches().items()} - {pair.name, pair.was}
        why += [f"{a_few(sorted(others))} changed, which the application may fetch"] * bool(others)
        why += ["the target changed"] * (before.site.target != after.site.target)
        foreign = frozenset((trees.root / path).resolve() for path in trees.changed)
        replaced = bool(surely or any(map(_DEPENDENCIES.search, trees.changed)))
        suspected = before.site.suspected + outside
        sites[BASELINE] = replace(before.site, suspected=suspected, foreign=foreign, replaced=replaced)
    return Applications(sites, why, list(_shared_parts(trees, after)) if before and why else [], surely + perhaps)


def _of_the_base(trees: Trees, pair: Pair, suite: Suite, rules: Suite, *, is_new: bool) -> Reach | None:
    try:
        reach = Reach(trees.fork, pair.was, suite, rules)
    except InvalidInput:
        if is_new:
            return None
        raise
    absent = suite.target and not all(map(Path.is_file, code_files(suite.target, trees.fork.root)))
    return None if is_new and absent else reach


def _shared_parts(trees: Trees, reach: Reach) -> Iterator[str]:
    """A change in what both sides share cannot show as a difference."""
    if reach.site.target and reach.site.target.url:
        yield "both sides call the same service, so a change in its code is not compared"
    ignored = tuple(map(trees.from_root, trees.checkout.ignored))
    if shared := [path for path in reach.files if path.startswith(ignored)]:
        yield f"git ignores {a_few(shared)}, so the base runs with the working tree's copy"
