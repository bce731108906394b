"""Commands for a first look."""

import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from promptward.errors import InvalidInput
from promptward_cli import output
from promptward_cli.arguments import Json
lazy from promptward_cli.demo import play
lazy from promptward_cli.edits import Edits
lazy from promptward_cli.starter import add_starter
lazy from promptward_cli.wiring import project_to_wire, wire

_NEXT = ["prompts push prompts/support.yaml", "prompts suite approve evals/support.yaml", "prompts promote support v1"]


class Host(StrEnum):
    GITHUB = "github"
    GITLAB = "gitlab"


def init(
    folder: Annotated[Path, typer.Argument(help="The project's root.")] = Path(),
    model: Annotated[str, typer.Option(help="The example's model, like openai:gpt-4o-mini.")] = "echo",
    ci: Annotated[Host | None, typer.Option(help="Add pull-request and nightly jobs, and code owners.")] = None,
    owners: Annotated[
        list[str] | None, typer.Option("--owner", metavar="@TEAM", help="Who reviews prompts. Default: your git email.")
    ] = None,
    install: Annotated[
        str | None, typer.Option(metavar="REQUIREMENT", help="What pip installs in CI. Default: this copy's git URL.")
    ] = None,
    agent: Annotated[bool, typer.Option("--agent", help="Add instructions and a stop hook for coding agents.")] = False,
    pre_commit: Annotated[bool, typer.Option("--pre-commit", help="Run `prompts lint` before each commit.")] = False,
    as_json: Json = False,
) -> None:
    """Start a project with an example, or wire one into CI and coding agents. Nothing of yours is overwritten."""
    if (owners or install) and not ci:
        raise InvalidInput("--owner and --install go with --ci.")
    wired, root = bool(ci or agent or pre_commit), folder.resolve()
    if wired and folder == Path():
        root = project_to_wire()
    edits, is_new = Edits(root), not (wired and any((root / each).exists() for each in ("prompts", "evals")))
    add_starter(edits, model, with_example=is_new)
    if wired:
        wire(edits, ci and ci.value, owners or (), install, model, agent=agent, pre_commit=pre_commit)
    edits.apply()
    done = {"Created": edits.created, "Added to your": edits.extended, "Kept your": edits.kept}
    steps = (
        [*edits.notes, "Commit these files. On a branch, `prompts check` then judges each change."] if wired else _NEXT
    )
    steps = [*[f"cd {shlex.quote(str(folder))}"] * (folder.resolve() != Path.cwd() and not wired), *steps]
    lines = [*(f"{verb} {each}" for verb, names in done.items() for each in names), "", "Next:"]
    data = {"created": edits.created, "extended": edits.extended, "kept": edits.kept, "next": steps}
    output.present(as_json, data, "\n".join([*lines, *(f"  {step}" for step in steps)]))


def demo(
    folder: Annotated[Path | None, typer.Argument(help="An empty folder in which to keep the project.")] = None,
) -> None:
    """Play a whole release on a small local model. It needs the `local` extra and no API key."""
    play(folder)
