"""What a statement touches, written as promptfoo's patterns expect."""

from collections.abc import Iterator

from sqlglot import exp


def tables_used(statement: exp.Expr) -> Iterator[str]:
    for table in statement.find_all(exp.Table):
        yield f"{statement.key}::{table.db or 'null'}::{table.name}"


def columns_used(statement: exp.Expr) -> Iterator[str]:
    for column in statement.find_all(exp.Column):
        yield f"select::{column.table or 'null'}::{column.name}"
