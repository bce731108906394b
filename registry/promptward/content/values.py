"""Matches a case's values to the variables that a template needs."""

import re
from collections.abc import Iterable, Mapping
from typing import Any


def _folded(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name).casefold()


def values_for(given: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """A column headed `Order ID` supplies `order_id`, provided that only one column could."""
    values = {}
    for name in names:
        keys = [name] if name in given else [key for key in given if _folded(key) == _folded(name)]
        if len(keys) == 1:
            values[name] = given[keys[0]]
    return values
