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
from promptward.content.target import Application
from promptward.errors import InvalidField, InvalidInput, NoRegistry
from promptward.registry import Registry
from promptward_evals.acting.locations import above_packages, code_files, import_roots
from promptward_evals.acting.site import Site
from promptward_evals.acting.workspace import NEVER_READ, files_under
from promptward_evals.suites.code import imported_by, required_by
from promptward_evals.suites.sources import matching

_ENDPOINT = re.compile(r"(OPENAI|AZURE|ANTHROPIC|GOOGLE|OLLAMA|OPENROUTER)_\w*(URL|HOST|ENDPOINT)")
_SEARCHED_BYTES = 2**20
_QUOTED = re.compile(r"""(?<=["'`])[\w./-]+(?=["'`])""")


class Watched:
    """`data` are the files under `watch:`, as paths from the root."""

    def __init__(self, site: Site) -> None:
        self.site, self.root = site, site.root
        try:
            self.data = sorted({name for pattern in site.watch for name in watched_files(pattern, site.root)})
        except InvalidField as error:
            raise InvalidInput(f"The suite's `watch:` cannot be read from {site.root}: {error}") from error
        self._states = {name: self._state(name) for name in self.data}
        self.import_roots = [*import_roots(site.target or Application(), site.root), *site.imports]
        self._roots = list(self.import_roots)
        self.add_code(code_files(site.target or Application(), site.root))

    @property
    def names(self) -> list[str]:
        return sorted(self._states)

    def add_modules(self, names: Iterable[str]) -> None:
        self.add_code(_files_of({root / name for name in names for root in self._roots}))

    def add_code(self, files: Iterable[Path], roots: Iterable[Path] = ()) -> None:
        """With the user's own modules that they import, even if only inside a function."""
        self._roots += roots
        pending, seen, walked = list(files), set[Path](), set[Path]()
        while pending:
            if (path := Path(os.path.normpath(pending.pop()))) not in seen:
                seen.add(path)
                pending += _local_modules(path, self._roots, walked)
                self._states.setdefault(name := os.path.relpath(path, self.root), self._state(name))
        if len(self._states) > limits.WATCHED_FILES:
            raise InvalidInput(f"More than the limit of {limits.WATCHED_FILES:,} files are watched.")

    def digest(self, registry: Registry, own: str) -> str | None:
        if not (self._states or self.site.target or self.site.suspected):
            return None
        try:
            contents = [(name, self._hash(name)) for name in self.names]
            contents += [(name, self._hash(name)) for name in self.site.suspected if (self.root / name).is_file()]
            others = self._other_prompts(registry, own) if self.site.target else []
        except OSError as error:
            raise InvalidInput(f"{error.filename} is watched, and cannot be read: {error.strerror}.") from error
        endpoints = sorted((name, url) for name, url in os.environ.items() if _ENDPOINT.fullmatch(name))
        return digest_of([contents, others, endpoints if self.site.target else None])

    def refuse_foreign_code(self) -> None:
        for name in self._states if self.site.foreign else ():
            if (path := (self.root / name).resolve()) in self.site.foreign:
                raise InvalidInput(
                    f"The base's application imports {path} from the working tree, so both sides would run the "
                    "change. Make it importable from the project's root, from src/ or from the target's `cwd`."
                )

    def quoted(self) -> set[str]:
        """The names and paths that the files hold in quotes."""
        texts = (self.root / name for name, (_, size) in self._states.items() if size < _SEARCHED_BYTES)
        return {word for path in texts for word in quoted_in(path.read_text("utf-8", "replace"))}

    @property
    def data_bytes(self) -> int:
        return sum(self._states[name][1] for name in self.data)

    def unwatched(self, files: Iterable[str], apart_from: Path) -> str | None:
        """The first of these that is in the project and not in the fingerprint."""
        names = (os.path.relpath(each, self.root) for each in files if not each.startswith(str(apart_from)))
        return next((name for name in names if name not in self._states and not name.startswith("..")), None)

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

    def _other_prompts(self, registry: Registry, own: str) -> list[tuple[str, object]]:
        """The content or the labels of each that the application names, since a chain fetches them too."""
        others: dict[str, object] = {each.name: each.digest for each in self.site.companions}
        named = self.quoted() - {own, *others}
        with suppress(NoRegistry):
            others |= {each.name: each.labels for each in registry.list_names() if each.name in named}
        return list(others.items())


def quoted_in(text: str) -> list[str]:
    return _QUOTED.findall(text)


def watched_files(pattern: str, root: Path) -> Iterable[str]:
    if (root / pattern).is_dir():
        return (os.path.relpath(path, root) for path in files_under(root / pattern))
    names = [name for name in matching(pattern, root) if NEVER_READ.isdisjoint(Path(name).parts)]
    if not all((root / name).is_file() for name in names):
        raise InvalidField(f"there is no {pattern}")
    return names


def _local_modules(path: Path, roots: list[Path], walked: set[Path]) -> Iterator[Path]:
    """A Python package counts whole, which covers relative imports. Those that were `walked` are passed over."""
    with suppress(SyntaxError, ValueError, OSError):
        if re.fullmatch(r"\.[cm]?[jt]s", path.suffix):
            yield from required_by(path, path.read_text("utf-8"))
        elif path.suffix == ".py":
            above, names = above_packages(path), imported_by(tree := ast.parse(path.read_bytes()))
            places = {root / name for root in (above, *roots) for name in names}
            places |= {above / name for name in path.relative_to(above).parts[:-1][:1]}
            # A folder needs no __init__.py to be a package.
            levels = {node.level for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and node.level}
            places |= {path.parents[level - 1] for level in levels if level < len(path.parents)}
            places -= walked
            walked |= places
            yield from _files_of(places)


def _files_of(modules: Iterable[Path]) -> Iterator[Path]:
    for module in modules:
        yield from filter(Path.is_file, [module.with_name(f"{module.name}.py")])
        yield from (each for each in files_under(module) if each.suffix == ".py")
