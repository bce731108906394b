"""Finds the header and rows of a table, as spreadsheets save it and as people type it. Every cell stays text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from promptward import limits
from promptward.errors import InvalidInput
from promptward.files.documents import shown
from promptward.files.reading import read_text

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 30
_SPECIAL_NAME = re.compile(r"__[a-z]{2}", re.IGNORECASE)
_COLUMN_NAME = re.compile(r"[^\W\d][\w :-]*(\([^()]*\))?")
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠](?![0-9]+(\.[0-9]+)?\Z)|\s*[=@]")
_ODD_NAME = re.compile(r"(?=.*[^\W\d]).{1,60}|\D{1,40}")


class Row(NamedTuple):
    line: int
    cells: list[str]


def read_separated(path: Path, naming: str = "") -> list[Row]:
    """The header, then the rows that hold anything. `naming` is a column that the header is known to have."""
    csv.field_size_limit(limits.FILE_BYTES)
    text = read_text(path)
    headers = [
        (*each, separator) for separator in _SEPARATORS for each in _headers(_rows(text, separator, True), naming)
    ]
    if not headers:
        raise _no_header(path)
    _, line, separator = max(headers, key=lambda header: header[0])
    spaced = f"{separator} " in text.split("\n", line)[line - 1]
    return _from_header(_rows(text, separator, spaced, path), line, path)


def as_csv(lines: Iterable[Iterable[str]]) -> str:
    """A leading apostrophe keeps a spreadsheet from running a cell as a formula."""
    text = io.StringIO()
    cells = (["'" * bool(_FORMULA.match(cell)) + cell.replace("\0", "\\x00") for cell in line] for line in lines)
    csv.writer(text).writerows(cells)
    return text.getvalue()


def from_header(rows: list[Row], path: Path) -> list[Row]:
    if not (headers := list(_headers(rows[:_HEADER_WITHIN]))):
        raise _no_header(path)
    return _from_header(rows, max(headers)[1], path)


def _no_header(path: Path) -> InvalidInput:
    return InvalidInput(f"{shown(path)} has no header row. Name each column after its variable.")


def _from_header(rows: list[Row], line: int, path: Path) -> list[Row]:
    """A header that is repeated further down comes from joining files."""
    names = [name.strip() for name in next(row.cells for row in rows if row.line == line)]
    width = sum(map(bool, names))
    if width > 1 and not any(map(_SPECIAL_NAME.match, names)):
        for above in takewhile(lambda row: row.line < line, rows):
            if sum(bool(cell.strip()) for cell in above.cells) >= width:
                raise InvalidInput(
                    f"{shown(path)}: line {above.line} or line {line} could be the header. "
                    "Remove any title, and start each column's name with a letter."
                )
    below = (row for row in rows if row.line > line and [cell.strip() for cell in row.cells] != names)
    return [Row(line, names), *below]


def _rows(text: str, separator: str, spaced: bool, path: Path | None = None) -> list[Row]:
    """The rows that hold anything, with their first lines. Without a path, only the first few, leniently."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=spaced, strict=path is not None)
    rows: list[Row] = []
    line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                rows.append(Row(line, cells))
            line = reader.line_num + 1
            if path is None and len(rows) == _HEADER_WITHIN:
                break
    except csv.Error as error:
        problem = f'{error}. Enclose the whole cell in quotes, and write a quote inside it as "".'
        raise InvalidInput(f"{shown(path or Path())}:{line}: {problem}") from error
    return rows


def _headers(rows: list[Row], naming: str = "") -> Iterator[tuple[tuple[int, ...], int]]:
    """The rank and line of each row that could be the header.

    It is a row of names: one with a special column, else the first that is as wide as most rows.
    """
    widths = Counter(len(row.cells) for row in rows)
    for line, cells in rows:
        names = [cell.strip() for cell in cells if cell.strip()]
        special = any(_SPECIAL_NAME.match(name) or name.lower() == naming for name in names)
        typical = len(names) > 1 and 2 * widths[len(cells)] > len(rows)
        plain = [name for name in names if _COLUMN_NAME.fullmatch(name)]
        # A full first row is the header even with punctuation, as in `question?,answer`.
        tops = line == rows[0].line and typical and len(names) == len(cells) and bool(plain)
        odd = tops and all(name in plain or _ODD_NAME.fullmatch(name) for name in names)
        if plain == names or odd or (special and len(names) > 1):
            identifiers = all(map(str.isidentifier, names)) and not typical
            yield (special, special and len(names), typical, identifiers, -line), line
