"""Parsed templates. Most hold only placeholders, and those need neither the parser nor JavaScript."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from promptward import limits
from promptward.errors import InvalidField
from promptward_evals.promptfoo.nunjucks.javascript import Program
from promptward_evals.promptfoo.nunjucks.names import Names
from promptward_evals.promptfoo.nunjucks.statements import parse_tree

_PLACEHOLDER = re.compile(
    r"\{\{(?<!\{\{\{) {0,9}(?!(?:true|false|none|null|not)\b)([A-Za-z_]\w{0,99}(?:\.[A-Za-z_]\w{0,99}){0,9}) {0,9}\}\}",
    re.ASCII,
)
_EXACT_INTEGERS = 2**53


class Template:
    """`variables` are the names that it reads. `printed` are those with no `default` or `if` to cover their absence."""

    __slots__ = ("_parts", "_program", "printed", "source", "variables")

    def __init__(self, source: str) -> None:
        self.source = source
        self._parts = _text_and_paths(source)
        self._program: Program | None = None
        if self._parts:
            self.variables = self.printed = frozenset([path.partition(".")[0] for path in self._parts[1::2]])
        else:
            tree = parse_tree(source)
            names = Names(source, tree)
            self.variables, self.printed = names.free, names.unguarded
            self._program = Program(source, tree)

    def render(self, values: Mapping[str, Any]) -> str:
        if self._parts and (text := _filled(self._parts, values)) is not None:
            return text
        self._program = self._program or Program(self.source, parse_tree(self.source))
        return self._program.run(values)


@lru_cache(maxsize=4096)
def parse(source: str) -> Template:
    return Template(source)


def _text_and_paths(source: str) -> list[str] | None:
    """Text and dotted names by turns, if the template holds nothing else."""
    placeholders, other_tags = source.count("{{"), "{%" in source or "{#" in source
    if not placeholders and not other_tags:
        return [source]
    if len(source) > limits.TEMPLATE_CHARACTERS:
        raise InvalidField(f"the template is longer than the limit of {limits.TEMPLATE_CHARACTERS:,} characters")
    if other_tags or placeholders > limits.TEMPLATE_TAGS:
        return None
    parts = _PLACEHOLDER.split(source)
    return parts if len(parts) // 2 == placeholders else None


def _filled(parts: list[str], values: Mapping[str, Any]) -> str | None:
    """None if a value needs JavaScript to be found or printed."""
    filled = parts.copy()
    for index in range(1, len(parts), 2):
        name, *keys = parts[index].split(".")
        value = values.get(name)
        for key in keys:
            if type(value) is dict:
                value = value.get(key)
            elif value is not None:
                return None
        if type(value) is str:
            filled[index] = value
        elif value is None:
            filled[index] = ""
        elif type(value) is int and abs(value) <= _EXACT_INTEGERS:
            filled[index] = str(value)
        else:
            return None
    return "".join(filled)
