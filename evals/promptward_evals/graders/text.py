"""Assertions on an output's text. Each builder checks its value, and returns what to expect."""

import csv
import json
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

from promptward.errors import InvalidField
from promptward_evals.graders.patterns import search_for


class Expectation(NamedTuple):
    """`phrase` completes "expected the output to". `test` gives True, False, or why not."""

    phrase: str
    test: Callable[[str], bool | str]


_quote = json.JSONEncoder(ensure_ascii=False).encode


def quoted(value: Any, width: int = 100) -> str:
    text = _quote(value[: width + 1] if isinstance(value, str) else value)
    return text if len(text) <= width + 2 else f"{text[:width]}..."


def _as_text(value: Any) -> str:
    """Scalars are written as JavaScript writes them, so that promptfoo's cases keep their meaning."""
    if isinstance(value, str):
        return value
    if value is None or isinstance(value, dict | list):
        raise InvalidField("needs a value that is text or a number", ("value",))
    return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value)


def _needle(value: Any) -> str:
    if not (text := _as_text(value)):
        raise InvalidField("is empty, so every output would match", ("value",))
    return text


def equals(value: Any) -> Expectation:
    if isinstance(value, dict | list):
        return Expectation(f"equal {quoted(value)}", lambda output: _same(_parsed(output), value))
    text = _as_text(value)
    return Expectation(f"equal {quoted(text)}", text.__eq__)


def _same(left: Any, right: Any) -> bool:
    """Unlike ==, it tells true from 1."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(_same(left[key], right[key]) for key in right)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(_same, left, right))
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)


def starts_with(value: Any) -> Expectation:
    text = _needle(value)
    return Expectation(f"start with {quoted(text)}", lambda output: output.startswith(text))


def contains(value: Any, *, fold: bool, combine: Callable[[Any], bool] | None = None) -> Expectation:
    if combine is None:
        needles = [_needle(value)]
        phrase = f"contain {quoted(needles[0])}"
    else:
        if isinstance(value, str):
            value = [item.strip() for row in csv.reader(value.split("\n"), skipinitialspace=True) for item in row]
        if not isinstance(value, list) or not value:
            raise InvalidField("needs a list of values", ("value",))
        needles = [_needle(item) for item in value]
        phrase = f"contain {combine.__name__} of {quoted(needles)}"
    wanted = [needle.lower() for needle in needles] if fold else needles
    return Expectation(
        phrase, lambda output: (combine or all)(map((output.lower() if fold else output).__contains__, wanted))
    )


def matches(value: Any) -> Expectation:
    pattern = _needle(value)
    return Expectation(f"match /{pattern}/", search_for(pattern))


def _not_json(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


_DECODER = json.JSONDecoder(parse_constant=_not_json)


def _parsed(output: str) -> Any:
    """The value, or the exception that says why there is none."""
    try:
        return _DECODER.decode(output)
    except (ValueError, RecursionError) as error:
        return error


@lru_cache(maxsize=256)
def _schema_check(schema_json: str) -> Callable[[Any], bool | str]:
    from promptward.content.schemas import validator_for

    validator = validator_for(json.loads(schema_json), at=("value",), for_grading=True)

    def check(instance: Any) -> bool | str:
        error = next(validator.iter_errors(instance), None)
        return error is None or f"at /{'/'.join(map(str, error.instance_path))}: {error.message[:200]}"

    return check


def _fits(schema: Any) -> tuple[str, Callable[[Any], bool | str]]:
    if schema is None:
        return "JSON", lambda _: True
    if isinstance(schema, str):
        from pathlib import Path

        from promptward.files.yaml_parser import parse_yaml

        schema = parse_yaml(schema, Path("schema")).value
    if not isinstance(schema, dict):
        raise InvalidField("should be a JSON Schema", ("value",))
    return "JSON that fits the schema", _schema_check(json.dumps(schema))


def is_json(schema: Any) -> Expectation:
    what, fits = _fits(schema)

    def test(output: str) -> bool | str:
        value = _parsed(output)
        return str(value) if isinstance(value, Exception) else fits(value)

    return Expectation(f"be {what}", test)


def contains_json(schema: Any) -> Expectation:
    """Looks at each outermost object."""
    what, fits = _fits(schema)

    def test(output: str) -> bool | str:
        result: bool | str = False
        end = 0
        while result is not True and (start := output.find("{", end)) >= 0:
            try:
                value, end = _DECODER.raw_decode(output, start)
            except ValueError as error:
                # What parsed before the fault was part of a broken object, not an outermost one.
                end = max(start + 1, getattr(error, "pos", 0))
            else:
                result = fits(value)
        return result

    return Expectation(f"contain {what}", test)


BUILDERS: dict[str, Callable[[Any], Expectation]] = {
    "equals": equals,
    "starts-with": starts_with,
    "regex": matches,
    "is-json": is_json,
    "contains-json": contains_json,
    **{
        f"{'i' * fold}contains{suffix}": partial(contains, fold=fold, combine=combine)
        for fold in (False, True)
        for suffix, combine in (("", None), ("-any", any), ("-all", all))
    },
}
