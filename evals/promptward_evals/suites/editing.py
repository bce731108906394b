"""Adds cases to a suite's file, and leaves its comments and layout as they are."""

import codecs
import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from textwrap import indent
from typing import Any

import yaml

from promptward.content.suite import Suite
from promptward.errors import InvalidInput
from promptward.files.documents import Document, shown
from promptward.files.reading import parse_json, read_bytes, read_document, read_text
from promptward.files.writing import write_text
from promptward.files.yaml_parser import parse_yaml
from promptward.files.yaml_writer import as_yaml
from promptward_evals.suites.loading import suite_in

# The parser's events for one value. Unlike PyYAML's nodes, they exist for every file that we read, and place aliases.
Events = list[Any]


def with_cases_appended(path: Path, section: str, tests: list[dict[str, Any]]) -> tuple[Suite, Callable[[], None]]:
    """The new suite, and what writes it. Raises unless the new text reads back as the old with these cases added."""
    value, original, text = read_document(path).value, read_bytes(path), read_text(path)
    listed = value.get(section) or []
    wanted = value | {section: [*([listed] if isinstance(listed, str) else listed), *tests]}
    if path.suffix.lower() == ".json":
        step = re.search(r"\n([ \t]+)", text)
        text = json.dumps(wanted, indent=step[1] if step else 2, ensure_ascii=False) + "\n"
        document = Document(path, parse_json(text, path))
    else:
        text = _with_cases(_with_last_line_ended(text), section, tests)
        try:
            document = parse_yaml(text, path)
        except InvalidInput:
            document = Document(path, None)
    if document.value != wanted:
        raise InvalidInput(f"Cases cannot be added to {shown(path)} as it is laid out. Write its keys one to a line.")
    mark = "\ufeff" * original.startswith(codecs.BOM_UTF8)
    return suite_in(document), partial(write_text, path, mark + text, "\r\n" if b"\r\n" in original else "\n")


def _with_last_line_ended(text: str) -> str:
    """A block of text at the very end would take the new line break into its value."""
    if text.endswith("\n"):
        return text
    last = _last_written(_root(text))
    if getattr(last, "style", None) in ("|", ">") and not last.value.endswith("\n"):
        start = last.start_mark.index
        text = text[:start] + re.sub(r"([|>]\d?)[-+]?", r"\1-", text[start:], count=1)
    return text + "\n"


def _with_cases(text: str, section: str, tests: list[dict[str, Any]]) -> str:
    root = _root(text)
    members = list(_members(root))
    margin, added = " " * members[0][0].start_mark.column, as_yaml(tests)
    pairs = zip(members[::2], members[1::2], strict=True)
    if not (node := next((node for key, node in pairs if getattr(key[0], "value", None) == section), None)):
        end = _line_after(text, root[-1].start_mark.index)
        return f"{text[:end]}{margin}{section}:\n{indent(added, margin + '  ')}{text[end:]}"
    first, last = node[0], _last_written(node)
    start, stop = first.start_mark.index, last.end_mark.index
    end, is_list = _line_after(text, stop), isinstance(first, yaml.SequenceStartEvent)
    if is_list and not first.flow_style:
        dash = re.search(r"^ *(?=-\s)", text[text.rfind("\n", 0, start) + 1 :], re.MULTILINE)
        margin = dash[0] if dash else ""
        # A comment that is indented like the last case's keys is about that case.
        while comment := re.compile(rf"{margin} +#.*\n").match(text, end):
            end = comment.end()
        return text[:end] + indent(added, margin) + text[end:]
    # A path, a list in brackets or nothing at all becomes a list of lines, after any comment on its line.
    if "#" in text[start:stop] and first.start_mark.line != last.end_mark.line:
        raise InvalidInput(f"Adding cases would lose the comments in `{section}: [...]`. Write it as a list of lines.")
    # As they were typed: written again from its value, 007 would become 7.
    items = _members(node) if is_list else [node] * (text[start:stop] not in ("", "~", "null"))
    kept = (indent(text[each[0].start_mark.index : each[-1].end_mark.index], "  ") for each in items)
    lines = "".join(f"- {each.lstrip()}\n" for each in kept) + added
    return text[:start].rstrip(" ") + text[stop:end] + indent(lines, margin + "  ") + text[end:]


def _root(text: str) -> Events:
    values = _members([None, *yaml.parse(text, yaml.CSafeLoader), None])
    return next(each for each in values if isinstance(each[0], yaml.MappingStartEvent))


def _members(collection: Events) -> Iterator[Events]:
    """A list's items, or a mapping's keys and values in turn."""
    member, depth = [], 0
    for event in collection[1:-1]:
        member.append(event)
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if not depth:
            yield member
            member = []


def _last_written(events: Events) -> Any:
    """A block's own end is the start of the next key, past any comment on that, and takes up no room."""
    return next(
        each
        for each in reversed(events)
        if each.start_mark.index < each.end_mark.index or not isinstance(each, yaml.CollectionEndEvent)
    )


def _line_after(text: str, index: int) -> int:
    return index if text[index - 1] == "\n" else text.index("\n", index) + 1
