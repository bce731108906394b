"""What every assertion on an output's text has in common."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from promptward.errors import InvalidField


class Scored(NamedTuple):
    """For a type whose score is a measure, not just 1 or 0."""

    passed: bool
    score: float


class Found(NamedTuple):
    """An assertion's result before `not-`. `score` is None where it just follows the verdict."""

    passed: bool
    score: float | None
    reason: str
    metrics: dict[str, float] | None = None


class Expectation(NamedTuple):
    """`phrase` completes "expected the output to". `test` gives True, False, why not, or a score."""

    phrase: str
    test: Callable[[str], bool | str | Scored]


compact_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
_quote = json.JSONEncoder(ensure_ascii=False).encode


def quoted(value: Any, width: int = 100) -> str:
    text = _quote(value[: width + 1] if isinstance(value, str) else value)
    return text if len(text) <= width + 2 else f"{text[:width]}..."


def as_text(value: Any) -> str:
    """Scalars are written as JavaScript writes them, so that promptfoo's cases keep their meaning."""
    if isinstance(value, str):
        return value
    if value is None or isinstance(value, dict | list):
        raise InvalidField("needs a value that is text or a number", ("value",))
    return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value)
