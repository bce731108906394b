"""Matches the base's suites with what the change made of them, so that a rename sheds no rules."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath

from rapidfuzz import fuzz

from promptward.content.digest import digest_of
from promptward.errors import InvalidInput
from promptward_evals.checks.snapshot import Snapshot
from promptward_evals.checks.trees import Trees

_ALIKE, _NEARLY_THE_SAME = 0.6, 0.9


@dataclass(frozen=True)
class Pair:
    """A suite's file in each tree, or None. `was` is the prompt's name on the base."""

    name: str
    was: str
    at_fork: str | None
    at_tip: str | None
    working: str | None

    @property
    def file(self) -> str:
        return self.at_tip or self.at_fork or str(self.working)


def pairs_in(trees: Trees) -> Iterator[Pair]:
    fork, tip = (_suites_of(each, {}) for each in (trees.fork, trees.tip))
    working, renames = _suites_of(trees.working, tip | fork), _renames(trees.fork, trees.working)
    bases: list[tuple[str, str | None, str | None]]
    bases = [(was, path, _taken(tip, path, was, fork)) for path, was in fork.items()]
    for was, at_fork, at_tip in (*bases, *((was, None, path) for path, was in tip.items())):
        name, path = renames.get(was, was), at_fork or at_tip
        yield Pair(name, was, at_fork, at_tip, _taken(working, path, name, fork) or _taken(working, path, was, fork))
    old_names = {new: old for old, new in renames.items()}
    yield from (Pair(name, old_names.get(name, name), None, None, path) for path, name in working.items())


def _suites_of(snapshot: Snapshot, known: dict[str, str]) -> dict[str, str]:
    """A file that cannot be read counts as a suite if it was one, or is named like a prompt."""
    guesses = {path: known.get(path) or PurePosixPath(path).stem for path in snapshot.unreadable}
    broken = {path: name for path, name in guesses.items() if path in known or name in snapshot.prompt_files}
    return snapshot.suite_files | broken


def _taken(suites: dict[str, str], path: str | None, name: str, others: dict[str, str]) -> str | None:
    """Removes the suite at that path, or else one for the same prompt that was moved."""
    moved = (each for each, own in suites.items() if own == name and others.get(each) != name)
    if found := path if path and suites.get(path) == name else next(moved, None):
        del suites[found]
    return found


def _renames(base: Snapshot, working: Snapshot) -> dict[str, str]:
    gone = [name for name in base.prompt_files if name not in working.prompt_files]
    new = [name for name in working.prompt_files if name not in base.prompt_files]
    before, after = ({name: _Traits(at, name) for name in names} for at, names in ((base, gone), (working, new)))
    scores = [(before[old].likeness(after[name]), old, name) for old in gone for name in new]
    renames: dict[str, str] = {}
    for score, old, name in sorted(scores, reverse=True):
        if score >= _ALIKE and old not in renames and name not in renames.values():
            renames[old] = name
    return renames


class _Traits:
    def __init__(self, snapshot: Snapshot, name: str) -> None:
        suites = [path for path, own in snapshot.suite_files.items() if own == name]
        self._files, self._text, self._cases = {*snapshot.prompt_files[name], *suites}, "", set[str]()
        with suppress(InvalidInput):
            self._text = "\n".join(snapshot.prompt(name).templates)
        with suppress(InvalidInput):
            self._cases = {digest_of(case.vars) for path in suites for case in snapshot.suite(path).cases}

    def likeness(self, other: _Traits) -> float:
        """Any one sign is enough: the same file, the same inputs, or much the same text."""
        shared = len(self._cases & other._cases) / (min(len(self._cases), len(other._cases)) or 1)
        text = fuzz.ratio(self._text, other._text) / 100 if self._text else 0
        # Short prompts are alike in their boilerplate, so a suite of its own speaks for another prompt.
        needed = _NEARLY_THE_SAME if other._cases else _ALIKE
        return bool(self._files & other._files) + 2 * shared + (text if text >= needed else 0)
