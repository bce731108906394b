"""JSON Schema validation that never fetches a remote reference."""

from typing import Any

import jsonschema_rs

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
    """A grading schema may hold no unknown keyword, because a misspelt one would pass every output."""
    if for_grading:
        _check_keywords(schema, at)
    try:
        if not isinstance(schema, dict):
            raise ValueError("it should be a mapping")
        # promptfoo's schemas are draft 7, where `items` may be a list; later drafts say `prefixItems`.
        if "$schema" not in schema and "'items': [" in repr(schema):
            return jsonschema_rs.Draft7Validator(schema, validate_formats=True, offline=True)
        return jsonschema_rs.validator_for(schema, validate_formats=True, offline=True)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise InvalidField(f"is not a valid JSON Schema: {str(error).splitlines()[0]}", at) from error


def _check_keywords(schema: Any, at: KeyPath) -> None:
    if isinstance(schema, list):
        for index, each in enumerate(schema):
            _check_keywords(each, (*at, index))
    for key, value in schema.items() if isinstance(schema, dict) else ():
        if key in _IN_PLACE:
            _check_keywords(value, (*at, key))
        elif key in _BY_NAME:
            for name, each in value.items() if isinstance(value, dict) else ():
                _check_keywords(each, (*at, key, name))
        elif key not in _PLAIN and not key.startswith(("$", "x-")):
            advice = did_you_mean(key, _IN_PLACE + _BY_NAME + _PLAIN)
            raise InvalidField(f"unknown JSON Schema keyword {key!r}.{advice}", (*at, key))
