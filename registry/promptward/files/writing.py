"""Writes files whole or not at all."""

import os
import shutil
from pathlib import Path

from promptward.errors import InvalidInput
from promptward.files.documents import shown


def write_text(path: Path, text: str, newline: str = "\n") -> None:
    """A file that is replaced keeps its permissions, and a link to it stays a link."""
    real = path.resolve()
    draft = real.with_name(f".{real.name}.{os.getpid()}")
    try:
        if path.exists() and not path.is_file():
            # Such as /dev/stdout, which must not be replaced.
            draft = real = path
        real.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(text, encoding="utf-8", errors="backslashreplace", newline=newline)
        if draft != real:
            if real.exists():
                shutil.copymode(real, draft)
            draft.replace(real)
    except OSError as error:
        raise InvalidInput(f"{shown(path)} cannot be written: {error.strerror}.") from error


def check_writable(path: Path) -> None:
    """For an output, before the work that would fill it."""
    nearest = next(each for each in (path.absolute(), *path.absolute().parents) if each.exists())
    if nearest.is_dir() == (nearest == path.absolute()) or not os.access(nearest, os.W_OK):
        raise InvalidInput(f"The output {shown(path)} cannot be written.")
