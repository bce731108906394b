"""Watches a run from inside its process, for what would spoil its sample even if the application carries on."""

from __future__ import annotations

import http.client
import os
import re
import sqlite3
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

_WRITES = os.O_WRONLY | os.O_RDWR
# For each event, how many of its first arguments are paths that it changes.
_CHANGES = {"open": 1, "os.remove": 1, "os.rmdir": 1, "os.truncate": 1, "shutil.rmtree": 1, "os.rename": 2}
# Writing these carries nothing from one run to the next.
_HARMLESS = re.compile(r"/(\.prompts|__pycache__|(site|dist)-packages|logs?)/|\.(log|lock)(\.\d+)?$")

denied: list[str] = []
last_statuses: dict[str, int] = {}


def protect(project: str, allowed: list[str]) -> None:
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
        """SQLite opens its files itself, which no audit event shows."""
        name = os.fsdecode(database).removeprefix("file:").partition("?")[0]
        if not (name.strip(":") not in ("", "memory") and is_protected(name)):
            return unguarded(database, *arguments, **named)
        if not os.path.exists(name):  # noqa: PTH110
            raise PermissionError(refusal(name))

        def authorize(action: int, table: str | None, *_: Any) -> int:
            writes = action in (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE)
            # CREATE TABLE IF NOT EXISTS asks for the catalogue even when it changes nothing.
            return sqlite3.SQLITE_DENY if writes and not str(table).startswith("sqlite_") and refusal(name) else 0

        connection = unguarded(database, *arguments, **named)
        connection.execute("PRAGMA query_only = ON")
        connection.set_authorizer(authorize)
        return connection

    unguarded: Any = sqlite3.connect
    sqlite3.connect = sqlite3.dbapi2.connect = connect
    sys.addaudithook(audit)


def note_statuses() -> None:
    """Of each service's last reply. An application may turn an outage into an apology, or into some other error."""
    get_response = http.client.HTTPConnection.getresponse

    def getresponse(self: http.client.HTTPConnection) -> Any:
        response = get_response(self)
        last_statuses[f"{self.host}:{self.port}"] = response.status
        return response

    http.client.HTTPConnection.getresponse = getresponse  # type: ignore[method-assign]
    for name in ("httpx", "httpx2"):
        with suppress(ImportError):
            _note_statuses_of(import_module(name).Response)


def _note_statuses_of(response: Any) -> None:
    """Its sync and async clients both give each response that arrives its request."""
    request = response.request

    def set_request(self: Any, value: Any) -> None:
        last_statuses[value.url.netloc.decode()] = self.status_code
        request.fset(self, value)

    response.request = request.setter(set_request)


def spoilt(*, has_raised: bool) -> dict[str, Any] | None:
    """The answer that replaces a call's own. A service that refuses a key may be optional, if nothing was raised."""
    if denied:
        return {"raised": f"PermissionError: {denied[0]}", "kind": "denied"}
    for service, status in last_statuses.items():
        if status == 429 or status >= 500 or (has_raised and status in (401, 403, 408)):
            return {"raised": f"HTTP {status}, the last reply of {service}", "kind": "outage"}
    return None
