"""JSON Schema validation that never fetches a remote reference."""

from typing import Any

import jsonschema_rs

from promptward.content.schema_formats import FORMATS
from promptward.errors import InvalidField, KeyPath, did_you_mean

_IN_PLACE = [
    "not",
    "if",
    "then",
    "else",
    "items",
    "additionalItems",
    "unevaluatedItems",
    "contains",
    "additionalProperties",
    "unevaluatedProperties",
    "propertyNames",
    "contentSchema",
    "allOf",
    "anyOf",
    "oneOf",
    "prefixItems",
]
_BY_NAME = ["properties", "patternProperties", "definitions", "$defs", "dependencies", "dependentSchemas"]
_PLAIN = [
    "type",
    "enum",
    "const",
    "required",
    "format",
    "pattern",
    "multipleOf",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "uniqueItems",
    "minContains",
    "maxContains",
    "minProperties",
    "maxProperties",
    "dependentRequired",
    "title",
    "description",
    "default",
    "examples",
    "deprecated",
    "readOnly",
    "writeOnly",
    "contentEncoding",
    "contentMediaType",
    "discriminator",
]


def validator_for(schema: Any, at: KeyPath = (), *, for_grading: bool = False) -> jsonschema_rs.Validator:
    """A grading schema may hold no unknown keyword or format, because a misspelt one would pass every output."""
    options: dict[str, Any] = {"validate_formats": True, "offline": True}
    if for_grading:
        schema = _checked(schema, at)
        options |= {"formats": FORMATS, "ignore_unknown_formats": False}
    try:
        if not isinstance(schema, dict):
            raise ValueError("it should be a mapping")
        # promptfoo's schemas are draft 7, where `items` may be a list; later drafts say `prefixItems`.
        if "$schema" not in schema and "'items': [" in repr(schema):
            return jsonschema_rs.Draft7Validator(schema, **options)
        return jsonschema_rs.validator_for(schema, **options)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise InvalidField(f"is not a valid JSON Schema: {str(error).splitlines()[0]}", at) from error


def _checked(schema: Any, at: KeyPath) -> Any:
    """The schema, with OpenAPI's `nullable` and integer formats written as keywords."""
    if isinstance(schema, list):
        return [_checked(each, (*at, index)) for index, each in enumerate(schema)]
    if not isinstance(schema, dict):
        return schema
    kept = dict(schema)
    for key, value in schema.items():
        if key in _IN_PLACE:
            kept[key] = _checked(kept[key], (*at, key))
        elif key in _BY_NAME and isinstance(value, dict):
            kept[key] = {name: _checked(each, (*at, key, name)) for name, each in value.items()}
        elif key == "format" and value in ("int32", "int64"):
            bounds = {"minimum": -(2**31), "maximum": 2**31 - 1} if value == "int32" else {}
            kept["allOf"] = [*(kept.get("allOf") or ()), {"multipleOf": 1, **bounds}]
        elif key == "nullable":
            types = types if isinstance(types := schema.get("type", "null"), list) else [types]
            kept |= {"type": [*types, "null"]} if value is True and "null" not in types else {}
        elif key not in _PLAIN + _BY_NAME and not key.startswith(("$", "x-")):
            advice = did_you_mean(key, _IN_PLACE + _BY_NAME + _PLAIN)
            raise InvalidField(f"unknown JSON Schema keyword {key!r}.{advice}", (*at, key))
    return kept
