"""Where in a config's files something was written, for errors and warnings."""

import shlex
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from promptward.errors import InvalidField, InvalidInput, KeyPath, did_you_mean
from promptward.files.documents import Document, Located

_WARNINGS_SHOWN = 20


class Place(NamedTuple):
    document: Document
    at: KeyPath = ()

    def __truediv__(self, key: str | int) -> Place:
        return Place(self.document, (*self.at, key))

    def locating(self) -> AbstractContextManager[None]:
        return self.document.locating(*self.at)

    def error(self, problem: str | InvalidField) -> InvalidInput:
        return Located(self.describe(problem))

    def describe(self, problem: str | InvalidField) -> str:
        return self.document.located(InvalidField(problem) if isinstance(problem, str) else problem, *self.at)

    def mapping(self, value: Any) -> dict[str, Any]:
        """A copy without its nulls."""
        if value is not None and not isinstance(value, dict):
            raise self.error("should be a mapping of keys to values")
        return {key: item for key, item in (value or {}).items() if item is not None}

    def entries(self, value: Any) -> list[tuple[Place, Any]]:
        """Of a list, or of one thing written in place of a list."""
        if isinstance(value, list):
            return [(self / index, item) for index, item in enumerate(value)]
        return [] if value is None else [(self, value)]

    def text(self, value: Any) -> str:
        if not isinstance(value, str):
            raise self.error("should be text")
        return value

    def texts(self, value: Any) -> list[str]:
        return [place.text(item) for place, item in self.entries(value)]

    def command(self, line: str) -> list[str]:
        try:
            if words := shlex.split(line):
                return words
        except ValueError as error:
            raise self.error(f"the command cannot be read: {error}") from error
        raise self.error("names no command")

    def number(self, value: Any, least: int, most: float = 1e9) -> Any:
        """A `least` of 1 asks for a whole number."""
        if isinstance(value, str) and value.isdecimal():
            value = int(value[:20])
        if type(value) not in ((int,) if least else (int, float)) or not least <= value <= most:
            raise self.error(f"should be a {'whole ' * least}number from {least} to {most:,.0f}")
        return value


class Warnings:
    """What promptfoo would run, but is probably a mistake. Each problem is told once, at its first place."""

    def __init__(self) -> None:
        self._first: dict[str, str] = {}

    def add(self, place: Place, problem: str | InvalidField) -> None:
        if (key := getattr(problem, "problem", str(problem))) not in self._first:
            self._first[key] = place.describe(problem)

    def add_doubts(self, document: Document) -> None:
        self._first |= {doubt: doubt for doubt in document.doubts}

    def known_keys(self, place: Place, value: Mapping[str, Any], keys: Collection[str]) -> dict[str, Any]:
        for key in value:
            if key not in keys:
                self.add(place / key, f"the key {key!r} is not used.{did_you_mean(key, keys)}")
        return {key: item for key, item in value.items() if key in keys}

    def lines(self) -> list[str]:
        lines = [f"Warning: {each}" for each in self._first.values()]
        hidden = len(lines) - _WARNINGS_SHOWN
        return lines[:_WARNINGS_SHOWN] + [f"There are {hidden:,} more warnings."] * (hidden > 0)
