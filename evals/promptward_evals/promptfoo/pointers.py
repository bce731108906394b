"""Resolves `$ref`, in place, so that a document keeps its lines."""

from pathlib import Path
from typing import Any
from urllib.parse import unquote

from promptward import limits
from promptward.errors import InvalidField, InvalidInput, KeyPath
from promptward.files.documents import Document
from promptward.files.reading import read_document

# What is under these is a JSON Schema for a model, whose references are its own.
_SCHEMAS = ("parameters", "input_schema", "schema", "responseSchema")
_ABSENT = object()


def resolve_pointers(document: Document) -> None:
    if _mentions_one(document):
        with document.locating():
            document.value, _ = _Resolver(document).resolved(document.value, document, ())


def _mentions_one(document: Document) -> bool:
    """Much quicker than a walk, for the many files that have none."""
    if document.path.suffix.lower() in (".yaml", ".yml"):
        return any("$ref" in keys for keys in document.lines.values())
    return "'$ref'" in repr(document.value)


class _Resolver:
    def __init__(self, root: Document) -> None:
        self._root, self._files = root, {root.path.resolve(): root}
        self._done: dict[int, tuple[Any, int]] = {}
        self._originals: list[Any] = []
        self._depth = 0

    def resolved(self, value: Any, home: Document, at: KeyPath) -> tuple[Any, int]:
        """The value, and how many values it expands to."""
        if not isinstance(value, dict | list):
            return value, 1
        if id(value) not in self._done:
            self._depth += 1
            if self._depth > 2 * limits.NESTING:
                raise InvalidField("$ref goes in a circle, or too deep", at)
            self._originals.append(value)
            self._done[id(value)] = self._container(value, home, at)
            self._depth -= 1
        return self._done[id(value)]

    def _container(self, value: Any, home: Document, at: KeyPath) -> tuple[Any, int]:
        size = 1
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            is_own = isinstance(value[key], dict) and not str(value[key].get("$ref", "#/$defs")).startswith("#/$defs")
            if key not in _SCHEMAS or is_own:
                value[key], inner = self.resolved(value[key], home, (*at, key))
                size += inner
        if isinstance(value, dict) and isinstance(pointer := value.get("$ref"), str):
            target, document = self._target(pointer, home, at)
            if target is not _ABSENT:
                target, inner = self.resolved(target, document, at)
                beside = {key: item for key, item in value.items() if key != "$ref"}
                value, size = target | beside if beside and isinstance(target, dict) else target, size + inner
        if size > limits.ALIAS_VALUES:
            raise InvalidField(f"$ref expands past the limit of {limits.ALIAS_VALUES:,} values", at)
        return value, size

    def _target(self, pointer: str, home: Document, at: KeyPath) -> tuple[Any, Document]:
        file, _, keys = pointer.removeprefix("file://").partition("#")
        if "://" in file:
            raise InvalidField("a $ref to the network is not supported", (*at, "$ref"))
        document = self._read(home.path.parent / file, at) if file else home
        target = document.value if keys or file else _ABSENT
        for key in (unquote(each).replace("~1", "/").replace("~0", "~") for each in keys.split("/")[1:]):
            if isinstance(target, list) and key.isdecimal() and int(key) < len(target):
                target = target[int(key)]
            else:
                target = target.get(key, _ABSENT) if isinstance(target, dict) else _ABSENT
        # In an assertion's value, it is the schema's reference to a part of itself.
        if target is _ABSENT and (file or "value" not in at):
            raise InvalidField(f"{pointer} points at nothing", (*at, "$ref"))
        return target, document

    def _read(self, path: Path, at: KeyPath) -> Document:
        if (key := path.resolve()) not in self._files:
            try:
                self._files[key] = read_document(path)
            except InvalidInput as error:
                raise InvalidField(str(error), (*at, "$ref")) from error
            self._root.spellings |= self._files[key].spellings
        return self._files[key]
