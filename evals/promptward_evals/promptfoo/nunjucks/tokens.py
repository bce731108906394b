"""Splits a template into text and the words of its tags, and applies whitespace control."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from promptward import limits
from promptward.errors import InvalidField

LITERAL_BRACES = "To write braces literally, put them between {% raw %} and {% endraw %}."
# What \s matches in JavaScript.
_SPACES = "\t\n\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(map(chr, range(0x2000, 0x200B)))
_OPENER = re.compile(r"\{[{%#]-?")
_RAW = re.compile(r"\{%-?\s*(raw|verbatim)\s*(-?)%\}")
_NAME_PART = r"""[^ \n\t\r\xa0()\[\]{}%*+~/\#,:|.<>=!"'\\-]"""
_WORD = re.compile(
    rf"""[ \n\t\r\xa0]*+(?:
      (?P<string>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')
    | (?P<close>-?[%}}]\}})
    | (?P<regex>r/.*?(?<!\\)/[gimy]*)
    | (?P<number>[0-9]++(?:\.[0-9]*|(?!{_NAME_PART})))
    | (?P<name>(?!r/){_NAME_PART}+)
    | (?P<sign>[=!]==?|[<>]=|//|\*\*|.)
    )""",
    re.VERBOSE | re.DOTALL,
)


class Token(NamedTuple):
    """`kind` is text, raw, open, end or a group of _WORD. `text` has no whitespace control left in it."""

    kind: str
    text: str
    start: int
    end: int


def line_at(source: str, offset: int) -> int:
    return source.count("\n", 0, offset) + 1


def error_at(source: str, offset: int, problem: str) -> InvalidField:
    line, column = line_at(source, offset), offset - source.rfind("\n", 0, offset)
    return InvalidField(f"line {line}, column {column} of the template: {problem}", line=line)


def tokenize(source: str) -> Iterator[Token]:
    position, tags, trim = 0, 0, False
    while True:
        opener = _OPENER.search(source, position)
        start = opener.start() if opener else len(source)
        text = source[position:start].lstrip(_SPACES if trim else "")
        if start > position:
            yield Token("text", text.rstrip(_SPACES if opener and "-" in opener[0] else ""), position, start)
        if not opener:
            yield Token("end", "", start, start)
            return
        tags += not opener[0].startswith("{#")
        if tags > limits.TEMPLATE_TAGS:
            raise error_at(source, start, f"there are more than the limit of {limits.TEMPLATE_TAGS:,} tags")
        if opener[0].startswith("{#"):
            position = source.find("#}", start + 2) + 2
            if position < 2:
                raise _unclosed(source, opener)
            trim = source[position - 3] == "-"
        elif raw := _RAW.match(source, start):
            token = _raw(source, raw)
            yield token
            # Nunjucks applies the opening tag's "-" to the text after the closing one.
            position, trim = token.end, bool(raw[2])
        else:
            words = _tag(source, opener)
            yield from words
            position = words[-1].end
            # Nunjucks ignores the "-" that ends the opening tag of a set block.
            opens_set = (words[0].text, words[1].text) == ("{%", "set") and all(word.text != "=" for word in words)
            trim = source[words[-1].start] == "-" and not opens_set


def _unclosed(source: str, opener: re.Match[str]) -> InvalidField:
    return error_at(source, opener.start(), f"this {opener[0][:2]} is never closed. {LITERAL_BRACES}")


def _tag(source: str, opener: re.Match[str]) -> list[Token]:
    words = [Token("open", opener[0][:2], *opener.span())]
    limit = opener.end() + limits.TEMPLATE_TAG_CHARACTERS
    while word := _WORD.match(source, words[-1].end, limit):
        kind = str(word.lastgroup)
        if kind == "close":
            return [*words, Token(kind, word[kind][-2:], *word.span(kind))]
        words.append(Token(kind, word[kind], *word.span(kind)))
    if source.find("}}" if words[0].text == "{{" else "%}", limit - 1) < 0:
        raise _unclosed(source, opener)
    problem = f"this tag is longer than the limit of {limits.TEMPLATE_TAG_CHARACTERS:,} characters, or never closed"
    raise error_at(source, opener.start(), problem)


def _raw(source: str, opener: re.Match[str]) -> Token:
    depth = 1
    for tag in re.compile(rf"\{{%\s*(end)?{opener[1]}\s*%\}}").finditer(source, opener.end()):
        depth += -1 if tag[1] else 1
        if not depth:
            return Token("raw", source[opener.end() : tag.start()], opener.start(), tag.end())
    raise error_at(source, opener.start(), f"this {opener[1]} block needs {{% end{opener[1]} %}}, written with no '-'")
