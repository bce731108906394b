"""What a feature depends on besides its version: the target's code, the watched files, other prompts, endpoints."""

import ast
import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from promptward import limits
from promptward.content.digest import digest_of
from promptward.content.suite import Suite
from promptward.errors import InvalidField, InvalidInput, NoRegistry
from promptward.registry import Registry
from promptward_evals.acting.locations import code_files, import_roots
from promptward_evals.acting.workspace import NEVER_READ, files_under
from promptward_evals.suites.code import imported_by
from promptward_evals.suites.sources import matching

_ENDPOINT = re.compile(r"(OPENAI|AZURE|ANTHROPIC|GOOGLE|OLLAMA|OPENROUTER)_\w*(URL|HOST|ENDPOINT)")
_SEARCHED_BYTES = 2**20
_QUOTED = re.compile(r"""(?<=["'`])[\w./-]+(?=["'`])""")


class Watched:
    """`data` are the files under `watch:`, as paths from the root."""

    def __init__(self, suite: Suite, root: Path, registry: Registry) -> None:
        self.root, self._suite = root, suite
        try:
            self.data = sorted({name for pattern in suite.watch for name in watched_files(pattern, root)})
        except InvalidField as error:
            raise InvalidInput(f"The suite's `watch:` cannot be read from {root}: {error}") from error
        names = sorted({*self.data, *(os.path.relpath(path, root) for path in self._code())})
        if len(names) > limits.WATCHED_FILES:
            raise InvalidInput(f"More than the limit of {limits.WATCHED_FILES:,} files are watched.")
        self._states = {name: self._state(name) for name in names}
        try:
            contents = [(name, self._hash(name)) for name in names]
            others = self._other_prompts(registry) if suite.target else []
        except OSError as error:
            raise InvalidInput(f"{error.filename} is watched, and cannot be read: {error.strerror}.") from error
        endpoints = sorted((name, url) for name, url in os.environ.items() if _ENDPOINT.fullmatch(name))
        self.digest = digest_of([contents, others, endpoints if suite.target else None])

    @property
    def data_bytes(self) -> int:
        return sum(self._states[name][1] for name in self.data)

    def changed(self) -> str | None:
        return next((name for name, state in self._states.items() if self._state(name) != state), None)

    def _state(self, name: str) -> tuple[int, int]:
        try:
            stat = (self.root / name).stat()
        except OSError:
            return 0, 0
        return stat.st_mtime_ns, stat.st_size

    def _hash(self, name: str) -> str:
        with (self.root / name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def _code(self) -> set[Path]:
        """The files that the target names, and the project's own Python modules that they import."""
        if not (target := self._suite.target):
            return set()
        roots, pending = import_roots(target, self.root), code_files(target, self.root)
        found: set[Path] = set()
        while pending:
            if (path := pending.pop()) not in found:
                found.add(path)
                pending += _local_modules(path, roots) if path.suffix == ".py" else ()
        return found

    def _other_prompts(self, registry: Registry) -> list[tuple[str, dict[str, int]]]:
        """The labels of each that the application names, since a chain fetches them too."""
        texts = (self.root / name for name, (_, size) in self._states.items() if size < _SEARCHED_BYTES)
        quoted = {word for path in texts for word in _QUOTED.findall(path.read_text("utf-8", "replace"))}
        with suppress(NoRegistry):
            return [
                (each.name, each.labels) for each in registry.list_names() if each.name in quoted - {self._suite.prompt}
            ]
        return []


def watched_files(pattern: str, root: Path) -> Iterable[str]:
    if (root / pattern).is_dir():
        return (os.path.relpath(path, root) for path in files_under(root / pattern))
    names = [name for name in matching(pattern, root) if NEVER_READ.isdisjoint(Path(name).parts)]
    if not all((root / name).is_file() for name in names):
        raise InvalidField(f"there is no {pattern}")
    return names


def _local_modules(path: Path, roots: list[Path]) -> Iterator[Path]:
    """A package counts whole, which covers relative imports."""
    try:
        names = imported_by(ast.parse(path.read_bytes()))
    except (SyntaxError, ValueError, OSError):
        return
    for root in roots:
        own = path.relative_to(root).parts[:-1][:1] if path.is_relative_to(root) and root == roots[0] else ()
        for name in {*names, *own}:
            yield from filter(Path.is_file, [root / f"{name}.py"])
            yield from (each for each in files_under(root / name) if each.suffix == ".py")
