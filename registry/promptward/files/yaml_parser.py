"""Builds a document from YAML 1.2, within limits.

PyYAML only parses here. Its own loader follows YAML 1.1, recurses without bound and keeps the last of two equal keys.
"""

import json
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from promptward import limits
from promptward.errors import InvalidInput
from promptward.files.documents import Document, shown

_WORDS = {"": None, "~": None} | {
    spell(word): value
    for word, value in {"null": None, "true": True, "false": False}.items()
    for spell in (str.lower, str.title, str.upper)
}
_NUMBER = re.compile(
    r"(?P<decimal>[-+]?[0-9]{1,1000})|(?P<prefixed>0o[0-7]{1,1000}|0x[0-9a-fA-F]{1,800})"
    r"|(?P<real>[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?)"
)
_SHORT = 24
_HASH = re.compile(r" #[^\s#]")
_TEXT_TAGS = ("!", "tag:yaml.org,2002:str")
_QUOTE_ADVICE = "Put a value that starts with {{ in quotes."


def parse_yaml(source: bytes | str, path: Path, *, lenient: bool = False) -> Document:
    """If `lenient`, text that YAML cuts short is one of the document's doubts, not an error."""
    text = source.decode(json.detect_encoding(source), "replace") if isinstance(source, bytes) else source
    builder = _Builder(Document(path, None), text)
    try:
        for event in iter(yaml.CSafeLoader(source).get_event, None):
            builder.take(event)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        begun = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
        raise InvalidInput(
            f"{shown(path)}:{line}: not valid YAML: {error.problem}{begun}.{_invisible(text, line)}"
        ) from error
    except yaml.YAMLError as error:
        reason = getattr(error, "reason", error)
        raise InvalidInput(f"{shown(path)} is not readable as text ({reason}). Save it as UTF-8.") from error
    if builder.document.doubts and not lenient:
        raise InvalidInput(builder.document.doubts[0])
    return builder.document


def _invisible(text: str, line: int) -> str:
    """Names a likely cause that cannot be seen in an editor."""
    near = "\n".join(text.split("\n", line)[max(line - 2, 0) : line])
    causes = {"\t": " Indent with spaces, not tabs.", "\xa0": " Replace the no-break space with a plain one."}
    return "".join(advice for character, advice in causes.items() if character in near)


