"""Assembles the commands, and turns errors and signals into exit codes."""

import gc
import io
import signal
import sys
from collections.abc import Sequence
from types import FrameType
from typing import Annotated
lazy import traceback

import typer

from promptward.errors import PromptwardError, Refused, Unavailable
from promptward_cli import output
from promptward_cli.commands import (
    cases,
    checks,
    diff,
    evals,
    judge,
    labels,
    migrating,
    monitoring,
    observations,
    promptfoo,
    runs,
    server,
    start,
    suites,
    transfer,
    versions,
    webhooks,
)

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)

for command in (
    start.init,
    start.demo,
    versions.push,
    versions.pull,
    cases.lint,
    evals.evaluate,
    checks.check,
    checks.nightly,
    evals.promote,
    evals.follow,
    evals.cancel,
    labels.rollback,
    monitoring.monitor,
    monitoring.dismiss,
    labels.label,
    labels.protect,
    labels.history,
    versions.get,
    versions.render,
    versions.list_,
    diff.diff,
    versions.archive,
    versions.unarchive,
    runs.runs,
    runs.show,
    server.ui,
    server.serve,
    server.worker,
    transfer.export,
):
    app.command({"evaluate": "eval", "list_": "list"}.get(command.__name__))(command)
app.add_typer(suites.app, name="suite")
app.add_typer(checks.baseline, name="baseline")
app.add_typer(cases.app, name="cases")
app.add_typer(monitoring.canary, name="canary")
app.add_typer(observations.app, name="observations")
app.add_typer(judge.app, name="judge")
app.add_typer(server.tokens, name="token")
app.add_typer(webhooks.app, name="webhook")
promptfoo.app.add_typer(migrating.app)
promptfoo.app.command(transfer.REGISTRY)(transfer.import_registry)
app.add_typer(promptfoo.app, name="import", cls=transfer.ImportGroup, help=transfer.ImportGroup.__doc__)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"promptward {version('promptward')}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """A prompt registry with a built-in eval gate.

    Exit codes: 0 done or passed, 1 refused, 2 bad input, 3 withheld or unreachable.
    """


def run(arguments: Sequence[str]) -> int:
    """Runs one command and returns its exit code."""
    try:
        app(promptfoo.with_flags_repeated(arguments), prog_name="prompts")
    except SystemExit as done:
        return int(done.code or 0)
    except PromptwardError as error:
        output.note(str(error) if isinstance(error, Refused) else f"Error: {error}")
        if isinstance(error, Refused):
            return output.REFUSED
        return output.WITHHELD if isinstance(error, Unavailable) else output.BAD_INPUT
    return 0


def main() -> None:
    # Imports and suites are many long-lived objects, which the default collector would scan again and again.
    gc.set_threshold(2_000_000, 20, 100)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    received: list[int] = []

    def as_interrupt(number: int, frame: FrameType | None) -> None:
        """An event loop handles only SIGINT, by cancelling the run, which then stores what has arrived."""
        received.append(number)
        handler = signal.getsignal(signal.SIGINT)
        (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, frame)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, as_interrupt)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, as_interrupt)
    try:
        code = run(sys.argv[1:])
        sys.stdout.flush()
    except KeyboardInterrupt:
        code = 128 + signal.SIGINT
    except BrokenPipeError:
        output.discard_rest()
        code = output.PIPE_CLOSED
    except Exception:
        # Python's own exit code, 1, would read as a refusal.
        traceback.print_exc()
        output.note("This is a fault in promptward, not a verdict.")
        code = output.WITHHELD
    if code == 128 + signal.SIGINT:
        output.note(
            "Interrupted. The same command carries on from the samples that are stored; for a config, add --resume."
        )
        code = 128 + (received[0] if received else signal.SIGINT)
    # Spares the interpreter a last full collection.
    gc.freeze()
    sys.exit(code)
