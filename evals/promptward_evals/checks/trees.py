"""The project as it is on disk, where the change left its base, and on the base now."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import chdir, contextmanager, suppress
from functools import cached_property, partial
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from urllib.parse import unquote, urlsplit

from promptward.errors import InvalidInput, NotFound
from promptward.files import names_a_file
from promptward.files.drafts import FOLDERS, Stored
from promptward.project import CONFIG_FILE, find_root
from promptward.terminal import shell
from promptward_evals.checks.snapshot import Snapshot, is_a_definition
from promptward_evals.git.base import Base
from promptward_evals.git.checkout import LINK, SUBMODULE, Checkout
from promptward_evals.git.repository import Repository
from promptward_evals.suites.working import EVALS

# What a suite that reads anything outside evals/ must have in its text.
_REACHES_OUT = r"""\.\.[/\\]|(^|[{,"' ])(target|watch|agent)["']? *:"""


class Trees:
    """`changed` are the paths that differ from the fork, from the project's root. Some may start with `../`."""

    def __init__(self, repository: Repository, root: Path, base: Base, stored: Stored, scratch: Path) -> None:
        self.repository, self.root, self.base = repository, root, base
        self._stored, self._scratch = stored, scratch
        self.folder = repository.folder_of(root)
        self._checkouts: dict[str, Checkout] = {}

    @cached_property
    def _changed_in_repository(self) -> list[str]:
        return self.repository.changed_since(self.base.fork)

    @cached_property
    def changed(self) -> list[str]:
        return [self.from_root(path) for path in self._changed_in_repository]

    def was_merged(self, path: str) -> bool:
        """Whether the tip's edit of this file is one that the change's own commits made."""
        tip, fork, path = self.base.tip, self.base.fork, self.from_top(path)
        blob = self._checkout(tip).entries.get(path)
        if not blob or blob == self.checkout.entries.get(path):
            return False
        return bool(self.repository.ask("log", "-1", "--format=%H", f"--find-object={blob[1]}", f"{fork}..HEAD"))

    def from_root(self, path: str) -> str:
        return path[len(self.folder) :] if path.startswith(self.folder) else os.path.relpath(path, self.folder)

    def from_top(self, path: str) -> str:
        return os.path.normpath(self.folder + path)

    @cached_property
    def working(self) -> Snapshot:
        return working_snapshot(self.root, self._stored, self.repository)

    @cached_property
    def fork(self) -> Snapshot:
        return self._snapshot(self.base.fork, self.working, self._changed_in_repository)

    @cached_property
    def tip(self) -> Snapshot:
        if self.base.tip == self.base.fork:
            return self.fork
        return self._snapshot(self.base.tip, self.fork, self.repository.differing(self.base.fork, self.base.tip))

    def prompt_may_differ(self, was: str, name: str) -> bool:
        """Saves building every prompt twice when one has changed."""
        files = self.working.prompt_files[name]
        return (
            self._shared_parts_differ or files != self.fork.prompt_files[was] or not self._definitions.isdisjoint(files)
        )

    @cached_property
    def _definitions(self) -> set[str]:
        return set(filter(is_a_definition, self.changed))

    @cached_property
    def _shared_parts_differ(self) -> bool:
        prompts = {path for paths in self.working.prompt_files.values() for path in paths}
        return not self._definitions <= prompts or _has_links(self.checkout, self._folder_in(self.checkout))

    @cached_property
    def is_self_contained(self) -> bool:
        """Whether no suite at the fork reads anything outside evals/."""
        return self._is_self_contained(self.checkout, self._folder_in(self.checkout))

    @property
    def checkout(self) -> Checkout:
        return self._checkout(self.base.fork)

    def _checkout(self, commit: str) -> Checkout:
        if commit not in self._checkouts:
            top = Path(mkdtemp(dir=self._scratch))
            self._checkouts[commit] = Checkout(self.repository, commit, top, self._scratch)
        return self._checkouts[commit]

    def _snapshot(self, commit: str, neighbour: Snapshot, differing: list[str]) -> Snapshot:
        """Takes only the project's own folders where it can, because a repository may be huge."""
        folder = self._folder_in(checkout := self._checkout(commit))
        contained = self.is_self_contained if commit == self.base.fork else self._is_self_contained(checkout, folder)
        checkout.take(lambda path: not contained or _is_read(path, folder))
        (checkout.top / folder).mkdir(parents=True, exist_ok=True)
        known = _under(folder, checkout.entries)
        imported = partial(_imported_folders, self.repository, self.root)
        snapshot = Snapshot(checkout.top / folder, known, self._stored, imported, f"{self.base.name}:{folder}")
        if contained and folder == self.folder and not any(f"{each}/".startswith(folder + EVALS) for each in differing):
            snapshot.share_suites(neighbour)
        return snapshot

    def _is_self_contained(self, checkout: Checkout, folder: str) -> bool:
        reaches_out = self.repository.ask("grep", "-qIE", _REACHES_OUT, checkout.commit, "--", folder + EVALS)
        return reaches_out is None and not _has_links(checkout, folder)

    def _folder_in(self, checkout: Checkout) -> str:
        """A project that the change moves still has its base."""
        if any(path.startswith(f"{self.folder}{EVALS}/") for path in checkout.entries):
            return self.folder
        folders = {path.rpartition(f"{EVALS}/")[0] for path in checkout.entries if f"/{EVALS}/" in f"/{path}"}
        own = {each for each in folders if not each or each + CONFIG_FILE in checkout.entries}
        left = [each for each in own if not any((self.repository.top / each / EVALS).rglob("*.*"))]
        return left[0] if len(left) == 1 else self.folder

    def no_suite(self) -> NotFound:
        elsewhere = projects_below(self.root)
        advice = f"Write one, or mark the project's root with a {CONFIG_FILE}."
        if elsewhere:
            advice = f"Run this in a project's folder: {shell('cd', os.path.relpath(elsewhere[0]))}"
        return NotFound(f"There is no suite under {self.root / EVALS}, here or on {self.base.name}. {advice}")


@contextmanager
def open_trees(repository: Repository, root: Path, base: Base, stored: Stored) -> Iterator[Trees]:
    with TemporaryDirectory(prefix="promptward-base-", ignore_cleanup_errors=True) as scratch:
        yield Trees(repository, root.resolve(), base, stored, Path(scratch).resolve())


def working_snapshot(root: Path, stored: Stored, repository: Repository | None = None) -> Snapshot:
    """Outside a repository, only the root's `prompts` folder is searched."""
    known: list[str] = []
    with suppress(InvalidInput):
        repository = repository or Repository.around(root)
        known = _under(repository.folder_of(root), repository.files())
    return Snapshot(root, known, stored, partial(_imported_folders, repository, root) if repository else list)


def _imported_folders(repository: Repository, root: Path) -> list[str]:
    """From PYTHONPATH and editable installs. Left as they are, they would give the base the working tree's code."""
    folders = [Path(each) for each in os.environ.get("PYTHONPATH", "").split(os.pathsep) if each]
    for distribution in metadata.distributions():
        if (
            (source := json.loads(distribution.read_text("direct_url.json") or "{}"))
            .get("dir_info", {})
            .get("editable")
        ):
            folder = Path(unquote(urlsplit(source["url"]).path))
            folders.append(folder / "src" if (folder / "src").is_dir() else folder)
    inside = (each for each in map(Path.resolve, folders) if each.is_relative_to(repository.top))
    return list(dict.fromkeys(os.path.relpath(each, root) for each in inside if "site-packages" not in each.parts))


@contextmanager
def in_the_project(names: Sequence[str]) -> Iterator[list[str]]:
    """From above a repository's only project, works in its folder. Yields the names, with paths that hold there."""
    projects = projects_below(find_root().resolve())
    names = [str(Path(each).absolute()) if names_a_file(each) else each for each in names]
    with chdir(projects[0] if len(projects) == 1 else Path()):
        yield names


def projects_below(folder: Path) -> list[Path]:
    """There are none under a folder that is a project itself."""
    if any((folder / mark).exists() for mark in (EVALS, CONFIG_FILE)):
        return []
    with suppress(InvalidInput):
        repository = Repository.around(folder)
        marks = (repository.top / path for path in repository.files() if path.endswith(f"/{CONFIG_FILE}"))
        return [mark.parent for mark in marks if mark.is_relative_to(folder) and (mark.parent / EVALS).is_dir()]
    return []


def _under(folder: str, paths: Iterable[str]) -> list[str]:
    return [path[len(folder) :] for path in paths if path.startswith(folder)]


def _has_links(checkout: Checkout, folder: str) -> bool:
    """A link or a submodule among the project's files could lead anywhere."""
    return any(mode in (LINK, SUBMODULE) and _is_read(path, folder) for path, (mode, _) in checkout.entries.items())


def _is_read(path: str, folder: str) -> bool:
    if not path.startswith(folder):
        return False
    path = path[len(folder) :]
    return path.partition("/")[0] in (EVALS, CONFIG_FILE, *FOLDERS.values()) or is_a_definition(path)
