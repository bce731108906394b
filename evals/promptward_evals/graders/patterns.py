"""Regular expressions. They run on a JavaScript engine, because promptfoo's cases are written in its dialect."""

import re
from collections.abc import Callable
from functools import partial

from promptward.errors import InvalidField
lazy from promptward_evals.scripts import engine

SECONDS = 1.0
IGNORE_CASE = "(?i)"


def _search(pattern: str, text: str) -> bool:
    try:
        return engine.search_briefly(pattern, text, SECONDS)
    except TimeoutError:
        raise TimeoutError(f"the pattern ran for more than {SECONDS:g} s; simplify it") from None
    except (MemoryError, engine.Thrown) as error:
        raise TimeoutError(f"the pattern is too much for this output ({error!r})") from None


def search_for(pattern: str) -> Callable[[str], bool]:
    """The function raises TimeoutError on a runaway search."""
    try:
        engine.call("pattern => { new RegExp(pattern); }", pattern, seconds=60)
    except (engine.Thrown, MemoryError) as error:
        advice = ""
        if re.match(r"\(\?[a-z]+\)", pattern):
            advice = " JavaScript sets flags on a group, as in (?i:text)."
        problem = getattr(error, "message", "it is too large")
        raise InvalidPattern(f"is not a valid pattern: {problem}.{advice}", ("value",)) from error
    return partial(_search, pattern)


class InvalidPattern(InvalidField):
    pass


def surprise_in(pattern: str) -> str | None:
    """What JavaScript would read otherwise than the pattern's author probably meant."""
    if "\b" in pattern:
        return r"holds a backspace: in double quotes, \b is one. Use single quotes, or \\b"
    if re.fullmatch(r"/.+/[gimsuy]*", pattern):
        return r"the slashes around it would be matched as text. Write (?i:text) to ignore case, and \/ for a slash"
    for escape in re.findall(r"\\(.)", pattern):
        if escape.isascii() and escape.isalpha() and escape not in "bBdDwWsStnrvfxukc":
            return rf"\{escape} would match the letter {escape}: patterns follow JavaScript, without flags"
    return None
