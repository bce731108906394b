"""Rewrites a YAML file to hold another value, and keeps its comments and layout where the value is unchanged."""

import io
from difflib import SequenceMatcher
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.util import load_yaml_guess_indent

from promptward.files.yaml_writer import as_yaml


def rewritten(text: str, old: Any, new: Any) -> str:
    """`old` is what our own parser reads in `text`. The caller checks that the result reads back as `new`."""
    editor, written = YAML(), io.StringIO()
    editor.preserve_quotes, editor.width = True, 2**31
    _, indent, dash = load_yaml_guess_indent(text)
    editor.indent(mapping=2, sequence=max(indent or 4, (dash or 0) + 2), offset=2 if dash is None else dash)
    editor.dump(_merged(editor.load(text), old, new, editor.load(as_yaml(new))), written)
    return written.getvalue()


def _merged(node: Any, old: Any, new: Any, fresh: Any) -> Any:
    """`node` and `fresh` are `old` and `new` with their layout."""
    if repr(old) == repr(new):
        return node
    if getattr(getattr(node, "anchor", None), "value", None):
        # Editing it in place would change its aliases too.
        return fresh
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old.keys() - new.keys():
            del node[key]
        for position, key in enumerate(new):
            if key not in old:
                node.insert(position, key, fresh[key])
            elif (merged := _merged(node[key], old[key], new[key], fresh[key])) is not node[key]:
                node[key] = merged
        return node
    if isinstance(old, list) and isinstance(new, list):
        return _merged_list(node, old, new, fresh)
    return fresh


def _merged_list(node: Any, old: list[Any], new: list[Any], fresh: Any) -> Any:
    changes = SequenceMatcher(None, list(map(repr, old)), list(map(repr, new)), autojunk=False).get_opcodes()
    for _, start, end, new_start, new_end in reversed(changes):
        paired = min(end - start, new_end - new_start)
        for index in reversed(range(start + paired, end)):
            del node[index]
        for index in reversed(range(new_start + paired, new_end)):
            node.insert(start + paired, fresh[index])
        for at, other in zip(range(start, end), range(new_start, new_end), strict=False):
            if (merged := _merged(node[at], old[at], new[other], fresh[other])) is not node[at]:
                node[at] = merged
    return node
