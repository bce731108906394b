"""Files that may be too large for memory."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile, mkstemp
from typing import IO

from promptward.errors import InvalidInput
from promptward.files.documents import shown

STDIN = "-"


def write_private(path: Path, pieces: Iterable[bytes], opening: bytes) -> int:
    """Whole or not at all, and for its owner alone. It replaces only a file with that `opening`. Returns the size."""
    try:
        if path.exists() and not (path.is_file() and _may_replace(path, opening)):
            raise InvalidInput(f"{shown(path)} exists and is not an earlier export. Choose another name.")
        real = path.resolve()
        real.parent.mkdir(parents=True, exist_ok=True)
        descriptor, draft = mkstemp(prefix=".export.", dir=real.parent)
        try:
            with os.fdopen(descriptor, "wb") as file:
                size = sum(map(file.write, pieces))
                file.flush()
                os.fsync(descriptor)
            Path(draft).replace(real)
        finally:
            Path(draft).unlink(missing_ok=True)
    except OSError as error:
        raise InvalidInput(f"{shown(path)} cannot be written: {error.strerror}.") from error
    return size


def _may_replace(path: Path, opening: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(opening)) in (b"", opening)


@contextmanager
def open_seekable(path: Path) -> Iterator[IO[bytes]]:
    """What comes from stdin or a pipe goes to a temporary file first."""
    with ExitStack() as stack:
        try:
            file: IO[bytes] = sys.stdin.buffer if str(path) == STDIN else stack.enter_context(path.open("rb"))
            if not file.seekable():
                source, file = file, stack.enter_context(TemporaryFile())
                shutil.copyfileobj(source, file)
        except OSError as error:
            raise InvalidInput(f"{shown(path)} cannot be read: {error.strerror}.") from error
        yield file
