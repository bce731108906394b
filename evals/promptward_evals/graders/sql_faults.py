"""Mistakes that sqlglot parses without complaint. A shape is as sql_shapes describes it."""

import re

from sqlglot import exp

_CLAUSE = r"(?:FROM|WHERE|GROUP BY|HAVING|ORDER BY|UNION|JOIN|[,)]) "
_GAPS = (
    rf"(?:SELECT|DISTINCT(?! FROM)|AS|ON(?! [,)] | $)|IN|USING|OVER|\w+ BY) (?:$|{_CLAUSE})",
    r"JOIN (?:\w+ \. )*\w+ (?:AS )?(?:\w+ )?ON (?:$|\) )|[,(] , |, $|BETWEEN [0'] [0'] |INSERT INTO (?:VALUES )?\( ",
    r"SELECT \* (?!(?:FROM|INTO|EXCEPT|EXCLUDE|REPLACE|RENAME|ILIKE) )\w+ |FOREIGN (?:\( |KEY REFERENCES )",
    r"WITH \w+ \( SELECT |VIEW \w+ SELECT |\{ \{ ",
)
_TRAILING_COMMA = rf", {_CLAUSE}"
# Other databases' syntax, which sqlglot reads in every dialect.
_NOT_MARIADB = r"(?:==|ILIKE|ON CONFLICT|NULLS (?:FIRST|LAST)|\) FILTER \(|IN \( \)|QUALIFY|DISTINCT FROM) "
_NOT_MYSQL = (
    r"(?:RETURNING (?!CHAR|DECIMAL|SIGNED|UNSIGNED)|FETCH (?:FIRST|NEXT) |GENERATE_SERIES \( "
    r"|INTERVAL ' (?!\w*(?:SECOND|MINUTE|HOUR|DAY|WEEK|MONTH|QUARTER|YEAR) ))"
)
_REFUSED = {
    "bigquery": (),
    "snowflake": (),
    "mariadb": (_TRAILING_COMMA, _NOT_MARIADB),
    "mysql": (_TRAILING_COMMA, _NOT_MARIADB, _NOT_MYSQL),
    "postgresql": (_TRAILING_COMMA, r"(?:==|`|IN \( \)|AUTO_INCREMENT|ON DUPLICATE KEY) "),
}
_CLAUSES = re.compile(r"(?<![^ ])(?<!\. )([()]|WHERE|GROUP BY|HAVING|ORDER BY|LIMIT|SELECT|UNION|ON|WHEN) ")
_CLAUSE_ORDER = ("WHERE", "GROUP BY", "HAVING", "ORDER BY", "LIMIT")
_RESERVED = re.compile(r"asc|by|desc|exists|from|group|is|order|select|table|values|where", re.IGNORECASE)


def fault_in(tree: exp.Expr, shape: str, database: str) -> str | None:
    refused = "|".join((*_GAPS, *_REFUSED.get(database, (_TRAILING_COMMA,))))
    # After a dot, a keyword is only a name.
    if found := re.search(rf"(?<![^ ])(?<!\. )(?:{refused})", shape):
        return f"it does not parse near {found[0].strip()[:40]!r}"
    if shape.count("WHEN ") > shape.count("THEN ") and tree.find(exp.Case):
        return "a WHEN has no THEN"
    for node in tree.walk():
        if _is_bare_keyword(node):
            return f"{node.name} is a keyword, and cannot be a name unless it is quoted"
        if not _is_complete(node, database):
            return f"its {node.key.upper()} is incomplete"
    return _misplaced_clause(shape)


def _misplaced_clause(shape: str) -> str | None:
    reached = [0]  # for each open bracket
    for symbol in _CLAUSES.findall(shape):
        if symbol == "(":
            reached.append(0)
        elif symbol == ")":
            reached.pop()
        elif symbol not in _CLAUSE_ORDER:
            reached[-1] = 0
        elif _CLAUSE_ORDER.index(symbol) < reached[-1]:
            return f"its {symbol} clause is out of order"
        else:
            reached[-1] = _CLAUSE_ORDER.index(symbol)
    return None


def _is_bare_keyword(node: exp.Expr) -> bool:
    match node:
        case exp.Column(table="", this=name) | exp.Table(db="", this=name) | exp.TableAlias(this=name):
            return isinstance(name, exp.Identifier) and not name.quoted and bool(_RESERVED.fullmatch(name.name))
    return False


def _is_complete(node: exp.Expr, database: str) -> bool:
    match node:
        case exp.Select():
            return bool(node.expressions)
        case exp.Update():
            return bool(node.expressions) and all(isinstance(change, exp.EQ) for change in node.expressions)
        case exp.Insert(this=exp.Schema() as target, expression=exp.Values() as rows):
            return all(len(row.expressions) == len(target.expressions) for row in rows.expressions)
        case exp.Create(kind="TABLE", this=exp.Schema() as table, expression=None):
            untyped = database != "sqlite" and any(map(_lacks_type, table.expressions))
            return not untyped and (bool(table.expressions) or database == "postgresql")
        case exp.Create(kind="TABLE" | "VIEW"):
            return any(node.args.get(part) for part in ("expression", "properties", "clone"))
        case exp.Create(kind="INDEX"):
            return bool(node.find(exp.Ordered))
    return True


def _lacks_type(column: exp.Expr) -> bool:
    if isinstance(column, exp.ColumnDef):
        return not column.kind and not column.find(exp.ComputedColumnConstraint)
    return isinstance(column, exp.Identifier)
