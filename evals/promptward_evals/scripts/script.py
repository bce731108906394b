"""A piece of a user's code, and the ways in which running it can go wrong."""

import re
from typing import NamedTuple

FILE = "file://"
PYTHON, JAVASCRIPT = "python", "javascript"

_REFERENCE = re.compile(r"(?P<path>.+\.(?:(?P<python>py)|[cm]?[jt]s))(?::(?P<function>[\w$.]+))?", re.IGNORECASE)


class ScriptBroke(Exception):
    """Says nothing about what the script was given: it hung, crashed, or lacked something that it needs."""


class ScriptFaulty(ScriptBroke):
    """The code itself is wrong: it does not parse, or uses a name that does not exist."""


class ScriptRaised(Exception):
    """What the script was given made it raise."""


class Script(NamedTuple):
    """Either inline `code`, or a `function` in a `file`. In JavaScript, no function means the default export."""

    language: str
    parameters: tuple[str, ...]
    code: str | None = None
    file: str | None = None
    function: str | None = None

    def __str__(self) -> str:
        return ":".join(filter(None, (self.file, self.function))) or f"the inline {self.language}"


def names_a_script(value: object) -> bool:
    return isinstance(value, str) and value.startswith(FILE) and _REFERENCE.fullmatch(value) is not None


def script_of(source: str, parameters: tuple[str, ...], function: str | None, language: str = JAVASCRIPT) -> Script:
    """`source` is `file://path[:function]`, or code in `language`. `function` is the default in a Python file."""
    if not (source.startswith(FILE) and (match := _REFERENCE.fullmatch(source.removeprefix(FILE)))):
        return Script(language, parameters, source)
    if match["python"]:
        return Script(PYTHON, parameters, None, match["path"], match["function"] or function)
    return Script(JAVASCRIPT, parameters, None, match["path"], match["function"])
