"""Inserting many rows at once."""

from collections.abc import Sequence
from importlib import import_module
from itertools import chain
from typing import Any

import sqlalchemy as sa

# Well inside SQLite's limit of 32,766 parameters.
_ROWS_A_STATEMENT = 500


def insert_new(connection: sa.Connection, table: sa.Table, rows: list[dict[str, Any]]) -> None:
    """Rows whose unique key is taken are skipped: the first stored stays."""
    if connection.dialect.name == "sqlite":
        for start in range(0, len(rows), _ROWS_A_STATEMENT):
            _insert_into_sqlite(connection, table, rows[start : start + _ROWS_A_STATEMENT])
    elif rows:
        from sqlalchemy.dialects.postgresql import insert

        connection.execute(insert(table).inline().on_conflict_do_nothing(), rows)


def _insert_into_sqlite(connection: sa.Connection, table: sa.Table, rows: list[dict[str, Any]]) -> None:
    """One statement: the driver gives up the GIL at each step, and wins it back slowly from a busy event loop."""
    dialect, columns = connection.dialect, []
    for name in rows[0]:
        values = [row[name] for row in rows]
        convert = table.c[name].type.dialect_impl(dialect).bind_processor(dialect)
        columns.append(map(convert, values) if convert else iter(values))
    places = ",".join([f"({','.join('?' * len(columns))})"] * len(rows))
    statement = f"INSERT OR IGNORE INTO {table.name} ({','.join(rows[0])}) VALUES {places}"
    connection.exec_driver_sql(statement, tuple(chain.from_iterable(zip(*columns, strict=True))))


def put(connection: sa.Connection, table: sa.Table, key: Sequence[str], rows: list[dict[str, Any]]) -> None:
    """Rows whose key is taken replace the stored ones."""
    if rows:
        insert = import_module(f"sqlalchemy.dialects.{connection.dialect.name}").insert(table)
        rest = {name: insert.excluded[name] for name in rows[0] if name not in key}
        connection.execute(insert.on_conflict_do_update(index_elements=key, set_=rest), rows)
