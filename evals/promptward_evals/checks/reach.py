"""Whether a change can reach a suite through its application."""

import ast
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from promptward.content.suite import Suite
from promptward.project import STATE_FOLDER
from promptward_evals.acting.site import Site
from promptward_evals.acting.watched import Watched, quoted_in
from promptward_evals.checks.snapshot import Snapshot, is_a_definition
from promptward_evals.suites.code import imported_by
from promptward_evals.suites.working import EVALS

_CODE = re.compile(r"\.(py|[cm]?[jt]s)$")


def runs_an_application(suite: Suite) -> bool:
    return bool(suite.target or suite.watch or (suite.agent and suite.agent.tools))


class Reach:
    """What one tree's application is known to use, and what it might. `suite` gives the target and the watch list."""

    def __init__(self, snapshot: Snapshot, name: str, suite: Suite, rules: Suite) -> None:
        site = Site(snapshot.root, suite.target if rules.target else None, suite.watch)
        watched = Watched(site)
        held = [source for path, source in rules.code.items() if path.endswith(".py")] if rules.agent else []
        watched.add_modules(module for source in held for module in _imports(source))
        self.files = watched.names
        code = [snapshot.root / path for path in self.files if _CODE.search(path)] if site.target or held else []
        self._sources = [*held, *(path.read_text("utf-8", "replace") for path in code if path.is_file())]
        # Nothing shows what a service, or a program such as make, depends on.
        self._opaque = bool(site.target and not site.watch and (site.target.url or not code))
        named = sorted((watched.quoted() & snapshot.prompt_files.keys()) - {name}) if site.target else []
        self.site = replace(site, companions=tuple(map(snapshot.prompt, named)))

    def surely(self, changed: Iterable[str]) -> list[str]:
        """A file counts with what it links to, and with the submodule that holds it."""
        root = self.site.root
        real = (os.path.relpath(os.path.realpath(root / path), root) for path in self.files)
        paths = {*self.files, *real}
        paths |= {parent.as_posix() for path in paths for parent in PurePosixPath(path).parents}
        return [path for path in changed if path in paths]

    def perhaps(self, changed: Iterable[str]) -> list[str]:
        """Files that are not watched, though the code names them or a folder of theirs."""
        others = [path for path in changed if not is_a_definition(path) and not _is_ours(path)]
        if self._opaque or not others:
            return others
        words = {word for source in self._sources for word in _words(source)} - {"", ".", ".."}
        return [path for path in others if not words.isdisjoint(_names(path))]

    def fetches(self) -> dict[str, str]:
        return {each.name: each.digest for each in self.site.companions}


def _is_ours(path: str) -> bool:
    return path.startswith((f"{EVALS}/", f"{STATE_FOLDER}/")) or "__pycache__" in path


def _imports(source: str) -> list[str]:
    with suppress(SyntaxError, ValueError):
        return imported_by(ast.parse(source))
    return []


def _words(source: str) -> Iterator[str]:
    yield from _imports(source)
    for quoted in quoted_in(source):
        yield from quoted.split("/")
        yield from quoted.split(".")[:1]


def _names(path: str) -> list[str]:
    return [*path.split("/"), *[Path(path).stem] * bool(_CODE.search(path))]
