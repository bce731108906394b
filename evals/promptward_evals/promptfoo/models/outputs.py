"""A reply in the shape that promptfoo's assertions see, which differs from one provider to the next."""

import json
from collections.abc import Mapping
from typing import Any

from promptward.content.names import split_model
from promptward.results.samples import Transcript
from promptward_evals.promptfoo.models.config import Json
from promptward_evals.promptfoo.models.setups import ModelSetup
from promptward_evals.providers.answers import compact, made_up_id

_PARSE_SCHEMA_REPLIES = ("openai", "openai:responses", "azure", "openrouter", "anthropic")


def promptfoo_output(setup: ModelSetup, config: Mapping[str, Any], transcript: Transcript) -> tuple[str, bool]:
    """The output, and whether it is the JSON of a value that scripts should get parsed."""
    api, text = split_model(setup.model)[0], transcript.output or ""
    output: Any = text
    if transcript.tool_calls:
        said = _parsed(text)
        text = said.get("content", "") if isinstance(said, dict) else ""
        output = _with_calls(api, text, transcript.tool_calls, legacy="functions" in setup.params.get("extra_body", ()))
    elif api in _PARSE_SCHEMA_REPLIES and _wants_schema(api, setup.response_format):
        output = _parsed(text)
    if not isinstance(output, str):
        return compact(output), True
    if config.get("showThinking") is True and transcript.reasoning:
        return "\n\n".join(filter(None, [f"Thinking: {transcript.reasoning}", output])), False
    return output, False


def _wants_schema(api: str, response_format: Json | None) -> bool:
    kind = (response_format or {}).get("type")
    return kind == "json_schema" or (api, kind) == ("azure", "json_object")


def _parsed(text: str) -> Any:
    """The text itself unless it is JSON."""
    try:
        value = json.loads(text)
        json.dumps(value, allow_nan=False)
    except ValueError, RecursionError:
        return text
    return value


def _with_calls(api: str, text: str, calls: list[Json], legacy: bool) -> Any:
    if api == "anthropic":
        return "\n\n".join(filter(None, [text, *(compact(_tool_use(call)) for call in calls)]))
    if api == "openai:responses":
        items = [{"type": "function_call", "call_id": call["id"], **call["function"]} for call in calls]
        return "\n".join(filter(None, [text, *map(compact, items)]))
    if api == "google":
        return [{"text": text}] * bool(text) + [_gemini_part(call, position) for position, call in enumerate(calls)]
    if api == "ollama":
        bare = [{"function": call["function"]} for call in calls]
        return {"content": text, "tool_calls": bare} if text.strip() else bare
    key, asked = ("function_call", calls[0].get("function")) if legacy else ("tool_calls", calls)
    if not text or api == "openrouter":
        return asked
    return text if api == "azure" else {"role": "assistant", "content": text, key: asked}


def _tool_use(call: Json) -> Json:
    function = call["function"]
    return {"type": "tool_use", "id": call["id"], "name": function["name"], "input": _parsed(function["arguments"])}


def _gemini_part(call: Json, position: int) -> Json:
    function = {"name": call["function"]["name"], "args": _parsed(call["function"]["arguments"])}
    part: Json = {"functionCall": function if call["id"] == made_up_id(position) else {**function, "id": call["id"]}}
    if "extra_content" in call:
        part["thoughtSignature"] = call["extra_content"]["google"]["thought_signature"]
    return part
