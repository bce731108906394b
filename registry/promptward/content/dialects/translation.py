"""What the dialects share. Nothing that a model would see is dropped: what has no equivalent is an error."""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, NamedTuple

from promptward.content.names import split_model
from promptward.content.prompt import Message, Prompt
from promptward.errors import InvalidField, InvalidInput

Json = dict[str, Any]

SYSTEM_ROLES = ("system", "developer")


class Settings:
    """A copy of a version's settings, for a dialect to take what it can express from."""

    def __init__(self, prompt: Prompt) -> None:
        self.model = {"model": split_model(prompt.model)[1] or prompt.model} if prompt.model else {}
        self.tools = deepcopy([tool.definition() for tool in prompt.tools])
        self.response_format: Json = deepcopy(prompt.response_format or {"type": "text"})
        self._params = deepcopy(prompt.params)
        if "max_completion_tokens" in self._params:
            limit = self._params.pop("max_completion_tokens")
            if self._params.setdefault("max_tokens", limit) != limit:
                raise InvalidField("it has one limit on tokens, and max_tokens and max_completion_tokens differ")

    def take(self, name: str) -> Any:
        return self._params.pop(name, None)

    def renamed(self, names: Mapping[str, str]) -> Json:
        return {native: self._params.pop(name) for name, native in names.items() if name in self._params}

    def take_default(self, name: str, default: Any) -> None:
        """For a parameter that the API lacks, when the version asks for what happens anyway."""
        if self._params.get(name) == default:
            del self._params[name]

    def schema(self) -> Json | None:
        if self.response_format["type"] != "json_schema":
            return None
        described = self.response_format["json_schema"]
        return present(description=described.get("description")) | dict(described["schema"])

    def lenient_tools(self) -> list[Json]:
        for tool in self.tools:
            if tool.pop("strict", False):
                raise InvalidField(f"it has no equivalent of `strict`, which the tool {tool['name']} sets")
        return self.tools

    def finish(self, body: Json) -> Json:
        extra = self._params.pop("extra_body", {})
        if self._params:
            raise InvalidField(f"it has no equivalent of {', '.join(self._params)}")
        return _merged(body, extra)


def _merged(base: Json, extra: Json) -> Json:
    both = [key for key in extra if isinstance(extra[key], dict) and isinstance(base.get(key), dict)]
    return base | extra | {key: _merged(base[key], extra[key]) for key in both}


def present(**values: Any) -> Json:
    return {key: value for key, value in values.items() if value not in (None, "", [], {})}


@contextmanager
def translating(prompt: Prompt, api: str) -> Iterator[None]:
    try:
        yield
    except InvalidField as error:
        raise InvalidInput(f"{prompt} cannot be sent to {api}: {error}.") from error
    except (LookupError, TypeError, AttributeError) as error:
        # A history comes from the caller, and nothing has validated it.
        raise InvalidInput(f"{prompt} cannot be sent to {api}: a message or tool is malformed ({error!r}).") from error


def sdk_arguments(body: Json, named: Collection[str]) -> Json:
    """Only `named` keys become arguments, so that a version cannot reach the SDK's own, such as `extra_headers`."""
    extra = {key: value for key, value in body.items() if key not in named}
    return {key: value for key, value in body.items() if key in named} | present(extra_body=extra)


def forced_tool(choice: Any) -> str | None:
    """The name in a tool_choice like {type: function, function: {name: ...}}."""
    return choice["function"]["name"] if isinstance(choice, dict) and "function" in choice else None


def content_of(message: Message) -> str | list[Any]:
    if message.get("name") and message.get("role") != "tool":
        raise InvalidField("it has no equivalent of a message's `name`")
    content = message.get("content")
    if content is None:
        return message.get("refusal") or ""
    return content if isinstance(content, str | list) else json.dumps(content, ensure_ascii=False)


def parts_of(message: Message) -> list[Json]:
    content = content_of(message)
    parts = [content] if isinstance(content, str) else content
    return [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts if part]


def arguments_of(call: Json) -> Json:
    arguments = call["function"].get("arguments") or {}
    try:
        parsed = json.loads(arguments) if isinstance(arguments, str) else arguments
    except ValueError:
        parsed = None
    if not isinstance(parsed, dict):
        raise InvalidField(f"the arguments of the call to {call['function']['name']} are not a JSON object")
    return parsed


def tool_names(messages: list[Message]) -> dict[str | None, str]:
    """By the id of the call, for APIs that want a tool's name beside its result."""
    return {call.get("id"): call["function"]["name"] for each in messages for call in each.get("tool_calls") or ()}


class Media(NamedTuple):
    """An image or file. `data` is base64, and is None for one that is only linked."""

    url: str
    type: str | None = None
    data: str | None = None


def media_of(part: Json) -> Media | None:
    if part.get("type") == "image_url":
        url = part["image_url"] if isinstance(part["image_url"], str) else part["image_url"]["url"]
    elif part.get("type") == "file" and "file_data" in part["file"]:
        url = part["file"]["file_data"]
    else:
        return None
    head, inline, data = url.partition(";base64,")
    return Media(url, head[5:].partition(";")[0], data) if inline and head.startswith("data:") else Media(url)
