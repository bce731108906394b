"""Finds the branch that a change is measured against."""

import os
import shlex
from dataclasses import dataclass

from promptward.errors import InvalidInput
from promptward_evals.git.repository import Repository

_TARGET_IN_CI = ("GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME")
_USUAL = ("main", "master")


@dataclass(frozen=True)
class Base:
    """`tip` is where the branch is now, and `fork` where the change left it."""

    name: str
    tip: str
    fork: str


def find_base(repository: Repository, given: str | None) -> Base:
    name, tip = find_tip(repository, given)
    if fork := repository.ask("merge-base", tip, "HEAD"):
        return Base(name, tip, fork)
    if repository.is_shallow:
        raise InvalidInput(
            f"This clone is shallow, and does not reach back to where the change left {name}. "
            f"Run: {_fetch(repository, name)}"
        )
    raise InvalidInput(f"HEAD shares no commit with {name}. Name the branch that it left with --base.")


def find_tip(repository: Repository, given: str | None) -> tuple[str, str]:
    """A branch's name and its last commit. By default: the pull request's target, else the default branch."""
    remote, target = _remote(repository), next(filter(None, map(os.environ.get, _TARGET_IN_CI)), None)
    if given:
        choices = [given, f"refs/remotes/{remote}/{given}"]
    elif target:
        choices = [f"refs/remotes/{remote}/{target}", f"refs/heads/{target}"]
    else:
        choices = _default_branches(repository, remote)
    for reference in choices:
        if commit := repository.commit(reference):
            return reference.removeprefix("refs/remotes/").removeprefix("refs/heads/"), commit
    if not repository.commit("HEAD"):
        raise InvalidInput("This repository has no commit yet, so there is no base. Commit the project first.")
    wanted = given or target or _USUAL[0]
    raise InvalidInput(
        f"The base {wanted} is not in this clone. Name another with --base, or run: {_fetch(repository, wanted)}"
    )


def _default_branches(repository: Repository, remote: str) -> list[str]:
    usual = [f"refs/{place}/{name}" for place in (f"remotes/{remote}", "heads") for name in _USUAL]
    if not (head := repository.ask("symbolic-ref", "--quiet", f"refs/remotes/{remote}/HEAD")):
        return usual
    if head != f"refs/remotes/{remote}/{repository.branch}" or head in usual:
        return [head, *usual]
    # A clone of a checkout takes its branch for the default, and a change would be compared with itself.
    return usual if repository.is_shallow else [*usual, head]


def _remote(repository: Repository) -> str:
    remotes = repository.run("remote").split()
    return remotes[0] if remotes and "origin" not in remotes else "origin"


def _fetch(repository: Repository, base: str) -> str:
    remote = _remote(repository)
    branch = base.removeprefix("refs/heads/").removeprefix("refs/remotes/").removeprefix(f"{remote}/")
    is_a_branch = repository.ask("check-ref-format", f"refs/heads/{branch}") is not None
    is_a_commit = len(branch) >= 7 and set(branch) <= set("0123456789abcdef")
    wanted = [f"+refs/heads/{branch}:refs/remotes/{remote}/{branch}"] * (is_a_branch and not is_a_commit)
    return shlex.join(["git", "fetch", *["--unshallow"] * repository.is_shallow, remote, *wanted])
