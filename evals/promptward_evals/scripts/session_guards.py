"""Keeps a run, from inside its process, from changing the project. `denied` holds what it tried."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import sqlite3
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

_WRITES = os.O_WRONLY | os.O_RDWR
# For each event, how many of its first arguments are paths that it changes.
_CHANGES = {"open": 1, "os.remove": 1, "os.rmdir": 1, "os.truncate": 1, "shutil.rmtree": 1, "os.rename": 2}
# Writing these carries nothing from one run to the next.
_HARMLESS = re.compile(r"/(\.prompts|__pycache__|(site|dist)-packages|logs?)/|\.(log|lock)(\.\d+)?$")

denied: list[str] = []


def protect(project: str, allowed: list[str], scratch: str, most_bytes: int) -> None:
    """What a run wrote in the project would be there for the next, and for the other version."""

    def is_protected(name: Any) -> bool:
        path = "" if isinstance(name, int) else os.path.realpath(os.fsdecode(name))
        inside = path.startswith(project + os.sep) and not path.startswith(tuple(allowed))
        return inside and not _HARMLESS.search(path[len(project) :])

    def refusal(name: Any) -> str:
        advice = "Write in PROMPTS_WORKSPACE, or give a target a `cwd` to allow it"
        denied.append(f"a run may not change {os.fsdecode(name)}, which the next would find. {advice}")
        return denied[-1]

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _CHANGES and (event != "open" or arguments[2] & _WRITES):
            for name in filter(is_protected, arguments[: _CHANGES[event]]):
                raise PermissionError(refusal(name))

    def connect(database: Any, *arguments: Any, **named: Any) -> Any:
        """SQLite opens its files itself, which no audit event shows. The run gets a copy of its own."""
        path = Path(os.fsdecode(database).removeprefix("file:").partition("?")[0] or ":memory:")
        if path.name == ":memory:" or not is_protected(path):
            return unguarded(database, *arguments, **named)
        copy = Path(scratch, hashlib.sha256(bytes(path.resolve())).hexdigest())
        if path.exists() and not copy.exists():
            if path.stat().st_size > most_bytes:
                raise PermissionError(refusal(path))
            for ending in ("", "-wal"):
                with suppress(FileNotFoundError):
                    shutil.copyfile(f"{path}{ending}", f"{copy}{ending}")
        return unguarded(str(copy), *arguments, **named)

    unguarded: Any = sqlite3.connect
    sqlite3.connect = sqlite3.dbapi2.connect = connect
    sys.addaudithook(audit)
