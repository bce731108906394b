"""Rewrites a prompt for Langfuse's SDKs, which render it themselves.

Python's fills in `{{name}}` and nothing else, and JavaScript's runs Mustache. What the two and our renderer agree on
is text without `{{`, around tags that hold one name.
"""

import re
import secrets
from collections.abc import Iterator
from typing import Any

import jinja2

from promptward.content.prompt import Message, Prompt, Request
from promptward.content.templates import render
from promptward.errors import InvalidField, Refused
from promptward.terminal import shortened

_LEXER = jinja2.Environment()


def portable(prompt: Prompt) -> str | list[Message]:
    """Raises Refused for a prompt that either SDK would render differently."""
    try:
        if prompt.template is not None:
            return _text(prompt.template, prompt)
        return [_message(message, prompt) for message in prompt.messages or ()]
    except InvalidField as error:
        raise Refused(
            f"{prompt} is not served to Langfuse's SDKs, which would render it differently: {error}. "
            "Use text and plain variables only, or use promptward's own client."
        ) from error


def type_of(prompt: Prompt) -> str:
    return "chat" if prompt.template is None else "text"


def config_of(prompt: Prompt) -> dict[str, Any]:
    """What evals send to OpenAI's API beside the messages."""
    return {key: value for key, value in Request(prompt, [], None).to_openai().items() if key != "messages"}


def _message(message: Message, prompt: Prompt) -> Message:
    if name := message.get("placeholder"):
        if name in prompt.variables:
            raise InvalidField(f"{name} is both a placeholder and a variable")
        return {"type": "placeholder", "name": _passable(name)}
    if dropped := sorted(message.keys() - {"role", "content"}):
        raise InvalidField(f"they drop a message's {' and '.join(dropped)}")
    return {"type": "chatmessage", "role": message["role"], "content": _text(message["content"], prompt)}


def _passable(name: str) -> str:
    """The first cannot be a keyword argument in Python, nor the second a key of JavaScript's object literals."""
    if name in ("self", "__proto__"):
        raise InvalidField(f"they cannot be given a value called {name}")
    return name


def _text(source: str, prompt: Prompt) -> str:
    """Our own renderer supplies the text between variables, so comments, raw blocks and trimming come out its way."""
    tags, mark = list(_variable_tags(source, prompt.variables)), f"<{secrets.token_hex(16)}>"
    pieces = render(source, dict.fromkeys(prompt.variables, mark)).split(mark)
    if len(pieces) != len(tags) + 1:
        raise InvalidField("a tag does not hold a plain variable")
    if any("{{" in piece for piece in pieces):
        raise InvalidField("they would read its literal `{{` as the start of a tag")
    if any(piece.endswith("{") for piece in pieces[:-1]):
        raise InvalidField("they would read a `{` just before a variable as part of its tag")
    return "".join(piece + tag for piece, tag in zip(pieces, [*tags, ""], strict=True))


def _variable_tags(source: str, variables: tuple[str, ...]) -> Iterator[str]:
    """Each as it should be served. A tag that holds one string is only text."""
    tag: list[tuple[str, str]] = []
    for line, kind, text in _LEXER.lex(source):
        if tag or kind in ("variable_begin", "block_begin"):
            tag.append((kind, text))
        if kind not in ("variable_end", "block_end"):
            continue
        written, inside = "".join(text for _, text in tag), [each for each in tag[1:-1] if each[0] != "whitespace"]
        tag = []
        only, name = inside[0] if kind == "variable_end" and len(inside) == 1 else ("", "")
        if only == "name" and name in variables:
            yield written if re.fullmatch(rf"{{{{ *{_passable(name)} *}}}}", written) else f"{{{{{name}}}}}"
        elif only != "string":
            raise InvalidField(f"`{shortened(written.strip(), 80)}` on line {line} is not a plain variable")
