"""Turns inline code into a function, and checks it without running it."""

import re
from functools import lru_cache

from promptward_evals.scripts.python_worker import compile_inline
from promptward_evals.scripts.script import PYTHON, Script, ScriptFaulty
lazy from promptward_evals.scripts import engine

_NOT_CODE = re.compile(r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.DOTALL)
# QuickJS lacks these, or has them without locales.
_NODE_ONLY = re.compile(
    r"(?<![\w$./])(?:(?:require|import|fetch|setTimeout|structuredClone)(?=\s*\()|(?:process|Buffer|Intl|crypto)(?=\.\w)"
    r"|(?:URL|URLSearchParams|TextEncoder|TextDecoder)(?=[(.]\w*))|(?<=\.)(?:toLocale\w+|localeCompare)\b"
    r"|\bRegExp\.\$\d"
)


@lru_cache(maxsize=4096)
def node_feature(code: str) -> str | None:
    """The first thing in this JavaScript that only Node.js has."""
    found = _NODE_ONLY.search(code) and _NODE_ONLY.search(_NOT_CODE.sub(" ", code))
    return found[0] if found else None


@lru_cache(maxsize=4096)
def javascript_function(code: str, parameters: tuple[str, ...]) -> str:
    """Several lines are a body that returns. One line is an expression, which statements may precede."""
    code = code.strip()
    bodies = [code]
    if "\n" not in code:
        line = code.rstrip("; \t")
        cuts = [match.end() for match in re.finditer(";", line)]
        bodies = [
            *(f"{line[:cut]} return ({line[cut:]}\n)" for cut in (0, *reversed(cuts[-20:]))),
            f"return {line}",
            code,
        ]
    problems = []
    for body in bodies:
        try:
            engine.call("(names, body) => { new Function(...names, body); }", parameters, body, seconds=10)
        except (engine.Thrown, TimeoutError, MemoryError) as error:
            problems.append(error)
        else:
            return f"function ({', '.join(parameters)}) {{\n{body}\n}}"
    raise ScriptFaulty(f"is not valid JavaScript: {problems[0]}")


def check_inline(script: Script) -> None:
    """Raises ScriptFaulty for code that could never give a value."""
    code = script.code or ""
    if script.language == PYTHON:
        try:
            compile_inline(code, script.parameters)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise ScriptFaulty(f"is not valid Python: {error}") from error
    elif "return" not in javascript_function(code, script.parameters):
        raise ScriptFaulty("returns nothing: JavaScript of several lines needs `return`")
