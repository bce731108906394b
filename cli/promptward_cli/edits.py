"""Gathers what `init` would write, so that a fault in any of it changes nothing."""

import os
import re
from dataclasses import dataclass, field
from functools import cached_property
from importlib.resources import files
from pathlib import Path

from promptward.errors import InvalidInput
from promptward.files.reading import read_bytes, read_text
from promptward.files.writing import write_text
lazy from promptward_evals.git.repository import Repository


def example(path: str, **values: str) -> str:
    text = (files("promptward_cli") / "examples" / path).read_text(encoding="utf-8")
    return re.sub(r"@(\w+)@", lambda match: values[match[1]], text)


@dataclass
class Edits:
    """`root` is the project's, and `top` that of its repository. `notes` are what is left for the user to do."""

    root: Path
    created: list[str] = field(default_factory=list)
    extended: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    _texts: dict[Path, tuple[str, str, bool]] = field(default_factory=dict)

    @cached_property
    def repository(self) -> Repository:
        try:
            return Repository.around(next(each for each in (self.root, *self.root.parents) if each.is_dir()))
        except InvalidInput:
            return Repository(self.root)

    @property
    def top(self) -> Path:
        return self.repository.top

    @property
    def folder(self) -> str:
        return self.repository.folder_of(self.root)

    def name(self, path: Path) -> str:
        return os.path.relpath(path, self.root)

    def keep(self, path: Path) -> None:
        self.kept.append(self.name(path))

    def create(self, path: Path, text: str, *, executable: bool = False) -> None:
        if os.path.lexists(path):
            return self.keep(path)
        self.created.append(self.name(path))
        self._texts[path] = text, "\n", executable
        return None

    def rewrite(self, path: Path, text: str) -> None:
        """`text` holds all that the file held."""
        self.extended.append(self.name(path))
        self._texts[path] = text, "\r\n" if b"\r\n" in read_bytes(path) else "\n", False

    def append(self, path: Path, text: str, unless: str) -> None:
        if not path.exists():
            self.create(path, text)
        elif unless in (old := read_text(path)):
            self.keep(path)
        else:
            self.rewrite(path, old.removesuffix("\n") + "\n\n" * bool(old) + text)

    def apply(self) -> None:
        for path in self._texts:
            if not (nearest := next(each for each in path.parents if os.path.lexists(each))).is_dir():
                raise InvalidInput(f"{self.name(path)} cannot be written: {self.name(nearest)} is not a folder.")
        for path, (text, newline, executable) in self._texts.items():
            write_text(path, text, newline)
            if executable:
                path.chmod(0o755)
