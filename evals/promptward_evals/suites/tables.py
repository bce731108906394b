"""Cases from a CSV or TSV file, as spreadsheets save it and as people type it. Every variable stays text."""

import csv
import io
import re
from collections import Counter
from pathlib import Path
from typing import Any

from promptward import limits
from promptward.errors import InvalidField, InvalidInput, did_you_mean
from promptward.files.documents import Document, shown
from promptward.files.reading import read_text
from promptward_evals.graders.assertions import looks_like_a_type

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 30
_SPECIAL = ("__id", "__description", "__tags", "__required", "__threshold", "__expected", "__metadata:")
_COLUMN_NAME = re.compile(r"[^\W\d][\w :-]*(\([^()]*\))?")
_ASSERTION = re.compile(
    r"(?P<type>(?i:not )?[A-Za-z_-]+)(?:\((?P<threshold>[\d.,]+)\))?(?:\s*:(?P<value>.*))?", re.DOTALL
)
_FLAGS = dict.fromkeys(("true", "yes", "y", "1", "x"), True) | dict.fromkeys(("false", "no", "n", "0"), False)

_Row = tuple[int, list[str]]


def read_table(path: Path) -> Document:
    csv.field_size_limit(limits.FILE_BYTES)
    text = read_text(path)
    separator, header_line, spaced = _layout(text, path)
    rows = _rows(text, separator, spaced, path)
    header = [name.strip() for name in next(cells for line, cells in rows if line == header_line)]
    tests: list[dict[str, Any]] = []
    lines: dict[Any, int] = {}
    line = header_line
    try:
        _check_header(header)
        for line, cells in rows:
            if line > header_line and [cell.strip() for cell in cells] != header:
                lines[len(tests)] = line
                tests.append(_test(header, cells))
    except InvalidField as error:
        raise InvalidInput(f"{shown(path)}:{line}: {error}") from error
    return Document(path, tests, {id(tests): lines})


def _rows(text: str, separator: str, spaced: bool, path: Path | None = None) -> list[_Row]:
    """The rows that hold anything, with their first lines. Without a path, only the first few, leniently."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=spaced, strict=path is not None)
    rows: list[_Row] = []
    line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                rows.append((line, cells))
            line = reader.line_num + 1
            if path is None and len(rows) == _HEADER_WITHIN:
                break
    except csv.Error as error:
        problem = f'{error}. Enclose the whole cell in quotes, and write a quote inside it as "".'
        raise InvalidInput(f"{shown(path or Path())}:{line}: {problem}") from error
    return rows


def _layout(text: str, path: Path) -> tuple[str, int, bool]:
    """The separator, the header's line, and whether separators are followed by a space.

    The header is a row of names: one with a special column, else the first that is as wide as most rows.
    """
    readings = []
    for separator in _SEPARATORS:
        rows = _rows(text, separator, spaced=True)
        widths = Counter(len(cells) for _, cells in rows)
        for line, cells in rows:
            names = [cell.strip() for cell in cells if cell.strip()]
            special = any(name.lower().startswith(_SPECIAL) for name in names)
            if all(map(_COLUMN_NAME.fullmatch, names)) or (special and len(names) > 1):
                typical = len(names) > 1 and 2 * widths[len(cells)] > len(rows)
                rank = (
                    special,
                    special and len(names),
                    typical,
                    all(map(str.isidentifier, names)) and not typical,
                    -line,
                )
                readings.append((rank, separator, line))
    if not readings:
        raise InvalidInput(f"{shown(path)} has no header row. Name each column after its variable.")
    _, separator, line = max(readings, key=lambda reading: reading[0])
    return separator, line, f"{separator} " in text.split("\n", line)[line - 1]


def _check_header(header: list[str]) -> None:
    for name, count in Counter(name.lower() for name in header if name).items():
        if name.startswith("__") and not re.fullmatch(r"__expected\d+|__metadata:.+", name) and name not in _SPECIAL:
            raise InvalidField(f"unknown column {name!r}.{did_you_mean(name, _SPECIAL)}")
        if count > 1 and name != "__expected":
            raise InvalidField(f"two columns are called {name!r}.")


def _test(header: list[str], cells: list[str]) -> dict[str, Any]:
    if absent := [name for name in header[len(cells) :] if name and not name.startswith("__")]:
        raise InvalidField(f"this row has no cell for {absent[0]!r}.")
    test: dict[str, Any] = {"vars": {}, "assert": [], "metadata": {}}
    for index, cell in enumerate(cells):
        name = header[index] if index < len(header) else ""
        column, value = name.lower(), cell.strip()
        if name and not name.startswith("__"):
            test["vars"][name] = cell
        elif not value:
            continue
        elif not name:
            raise InvalidField(f"cell {index + 1} is under no column name. Quote a cell that holds the separator.")
        elif column.startswith("__expected"):
            test["assert"].append(_assertion(value))
        elif column.startswith("__metadata:"):
            test["metadata"][name.partition(":")[2]] = value
        elif column == "__tags":
            test["tags"] = [tag.strip() for tag in value.split(",") if tag.strip()]
        elif column == "__required":
            test["required"] = _FLAGS.get(value.lower(), value)
        else:
            test[column[2:]] = _number(value) if column == "__threshold" else value
    return test


def _number(text: str) -> float:
    try:
        return float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise InvalidField(f"the threshold {text!r} is not a number.") from None


def _assertion(cell: str) -> dict[str, Any]:
    """`type: value`, or else text that the output must equal."""
    if cell.startswith("file://") and ".py" in cell:
        return {"type": "python", "value": cell}
    match = _ASSERTION.fullmatch(cell)
    if not match or not looks_like_a_type(match["type"].lower(), has_value=match["value"] is not None):
        return {"type": "equals", "value": cell}
    threshold = match["threshold"] and _number(match["threshold"])
    return {"type": match["type"], "value": (match["value"] or "").strip() or None, "threshold": threshold}
