"""Rewrites a YAML file to hold another value. Only the text of what changed is replaced, and every comment stays."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from textwrap import indent
from typing import Any

import yaml
from rapidfuzz.fuzz import ratio

from promptward.files.yaml_parser import parse_yaml
from promptward.files.yaml_writer import as_yaml, on_one_line

_NOT_IN_A_BLOCK = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")


def rewritings(text: str, new: dict[str, Any]) -> Iterator[str]:
    """Those that keep most come first. The caller takes the first that reads back as it should."""
    text += "\n" * (not text.endswith("\n"))
    old = parse_yaml(text, Path()).value
    for exact, blocks in ((False, True), (True, True), (True, False)):
        yield _Editor(text, exact, blocks).holding(old, new)


@dataclass
class _Node:
    """`members` are a list's items, or a mapping's keys and values in turn."""

    event: Any
    start: int
    end: int
    members: list[_Node]

    @property
    def is_block(self) -> bool:
        return bool(self.members) and not self.event.flow_style

    @property
    def has_alias(self) -> bool:
        return isinstance(self.event, yaml.AliasEvent) or any(each.has_alias for each in self.members)


class _Editor:
    """If `exact`, aliases are written out and keys take the new order. Without `blocks`, new values take one line."""

    def __init__(self, text: str, exact: bool, blocks: bool) -> None:
        self._text, self._exact, self._blocks = text, exact, blocks
        self._masked, events = list(text), yaml.parse(text, yaml.CSafeLoader)
        self._root = self._node(next(each for each in events if isinstance(each, yaml.MappingStartEvent)), events)
        masked = "".join(self._masked)
        self._comments = {each.start(): text[each.start() : each.end()] for each in re.finditer("#.*", masked)}
        self._punctuation = re.sub("#.*", lambda comment: " " * len(comment[0]), masked)
        # Comments from replaced text, until the entry around them takes them.
        self._loose: list[str] = []

    def _node(self, event: Any, events: Iterator[Any]) -> _Node:
        node = _Node(event, event.start_mark.index, event.end_mark.index, [])
        if isinstance(event, yaml.CollectionStartEvent):
            while type(inner := next(events)) not in (yaml.MappingEndEvent, yaml.SequenceEndEvent):
                node.members.append(self._node(inner, events))
            node.end = node.members[-1].end if node.is_block else inner.end_mark.index
            return node
        start = node.start
        if getattr(event, "style", None) in ("|", ">"):
            # Its first line may hold a comment, and the blank lines after it are layout unless it keeps them.
            start, written = self._text.index("\n", start) + 1, self._text[start : node.end]
            node.end = node.start + len(written[:-1] if event.value.endswith("\n\n") else written.rstrip("\n"))
        self._masked[start : node.end] = "x" * (node.end - start)
        return node

    def holding(self, old: Any, new: Any) -> str:
        start, end, text = self._edited(self._root, old, new) or self._replaced(self._root, new)
        return self._text[:start] + self._taken(0) + text + self._text[end:]

    def _edited(self, node: _Node, old: Any, new: Any) -> tuple[int, int, str] | None:
        """A span and its new text. None means that the value has to be written anew."""
        if repr(old) == repr(new) and not (self._exact and node.has_alias):
            return node.start, node.end, self._text[node.start : node.end]
        if not (node.members and new and type(old) is type(new)):
            return None
        is_list, members = isinstance(old, list), node.members
        keys = list(range(len(members))) if is_list else [getattr(e.event, "value", "<<") for e in members[::2]]
        values = members if is_list else members[1::2]
        pairs = _paired_items(old, new) if is_list else _paired_keys(keys, new, self._exact)
        if node.is_block:
            return self._block(node, values, [old.get(key) for key in keys] if not is_list else old, new, pairs)
        if [at for at, _ in pairs] != list(range(len(values))):
            return None
        text, position = "", node.start
        for value, key, (_, new_key) in zip(values, keys, pairs, strict=True):
            start, end, written = self._edited(value, old[key], new[new_key]) or self._replaced(value, new[new_key])
            text, position = text + self._text[position:start] + written, end
        return node.start, node.end, text + self._text[position : node.end]

    def _replaced(self, node: _Node, new: Any) -> tuple[int, int, str]:
        self._loosen(node.start, node.end)
        return node.start, node.end, on_one_line(new, getattr(node.event, "style", None))

    def _block(
        self, node: _Node, values: list[_Node], olds: list[Any], new: Any, pairs: list[tuple[int | None, Any]]
    ) -> tuple[int, int, str]:
        """An entry moves with the comments above it. Those of one that is removed stay where it was."""
        text, is_list = self._text, isinstance(new, list)
        marks = [self._punctuation.rindex("-" if is_list else ":", 0, each.start) for each in values]
        starts = marks if is_list else [each.start for each in node.members[::2]]
        ends = [text.index("\n", each.end) for each in values]
        top = text.rfind("\n", 0, starts[0]) + 1
        column, begins_a_line = starts[0] - top, not text[top : starts[0]].strip()
        while begins_a_line and node is not self._root and top:
            if self._punctuation[(above := text.rfind("\n", 0, top - 1) + 1) : top].strip():
                break
            top = above
        leads = [
            text[after : start - column] for after, start in zip([top, *(e + 1 for e in ends)], starts, strict=False)
        ]
        if self._exact:
            # A comment that is indented further could become part of a block of text above it.
            leads = [re.sub(f"(?m)^ {{{column},}}#", " " * column + "#", each) for each in leads]
        outer, self._loose, kept = self._loose, [], {at for at, _ in pairs}

        def left_after(at: int) -> str:
            while (at := at + 1) < len(values) and at not in kept:
                self._loosen(starts[at] - column - len(leads[at]), ends[at])
            return self._taken(column)

        lines = left_after(-1)
        for at, key in pairs:
            if at is None:
                head = "-" if is_list else on_one_line(key) + ":"
                lines += " " * column + head + self._written(new[key], column, is_list) + "\n"
                continue
            if edit := self._edited(values[at], olds[at], new[key]):
                entry = text[starts[at] : edit[0]] + edit[2] + text[edit[1] : ends[at]]
            else:
                value = self._rewritten(values[at], new[key], marks[at] + 1, ends[at], column, is_list)
                entry = text[starts[at] : marks[at] + 1] + value
            lines += leads[at] + self._taken(column) + " " * column + entry + "\n" + left_after(at)
        self._loose = outer
        return (top, ends[-1], lines[:-1]) if begins_a_line else (starts[0], ends[-1], lines[:-1].lstrip())

    def _rewritten(self, node: _Node, new: Any, start: int, end: int, column: int, in_list: bool) -> str:
        """From after the colon or dash. A comment on that line stays on it."""
        line_end = self._text.index("\n", start)
        self._loosen(line_end, end)
        comment = self._text[start + len(self._punctuation[start:line_end].rstrip()) : line_end].rstrip()
        first, newline, rest = self._written(new, column, in_list, node).partition("\n")
        return first + comment + newline + rest

    def _written(self, value: Any, column: int, in_list: bool, like: _Node | None = None) -> str:
        """What follows the colon or dash of an entry that begins in that column."""
        style = getattr(like.event, "style", None) if like else None
        is_long_text = isinstance(value, str) and value.strip() and ("\n" in value or style in ("|", ">"))
        if self._blocks and is_long_text and not _NOT_IN_A_BLOCK.search(value):
            was = like and style in ("|", ">") and re.search(r"\n( +)\S", self._text[like.start : like.end])
            step = min(len(was[1]) - column, 9) if was else 2
            ending = "+" if value.endswith("\n\n") else "" if value.endswith("\n") else "-"
            lines = indent(value.removesuffix("\n"), " " * (column + step), lambda line: line != "\n")
            return f" |{step if value.lstrip(chr(10))[0].isspace() else ''}{ending}\n{lines}"
        is_in_brackets = like and like.members and not like.is_block
        if not (self._blocks and value and isinstance(value, dict | list)) or is_in_brackets:
            return " " + on_one_line(value, style)
        lines = indent(as_yaml(value).removesuffix("\n...\n").removesuffix("\n"), " " * (column + 2))
        return " " + lines.lstrip() if in_list else "\n" + lines

    def _loosen(self, start: int, end: int) -> None:
        self._loose += (comment for at, comment in self._comments.items() if start <= at < end)

    def _taken(self, column: int) -> str:
        comments, self._loose = self._loose, []
        return "".join(f"{' ' * column}{each}\n" for each in comments)


def _paired_keys(keys: list[Any], new: dict[str, Any], in_new_order: bool) -> list[tuple[int | None, Any]]:
    """The keys to write, each with its old position."""
    order = [] if in_new_order else [key for key in keys if key in new]
    for position, key in enumerate(new):
        if key not in order:
            order.insert(position, key)
    return [(keys.index(key) if key in keys else None, key) for key in order]


def _paired_items(old: list[Any], new: list[Any]) -> list[tuple[int | None, Any]]:
    """Each new position, with that of an equal old item, or else of the most alike."""
    free, found = dict(enumerate(old)), dict[int, int]()
    for index, item in enumerate(new):
        if (at := next((at for at, each in free.items() if each == item), None)) is not None:
            found[index] = at
            del free[at]
    rest = ((index, at) for index in range(len(new)) if index not in found for at in free)
    for index, at in sorted(rest, key=lambda pair: -ratio(repr(new[pair[0]])[:5000], repr(old[pair[1]])[:5000])):
        if index not in found and at in free:
            found[index] = at
            del free[at]
    return [(found.get(index), index) for index in range(len(new))]
