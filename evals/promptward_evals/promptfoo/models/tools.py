"""Function tools, in the shape of any of the APIs."""

from typing import Any

from promptward.content.prompt import Tool
from promptward.errors import InvalidField, under
from promptward_evals.promptfoo.models.config import Json

_SCHEMA_KEYS = ("parameters", "input_schema", "parametersJsonSchema", "parameters_json_schema")
_GEMINI_LISTS = ("functionDeclarations", "function_declarations")


def tools_in(given: Any) -> tuple[Tool, ...]:
    if given is not None and not isinstance(given, list):
        raise InvalidField("should be a list", ("tools",))
    tools = []
    for index, entry in enumerate(given or ()):
        with under("tools", index):
            tools += _entry(entry)
    return tuple(tools)


def _entry(entry: Any) -> list[Tool]:
    if isinstance(entry, list):
        # A file that holds several.
        return [tool for each in entry for tool in _entry(each)]
    if isinstance(entry, dict) and entry and entry.keys() <= set(_GEMINI_LISTS):
        return _entry(list(entry.values()))
    if not isinstance(entry, dict) or entry.get("type", "function") not in ("function", "custom"):
        raise InvalidField("only function tools are supported, not those that the provider runs itself.")
    return [_tool(entry.get("function", entry))]


def _tool(function: Any) -> Tool:
    if not isinstance(function, dict) or not isinstance(function.get("name"), str):
        raise InvalidField("only function tools are supported, and each needs a name.")
    for key in function.keys() - {"type", "name", "description", "strict", *_SCHEMA_KEYS}:
        raise InvalidField("is not supported in a tool.", (key,))
    schema = next((function[key] for key in _SCHEMA_KEYS if function.get(key)), {"type": "object", "properties": {}})
    if not isinstance(schema, dict):
        raise InvalidField("its parameters should be a JSON schema")
    # Gemini's own dialect of schemas gives itself away by its capitals.
    parameters = json_schema(schema) if schema.get("type") == "OBJECT" else schema
    return Tool(function["name"], None, function.get("description") or "", parameters, function.get("strict"))


def json_schema(schema: Any) -> Any:
    """From Gemini's dialect, which has types in capitals and `nullable`."""
    if isinstance(schema, list):
        return [json_schema(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    plain: Json = schema | {key: json_schema(schema[key]) for key in ("items", "anyOf") if key in schema}
    if isinstance(schema.get("properties"), dict):
        plain["properties"] = {name: json_schema(each) for name, each in schema["properties"].items()}
    if isinstance(kind := schema.get("type"), str):
        plain["type"] = [kind.lower(), "null"] if plain.pop("nullable", False) else kind.lower()
    return plain
