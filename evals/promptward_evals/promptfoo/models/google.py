"""What promptfoo sends to the Gemini API."""

import json
import re
from typing import Any

from promptward.content.dialects import gemini
from promptward.errors import InvalidField
from promptward_evals.promptfoo.models.config import Config, Json
from promptward_evals.promptfoo.models.setups import Call, lift, nested, schema_format, with_rest
from promptward_evals.promptfoo.models.tools import json_schema, tools_in

_WITHOUT_SAMPLING = re.compile(r"gemini-(4-|3\.[678]-flash|3\.5-flash-lite|flash(-lite)?-latest$)")


def generate_content(model: str, config: Config) -> Call:
    generation = config.take_all("temperature", "topP", "topK", "stopSequences", "maxOutputTokens")
    rest: Json = {"generationConfig": generation | _camel_case(config.take("generationConfig", dict) or {})}
    rest |= _camel_case(config.take_all("tool_config", "toolConfig", "service_tier"))
    rest["safetySettings"] = _safety(config.take("safetySettings", list))
    instruction = config.take("systemInstruction")
    rest["systemInstruction"] = {"parts": [{"text": instruction}]} if isinstance(instruction, str) else instruction
    rest |= _camel_case(config.take("passthrough", dict) or {})
    tools = tools_in(config.take("tools")) + tools_in(rest.pop("tools", None))
    generation = rest["generationConfig"] = _camel_case(nested(rest, "generationConfig"))
    if _WITHOUT_SAMPLING.match(model):
        config.drop(generation, "temperature", "topP", "topK", "presencePenalty", "frequencyPenalty")
    if generation.pop("candidateCount", 1) != 1:
        raise InvalidField("is not supported. Use repeats.", ("generationConfig", "candidateCount"))
    response_format = _response_format(config.take("responseSchema"), generation)
    params = lift(generation, gemini.PARAMS) | lift(rest, {"service_tier": "serviceTier"})
    params |= lift(config.take_all("tool_choice"), {"tool_choice": "tool_choice"})
    return Call(with_rest(params, rest), tools, response_format)


def _camel_case(settings: Json) -> Json:
    """The API takes either spelling of a field, but not both at once."""
    return {re.sub(r"_([a-z])", lambda match: match[1].upper(), str(key)): value for key, value in settings.items()}


def _safety(settings: list[Any] | None) -> list[Any] | None:
    """`probability` is promptfoo's older name for `threshold`."""
    if not all(isinstance(each, dict) for each in settings or ()):
        raise InvalidField("each should have a category and a threshold", ("safetySettings",))
    return settings and [
        {"category": each.get("category"), "threshold": each.get("threshold") or each.get("probability")}
        for each in settings
    ]


def _response_format(schema: Any, generation: Json) -> Json | None:
    if schema is None:
        if generation.get("responseMimeType") != "application/json":
            return None
        schema = generation.pop("responseSchema", None) or generation.pop("responseJsonSchema", None)
    elif "responseSchema" in generation:
        raise InvalidField("is also set under generationConfig", ("responseSchema",))
    generation.pop("responseMimeType", None)
    if schema is None:
        return {"type": "json_object"}
    try:
        return schema_format(json_schema(json.loads(schema) if isinstance(schema, str) else schema), "responseSchema")
    except ValueError as error:
        raise InvalidField(f"is not JSON: {error}", ("responseSchema",)) from error
