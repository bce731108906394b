"""A whole release, played with the real commands in a project of its own."""

import os
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from promptward.errors import InvalidInput, Unavailable
from promptward_cli import output
from promptward_cli.edits import example
from promptward_evals.providers.built_in import require_local_extra

_PROMPT = "prompts/order-number.yaml"


def play(folder: Path | None) -> None:
    require_local_extra()
    with ExitStack() as stack:
        project = _Project(folder or Path(stack.enter_context(TemporaryDirectory(prefix="promptward-demo-"))))
        _say("A prompt pulls the order number out of a ticket. The model is SmolLM2-135M, downloaded once (272 MB).")
        _say("1. A suite says what good looks like, and a first version that meets its threshold goes live.")
        project.run("prompts suite approve evals/order-number.yaml --yes")
        project.release("one_example.yaml", "v1", "One example")
        _say("2. Someone drops the example to save tokens. The gate refuses, and names the cases.")
        project.release("no_example.yaml", "v2", "Drop the example", expect=output.REFUSED)
        _say("3. Three examples beat the live version, so the label moves.")
        project.release("three_examples.yaml", "v3", "Three examples")
        _say("4. An application fetches by label.")
        project.run("python app.py")
        _say("5. Rollback needs no model, and the application follows.")
        project.run("prompts rollback order-number --reason 'Showing rollback'")
        project.run("python app.py")
        project.run("prompts history order-number")
    _say(f"The project is in {folder}." if folder else "Start your own with: prompts init")


def _say(text: str) -> None:
    typer.secho(f"\n{text}", bold=True)


class _Project:
    def __init__(self, folder: Path) -> None:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InvalidInput(f"{folder} is not an empty folder.")
        self._folder = folder
        self._write("starter/prompts.yaml", "prompts.yaml")
        self._write("demo/suite.yaml", "evals/order-number.yaml")
        self._write("demo/app.py.txt", "app.py")

    def _write(self, source: str, name: str) -> None:
        try:
            (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self._folder / name).write_text(example(source), encoding="utf-8")
        except OSError as error:
            raise InvalidInput(f"{error.filename} cannot be written: {error.strerror}.") from error

    def release(self, source: str, version: str, message: str, expect: int = 0) -> None:
        self._write(f"demo/{source}", _PROMPT)
        self.run(f"prompts push {_PROMPT} -m {shlex.quote(message)}")
        self.run(f"prompts promote order-number {version}", expect)

    def run(self, line: str, expect: int = 0) -> None:
        typer.secho(f"\n$ {line}", fg="cyan")
        program, *arguments = shlex.split(line)
        module = ["-m", "promptward_cli"] if program == "prompts" else []
        # The demo must never write to the user's own registry.
        environment = {key: value for key, value in os.environ.items() if key != "PROMPTS_URL"}
        code = subprocess.call([sys.executable, *module, *arguments], cwd=self._folder, env=environment)
        if code != expect:
            raise Unavailable(f"The demo stopped: `{line}` exited with {code}, not {expect}.")
