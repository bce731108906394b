"""Turns text with `{{name}}` tags into a template that renders the same."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from promptward.content.analysis import analyse
from promptward.content.templates import render
from promptward.errors import InvalidField
from promptward.terminal import one_line, shortened

# A last `{` would join the tag that follows it.
_OPENS_A_TAG = re.compile(r"\{(?=[{%#]|\Z)")
_ONE_WORD = re.compile(r"\w[\w.-]*")
_SPACE = " \t\r\n"


def as_template(text: str, tags: re.Pattern[str], notes: list[str]) -> str:
    """`tags` finds what the source would look up, which is its first group. All else is escaped."""
    parts, end = [], 0
    for tag in tags.finditer(text):
        name = (tag[1] or "").strip()
        if not _ONE_WORD.fullmatch(name):
            notes.append(f"{shown(tag[0])} is not a variable here, and stays as text.")
            continue
        if not _can_be_a_variable(name):
            raise InvalidField(f"{shown(tag[0])} cannot be a variable here. Rename it, with letters, digits and '_'")
        if "." in name:
            notes.append(f"{shown(tag[0])} is looked up inside the variable {name.partition('.')[0]}.")
        parts += [_escaped(text[end : tag.start()]), tag[0] if tag[1].strip(_SPACE) == name else f"{{{{{name}}}}}"]
        end = tag.end()
    return "".join([*parts, _escaped(text[end:])])


def as_content(prompt: Any, convert: Callable[[str], str]) -> dict[str, Any]:
    """From a text, or from messages in our own format, whose faults are left for the usual checks to find."""
    if isinstance(prompt, str):
        return {"template": convert(prompt)}
    if not (isinstance(prompt, list) and all(isinstance(each, dict) for each in prompt)):
        raise InvalidField("it is neither a text nor a list of messages")
    if any(isinstance(each.get("content"), list) for each in prompt):
        raise InvalidField("a message's content is a list of parts, and only text can be stored here")
    return {
        "messages": [
            each | {"content": convert(each["content"])} if isinstance(each.get("content"), str) else each
            for each in prompt
        ]
    }


def shown(tag: str) -> str:
    return f"`{one_line(shortened(tag, 60))}`"


def _escaped(text: str) -> str:
    return _OPENS_A_TAG.sub('{{ "{" }}', text)


def _can_be_a_variable(name: str) -> bool:
    """`true` and `not` are identifiers too, so the renderer is asked."""
    first, *keys = name.split(".")
    tag, value = f"{{{{ {name} }}}}", "given"
    nested: Any = value
    for key in reversed(keys):
        nested = {key: nested}
    with suppress(InvalidField):
        return analyse(tag).required == {first} and render(tag, {first: nested}) == value
    return False
