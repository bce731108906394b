"""Writes a stored version into the project's files, so that pushing them gives that very version."""

import codecs
import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from promptward.content.draft import Content
from promptward.content.formats import PromptFormat
from promptward.content.names import Kind
from promptward.content.sources import source_of
from promptward.errors import InvalidInput, Refused
from promptward.files import TEXT_SUFFIXES, YAML_SUFFIXES, names_a_file
from promptward.files.documents import shown
from promptward.files.drafts import FOLDERS, DraftFiles, file_for, files_under
from promptward.files.reading import read_bytes, read_document, read_text
from promptward.files.writing import write_text
from promptward.files.yaml_editor import rewritings
from promptward.files.yaml_parser import parse_yaml
from promptward.files.yaml_writer import as_yaml
from promptward.project import find_root
from promptward.terminal import command
lazy from promptward.registry import Registry


@dataclass(frozen=True)
class Pulled:
    """`pinned` are the tools and fragments whose files differ from what the version holds, and are left as they are."""

    name: str
    version: int
    file: str
    changed: bool
    pinned: list[str]


def pull(registry: Registry, content: Content, path: Path | None, force: bool) -> Pulled:
    assert content.version
    name, path = content.name, path or _file_of(content.name)
    if not names_a_file(path):
        raise InvalidInput(f"{shown(path)} should end in one of {', '.join(YAML_SUFFIXES + TEXT_SUFFIXES)}.")
    held = _held(registry, path, force) if path.exists() else None
    if held and (held.kind, held.name) != (Kind.PROMPT, name):
        raise InvalidInput(f"{shown(path)} holds the {held.kind} {held.name!r}, not the prompt {name!r}.")
    if held and held.digest == content.digest:
        return Pulled(name, content.version, shown(path), False, [])
    if held and not force and not registry.find_version(name, held.digest):
        compare = command("diff", name, shown(path), f"v{content.version}")
        raise Refused(
            f"{shown(path)} has changes that no version holds, and they would be lost. To compare: {compare}\n"
            f"To store them first: {command('push', shown(path), '--supersede')}, then "
            f"{command('pull', name, f'v{content.version}')}. To drop them, add --force."
        )
    pinned: set[str] = set()

    def current(kind: Kind, part: str) -> Content:
        file = file_for(kind, part, path.absolute().parent)
        found = DraftFiles([file], registry.read_content).given[0] if file else registry.read_content(kind, part)
        if file and found.digest != registry.read_content(kind, part, content.details[f"{kind}s"].get(part)).digest:
            pinned.add(shown(file))
        return found

    document = {key: part for key, part in source_of(content, registry.read_content, current).items() if key != "name"}
    is_named = path.stem != name or "name" in (_value_in(path) or {})
    text = _text_for(path, {"name": name} | document if is_named else document, _value_in(path) is not None)
    original = read_bytes(path) if path.is_file() else b""
    write_text(path, "\ufeff" * original.startswith(codecs.BOM_UTF8) + text, "\r\n" if b"\r\n" in original else "\n")
    return Pulled(name, content.version, shown(path), True, sorted(pinned))


def _file_of(name: str) -> Path:
    folder, found = find_root() / FOLDERS[Kind.PROMPT], []
    with suppress(InvalidInput):
        files = filter(Path.is_file, files_under([folder]))
        found = [each for each in files if (_value_in(each) or {}).get("name", each.stem) == name]
    if len(found) > 1:
        raise InvalidInput(f"{' and '.join(map(shown, found))} are each called {name!r}. Choose one with --file.")
    return found[0] if found else folder / f"{name}.yaml"


def _value_in(path: Path) -> dict[str, Any] | None:
    with suppress(InvalidInput):
        if path.suffix.lower() in YAML_SUFFIXES and isinstance(value := read_document(path).value, dict):
            return value
    return None


def _held(registry: Registry, path: Path, force: bool) -> Content | None:
    try:
        return DraftFiles([path], registry.read_content).given[0]
    except InvalidInput as error:
        if force:
            return None
        raise InvalidInput(f"{error}\nTo replace the file all the same, add --force.") from error


def _text_for(path: Path, document: dict[str, Any], keep_layout: bool) -> str:
    if path.suffix.lower() in TEXT_SUFFIXES:
        if document.keys() != {"template"}:
            raise InvalidInput(
                f"{shown(path)} can hold only a template, and this version has {', '.join(document)}. "
                f"Delete it, and pull again to get a .yaml file."
            )
        return str(document["template"])
    if path.suffix.lower() == ".json":
        return json.dumps(document, indent=2, ensure_ascii=False) + "\n"
    if not keep_layout:
        return as_yaml(document)
    # As text, because the order of a schema's keys is part of the version.
    wanted = repr(PromptFormat.read(document).given())
    for text in rewritings(read_text(path), document):
        with suppress(InvalidInput):
            if repr(PromptFormat.read(parse_yaml(text, path).value).given()) == wanted:
                return text
    raise InvalidInput(f"{shown(path)} cannot be updated as it is laid out. Move it away, and pull again.")
