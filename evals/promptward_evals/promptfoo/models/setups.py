"""Turns the body that promptfoo would send into a prompt's settings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from promptward.content.formats import Params
from promptward.content.prompt import Tool
from promptward.errors import InvalidField
from promptward_evals.promptfoo.models.config import Json
from promptward_evals.providers.provider import Connection

SAME_NAMES = {name: name for name in Params.keys - {"extra_body"}}


@dataclass(frozen=True)
class ModelSetup:
    """`retries` is None unless the config sets them."""

    model: str
    params: Json
    tools: tuple[Tool, ...]
    response_format: Json | None
    connection: Connection
    retries: int | None


class Call(NamedTuple):
    """The part of a setup that a prompt file can hold."""

    params: Json
    tools: tuple[Tool, ...] = ()
    response_format: Json | None = None


def lift(body: Json, names: Mapping[str, str]) -> Json:
    """Moves out of the body each value that has a plain parameter. `names` maps ours to the body's."""
    params: Json = {}
    for name, native in names.items():
        if (value := body.pop(native, None)) is None:
            continue
        try:
            params |= Params.read({name: value}).given()
        except InvalidField as error:
            if type(value) is not int:
                raise InvalidField(error.problem, (native,)) from error
            # Such as -1 for "no limit", which only some servers know.
            body[native] = value
    return params


def with_rest(params: Json, rest: Json, source: str = "passthrough") -> Json:
    extra = {key: value for key, value in rest.items() if value is not None and value != {}}
    try:
        Params.read({"extra_body": extra})
    except InvalidField as error:
        raise InvalidField("is not supported here.", (source, *error.at[1:2])) from error
    return dict(sorted(params.items())) | ({"extra_body": extra} if extra else {})


def nested(body: Json, key: str) -> Json:
    """The mapping under a key, which `lift` may then change in place."""
    if body.get(key) is None:
        body[key] = {}
    inner: Any = body[key]
    if not isinstance(inner, dict):
        raise InvalidField("should be a mapping", (key,))
    return inner


def schema_format(schema: Any, key: str) -> Json:
    if not isinstance(schema, dict):
        raise InvalidField("should hold a JSON schema", (key,))
    return {"type": "json_schema", "json_schema": {"name": "response", "schema": schema}}
