"""Parses SQL strictly. On its own, sqlglot accepts much that no database does."""

import logging
import re

import sqlglot
from sqlglot import exp

logging.getLogger("sqlglot").setLevel(logging.CRITICAL)
_OPENING = re.compile(
    r"(?:[\s(;\ufeff]|(?:--|#)[^\n]*+|/\*.*?\*/)*+(?:select|with|insert|update|delete|create|alter|drop)\b", re.I | re.S
)


class NotSql(Exception):
    pass


def opens_like_sql(text: str) -> bool:
    return bool(_OPENING.match(text))


def parse(sql: str, dialect: str) -> list[exp.Expr]:
    try:
        statements = [statement for statement in sqlglot.parse(sql, dialect) if statement]
    except Exception as error:
        raise NotSql("it does not parse") from error
    if any(isinstance(statement, exp.Command) for statement in statements):
        raise NotSql("it does not parse")
    return statements
