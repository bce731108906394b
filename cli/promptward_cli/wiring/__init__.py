"""The files that tie `prompts check` into CI, coding agents and commits."""

from collections.abc import Sequence

from promptward_cli.edits import Edits
from promptward_cli.wiring.ci import add_github, add_gitlab
from promptward_cli.wiring.hooks import add_agent, add_pre_commit
from promptward_cli.wiring.owners import add_owners


def wire(
    edits: Edits,
    host: str | None,
    owners: Sequence[str],
    install: str | None,
    model: str,
    *,
    agent: bool,
    pre_commit: bool,
) -> None:
    if host:
        jobs = (add_github if host == "github" else add_gitlab)(edits, install, model)
        add_owners(edits, host, owners, jobs)
    if agent:
        add_agent(edits)
    if pre_commit:
        add_pre_commit(edits)
