"""What a script's source shows that it reads of its context."""

import re
from typing import NamedTuple

from promptward.errors import InvalidInput
from promptward_evals.graders.expectation import quoted
from promptward_evals.scripts.script import Script

_CONTEXT = re.compile("context|arguments|locals")
_BEYOND_VARS = re.compile(r"""context(?!\.vars\b|\[["']vars["']\])|arguments|locals""")
_VAR_READ = re.compile(
    r"""\bvars(?:["']\])?(?:\??\.(?:get\(\s*["'])?|\[\s*["'])(\w+)|\{([\w\s,]{1,500})\}\s*=\s*[\w.]*vars\b"""
)
_DOT = r"""(?:["'][\])])?(?:\??\.(?:get\(["'])?|\[["'])"""
_NOT_IN_CONTEXT = re.compile(
    rf"\b(?:context|ctx){_DOT}(?:provider{_DOT}(?:id\(\)|callApi)|prompt{_DOT}(?:raw|label)\b"
    rf"|providerResponse{_DOT}(?:guardrails|logProbs)|logProbs)"
)


class Reads(NamedTuple):
    """`var_names` are those that it plainly asks for, as in `context.vars.city`."""

    context: bool
    beyond_vars: bool
    var_names: frozenset[str]
    unsupported: str | None
    workspace: bool


def reads_of(script: Script, source: str) -> Reads:
    # A file names its own parameters, so it may read anything.
    is_file, unsupported = script.code is None, _NOT_IN_CONTEXT.search(source)
    return Reads(
        is_file or bool(_CONTEXT.search(source)),
        is_file or bool(_BEYOND_VARS.search(source)),
        frozenset(re.findall(r"\w+", " ".join(" ".join(match) for match in _VAR_READ.findall(source)))),
        unsupported[0] if unsupported else None,
        "workspace" in source,
    )


def unsupported_read(script: Script, read: str) -> InvalidInput:
    """Otherwise every sample would fail, or pass, on a value that is not there."""
    return InvalidInput(
        f"{script.file or quoted(script.code)} reads `{read}`, which is not supported. `context.prompt` and "
        "`context.provider.id` are text, and replies have no guardrails or log probabilities."
    )
