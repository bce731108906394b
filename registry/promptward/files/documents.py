"""A file's values with their lines, so that any later error can name its place."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from promptward.errors import InvalidField, InvalidInput, KeyPath


def shown(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


class Located(InvalidInput):
    """Its message already names a file and a place in it."""


@dataclass
class Document:
    """`lines` holds, for each container by identity, the line of each of its entries."""

    path: Path
    value: Any
    lines: dict[int, dict[Any, int]] = field(default_factory=dict)
    # For `|` blocks, whose lines are the file's lines: the line before the text.
    blocks: dict[tuple[int, Any], int] = field(default_factory=dict)
    # What was typed for each unquoted value that reads back differently, like 007.
    spellings: dict[tuple[int, Any], str] = field(default_factory=dict)
    # Valid YAML that probably lost some of the text that was typed, where the reader asked to go on.
    doubts: list[str] = field(default_factory=list)

    def refuse_respelt(self, values: Any, at: KeyPath = ()) -> None:
        """For values that a template prints: the model would get other text than was typed."""
        entries = values.items() if isinstance(values, dict) else enumerate(values) if isinstance(values, list) else ()
        for key, value in entries:
            typed = self.spellings.get((id(values), key))
            if typed == "":
                raise InvalidField('is empty. Write "" for empty text, or null.', (*at, key))
            if typed and type(value) is not bool:
                advice = f'Write "{typed}" in quotes to keep it as typed, or else {value}.'
                raise InvalidField(f"YAML reads {typed} as the number {value}. {advice}", (*at, key))
            self.refuse_respelt(value, (*at, key))

    def place(self, error: InvalidField) -> str:
        line, container = 0, self.value
        for key in error.at:
            if key not in self.lines.get(id(container), ()):
                break
            line = self.lines[id(container)][key]
            if error.line and (id(container), key) in self.blocks:
                line = self.blocks[id(container), key] + error.line
            container = container[key]
        return f"{shown(self.path)}:{line}" if line else shown(self.path)

    def located(self, error: InvalidField, *keys: str | int) -> str:
        error = error.under(*keys)
        return f"{self.place(error)}: {error}"

    @contextmanager
    def locating(self, *keys: str | int) -> Iterator[None]:
        try:
            yield
        except InvalidField as error:
            raise Located(self.located(error, *keys)) from None
