"""Commands for a first look."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from promptward_cli import output
from promptward_cli.arguments import Json

_NEXT = """\
  prompts push prompts/support.yaml
  prompts suite approve evals/support.yaml
  prompts promote support v1"""


def init(
    folder: Annotated[Path, typer.Argument(help="The project's root.")] = Path(),
    model: Annotated[str, typer.Option(help="The example's model, like openai:gpt-4o-mini.")] = "echo",
    as_json: Json = False,
) -> None:
    """Start a project with an example prompt and suite. No file is overwritten."""
    from promptward_cli.starter import write_starter

    created, kept = write_starter(folder, model)
    lines = [*(f"Created {each}" for each in created), *(f"Kept your {each}" for each in kept), "", "Next:"]
    lines += [f"  cd {shlex.quote(str(folder))}"] * (folder.resolve() != Path.cwd()) + [_NEXT]
    output.present(as_json, {"created": created, "kept": kept}, "\n".join(lines))


def demo(
    folder: Annotated[Path | None, typer.Argument(help="An empty folder in which to keep the project.")] = None,
) -> None:
    """Play a whole release on a small local model. It needs the `local` extra and no API key."""
    from promptward_cli.demo import play

    play(folder)
