"""What an application depends on in one tree: surely, and perhaps."""

import ast
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from promptward.content.prompt import Prompt
from promptward.content.suite import Suite
from promptward.errors import InvalidInput
from promptward.project import STATE_FOLDER
from promptward_evals.acting.site import Site
from promptward_evals.acting.watched import Watched, quoted_in
from promptward_evals.checks.snapshot import Snapshot, is_a_definition
from promptward_evals.suites.code import imported_by
from promptward_evals.suites.loading import BASELINE_SUFFIX, CALIBRATION_SUFFIX
from promptward_evals.suites.working import EVALS

_CODE = re.compile(r"\.(py|[cm]?[jt]s)$")
_READS_FILES = re.compile(
    r"\b(open|r?glob|listdir|scandir|iterdir|walk|read_(text|bytes|csv|json)|read(File|dir)(Sync)?|import_module|"
    r"__import__|connect|spawn|exec(File)?(Sync)?)\(|\bsubprocess\b"
)
# The fixed start of a name that the code completes, as in f"rewrite_{language}".
_PREFIX = re.compile(r"""["'`]([\w./-]{2,}[_./-])["'`{$%]""")


def runs_an_application(suite: Suite) -> bool:
    return bool(suite.target or suite.watch or (suite.agent and suite.agent.tools))


class Reach:
    """`suite` gives the target and the watch list, and `rules` any tool function."""

    def __init__(self, snapshot: Snapshot, name: str, suite: Suite, rules: Suite) -> None:
        self._snapshot, root = snapshot, snapshot.root
        site = Site(
            root,
            suite.target if rules.target else None,
            suite.watch,
            snapshot.import_paths if rules.target or rules.agent else (),
        )
        watched = Watched(site)
        held = [source for path, source in rules.code.items() if path.endswith(".py")] if rules.agent else []
        watched.add_modules(module for source in held for module in _imports(source))
        self.files = watched.names
        code = [root / path for path in self.files if _CODE.search(path)] if site.target or held else []
        sources = [*held, *(path.read_text("utf-8", "replace") for path in code if path.is_file())]
        self._words = {word for source in sources for word in _words(source)} - {"", ".", ".."}
        # Without a watch list, nothing shows what a service, another kind of program or a computed path depends on.
        unread = bool(site.target and (site.target.url or not code))
        self._opaque = bool(site.target and not site.watch and (unread or any(map(_READS_FILES.search, sources))))
        companions = self._companions(name, watched, sources, unread) if site.target and not site.target.url else ()
        suspected = tuple(sorted(set(self.perhaps(snapshot.known)) - set(self.files)))
        self.site = replace(site, companions=tuple(companions), suspected=suspected)

    def _companions(self, own: str, watched: Watched, sources: list[str], all_: bool) -> Iterator[Prompt]:
        named, prefixes = watched.quoted(), tuple(each for source in sources for each in _PREFIX.findall(source))
        for name in sorted(self._snapshot.prompt_files.keys() - {own}):
            if name in named:
                yield self._snapshot.prompt(name)
            elif all_ or name.startswith(prefixes):
                with suppress(InvalidInput):
                    yield self._snapshot.prompt(name)

    def surely(self, changed: Iterable[str]) -> list[str]:
        """A file counts with what it links to, and with the submodule that holds it."""
        root = self._snapshot.root
        real = (os.path.relpath(os.path.realpath(root / path), root) for path in self.files)
        paths = {*self.files, *real}
        paths |= {parent.as_posix() for path in paths for parent in PurePosixPath(path).parents}
        return [path for path in changed if path in paths]

    def perhaps(self, paths: Iterable[str]) -> list[str]:
        """Those that the code names, or whose folder it names. Where nothing can be told, all."""
        if not (self._opaque or self._words):
            return []
        snapshot = self._snapshot
        ours = {*snapshot.suite_files, *(path for files in snapshot.prompt_files.values() for path in files)}
        others = (path for path in paths if path not in ours and not _is_generated(path))
        return [path for path in others if self._opaque or not self._words.isdisjoint(_names(path))]

    def fetches(self) -> dict[str, str]:
        return {each.name: each.digest for each in self.site.companions}


def _is_generated(path: str) -> bool:
    return path.endswith((BASELINE_SUFFIX, CALIBRATION_SUFFIX)) or not {STATE_FOLDER, "__pycache__"}.isdisjoint(
        path.split("/")
    )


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
    """Code says "tools" and "prompts" for other reasons, so there only the file's own name counts."""
    names = path.split("/")
    own = names[-1:] if is_a_definition(path) or names[0] == EVALS else names
    return [*own, *[Path(path).stem] * bool(_CODE.search(path))]
