"""Anthropic's Messages API."""

from typing import Any

from promptward.content.dialects.translation import (
    SYSTEM_ROLES,
    Json,
    Settings,
    arguments_of,
    content_of,
    forced_tool,
    media_of,
    parts_of,
    present,
    sdk_arguments,
    translating,
)
from promptward.content.prompt import Message, Request
from promptward.errors import InvalidField

PARAMS = {name: name for name in ("max_tokens", "temperature", "top_p", "top_k", "service_tier")}
PARAMS["stop"] = "stop_sequences"
# The SDK defaults to a later version, which rejects temperature, top_p and top_k on every model.
HEADERS = {"anthropic-version": "2023-06-01"}

# The API demands a limit, and this is the highest that every model takes.
_DEFAULT_MAX_TOKENS = 4096
# The SDK has no argument for temperature, top_p or top_k.
_SDK_ARGUMENTS = frozenset(
    {"model", "max_tokens", "messages", "system", "tools", "tool_choice", "stop_sequences", "thinking"}
    | {"output_config", "service_tier", "metadata"}
)


def arguments(request: Request) -> Json:
    return sdk_arguments(body(request), _SDK_ARGUMENTS) | {"extra_headers": dict(HEADERS)}


def body(request: Request) -> Json:
    with translating(request.prompt, "Anthropic"):
        settings = Settings(request.prompt)
        if settings.response_format["type"] == "json_object":
            raise InvalidField("it has no equivalent of the response_format json_object; give a json_schema")
        schema = settings.schema()
        output_format = None if schema is None else {"type": "json_schema", "schema": schema}
        optional = present(
            system=_system(request.messages),
            tools=[_tool(tool) for tool in settings.tools],
            tool_choice=_tool_choice(settings.take("tool_choice"), settings.take("parallel_tool_calls")),
            output_config=present(format=output_format, effort=settings.take("reasoning_effort")),
        )
        built = settings.finish(
            {**settings.model, "messages": _turns(request.messages), **settings.renamed(PARAMS), **optional}
        )
        built.setdefault("max_tokens", _DEFAULT_MAX_TOKENS + (built.get("thinking") or {}).get("budget_tokens", 0))
        return built


def _tool(tool: Json) -> Json:
    schema = tool.pop("parameters") or {"type": "object"}
    return {**present(**tool), "input_schema": schema}


def _tool_choice(choice: Any, parallel: bool | None) -> Json | None:
    if name := forced_tool(choice):
        choice = {"type": "tool", "name": name}
    elif isinstance(choice, str):
        choice = {"type": "any" if choice == "required" else choice}
    if parallel is False and choice != {"type": "none"}:
        return {**(choice or {"type": "auto"}), "disable_parallel_tool_use": True}
    return dict(choice) if choice else None


def _system(messages: list[Message]) -> str | list[Json]:
    blocks = [block for message in messages if message["role"] in SYSTEM_ROLES for block in _blocks(message)]
    return blocks[0]["text"] if len(blocks) == 1 and blocks[0].keys() == {"type", "text"} else blocks


def _turns(messages: list[Message]) -> list[Json]:
    turns: list[Json] = []
    previous_role = None
    for message in (each for each in messages if each["role"] not in SYSTEM_ROLES):
        role, content = message["role"], content_of(message)
        if isinstance(content, list) or message.get("tool_calls"):
            content = _blocks(message) + [_tool_use(call) for call in message.get("tool_calls") or ()]
        if role != "tool":
            turns.append({"role": role, "content": content})
        else:
            # The results of parallel calls must arrive in one turn.
            if previous_role != "tool":
                turns.append({"role": "user", "content": []})
            result = {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": content}
            turns[-1]["content"].append(result)
        previous_role = role
    return turns


def _tool_use(call: Json) -> Json:
    return {"type": "tool_use", "id": call["id"], "name": call["function"]["name"], "input": arguments_of(call)}


def _blocks(message: Message) -> list[Json]:
    return [_block(part) for part in parts_of(message)]


def _block(part: Json) -> Json:
    if not (media := media_of(part)):
        return part
    inline = {"type": "base64", "media_type": media.type, "data": media.data}
    source = inline if media.data else {"type": "url", "url": media.url}
    return {"type": "document" if part["type"] == "file" else "image", "source": source}
