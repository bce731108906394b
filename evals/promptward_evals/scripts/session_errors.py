"""Says whose fault an exception in a target or a tool function is. It runs in their process, like its neighbours."""

from __future__ import annotations

import json
import re
import traceback
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from promptward_evals.scripts import python_worker
else:
    import python_worker

# What an application raises when a model's reply, or the version itself, is not what it can use.
_UNUSABLE_REPLY = re.compile("JSONDecodeError|ValidationError|OutputParser|MissingVariables")
_WRONG_ARGUMENTS = (LookupError, ValueError, FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError)
_NO_REPLY = re.compile(r"\s*($|<(!|\?xml|html|head|body|h1))", re.IGNORECASE)
# It may hold a key.
_QUERY = re.compile(r"(?<=\w)\?[\w.%-]+=[^\s'\"]+")


def described(error: BaseException) -> dict[str, Any]:
    """`kind` is "outage", "reply", "arguments" or None. `status` and `body` are those of a service that refused."""
    chain, frame = list(_chain(error)), traceback.extract_tb(error.__traceback__)[-1]
    message = re.sub(r"(?s)(?<=^.{1000})(\S*).*", r"\1", _QUERY.sub("", str(error)))
    raised = {"raised": f"{type(error).__name__}: {message} ({Path(frame.filename).name}:{frame.lineno})"}
    for each in chain:
        if status := _status(each, "code") or _status(getattr(each, "response", None)):
            return {**raised, "status": status, "body": _body(each) or _QUERY.sub("", str(each))}
    return {**raised, "kind": _kind(error, chain)}


def _body(error: Any) -> Any:
    """An SDK's error has it, and an HTTP client's has the response."""
    with suppress(Exception):
        return getattr(error, "body", None) or error.response.json()
    return None


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(20):
        if error is not None:
            yield error
            error = error.__cause__ or error.__context__ or next(iter(getattr(error, "exceptions", ())), None)


def _status(holder: Any, *more: str) -> int | None:
    for name in ("status_code", "status", *more):
        with suppress(Exception):
            if type(status := getattr(holder, name, None)) is int and 400 <= status < 600:
                return status
    return None


def _kind(error: BaseException, chain: list[BaseException]) -> str | None:
    frames = [frame for each in chain for frame, _ in traceback.walk_tb(each.__traceback__)]
    cut_off = any(isinstance(each, (ConnectionError, TimeoutError)) or python_worker.is_outage(each) for each in chain)
    if cut_off:
        return "outage"
    # A page, an empty body or whatever an HTTP client could not parse is no model's reply.
    page = any(isinstance(each, json.JSONDecodeError) and _NO_REPLY.match(each.doc) for each in chain)
    if (
        page
        or any(each.f_code.co_name == "json" for each in frames)
        or any(map(python_worker.is_unset_variable, chain))
    ):
        return None
    # Settings that lack a variable raise the same error as a reply that lacks a field.
    if any("pydantic_settings" in each.f_code.co_filename for each in frames):
        return None
    if not isinstance(error, OSError) and _UNUSABLE_REPLY.search(str(type(error).__mro__)):
        return "reply"
    return "arguments" if isinstance(error, _WRONG_ARGUMENTS) else None
