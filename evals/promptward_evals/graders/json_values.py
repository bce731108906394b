"""Assertions on JSON in an output."""

import json
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any
lazy from pathlib import Path

from promptward.errors import InvalidField
from promptward_evals.graders.expectation import Expectation, quoted
lazy from promptward.content.schemas import validator_for
lazy from promptward.files.yaml_parser import parse_yaml

_OPENING = re.compile(r"[{\[]")


def _not_json(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


_DECODER = json.JSONDecoder(parse_constant=_not_json)


def parsed(output: str) -> Any:
    """The value, or the exception that says why there is none."""
    try:
        return _DECODER.decode(output)
    except (ValueError, RecursionError) as error:
        return error


def outermost_values(output: str) -> Iterator[Any]:
    """Each object or list that is not inside another, and the objects of such a list."""
    end = 0
    while opening := _OPENING.search(output, end):
        try:
            value, end = _DECODER.raw_decode(output, opening.start())
        except ValueError as error:
            # What parsed before the fault was part of a broken object, not an outermost one.
            end = max(opening.end(), getattr(error, "pos", 0) if opening[0] == "{" else 0)
            continue
        if isinstance(value, dict):
            yield value
            continue
        # In prose, [1] is a citation and [ ] a box to tick.
        if len(value) > 1 or any(type(item) is not int for item in value) or output.strip() == json.dumps(value):
            yield value
        yield from _objects_in(value)


def _objects_in(items: list[Any]) -> Iterator[Any]:
    for item in items:
        yield from _objects_in(item) if isinstance(item, list) else [item] * isinstance(item, dict)


def equals_json(value: Any) -> Expectation:
    return Expectation(f"equal {quoted(value)}", lambda output: same(parsed(output), value))


def same(left: Any, right: Any) -> bool:
    """Unlike ==, it tells true from 1."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same(left[key], right[key]) for key in right)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same, left, right, strict=True))
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)


@lru_cache(maxsize=256)
def schema_check(schema_json: str, *, known_keywords: bool) -> Callable[[Any], bool | str]:
    validator = validator_for(json.loads(schema_json), at=("value",), for_grading=known_keywords)

    def check(instance: Any) -> bool | str:
        error = next(validator.iter_errors(instance), None)
        return error is None or f"at /{'/'.join(map(str, error.instance_path))}: {error.message[:200]}"

    return check


def _fits(schema: Any) -> tuple[str, Callable[[Any], bool | str]]:
    if schema is None:
        return "JSON", lambda _: True
    if isinstance(schema, str):
        schema = parse_yaml(schema, Path("schema")).value
    if not isinstance(schema, dict):
        raise InvalidField("should be a JSON Schema", ("value",))
    return "JSON that fits the schema", schema_check(json.dumps(schema), known_keywords=True)


def is_json(schema: Any) -> Expectation:
    what, fits = _fits(schema)

    def test(output: str) -> bool | str:
        value = parsed(output)
        return str(value) if isinstance(value, Exception) else fits(value)

    return Expectation(f"be {what}", test)


def contains_json(schema: Any) -> Expectation:
    what, fits = _fits(schema)
    # `required` and `properties` hold for any list, so a schema that does not ask for one is about objects.
    lists_count = schema is None or bool(
        re.search("array|items", str(schema if isinstance(schema, str) else [schema.get("type"), *schema]))
    )

    def test(output: str) -> bool | str:
        result: bool | str = False
        for value in outermost_values(output):
            if (lists_count or isinstance(value, dict)) and (result := fits(value)) is True:
                break
        return result

    return Expectation(f"contain {what}", test)
