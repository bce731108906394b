import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from promptward.errors import InvalidInput

_BRANCH_IN_CI = ("GITHUB_HEAD_REF", "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", "CI_COMMIT_REF_NAME")


class GitFailed(InvalidInput):
    pass


@dataclass(frozen=True)
class Repository:
    """Paths in and out start at `top`."""

    top: Path

    @classmethod
    def around(cls, folder: Path) -> Repository:
        try:
            return cls(Path(cls(folder).run("rev-parse", "--show-toplevel")).resolve())
        except GitFailed as error:
            raise InvalidInput(f"This needs a git repository around {folder}. {error}") from error

    def folder_of(self, path: Path) -> str:
        """From the top, with a final slash unless it is the top."""
        return "".join(f"{part}/" for part in path.relative_to(self.top).parts)

    def run(self, *words: str, given: str = "", environment: Mapping[str, str] | None = None) -> str:
        settings = {"GIT_OPTIONAL_LOCKS": "0", "GIT_LITERAL_PATHSPECS": "1", **(environment or {})}
        try:
            done = subprocess.run(
                ["git", *words], cwd=self.top, input=os.fsencode(given), capture_output=True, env=os.environ | settings
            )
        except OSError as error:
            raise GitFailed(f"git cannot be run: {error.strerror}.") from error
        if done.returncode:
            raise GitFailed(f"git says: {os.fsdecode(done.stderr).strip() or f'exit code {done.returncode}'}")
        return os.fsdecode(done.stdout).removesuffix("\n")

    def ask(self, *words: str) -> str | None:
        """None where git's answer is no."""
        try:
            return self.run(*words)
        except GitFailed:
            return None

    def paths(self, command: str, *words: str) -> list[str]:
        return self.run(command, "-z", *words).split("\0")[:-1]

    def commit(self, reference: str) -> str | None:
        return self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{reference}^{{commit}}")

    @property
    def is_shallow(self) -> bool:
        return self.run("rev-parse", "--is-shallow-repository") == "true"

    @property
    def branch(self) -> str:
        in_ci = next(filter(None, map(os.environ.get, _BRANCH_IN_CI)), "HEAD")
        return (self.ask("symbolic-ref", "--quiet", "HEAD") or in_ci).removeprefix("refs/heads/")

    def differing(self, *commits: str) -> list[str]:
        """Between two commits, or between one and the tracked files as they are on disk."""
        return self.paths("diff", "--name-only", "--no-renames", "--ignore-submodules=none", *commits, "--")

    def files(self) -> list[str]:
        """Those that are tracked, or would be by `git add`."""
        return self.paths("ls-files", "--cached", "--others", "--exclude-standard")

    def changed_since(self, commit: str) -> list[str]:
        untracked = (path.rstrip("/") for path in self.paths("ls-files", "--others", "--exclude-standard"))
        return sorted({*self.differing(commit), *untracked})

    def ignored(self) -> list[str]:
        """A folder that is ignored whole is one entry, with a final slash."""
        return self.paths("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")

    def patch(self, commit: str, paths: list[str]) -> str:
        return self.run("diff", "--no-color", "--no-ext-diff", commit, "--", *paths) if paths else ""
