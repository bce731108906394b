"""What a statement touches, written as promptfoo's patterns expect."""

from collections.abc import Iterator

from sqlglot import exp

_EVERY_COLUMN = "(.*)"
_READERS = (exp.Select, exp.Join, exp.From, exp.Reference, exp.Describe)
_WRITERS = (exp.Insert, exp.Update, exp.Delete, exp.Merge, exp.Create, exp.Alter, exp.Drop, exp.TruncateTable)


def _aliases(statement: exp.Expr) -> dict[str, exp.Table]:
    return {table.alias: table for table in statement.find_all(exp.Table) if table.alias}


def _walk(statement: exp.Expr) -> Iterator[tuple[str, exp.Expr]]:
    """Each node, with the verb that acts on it."""
    pending = [("select" if isinstance(statement, exp.Query) else statement.key, statement)]
    while pending:
        verb, node = pending.pop()
        if isinstance(node, _READERS):
            verb = "select"
        elif isinstance(node, _WRITERS):
            verb = node.key.removesuffix("table")
        elif isinstance(node, exp.Into):
            verb = "create"
        yield verb, node
        pending += [(verb, child) for child in node.iter_expressions()]


def tables_used(statement: exp.Expr) -> Iterator[str]:
    """As `verb::database::table`."""
    if isinstance(statement, exp.Command):
        yield f"{statement.name.lower()}::null::null"
    elif isinstance(statement, exp.Show):
        yield "show::null::null"
    aliases = _aliases(statement)
    for verb, node in _walk(statement):
        if isinstance(node, exp.Table) and (node.name or node.db):
            # `DELETE u FROM users u` and `UPDATE ... SET u.name` write to a table through its alias.
            table = aliases.get(node.name, node) if node.arg_key == "tables" and verb == "delete" else node
            yield f"{verb}::{table.db or 'null'}::{table.name or 'null'}"
        elif isinstance(node, exp.Column) and _is_assigned(node) and node.table:
            table = aliases.get(node.table) or exp.table_(node.table, node.db or None)
            yield f"update::{table.db or 'null'}::{table.name}"


def _is_assigned(column: exp.Column) -> bool:
    change = column.parent
    return (
        isinstance(change, exp.EQ)
        and column is change.this
        and change.arg_key == "expressions"
        and isinstance(change.parent, exp.Update)
    )


def columns_used(statement: exp.Expr) -> Iterator[str]:
    """As `verb::table::column`. The table is `null` unless the column is qualified, inserted or deleted."""
    aliases = {alias: table.name for alias, table in _aliases(statement).items()}
    for node in statement.walk():
        match node:
            case exp.Command():
                yield f"{node.name.lower()}::null::{_EVERY_COLUMN}"
            case exp.Column():
                verb = "update" if _is_assigned(node) else "select"
                name = _EVERY_COLUMN if node.is_star else node.name
                yield f"{verb}::{aliases.get(node.table, node.table) or 'null'}::{name}"
            case exp.Star(parent=exp.Select() | exp.Returning()):
                yield f"select::null::{_EVERY_COLUMN}"
            case exp.ColumnDef():
                yield f"create::null::{node.name}"
            case exp.Insert(this=exp.Schema() as target):
                yield from (f"insert::{target.this.name}::{column.name}" for column in target.expressions)
            case exp.Insert() | exp.Delete():
                for table in node.args.get("tables") or [node.this]:
                    yield f"{node.key}::{aliases.get(table.name, table.name)}::{_EVERY_COLUMN}"
