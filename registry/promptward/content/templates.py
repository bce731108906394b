"""The one renderer, for evals and applications alike."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, partial
from typing import Any

from minijinja import Environment, TemplateError

from promptward import limits
from promptward.errors import InvalidField

_SCALARS = frozenset({str, int, float, bool, type(None)})
OUT_OF_FUEL = f"the template does too much work (the limit is {limits.TEMPLATE_FUEL:,} steps)"


def has_tags(source: str) -> bool:
    return "{{" in source or "{%" in source or "{#" in source


def new_environment() -> Environment:
    return Environment(undefined_behavior="strict", fuel=limits.TEMPLATE_FUEL, keep_trailing_newline=True, debug=False)


@lru_cache(maxsize=4096)
def _compiled(source: str) -> Callable[..., str]:
    if not has_tags(source):
        return lambda **_: source
    environment = new_environment()
    # A name without an extension keeps auto-escaping off.
    environment.add_template("template", source)
    return partial(environment.render_template, "template")


def render(source: str, values: Mapping[str, Any]) -> str:
    """`source` must have passed `analyse`, and `values` must have gone through `as_data`."""
    try:
        return _compiled(source)(**values)
    except TemplateError as error:
        raise InvalidField(_explain(error, source), line=error.line) from error
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        # From a method of a list or dict that the template called.
        raise InvalidField(f"the template failed: {error}") from error


def _explain(error: TemplateError, source: str) -> str:
    if error.kind == "OutOfFuel":
        return OUT_OF_FUEL
    problem = error.detail or error.message
    if error.kind == "UndefinedError":
        where = source.encode()[slice(*error.range)].decode(errors="replace")[:80] if error.range else ""
        problem = f"a value is undefined{f' in `{where}`' if where else ''}"
    return f"line {error.line} of the template: {problem}"


def as_data(value: Any, depth: int = 0) -> Any:
    """A plain copy, because a template could call the methods of a live object and so run the application's code."""
    if type(value) in _SCALARS:
        return value
    if depth > limits.NESTING:
        raise InvalidField(f"a value is nested more than {limits.NESTING} deep")
    if hasattr(value, "model_dump"):
        value = value.model_dump()
    elif dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {key if type(key) in _SCALARS else str(key): as_data(item, depth + 1) for key, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return [as_data(item, depth + 1) for item in value]
    for number in (int, float):
        if isinstance(value, number):
            return number(value)
    return str(value)
