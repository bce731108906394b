"""Picking a number out of a JSON column, without fetching all of it."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler


class NumbersIn(sa.FunctionElement[Any]):
    """Index it as the column itself. Only its numbers are right."""

    type, inherit_cache = sa.JSON(), True


@compiles(NumbersIn)
def _compile(element: NumbersIn, compiler: SQLCompiler, **options: Any) -> str:
    column = compiler.process(element.clauses, **options)
    if compiler.dialect.name == "sqlite":
        return column
    # PostgreSQL reads no part of a document that holds a NUL or half a character anywhere.
    return rf"CAST(replace(replace(CAST({column} AS TEXT), '\u0000', '\u0020'), '\ud', '\u0') AS JSON)"
