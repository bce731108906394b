"""Turns a table's rows into tests, by what its columns are called."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

from promptward.errors import InvalidField, InvalidInput, did_you_mean
from promptward.files.documents import Document, shown
from promptward_evals.graders.catalogue import looks_like_a_type
from promptward_evals.scripts.script import JAVASCRIPT, names_a_script, script_of
from promptward_evals.suites.tables import Row

_SPECIAL = (
    *("__id", "__description", "__tags", "__required", "__threshold", "__expected", "__metadata:", "__metric"),
    "__category",
    *("__prefix", "__suffix", "__provideroutput"),
)
_SPECIAL_FAMILY = re.compile(r"__expected.*|__metadata:.+|__config:__expected\d*:threshold")
_ASSERTION = re.compile(
    r"(?P<type>(?i:not )?[A-Za-z_-]+1?(?::(?:cosine|dot|euclidean)(?=[(:]))?)"
    r"(?:\((?P<threshold>[\d.,]+)\))?(?:\s*:(?P<value>.*))?",
    re.DOTALL,
)
_ALIASES = {"fn": JAVASCRIPT, "eval": JAVASCRIPT, "grade": "llm-rubric"}
_ALSO_WORDS = ("Cost", "Latency", "Grade", "Similar", "Scale", "Ruby", "Pi")
_FLAGS = dict.fromkeys(("true", "yes", "y", "1", "x"), True) | dict.fromkeys(("false", "no", "n", "0"), False)


def tests_in_table(path: Path, table: list[Row]) -> Document:
    (line, header), *rows = table
    tests: list[dict[str, Any]] = []
    try:
        _check_header(header)
        special = [name.lower() if _is_special(name.lower()) else None for name in header]
        for line, cells in rows:  # noqa: B007
            tests.append(_test(header, special, cells))
    except InvalidField as error:
        raise InvalidInput(f"{shown(path)}:{line}: {error}") from error
    return Document(path, tests, {id(tests): {index: row.line for index, row in enumerate(rows)}})


def _is_special(name: str) -> bool:
    return name in _SPECIAL or _SPECIAL_FAMILY.fullmatch(name) is not None


def _check_header(header: list[str]) -> None:
    for name, count in Counter(name.lower() for name in header if name).items():
        if not _is_special(name) and (name.startswith("__") or _is_special(f"_{name}")):
            advice = did_you_mean(name.lstrip("_"), [each[2:] for each in _SPECIAL]).replace("mean '", "mean '__")
            if advice or name.startswith("__config"):
                raise InvalidField(f"unknown column {name!r}.{advice}")
        if count > 1 and name != "__expected":
            raise InvalidField(f"two columns are called {name!r}.")


def _test(header: list[str], special: list[str | None], cells: list[str]) -> dict[str, Any]:
    if absent := [name for name in header[len(cells) :] if name and not _is_special(name.lower())]:
        raise InvalidField(f"this row has no cell for {absent[0]!r}.")
    test: dict[str, Any] = {"vars": {}, "assert": [], "metadata": {}}
    by_column = {}
    for index, cell in enumerate(cells):
        name, column = (header[index], special[index]) if index < len(header) else ("", None)
        if name and not column:
            test["vars"][name] = cell
        # pandas saves its row numbers in a first column without a name.
        elif not cell.strip() or (not column and index == 0 and cell.isdecimal()):
            continue
        elif not column:
            raise InvalidField(f"cell {index + 1} is under no column name. Quote a cell that holds the separator.")
        elif column.startswith("__expected"):
            test["assert"].append(assertion := assertion_in_cell(cell.strip()))
            by_column[column] = assertion
        elif not column.startswith(("__config", "__metric")):
            _set(test, name, cell)
    _add_settings(test["assert"], by_column, dict(zip(special, map(str.strip, cells), strict=False)))
    return test


def _set(test: dict[str, Any], name: str, cell: str) -> None:
    key, value = name[2:].lower(), cell.strip()
    if key.startswith("metadata:"):
        items = [item.strip().replace("\\,", ",") for item in re.split(r"(?<!\\),", value)]
        test["metadata"][name.partition(":")[2].removesuffix("[]")] = items if key.endswith("[]") else value
    elif key == "tags":
        test["tags"] = [tag.strip() for tag in value.split(",") if tag.strip()]
    elif key == "required":
        test["required"] = _FLAGS.get(value.lower(), value)
    elif key in ("prefix", "suffix"):
        test.setdefault("options", {})[key] = cell
    elif key == "provideroutput":
        test["providerOutput"] = cell
    else:
        test[key] = _number(value) if key == "threshold" else value


def _add_settings(assertions: list[dict[str, Any]], by_column: dict[str, Any], row: dict[str | None, str]) -> None:
    for column, cell in row.items():
        if cell and column == "__metric":
            for assertion in assertions:
                assertion["metric"] = cell
        elif cell and column and column.startswith("__config"):
            of = column.split(":")[1]
            twin = {"__expected": "__expected1", "__expected1": "__expected"}.get(of, of)
            if of not in row and twin not in row:
                raise InvalidField(f"{column} is for the column {of}, and there is none.")
            by_column.get(of if of in row else twin, {})["threshold"] = _number(cell)


def _number(text: str) -> float:
    try:
        return float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise InvalidField(f"the threshold {text!r} is not a number.") from None


def assertion_in_cell(cell: str) -> dict[str, Any]:
    """`type: value`, or else text that the output must equal."""
    if names_a_script(cell):
        return {"type": script_of(cell, (), None).language, "value": cell}
    if match := _ASSERTION.fullmatch(cell):
        has_settings = match["value"] is not None or match["threshold"] is not None
        name = _ALIASES.get(match["type"], match["type"]) if has_settings else match["type"]
        # With a capital, `Cost: 5` and `Grade: A` are answers.
        if name not in _ALSO_WORDS and looks_like_a_type(name.lower(), has_settings=has_settings):
            threshold = match["threshold"] and _number(match["threshold"])
            value = (match["value"] or "").strip()
            return {"type": name, "value": value if value or name.endswith("equals") else None, "threshold": threshold}
    return {"type": "equals", "value": cell}
