"""A commit's files in a folder of their own. `git archive` would leave out or rewrite some of them."""

import os
import shutil
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from promptward_evals.acting.workspace import NEVER_READ
from promptward_evals.git.repository import Repository

LINK, SUBMODULE = "120000", "160000"
# As in node_modules/@scope/name.
_PACKAGE_DEPTH = 2
_SETTINGS = ("core.sparseCheckout=false", "core.splitIndex=false", "core.fsmonitor=false", "checkout.workers=0")


class Checkout:
    """`top` gets the files, and `scratch` an index apart from the repository's own."""

    def __init__(self, repository: Repository, commit: str, top: Path, scratch: Path) -> None:
        self._repository, self.commit, self.top, self._scratch = repository, commit, top, scratch
        self._index = {"GIT_INDEX_FILE": str(scratch / uuid.uuid4().hex)}
        # It ends the search for a project's root, and an application that asks git for its version gets an answer.
        top.mkdir(parents=True, exist_ok=True)
        (top / ".git").write_bytes(os.fsencode(f"gitdir: {repository.run('rev-parse', '--absolute-git-dir')}\n"))
        self._git("read-tree", commit)
        listed = (line.partition("\t") for line in self._git("ls-files", "--stage", "-z").split("\0")[:-1])
        self.entries = {path: details.split()[:2] for details, _, path in listed}

    def _git(self, *words: str, given: str = "") -> str:
        settings = (word for setting in (*_SETTINGS, f"core.hooksPath={os.devnull}") for word in ("-c", setting))
        return self._repository.run(*settings, *words, given=given, environment=self._index)

    def take(self, wanted: Callable[[str], bool]) -> None:
        """With links to the files that git ignores, such as `.env`, without which the base might not run."""
        paths = [path for path in self.entries if wanted(path) and not os.path.lexists(self.top / path)]
        self._git("checkout-index", "--force", f"--prefix={self.top}/", "--stdin", "-z", given="\0".join(paths))
        for path in paths:
            mode, commit = self.entries[path]
            link = self.top / path
            if mode == LINK and link.is_symlink() and link.readlink().is_absolute() and (inward := self._inward(link)):
                link.unlink()
                link.symlink_to(self.top / inward)
            elif mode == SUBMODULE and (self._repository.top / path / ".git").exists():
                inner = Repository(self._repository.top / path)
                Checkout(inner, commit, self.top / path, self._scratch).take(lambda _: True)
        for path in self.ignored:
            if wanted(path) and NEVER_READ.isdisjoint(Path(path).parts):
                self._link(self._repository.top / path, self.top / path)

    @cached_property
    def ignored(self) -> list[str]:
        return self._repository.ignored()

    def open_up(self, paths: Iterable[str]) -> None:
        """Makes real folders of the ignored ones that hold these files, since walks do not follow links."""
        for folder in {parent for path in paths for parent in Path(path).parents}:
            if f"{folder.as_posix()}/" in self.ignored and (link := self.top / folder).is_symlink():
                link.unlink()
                shutil.copytree(self._repository.top / folder, link, symlinks=True, copy_function=_link_file)

    def _link(self, source: Path, link: Path) -> None:
        # A link in the commit could lead out of the folder.
        if link.parent.resolve().is_relative_to(self.top):
            with suppress(FileExistsError, NotADirectoryError):
                link.parent.mkdir(parents=True, exist_ok=True)
                self._mirror(source, link, _PACKAGE_DEPTH if source.name == "node_modules" else 0)

    def _mirror(self, source: Path, link: Path, depth: int) -> None:
        """A workspace's packages are links back into the repository, and must lead to this commit's copy."""
        if inward := self._inward(source):
            link.symlink_to(self.top / inward)
        elif any(self._inward(each) for level in range(depth) for each in source.glob("*/" * level + "*")):
            link.mkdir()
            for child in source.iterdir():
                self._mirror(child, link / child.name, depth - 1)
        else:
            link.symlink_to(source)

    def _inward(self, path: Path) -> str | None:
        if not (path.is_symlink() and (real := Path(os.path.realpath(path))).is_relative_to(self._repository.top)):
            return None
        inward = real.relative_to(self._repository.top).as_posix()
        return None if f"{inward}/".startswith(tuple(self.ignored)) else inward


def _link_file(source: str, link: str) -> None:
    Path(link).symlink_to(source)
