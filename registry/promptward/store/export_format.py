"""An export: lines of ASCII JSON. A header; each table's columns and then its rows; and a checksum of all that."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import IO, Any

import sqlalchemy as sa

from promptward.content.digest import digest_of
from promptward.errors import InvalidInput
from promptward.store.tables import TRANSIENT, Moment, contents, metadata
from promptward.wire import encode
from promptward_migrations import REVISIONS

FORMAT_VERSION = 1
MEDIA_TYPE = "application/x-ndjson"
OPENING = b'{"format":"promptward-export",'
TABLES = {name: table for name, table in metadata.tables.items() if table not in TRANSIENT}

_LAST_LINE = b'{"sha256":'
_HEADER_BYTES = 1024
_BATCH_BYTES = 2**20

Row = dict[str, Any]


def export_lines(tables: Iterable[tuple[sa.Table, Iterable[Sequence[Any]]]]) -> Iterator[bytes]:
    """They hold nothing about when or where they were written, so the same registry gives the same bytes."""
    checksum = hashlib.sha256()

    def line(value: Any) -> bytes:
        checksum.update(written := encode(value) + b"\n")
        return written

    yield line({"format": "promptward-export", "version": FORMAT_VERSION, "schema": REVISIONS[-1]})
    for table, rows in tables:
        yield line({"table": table.name, "columns": table.columns.keys()})
        yield from (line(tuple(row)) for row in rows)
    yield line({"sha256": checksum.hexdigest()})


def in_batches(lines: Iterable[bytes]) -> Iterator[bytes]:
    batch = bytearray()
    for line in lines:
        batch += line
        if len(batch) >= _BATCH_BYTES:
            yield bytes(batch)
            batch.clear()
    yield bytes(batch)


def intact(lines: Iterable[bytes]) -> Iterator[bytes]:
    """Passes the lines on, and raises at the end unless the last is the checksum of the others."""
    checksum, last = hashlib.sha256(), b""
    for line in lines:
        checksum.update(last)
        yield (last := line)
    if not last.startswith(_LAST_LINE):
        raise InvalidInput("The export does not end in its checksum, so it was cut short or added to. Export again.")
    if last.rstrip(b"\n") != encode({"sha256": checksum.hexdigest()}):
        raise InvalidInput("The export does not match its checksum, so it was edited or damaged. Export again.")


def check_export(file: IO[bytes]) -> None:
    """The checksum comes before the rows, because it gives the better reason for most faults."""
    file.seek(0)
    _check_header(file.readline(_HEADER_BYTES))
    file.seek(0)
    for _ in intact(file):
        pass
    for _ in read_batches(file):
        pass


def read_batches(file: IO[bytes]) -> Iterator[tuple[sa.Table, list[Row]]]:
    """An export from an older schema lacks the tables and columns added since, which take their defaults."""
    file.seek(0)
    lines = intact(file)
    _check_header(next(lines))
    table, read_row, rows, size = contents, _row_reader(contents, []), list[Row](), 0
    for number, line in enumerate(lines, 2):
        is_a_row = line.startswith(b"[")
        if rows and (not is_a_row or size >= _BATCH_BYTES):
            yield table, rows
            rows, size = [], 0
        try:
            value = json.loads(line)
            if is_a_row:
                rows.append(read_row(value))
                size += len(line)
            elif not line.startswith(_LAST_LINE):
                table = TABLES[value["table"]]
                read_row = _row_reader(table, list(map(str, value["columns"])))
        except (ValueError, LookupError, TypeError, OverflowError, RecursionError) as error:
            raise InvalidInput(f"Line {number:,} of the export is not a table or a row of this registry.") from error


def _check_header(line: bytes) -> None:
    header: dict[str, Any] = {}
    with suppress(ValueError, RecursionError):
        header = json.loads(line) if line.startswith(OPENING) else {}
    if not header:
        raise InvalidInput("This is not an export of a whole registry, which `prompts export` writes.")
    if header.get("version") != FORMAT_VERSION or header.get("schema", "") not in REVISIONS:
        found = f"format {header.get('version')!s:.20}, schema {header.get('schema')!s:.20}"
        raise InvalidInput(f"The export was written by a newer release ({found}). Upgrade promptward.")


def _row_reader(table: sa.Table, names: list[str]) -> Callable[[list[Any]], Row]:
    """It checks the types, since SQLite would store any value in any column."""
    types = {name: table.c[name].type for name in names}
    moments = [name for name, kind in types.items() if isinstance(kind, Moment)]
    plain = [(name, kind.python_type) for name, kind in types.items() if not isinstance(kind, sa.JSON | Moment)]

    def read(values: list[Any]) -> Row:
        row = dict(zip(names, values, strict=True))
        for name, wanted in plain:
            if type(value := row[name]) is not wanted and value is not None:
                raise TypeError(name)
        for name in moments:
            if row[name] is not None:
                row[name] = datetime.fromisoformat(row[name]).astimezone(UTC)
        if table is contents and digest_of(row["body"]) != row["digest"]:
            raise InvalidInput(f"The export's content {row['digest']!s:.12} does not match its digest. Export again.")
        return row

    return read
