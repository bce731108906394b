"""Regular expressions in JavaScript's dialect, which is what promptfoo's cases are written in."""

import re
from collections.abc import Callable
from functools import lru_cache

from promptward.errors import InvalidField

SECONDS = 1.0

_SPACE = r"\t\n\v\f\r \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
_PIECE = re.compile(r"\\k<\w+>|\\.|\[\^?(?:\\.|[^\]\\])*\]|\{,|.", re.DOTALL)
_IN_CLASS = re.compile(r"\\.|\[", re.DOTALL)
_OUTSIDE = {
    ".": r"[^\n\r\u2028\u2029]",
    "$": r"\Z",
    "[^]": r"[\s\S]",
    "[]": "(?!)",
    "{,": r"\{,",
    r"\s": f"[{_SPACE}]",
    r"\S": f"[^{_SPACE}]",
}
_INSIDE = {"[": r"\[", r"\s": _SPACE}
_SHARED_ESCAPES = frozenset("bBdDwWsStnrvfxu")


def _escape(piece: str) -> str:
    if len(piece) == 2 and piece[1].isascii() and piece[1].isalpha() and piece[1] not in _SHARED_ESCAPES:
        raise InvalidField(f"{piece} is not supported: patterns follow JavaScript, without flags", ("value",))
    return piece


def _translate(match: re.Match[str]) -> str:
    piece = match[0]
    if piece in _OUTSIDE:
        return _OUTSIDE[piece]
    if piece.startswith(r"\k<"):
        return f"(?P={piece[3:-1]})"
    if piece.startswith("["):
        return "[" + _IN_CLASS.sub(lambda inner: _INSIDE.get(inner[0]) or _escape(inner[0]), piece[1:])
    return _escape(piece)


@lru_cache(maxsize=4096)
def search_for(pattern: str) -> Callable[[str], bool]:
    """The function raises TimeoutError on a runaway search."""
    import regex

    if "\b" in pattern:
        raise InvalidField(r"holds a backspace: in double quotes, \b is one. Use single quotes, or \\b", ("value",))
    if re.fullmatch(r"/.+/[gimsuy]*", pattern):
        raise InvalidField(
            r"takes no slashes around it; start it with (?i) to ignore case. To match a leading slash, write \/",
            ("value",),
        )
    if re.match(r"\(\?[a-z]*[ms][a-z]*\)", pattern):
        raise InvalidField(
            r"only the (?i) flag is supported. Write [^] for any character, \n for a line end", ("value",)
        )
    try:
        compiled = regex.compile(_PIECE.sub(_translate, pattern), regex.ASCII)
    except (regex.error, RecursionError, ValueError) as error:
        raise InvalidField(f"is not a valid pattern: {getattr(error, 'msg', error)}", ("value",)) from error
    return lambda output: compiled.search(output, concurrent=False, timeout=SECONDS) is not None
