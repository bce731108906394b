"""OpenAI's Responses API."""

import json
from typing import Any

from promptward.content.dialects.translation import (
    Json,
    Settings,
    content_of,
    forced_tool,
    parts_of,
    present,
    sdk_arguments,
    translating,
)
from promptward.content.prompt import EXTRA_BODY_PARAMS, Message, Request

PARAMS = {name: name for name in ("temperature", "top_p", "top_logprobs", "service_tier", "parallel_tool_calls")}
PARAMS |= {"max_tokens": "max_output_tokens"} | {name: name for name in EXTRA_BODY_PARAMS}

_SDK_ARGUMENTS = frozenset(PARAMS.values()).difference(EXTRA_BODY_PARAMS) | frozenset(
    {"model", "input", "instructions", "tools", "tool_choice", "text", "reasoning", "include", "store", "metadata"}
)


def arguments(request: Request) -> Json:
    return sdk_arguments(body(request), _SDK_ARGUMENTS)


def body(request: Request) -> Json:
    with translating(request.prompt, "the Responses API"):
        settings = Settings(request.prompt)
        optional = present(
            tools=[{"type": "function", **tool} for tool in settings.tools],
            tool_choice=_tool_choice(settings.take("tool_choice")),
            text=present(format=_format(settings.response_format), verbosity=settings.take("verbosity")),
            reasoning=present(effort=settings.take("reasoning_effort")),
            include=["message.output_text.logprobs"] if settings.take("logprobs") else None,
        )
        items = [item for message in request.messages for item in _items(message)]
        return settings.finish({**settings.model, "input": items, **settings.renamed(PARAMS), **optional})


def _tool_choice(choice: Any) -> Any:
    return {"type": "function", "name": name} if (name := forced_tool(choice)) else choice


def _format(wanted: Json) -> Json | None:
    return None if wanted["type"] == "text" else {"type": wanted["type"], **wanted.get("json_schema", {})}


def _items(message: Message) -> list[Json]:
    if "type" in message:
        return [message]
    role, content = message["role"], content_of(message)
    if isinstance(content, list):
        content = [_part(part, role) for part in parts_of(message)]
    if role == "tool":
        return [{"type": "function_call_output", "call_id": message["tool_call_id"], "output": content}]
    calls = [_call(call) for call in message.get("tool_calls") or ()]
    return calls if calls and not content else [{"type": "message", "role": role, "content": content}, *calls]


def _call(call: Json) -> Json:
    given = call["function"].get("arguments", {})
    text = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
    return {"type": "function_call", "call_id": call["id"], "name": call["function"]["name"], "arguments": text}


def _part(part: Json, role: str) -> Json:
    if part.get("type") == "text":
        return {**part, "type": "output_text" if role == "assistant" else "input_text"}
    if part.get("type") == "image_url":
        image = {"url": part["image_url"]} if isinstance(part["image_url"], str) else part["image_url"]
        return {"type": "input_image", "image_url": image["url"], "detail": image.get("detail", "auto")}
    return {"type": "input_file", **part["file"]} if part.get("type") == "file" else part
