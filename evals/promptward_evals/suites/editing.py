"""Adds cases to a suite's file, and leaves its comments and layout as they are."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from textwrap import indent
from typing import Any

import yaml

from promptward.content.suite import Suite
from promptward.errors import InvalidInput
from promptward.files.documents import shown
from promptward.files.reading import read_bytes, read_document, read_text
from promptward.files.writing import write_text
from promptward.files.yaml_parser import parse_yaml
from promptward.files.yaml_writer import as_yaml
from promptward_evals.suites.loading import suite_in


def with_cases_appended(path: Path, section: str, tests: list[dict[str, Any]]) -> tuple[Suite, Callable[[], None]]:
    """The new suite, and what writes it. Raises unless the new text reads back as the old with these cases added."""
    value, original = read_document(path).value, read_bytes(path)
    listed = value.get(section) or []
    wanted = value | {section: [*([listed] if isinstance(listed, str) else listed), *tests]}
    if path.suffix.lower() == ".json":
        text = json.dumps(wanted, indent=2, ensure_ascii=False) + "\n"
    else:
        text = _with_cases(read_text(path).rstrip(" \t").removesuffix("\n") + "\n", section, tests, wanted[section])
    try:
        document = parse_yaml(text, path)
    except InvalidInput:
        document = None
    if not document or document.value != wanted:
        raise InvalidInput(f"Cases cannot be added to {shown(path)} as it is laid out. Write its keys one to a line.")
    return suite_in(document), partial(write_text, path, text, "\r\n" if b"\r\n" in original else "\n")


def _with_cases(text: str, section: str, tests: list[dict[str, Any]], whole: list[Any]) -> str:
    root = yaml.compose(text, yaml.SafeLoader)
    assert root
    margin = " " * root.start_mark.column
    key, node = next(((key, node) for key, node in root.value if key.value == section), (None, None))
    if key is None or node is None:
        return f"{text}{margin}{section}:\n{indent(as_yaml(tests), margin + '  ')}"
    if isinstance(node, yaml.SequenceNode) and not node.flow_style:
        end, margin = _line_after(text, _last_index(node)), " " * node.start_mark.column
        return text[:end] + indent(as_yaml(tests), margin) + text[end:]
    # A path, a list in brackets or nothing at all becomes a list of lines, after any comment on its line.
    if "#" in text[node.start_mark.index : node.end_mark.index] and node.start_mark.line != node.end_mark.line:
        raise InvalidInput(f"Adding cases would lose the comments in `{section}: [...]`. Write it as a list of lines.")
    end = _line_after(text, node.end_mark.index)
    head = text[: node.start_mark.index].rstrip(" ") + text[node.end_mark.index : end]
    return head + indent(as_yaml(whole), margin + "  ") + text[end:]


def _last_index(node: yaml.Node) -> int:
    """Where its last value ends. A block's own end is the start of the next key, past any comment on that."""
    if isinstance(node, yaml.CollectionNode) and not node.flow_style:
        last = node.value[-1]
        return max(map(_last_index, last)) if isinstance(last, tuple) else _last_index(last)
    return int(node.end_mark.index)


def _line_after(text: str, index: int) -> int:
    return index if text[index - 1] == "\n" else text.index("\n", index) + 1
