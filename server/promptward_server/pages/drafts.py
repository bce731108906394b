"""A prompt's document and a case's values, to and from the fields of a form."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from starlette.datastructures import ImmutableMultiDict

from promptward.errors import InvalidInput
from promptward.files.reading import parse_json
from promptward.files.yaml_parser import parse_yaml
from promptward.files.yaml_writer import as_yaml

TEXT, PLACEHOLDER = "text prompt", "placeholder"
ROLES = ("system", "developer", "user", "assistant", "tool", PLACEHOLDER, TEXT)
_OWN_FIELDS = ("name", "model", "messages", "template")

Fields = ImmutableMultiDict[str, str]


@dataclass
class Part:
    """`rest` is the JSON of a message's other keys, such as its tool calls, which pass through unedited."""

    role: str
    text: str = ""
    rest: str = ""


@dataclass
class DraftForm:
    """It holds what was typed, right or wrong. `settings` is YAML."""

    model: str
    parts: list[Part]
    settings: str

    @classmethod
    def of(cls, document: Mapping[str, Any]) -> DraftForm:
        parts = (
            [Part(TEXT, document["template"])] if document.get("template") else list(map(_part, document["messages"]))
        )
        settings = {key: value for key, value in document.items() if key not in _OWN_FIELDS and value}
        return cls(document.get("model") or "", parts, as_yaml(settings) if settings else "")

    @classmethod
    def read(cls, fields: Fields) -> DraftForm:
        parts = zip(*map(fields.getlist, ("role", "text", "rest")), strict=False)
        return cls(fields.get("model", ""), [Part(*each) for each in parts], fields.get("settings", ""))

    def rearrange(self, step: str) -> None:
        """`add`, or `remove`, `up` or `down` with a part's number."""
        verb, _, number = step.partition(" ")
        at = next((index for index in range(len(self.parts)) if str(index) == number), None)
        if verb == "add":
            self.parts = [Part("user", each.text) if each.role == TEXT else each for each in self.parts] + [
                Part("user")
            ]
        elif at is not None:
            part = self.parts.pop(at)
            if verb != "remove":
                self.parts.insert(max(at - 1, 0) if verb == "up" else at + 1, part)

    def document(self) -> dict[str, Any]:
        settings = parse_yaml(self.settings, Path("Settings")).value or {}
        if not isinstance(settings, dict) or settings.keys() & _OWN_FIELDS:
            raise InvalidInput("The settings take params, tools and response_format, like `params: {temperature: 0}`.")
        document = ({"model": self.model.strip()} if self.model.strip() else {}) | settings
        if all(each.role != TEXT for each in self.parts):
            return document | {"messages": list(map(_message, self.parts))}
        if len(self.parts) > 1:
            raise InvalidInput("A text prompt is one text. Give each part a role, or remove the others.")
        return document | {"template": self.parts[0].text}


def _part(message: Mapping[str, Any]) -> Part:
    if message.get(PLACEHOLDER):
        return Part(PLACEHOLDER, message[PLACEHOLDER])
    # Whether there was content is kept too, since beside tool calls none differs from empty.
    rest = {
        key: "" if key == "content" else value for key, value in message.items() if key != "role" and value is not None
    }
    return Part(
        message["role"].lower(), message.get("content") or "", json.dumps(rest) if rest.keys() - {"content"} else ""
    )


def _message(part: Part) -> dict[str, Any]:
    if part.role == PLACEHOLDER:
        return {PLACEHOLDER: part.text.strip()}
    if not isinstance(rest := parse_json(part.rest or '{"content": ""}', Path("A message")), dict):
        raise InvalidInput("A message's other keys should be a mapping.")
    return {"role": part.role} | rest | ({"content": part.text} if part.text else {})


def values_in(fields: Fields) -> dict[str, Any]:
    """A value is text, or JSON where it was a list, a mapping or a number."""
    values = {}
    for field, text in fields.items():
        kind, _, name = field.partition(":")
        if kind in ("var", "json"):
            values[name] = text if kind == "var" else parse_json(text or "null", Path(name))
    return values


def is_as_given(values: Mapping[str, Any], given: Mapping[str, Any]) -> bool:
    """A browser changes line ends, and cannot hold every character."""

    def as_sent(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        return (
            value.replace("\r\n", "\n")
            .replace("\r", "\n")
            .replace("\0", "\ufffd")
            .encode(errors="backslashreplace")
            .decode()
        )

    return all(name in given and value in (given[name], as_sent(given[name])) for name, value in values.items())
