"""Matches a case's values to the variables that a template needs."""

import re
from collections.abc import Iterable
from typing import Any

from promptward.content.suite import Case


def _folded(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name).casefold()


def values_for(case: Case, names: Iterable[str]) -> dict[str, Any]:
    """A column headed `Order ID` supplies `order_id`, provided that only one column could."""
    values = {}
    for name in names:
        keys = [name] if name in case.vars else [key for key in case.vars if _folded(key) == _folded(name)]
        if len(keys) == 1:
            values[name] = case.vars[keys[0]]
    return values
