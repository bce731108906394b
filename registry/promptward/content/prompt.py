"""A prompt version as applications and evals see it, and the request it renders to."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from promptward.content.names import split_model
from promptward.content.templates import as_data, render
from promptward.errors import InvalidField, InvalidInput, MissingVariables
lazy from promptward.client.call import Call, observe
lazy from promptward.client.reporter import Reporter
lazy from promptward.content.dialects import anthropic, gemini, ollama, responses

Message = dict[str, Any]

_REPORTING = "_reporting"

# Compatible servers take these, but the OpenAI SDK has no argument for them.
EXTRA_BODY_PARAMS = ("top_k", "min_p", "repetition_penalty")


@dataclass(frozen=True)
class Tool:
    name: str
    version: int | None
    description: str
    parameters: dict[str, Any]
    strict: bool | None = None

    def definition(self) -> dict[str, Any]:
        function = {"name": self.name, "description": self.description, "parameters": self.parameters}
        return function if self.strict is None else {**function, "strict": self.strict}


@dataclass(frozen=True)
class Prompt:
    """`version` is None for a working file that has not been pushed. `list_variables` are looped over."""

    name: str
    version: int | None
    digest: str
    model: str | None
    params: dict[str, Any]
    tools: tuple[Tool, ...]
    messages: tuple[Message, ...] | None
    template: str | None
    response_format: dict[str, Any] | None
    variables: tuple[str, ...]
    optional_variables: tuple[str, ...]
    list_variables: tuple[str, ...]
    fragments: dict[str, int | None]

    @classmethod
    def assemble(
        cls, name: str, version: int | None, digest: str, body: Mapping[str, Any], details: Mapping[str, Any]
    ) -> Prompt:
        return cls(
            name=name,
            version=version,
            digest=digest,
            model=body.get("model"),
            params=body.get("params", {}),
            tools=tuple(Tool(version=details["tools"][tool["name"]], **tool) for tool in body.get("tools", ())),
            messages=tuple(body["messages"]) if "messages" in body else None,
            template=body.get("template"),
            response_format=body.get("response_format"),
            variables=tuple(details["variables"]),
            optional_variables=tuple(details["optional_variables"]),
            list_variables=tuple(details["list_variables"]),
            fragments=details["fragments"],
        )

    def __str__(self) -> str:
        return f"{self.name} v{self.version}" if self.version else f"{self.name} (working file)"

    @property
    def placeholders(self) -> tuple[str, ...]:
        return tuple(message["placeholder"] for message in self.messages or () if "placeholder" in message)

    @property
    def templates(self) -> list[str]:
        if self.template is not None:
            return [self.template]
        return [message["content"] for message in self.messages or () if "content" in message]

    def breaks_callers_of(self, other: Prompt) -> tuple[str, ...]:
        """How code written for the other version would go wrong with this one."""
        changes = [f"it needs the variable {name}" for name in self.variables if name not in other.variables]
        changes += [f"it drops the placeholder {name}" for name in other.placeholders if name not in self.placeholders]
        return tuple(changes)

    def body(self) -> dict[str, Any]:
        """Everything that a model can see, which is what the digest covers."""
        parts = {
            "model": self.model,
            "params": self.params,
            "tools": [tool.definition() for tool in self.tools],
            "messages": list(self.messages or ()),
            "template": self.template,
            "response_format": self.response_format,
        }
        return {key: part for key, part in parts.items() if part or part == ""}

    def to_json(self) -> dict[str, Any]:
        text = {"template": self.template} if self.messages is None else {"messages": list(self.messages)}
        return {
            "name": self.name,
            "version": self.version,
            "digest": self.digest,
            "model": self.model,
            "params": self.params,
            "tools": [{"name": tool.name, "version": tool.version, **tool.definition()} for tool in self.tools],
            **text,
            "response_format": self.response_format,
            "variables": list(self.variables),
            "optional_variables": list(self.optional_variables),
            "placeholders": list(self.placeholders),
            "fragments": self.fragments,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Prompt:
        """From what `to_json` gives, as an HTTP target receives it."""
        same = ("name", "version", "digest", "model", "params", "response_format", "fragments")
        return cls(
            **{key: data[key] for key in same},
            tools=tuple(Tool(**tool) for tool in data["tools"]),
            messages=tuple(data["messages"]) if "messages" in data else None,
            template=data.get("template"),
            variables=tuple(data["variables"]),
            optional_variables=tuple(data["optional_variables"]),
            list_variables=(),
        )

    def render(self, values: Mapping[str, Any] | None = None, /, **named: Any) -> Request:
        """Values are inserted as they are and never expanded. Extra ones are ignored."""
        given = {**values, **named} if values else named
        if missing := [name for name in self.variables if name not in given]:
            raise MissingVariables(missing, str(self))
        try:
            data = {name: as_data(given[name]) for name in self.variables + self.optional_variables if name in given}
            if self.template is not None:
                text = render(self.template, data)
                return Request(self, [{"role": "user", "content": text}], text)
            return Request(self, self._render_messages(data, given), None)
        except InvalidField as error:
            raise InvalidInput(f"{self} cannot be rendered: {error}") from error

    def observe(
        self,
        inputs: Mapping[str, Any] | None = None,
        *,
        tags: Iterable[str] = (),
        id: str | None = None,
        trace_id: str | None = None,
    ) -> Call:
        """`with prompt.observe() as call:` reports one call of this version, through the client that fetched it."""
        return observe(self, vars(self).get(_REPORTING), inputs, tags, id, trace_id)

    def reporting_to(self, reporter: Reporter, fetched: Mapping[str, Any]) -> Prompt:
        """An equal prompt whose calls go to that reporter. `fetched` says how the application asked for it."""
        other = replace(self)
        vars(other)[_REPORTING] = reporter, fetched
        return other

    def __getstate__(self) -> dict[str, Any]:
        """A reporter has a thread, and cannot go to another process."""
        return {name: value for name, value in vars(self).items() if name != _REPORTING}

    def _render_messages(self, data: Mapping[str, Any], given: Mapping[str, Any]) -> list[Message]:
        messages: list[Message] = []
        for message in self.messages or ():
            if "placeholder" in message:
                messages += _placeholder_messages(message["placeholder"], given.get(message["placeholder"]))
                continue
            rendered = as_data(message) if "tool_calls" in message else message.copy()
            if "content" in message:
                rendered["content"] = render(message["content"], data)
            messages.append(rendered)
        return messages

    @cached_property
    def _openai_settings(self) -> str:
        """Kept as JSON, so that each request gets a copy that its caller may change."""
        settings = {"model": split_model(self.model)[1] or self.model} if self.model else {}
        params = dict(self.params)
        extra = {key: params.pop(key) for key in EXTRA_BODY_PARAMS if key in params} | params.pop("extra_body", {})
        optional = {
            "tools": [{"type": "function", "function": tool.definition()} for tool in self.tools],
            "response_format": self.response_format,
            "extra_body": extra,
        }
        return json.dumps(settings | params | {key: value for key, value in optional.items() if value})


def _placeholder_messages(name: str, value: Any) -> list[Message]:
    if value is None:
        return []
    if isinstance(value, Sequence) and not isinstance(value, str):
        # An SDK's own reply objects are what applications usually append to a history.
        items = [item.model_dump(exclude_none=True) if hasattr(item, "model_dump") else item for item in value]
        if all(isinstance(item, Mapping) and "role" in item for item in items):
            return [dict(item) for item in items]
    raise InvalidField(f"the placeholder {name!r} takes a list of messages, each with a role")


@dataclass(frozen=True, slots=True)
class Request:
    """A text prompt has `text`, and the same text as one user message in `messages`."""

    prompt: Prompt = field(repr=False)
    messages: list[Message]
    text: str | None

    def to_openai(self) -> dict[str, Any]:
        """Keyword arguments for `chat.completions.create`. Evals send exactly these."""
        arguments: dict[str, Any] = json.loads(self.prompt._openai_settings)
        arguments["messages"] = list(self.messages)
        return arguments

    def to_openai_responses(self) -> dict[str, Any]:
        """Keyword arguments for `responses.create`."""
        return responses.arguments(self)

    def to_anthropic(self) -> dict[str, Any]:
        """Keyword arguments for `messages.create`."""
        return anthropic.arguments(self)

    def to_gemini(self) -> dict[str, Any]:
        """Keyword arguments for google-genai's `models.generate_content`."""
        return gemini.arguments(self)

    def to_ollama(self) -> dict[str, Any]:
        """The body for `/api/chat`, or for `/api/generate` if the model is `ollama:completion:`."""
        return ollama.body(self)
