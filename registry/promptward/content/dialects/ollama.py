"""Ollama's own API."""

import json

from promptward.content.dialects.translation import (
    Json,
    Settings,
    arguments_of,
    media_of,
    parts_of,
    present,
    tool_names,
    translating,
)
from promptward.content.names import split_model
from promptward.content.prompt import Message, Request
from promptward.errors import InvalidField

PARAMS = {name: name for name in ("temperature", "top_p", "top_k", "min_p", "stop", "seed")}
PARAMS |= {name: name for name in ("presence_penalty", "frequency_penalty")}
PARAMS |= {"max_tokens": "num_predict", "repetition_penalty": "repeat_penalty"}


def body(request: Request) -> Json:
    prompt = request.prompt
    with translating(prompt, "Ollama"):
        settings = Settings(prompt)
        settings.take_default("tool_choice", "auto")
        settings.take_default("parallel_tool_calls", True)
        effort = settings.take("reasoning_effort")
        optional = settings.renamed({"logprobs": "logprobs", "top_logprobs": "top_logprobs"}) | present(
            options=settings.renamed(PARAMS),
            tools=[{"type": "function", "function": tool} for tool in settings.lenient_tools()],
            format=None if settings.response_format["type"] == "text" else settings.schema() or "json",
            think=False if effort == "none" else effort,
        )
        completes = prompt.model and split_model(prompt.model)[0] == "ollama:completion"
        text = _completion(request) if completes else _chat(request.messages)
        return settings.finish({**settings.model, **text, **optional, "stream": False})


def _completion(request: Request) -> Json:
    if request.prompt.messages or request.prompt.tools:
        raise InvalidField("ollama:completion: takes a text prompt without tools; use ollama:chat:")
    # Only a promptfoo config gets here without text, and promptfoo sends its messages as JSON.
    text = json.dumps(request.messages, ensure_ascii=False, indent=2) if request.text is None else request.text
    return {"prompt": text}


def _chat(messages: list[Message]) -> Json:
    names = tool_names(messages)
    return {"messages": [_message(message, names) for message in messages]}


def _message(message: Message, names: dict[str | None, str]) -> Json:
    role, texts, images = message["role"], [], list(message.get("images") or ())
    for part in parts_of(message):
        if part.get("type") == "text":
            texts.append(part["text"])
        elif part.get("type") == "image_url" and (media := media_of(part)) and media.data:
            images.append(media.data)
        else:
            raise InvalidField("it takes only text, and images as data: URLs")
    calls = message.get("tool_calls") or ()
    tool = message.get("tool_name") or message.get("name") or names.get(message.get("tool_call_id"))
    return {"role": "system" if role == "developer" else role, "content": "\n".join(texts)} | present(
        images=images,
        thinking=message.get("thinking"),
        tool_calls=[
            {"function": {"name": each["function"]["name"], "arguments": arguments_of(each)}} for each in calls
        ],
        tool_name=tool if role == "tool" else None,
    )
