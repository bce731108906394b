"""Results go to stdout, and everything else to stderr."""

import json
import os
import sys
from collections.abc import Callable
from typing import Any

import typer

from promptward.errors import Unavailable
from promptward.terminal import printable
from promptward.wire import plain

REFUSED, BAD_INPUT, WITHHELD, PIPE_CLOSED = 1, 2, 3, 141


def note(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def present(as_json: bool, data: Any, text: str | Callable[[], str]) -> None:
    if as_json:
        write(json.dumps(data, default=plain, indent=2 if sys.stdout.isatty() else None) + "\n")
    else:
        write(printable(text if isinstance(text, str) else text()) + "\n")


def write(text: str) -> None:
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except BrokenPipeError:
        # Typer would exit with 1, which reads as a refusal.
        raise typer.Exit(PIPE_CLOSED) from None
    except OSError as error:
        discard_rest()
        raise Unavailable(f"The command ran, but its output cannot be written: {error.strerror}.") from error


def discard_rest() -> None:
    """After a failed write, what is still buffered would fail again at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
