"""Parses SQL strictly. On its own, sqlglot accepts much that no database does."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

from sqlglot import Dialect, exp
from sqlglot.errors import ParseError
from sqlglot.tokenizer_core import Token, TokenType

from promptward_evals.graders import sql_shapes
from promptward_evals.graders.sql_faults import fault_in

# promptfoo's names, and sqlglot's for the same dialect or the nearest one.
DIALECTS = {
    **{name: name for name in ("athena", "bigquery", "hive", "mysql", "redshift", "snowflake", "sqlite", "trino")},
    "db2": "",
    "flinksql": "spark",
    "mariadb": "mysql",
    "noql": "mysql",
    "postgresql": "postgres",
    "transactsql": "tsql",
}
# Words that sqlglot cannot read, and that change nothing about the tables and columns used.
_OUTFILE = re.compile(r"\binto\s++outfile\s++'[^']*+'", re.IGNORECASE)
_UNREAD = {
    "mysql": _OUTFILE,
    "mariadb": _OUTFILE,
    "db2": re.compile(r"\bwith\s++(?:ur|cs|rs|rr)\s*+(?=;|$)", re.IGNORECASE),
    "flinksql": re.compile(r"(?<=\()\s*+table\s++(?=\w)", re.IGNORECASE),
}
_OPENING = re.compile(
    r"(?:[\s(;\ufeff]|(?:--|#)[^\n]*+|/\*.*?\*/)*+(?:alter|analyze|attach|begin|call|check|comment|commit|copy|create"
    r"|declare|delete|desc|describe|detach|do|drop|end|exec|execute|explain|flush|grant|if|insert|load|lock|merge"
    r"|optimize|pragma|prepare|refresh|reindex|release|rename|repair|replace|revoke|rollback|savepoint|select|set|show"
    r"|start|truncate|unlock|update|use|vacuum|values|with)\b",
    re.IGNORECASE | re.DOTALL,
)
_EXPLAINED = re.compile(
    r"(?:\s|analyze\b|verbose\b|query\s+plan\b|\([^()]*\))*+((?:select|with|insert|update|delete)\b.*)",
    re.IGNORECASE | re.DOTALL,
)
# The parser backtracks, and some inputs would take it exponential time.
_NODES_PER_TOKEN = 10


class NotSql(Exception):
    """The message says why."""


def opens_like_sql(text: str) -> bool:
    return bool(_OPENING.match(text))


@contextmanager
def _silence() -> Iterator[None]:
    def drop(record: logging.LogRecord) -> bool:
        return False

    logger = logging.getLogger("sqlglot")
    logger.addFilter(drop)
    try:
        yield
    finally:
        logger.removeFilter(drop)


def parse(sql: str, database: str) -> list[exp.Expr]:
    """A statement of which only the outline is known comes back as a Command."""
    if database in _UNREAD:
        sql = _UNREAD[database].sub("", sql)
    grammar = Dialect.get_or_raise(DIALECTS[database])
    try:
        with _silence():
            statements = _statements(grammar.tokenize(sql))
            return [tree for tokens in statements for tree in _read(tokens, sql, database, grammar)]
    except NotSql, TimeoutError:
        raise
    except Exception as error:  # Broken input makes sqlglot raise built-in errors as well as its own.
        raise NotSql("it does not parse") from error


def _statements(tokens: list[Token]) -> Iterator[list[Token]]:
    last_end = max((index for index, token in enumerate(tokens) if token.token_type is TokenType.END), default=0)
    statement: list[Token] = []
    for index, token in enumerate(tokens):
        # A routine's body has semicolons of its own.
        if token.token_type is not TokenType.SEMICOLON or (
            index < last_end and sql_shapes.ROUTINE.match(_shape(statement[:10]))
        ):
            statement.append(token)
        elif statement:
            yield statement
            statement = []
    if statement:
        yield statement


def _symbol(token: Token) -> str:
    if token.token_type.name.endswith("STRING"):
        return "'"
    return {TokenType.IDENTIFIER: "_", TokenType.NUMBER: "0"}.get(token.token_type, token.text.upper())


def _shape(tokens: list[Token]) -> str:
    return "".join(f"{_symbol(token)} " for token in tokens)


def _read(tokens: list[Token], sql: str, database: str, grammar: Dialect) -> list[exp.Expr]:
    verb, shape = _symbol(tokens[0]), _shape(tokens)
    if tokens[0].token_type in grammar.tokenizer_class.COMMANDS and shape == f"{verb} ' ":
        # The tokenizer leaves all that follows these verbs as one string, unless something precedes them.
        rest = tokens[1].text
        if verb == "REPLACE":
            return parse(f"INSERT {rest}", database)
        if verb == "EXPLAIN" and (explained := _EXPLAINED.fullmatch(rest)):
            return parse(explained[1], database)
        shape = _shape(grammar.tokenize(f", {verb} {rest}")[1:])
    if sql_shapes.CONTROL.fullmatch(shape):
        return []
    if sql_shapes.PARSED.match(shape) and (tree := _tree(tokens, sql, grammar)):
        if fault := fault_in(tree, shape, database):
            raise NotSql(fault)
        return [tree]
    if sql_shapes.OUTLINED.fullmatch(shape) and shape.count("( ") == shape.count(") "):
        return [exp.Command(this=verb)]
    raise NotSql("it does not parse")


def _tree(tokens: list[Token], sql: str, grammar: Dialect) -> exp.Expr | None:
    """None where sqlglot has no grammar for the statement."""
    try:
        (tree,) = grammar.parser(max_nodes=_NODES_PER_TOKEN * len(tokens)).parse(tokens, sql)
    except ParseError as error:
        if isinstance(error.__cause__, RecursionError) or "Maximum number of AST nodes" in str(error):
            raise TimeoutError("the SQL is nested too deeply to check") from error
        if sql_shapes.ROUTINE.match(_shape(tokens[:10])):
            return None
        place = error.errors[0]
        raise NotSql(f"it does not parse near {place['highlight'][:40]!r} on line {place['line']}") from error
    return None if isinstance(tree, exp.Command) else tree
