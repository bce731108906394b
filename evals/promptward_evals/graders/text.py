"""Assertions that compare an output with text. Each builder checks its value, and returns what to expect."""

import csv
from collections.abc import Callable
from typing import Any

from promptward.errors import InvalidField
from promptward_evals.graders.expectation import Expectation, as_text, quoted
from promptward_evals.graders.json_values import equals_json
from promptward_evals.graders.patterns import search_for


def _needle(value: Any) -> str:
    if not (text := as_text(value)):
        raise InvalidField("is empty, so every output would match", ("value",))
    return text


def needles(value: Any) -> list[str]:
    """From a list, or from comma-separated text in which double quotes protect a comma."""
    if isinstance(value, str):
        rows = csv.reader(value.split("\n"), skipinitialspace=True)
        value = [item.strip() for row in rows for item in row if item.strip()]
    if not isinstance(value, list) or not value:
        raise InvalidField("needs a list of values", ("value",))
    return [_needle(item) for item in value]


def equals(value: Any) -> Expectation:
    if isinstance(value, dict | list):
        return equals_json(value)
    text = as_text(value)
    return Expectation(f"equal {quoted(text)}", text.__eq__)


def starts_with(value: Any) -> Expectation:
    text = _needle(value)
    return Expectation(f"start with {quoted(text)}", lambda output: output.startswith(text))


def contains(value: Any, *, fold: bool, combine: Callable[[Any], bool] | None = None) -> Expectation:
    texts = needles(value) if combine else [_needle(value)]
    phrase = f"contain {combine.__name__} of {quoted(texts)}" if combine else f"contain {quoted(texts[0])}"
    wanted = [text.lower() for text in texts] if fold else texts
    return Expectation(
        phrase, lambda output: (combine or all)(map((output.lower() if fold else output).__contains__, wanted))
    )


def matches(value: Any) -> Expectation:
    pattern = _needle(value)
    return Expectation(f"match /{pattern}/", search_for(pattern))
