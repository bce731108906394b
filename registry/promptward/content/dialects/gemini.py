"""The Gemini API's generateContent."""

import mimetypes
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
    tool_names,
    translating,
)
from promptward.content.prompt import Message, Request
from promptward.errors import InvalidField

PARAMS = {
    "temperature": "temperature",
    "top_p": "topP",
    "top_k": "topK",
    "max_tokens": "maxOutputTokens",
    "stop": "stopSequences",
    "seed": "seed",
    "presence_penalty": "presencePenalty",
    "frequency_penalty": "frequencyPenalty",
    "logprobs": "responseLogprobs",
    "top_logprobs": "logprobs",
}
# The SDK defaults to v1, which lacks some models.
API_VERSION = "v1beta"

_TOOL_MODES = {"auto": "AUTO", "required": "ANY", "none": "NONE"}


def arguments(request: Request) -> Json:
    """The SDK's own `config` refuses settings that it does not know. Its `extra_body` is sent as it is."""
    rest = body(request)
    contents = rest.pop("contents")
    options = {"api_version": API_VERSION, "extra_body": rest}
    return {**Settings(request.prompt).model, "contents": contents, "config": {"http_options": options}}


def body(request: Request) -> Json:
    with translating(request.prompt, "Gemini"):
        settings = Settings(request.prompt)
        settings.take_default("parallel_tool_calls", True)
        system = [part for each in request.messages if each.get("role") in SYSTEM_ROLES for part in _parts(each)]
        functions = [_function(tool) for tool in settings.lenient_tools()]
        optional = present(
            systemInstruction=present(parts=system),
            tools=functions and [{"functionDeclarations": functions}],
            toolConfig=present(functionCallingConfig=_tool_choice(settings.take("tool_choice"))),
            serviceTier=settings.take("service_tier"),
        )
        contents = _contents(request.messages)
        built = settings.finish({"contents": contents, "generationConfig": _generation(settings), **optional})
        if system and built["systemInstruction"]["parts"] is not system:
            # One from extra_body goes before the system messages, and does not replace them.
            built["systemInstruction"]["parts"] += system
        return built


def _generation(settings: Settings) -> Json:
    effort = settings.take("reasoning_effort")
    thinking = {"thinkingBudget": 0} if effort == "none" else present(thinkingLevel=effort and effort.upper())
    return settings.renamed(PARAMS) | present(
        responseMimeType=None if settings.response_format["type"] == "text" else "application/json",
        responseJsonSchema=settings.schema(),
        thinkingConfig=thinking,
    )


def _function(tool: Json) -> Json:
    return present(name=tool["name"], description=tool["description"], parametersJsonSchema=tool["parameters"])


def _tool_choice(choice: Any) -> Json | None:
    if name := forced_tool(choice):
        return {"mode": "ANY", "allowedFunctionNames": [name]}
    if choice is not None and str(choice) not in _TOOL_MODES:
        raise InvalidField(f"it has no equivalent of the tool_choice {choice!r}")
    return None if choice is None else {"mode": _TOOL_MODES[choice]}


def _contents(messages: list[Message]) -> list[Json]:
    contents: list[Json] = []
    names, previous_role = tool_names(messages), None
    for message in (each for each in messages if each.get("role") not in SYSTEM_ROLES):
        role = message.get("role", "user")
        if role != "tool":
            parts = _parts(message) + [_call(call) for call in message.get("tool_calls") or ()]
            contents.append({"role": "model" if role == "assistant" else role, "parts": parts or [{"text": ""}]})
        else:
            # The results of parallel calls must arrive in one turn.
            if previous_role != "tool":
                contents.append({"role": "user", "parts": []})
            contents[-1]["parts"].append(_result(message, names))
        previous_role = role
    return contents


def _call(call: Json) -> Json:
    """A thought signature travels where Gemini's OpenAI-compatible API puts it."""
    function = {**present(id=call.get("id")), "name": call["function"]["name"], "args": arguments_of(call)}
    signature = call.get("extra_content", {}).get("google", {}).get("thought_signature")
    return {"functionCall": function, **present(thoughtSignature=signature)}


def _result(message: Message, names: dict[str | None, str]) -> Json:
    call_id = message.get("tool_call_id")
    if not (name := message.get("name") or names.get(call_id)):
        raise InvalidField(f"the tool result {call_id!r} answers no earlier call, and has no `name`")
    return {"functionResponse": {**present(id=call_id), "name": name, "response": {"result": content_of(message)}}}


def _parts(message: Message) -> list[Json]:
    return list(message["parts"]) if "parts" in message else [_part(part) for part in parts_of(message)]


def _part(part: Json) -> Json:
    if not (media := media_of(part)):
        return {"text": part["text"]} if part.get("type") == "text" else part
    if media.data:
        return {"inlineData": {"mimeType": media.type, "data": media.data}}
    return {"fileData": present(fileUri=media.url, mimeType=mimetypes.guess_type(media.url)[0])}
