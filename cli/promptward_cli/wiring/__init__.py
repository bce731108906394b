"""The files that tie `prompts check` into CI, coding agents and commits."""

import os
from collections.abc import Sequence
from pathlib import Path

from promptward.errors import InvalidInput
from promptward.project import CONFIG_FILE, find_root
from promptward_cli.edits import Edits
from promptward_cli.wiring.ci import add_github, add_gitlab, variables_for
from promptward_cli.wiring.hooks import add_agent, add_pre_commit
from promptward_cli.wiring.owners import add_owners
from promptward_evals import Progress
from promptward_evals.checks.storage import Storage
from promptward_evals.checks.trees import projects_below, working_snapshot


def project_to_wire() -> Path:
    """The one that a check would run in. A second project beside it would be checked in its place."""
    here, root = Path.cwd().resolve(), find_root().resolve()
    if (root / CONFIG_FILE).exists():
        return root
    if len(projects := projects_below(here)) > 1:
        raise InvalidInput(f"There are several projects here. Name one, like: {os.path.relpath(projects[0])}")
    return projects[0] if projects else here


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
        project = working_snapshot(edits.root, Storage(None, Progress()).read_content, edits.repository)
        prompts = [path for name in project.suite_files.values() for path in project.prompt_files.get(name, ())]
        variables = variables_for(edits.root, [*prompts, *project.suite_files], model)
        jobs = (add_github if host == "github" else add_gitlab)(edits, install, variables)
        add_owners(edits, host, owners, jobs, prompts)
    if not (edits.root / "evals").is_dir() and "evals/support.yaml" not in edits.created:
        edits.notes.append("Write a suite under evals/. Until there is one, the check fails.")
    if agent:
        add_agent(edits)
    if pre_commit:
        add_pre_commit(edits)
