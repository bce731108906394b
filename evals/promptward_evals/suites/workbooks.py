"""The rows of an Excel sheet, as text."""

import re
import warnings
import zipfile
from contextlib import closing
from datetime import datetime, time
from io import BytesIO
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

from promptward import limits
from promptward.errors import InvalidInput, PromptwardError, did_you_mean
from promptward.files.documents import shown
from promptward.files.reading import read_bytes
from promptward_evals.suites.tables import Row, from_header


def read_sheet(path: Path, sheet: str) -> list[Row]:
    """`sheet` is a name, a number from 1, or empty for the first."""
    data = BytesIO(read_bytes(path))
    try:
        with zipfile.ZipFile(data) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > limits.SUITE_CHARACTERS:
                raise InvalidInput(f"{shown(path)} unpacks past the limit of {limits.SUITE_CHARACTERS // 2**20} MB.")
            has_formulas = any(re.search(rb"<f[ >]", archive.read(n)) for n in archive.namelist() if "sheets/" in n)
        table = _cells(data, path, sheet, results=True)
        if has_formulas:
            _refuse_uncomputed(table, _cells(data, path, sheet, results=False), path)
        rows = [Row(number, [_text(cell, path) for cell in cells]) for number, cells in enumerate(table, 1)]
    except PromptwardError:
        raise
    except Exception as error:
        # A damaged workbook raises whatever its zip or XML reader does.
        raise InvalidInput(f"{shown(path)} cannot be read ({error}). Save it as .xlsx, without a password.") from error
    rows = [row for row in rows if any(cell.strip() for cell in row.cells)]
    width = max((len(row.cells) for row in rows), default=0)
    return from_header([Row(line, cells + [""] * (width - len(cells))) for line, cells in rows], path)


def _cells(data: BytesIO, path: Path, sheet: str, *, results: bool) -> list[Any]:
    # It warns of styles and extensions, which do not matter here.
    with (
        warnings.catch_warnings(action="ignore"),
        closing(openpyxl.load_workbook(data, read_only=True, data_only=results)) as book,
    ):
        names = book.sheetnames
        if sheet not in names and sheet.isdecimal() and 0 < int(sheet) <= len(names):
            sheet = names[int(sheet) - 1]
        if sheet and sheet not in names:
            advice = did_you_mean(sheet, names) or f" It has {', '.join(names)}."
            raise InvalidInput(f"{shown(path)} has no sheet {sheet!r}.{advice}")
        page: Any = book[sheet or names[0]]
        # Some programs write a wrong size, which would cut rows off.
        page.reset_dimensions()
        return list(page.iter_rows())


def _refuse_uncomputed(results: list[Any], formulas: list[Any], path: Path) -> None:
    for shown_cells, written_cells in zip(results, formulas, strict=True):
        for result, written in zip(shown_cells, written_cells, strict=True):
            if written.data_type == "f" and result.value is None and result.data_type == "n":
                raise InvalidInput(
                    f"{shown(path)}: the formula in {written.coordinate} has no result. Open the file and save it."
                )


def _text(cell: Any, path: Path) -> str:
    value = cell.value
    if cell.data_type == "e":
        raise InvalidInput(f"{shown(path)}: the cell {cell.coordinate} holds the error {value}.")
    if value is None or isinstance(value, str):
        return unescape(value or "").replace("\r\n", "\n")
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat(" ")
    if not isinstance(value, int | float):
        return str(value)
    # A sheet shows 007 by keeping 7 with the format 000.
    if value == int(value):
        return str(int(value)).zfill(len(cell.number_format) * (set(cell.number_format) == {"0"}))
    return f"{value:.15g}"
