"""What the server and its callers agree on: JSON for values, and one shape for errors. Applications import this."""

import json
from dataclasses import fields, is_dataclass
from datetime import datetime
from functools import cache
from typing import Any

from promptward import errors
from promptward.errors import PromptwardError

# The first class that fits gives an error its code and its status.
_ERRORS: dict[str, tuple[type[PromptwardError], int]] = {
    "unauthenticated": (errors.Unauthenticated, 401),
    "too_large": (errors.TooLarge, 413),
    "not_found": (errors.NotFound, 404),
    "invalid_input": (errors.InvalidInput, 422),
    "forbidden": (errors.Forbidden, 403),
    "refused": (errors.Refused, 409),
    "conflict": (errors.Conflict, 409),
    "unavailable": (errors.Unavailable, 503),
}


def plain(value: Any) -> Any:
    """One level of a result, for the JSON encoder."""
    if isinstance(value, datetime):
        return value.isoformat()
    return {name: getattr(value, name) for name in _field_names(value.__class__)}


@cache
def _field_names(kind: type) -> list[str]:
    if not is_dataclass(kind):
        raise TypeError(f"{kind.__name__} has no JSON form")
    return [field.name for field in fields(kind)]


_encode = json.JSONEncoder(separators=(",", ":"), default=plain).encode


def encode(value: Any) -> bytes:
    """As ASCII, which can carry even the half characters that models sometimes write."""
    return _encode(value).encode()


def describe_error(error: PromptwardError) -> tuple[int, dict[str, str]]:
    """Its HTTP status, and what goes under `error` in the body."""
    code = next((code for code, (kind, _) in _ERRORS.items() if isinstance(error, kind)), "unavailable")
    return _ERRORS[code][1], {"code": code, "message": str(error)}


def error_from(described: Any) -> PromptwardError | None:
    """None unless it is ours: a proxy's 404 says nothing about a prompt."""
    if not (isinstance(described, dict) and isinstance(code := described.get("code"), str) and code in _ERRORS):
        return None
    return _ERRORS[code][0](str(described.get("message")))