def _plain_scalar(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if text[0].isalpha() or not (match := _NUMBER.fullmatch(text)):
        return text
    if match.lastgroup == "real":
        # JSON has no infinity, and a code like 12e34567 is no number.
        return number if math.isfinite(number := float(text)) else text
    return int(text, 10 if match.lastgroup == "decimal" else 0)


class _Anchored(NamedTuple):
    value: Any
    values: int
    characters: int
    height: int
    spelling: str | None = None


@dataclass(slots=True)
class _Open:
    container: Any
    lines: dict[Any, int]
    line: int
    anchor: str | None
    values_before: int
    characters_before: int
    in_brackets: bool
    height: int = 1
    key: str | None = None
    merged: Any = None


class _Builder:
    def __init__(self, document: Document, text: str) -> None:
        self.document = document
        self._source_lines = re.split("\r\n|[\r\n\x85\u2028\u2029]", text) if _HASH.search(text) else None
        self._open: list[_Open] = []
        # A mapping that was only merged would be freed, and another would take its id.
        self._built: list[Any] = []
        # Keys and types recur in every case, and are kept once.
        self._short_texts: dict[str, str] = {}
        self._anchors: dict[str, _Anchored] = {}
        self._values = self._characters = self._aliased_values = 0

    def _error(self, line: int, problem: str) -> InvalidInput:
        return InvalidInput(f"{shown(self.document.path)}:{line}: {problem}")

    def take(self, event: Any) -> None:
        kind, line = type(event), event.start_mark.line + 1
        if kind is yaml.ScalarEvent:
            self._scalar(event, line)
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            self._refuse_tag(event, line)
            self._check_depth(1, line)
            container: Any = {} if kind is yaml.MappingStartEvent else []
            self._open.append(
                _Open(container, {}, line, event.anchor, self._values, self._characters, event.flow_style)
            )
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            self._close(self._open.pop())
        elif kind is yaml.AliasEvent:
            self._alias(event.anchor, line)

    def _refuse_tag(self, event: Any, line: int) -> None:
        if event.tag is not None:
            raise self._error(
                line, f"the YAML tag {event.tag} is not supported. Put text that starts with ! in quotes."
            )

    def _check_depth(self, height: int, line: int) -> None:
        if len(self._open) + height > limits.NESTING:
            raise self._error(line, f"nested deeper than the limit of {limits.NESTING}.")

    def _scalar(self, event: Any, line: int) -> None:
        text = event.value
        if event.tag and event.tag not in _TEXT_TAGS:
            self._refuse_tag(event, line)
        top = self._open[-1] if self._open else None
        self._characters += len(text)
        if len(text) < _SHORT:
            text = self._short_texts.setdefault(text, text)
        is_key = top is not None and top.key is None and type(top.container) is dict
        if top and is_key and not event.anchor:
            self._values += 1
            self._take_key(top, text, line)
            return
        value, spelling = text, None
        if not (is_key or event.style or event.tag):
            value = _plain_scalar(text)
            if top and (not text or (self._source_lines and value is text)):
                self._doubt_cut_text(event, top, line)
            if value is not text and (not text or (value is not None and json.dumps(value) != text)):
                spelling = text
        if event.anchor:
            self._anchors[event.anchor] = _Anchored(value, 1, len(text), 0, spelling)
        if event.style == "|" and top:
            self.document.blocks[id(top.container), top.key] = line
        self._add(value, line, 0, spelling)

    def _doubt_cut_text(self, event: Any, top: _Open, line: int) -> None:
        """Both are valid YAML, which silently drops the rest of a sentence."""
        text, end = event.value, event.end_mark
        if not text and top.in_brackets:
            problem = f"{top.key!r} reads as a key with no value. Inside {{ }}, put text that holds a comma in quotes."
            self.document.doubts.append(str(self._error(line, problem)))
        rest = self._source_lines[end.line][end.column :] if self._source_lines and text else ""
        if _HASH.match(rest) and (" " in text or re.match(r" #\d+\b", rest)):
            problem = f"{rest.split()[0]} starts a comment. Put the whole text in quotes, or a space after the #."
            self.document.doubts.append(str(self._error(end.line + 1, problem)))

    def _alias(self, name: str, line: int) -> None:
        if not (anchored := self._anchors.get(name)):
            raise self._error(line, f"*{name} names no finished anchor. Put text that starts with * in quotes.")
        self._check_depth(anchored.height, line)
        self._values += anchored.values
        self._aliased_values += anchored.values
        self._characters += anchored.characters
        if self._aliased_values > limits.ALIAS_VALUES or self._characters > limits.ALIAS_CHARACTERS:
            limit = f"{limits.ALIAS_VALUES:,} values or {limits.ALIAS_CHARACTERS // 2**20} MB"
            raise self._error(line, f"aliases expand past the limit of {limit}.")
        self._add(anchored.value, line, anchored.height, anchored.spelling)

    def _close(self, done: _Open) -> None:
        if done.merged is not None:
            for source in done.merged if isinstance(done.merged, list) else [done.merged]:
                if not isinstance(source, dict):
                    raise self._error(done.lines["<<"], "<< takes a mapping or a list of mappings.")
                for key in [key for key in source if key not in done.container]:
                    done.container[key] = source[key]
                    if (typed := self.document.spellings.get((id(source), key))) is not None:
                        self.document.spellings[id(done.container), key] = typed
        self.document.lines[id(done.container)] = done.lines
        self._built.append(done.container)
        if done.anchor:
            size = self._values - done.values_before, self._characters - done.characters_before
            self._anchors[done.anchor] = _Anchored(done.container, *size, done.height)
        self._add(done.container, done.line, done.height)

    def _add(self, value: Any, line: int, height: int, spelling: str | None = None) -> None:
        self._values += 1
        if not self._open:
            if self.document.value is None:
                self.document.value = value
            elif value is not None:
                raise self._error(line, "a second YAML document starts here. Keep one to a file.")
            return
        top = self._open[-1]
        if height >= top.height:
            top.height = height + 1
        if spelling is not None:
            key = len(top.container) if type(top.container) is list else top.key
            self.document.spellings[id(top.container), key] = spelling
        if type(top.container) is list:
            top.lines[len(top.container)] = line
            top.container.append(value)
        elif top.key == "<<":
            top.merged, top.key = value, None
        elif top.key is not None:
            top.container[top.key], top.key = value, None
        elif type(value) is not str:
            raise self._error(line, f"a key must be text. {_QUOTE_ADVICE}")
        else:
            self._take_key(top, value, line)

    def _take_key(self, top: _Open, key: str, line: int) -> None:
        if key in top.lines:
            raise self._error(line, f"the key {key!r} is already on line {top.lines[key]}.")
        top.key, top.lines[key] = key, line
