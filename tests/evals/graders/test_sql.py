import pytest

from promptward.errors import InvalidField
from promptward_evals.graders.sql import contains_sql, is_sql


def passes(sql, **value):
    return is_sql(value).test(sql) is True


@pytest.mark.parametrize(
    ("database", "sql"),
    [
        ("MySQL", "-- note\nSELECT `a` FROM t LIMIT 1, 2; SELECT t.order FROM t;"),
        ("MySQL", "BEGIN; UPDATE t SET a = 1; COMMIT;"),
        ("MySQL", "REPLACE INTO users (id) VALUES (1)"),
        ("MySQL", "CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.a = 1"),
        ("MySQL", "EXPLAIN SELECT id FROM users"),
        ("MySQL", "CALL p(1)"),
        ("MariaDB", "DELETE FROM t RETURNING a"),
        ("PostgreSQL", "SELECT DISTINCT ON (a) a FROM generate_series(1, 5) a"),
        ("PostgreSQL", "CREATE EXTENSION IF NOT EXISTS pgcrypto"),
        ("TransactSQL", "SELECT TOP 5 [a] FROM [dbo].[t] WITH (NOLOCK)"),
        ("BigQuery", "SELECT a, FROM t"),
        ("Sqlite", "CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT, a) WITHOUT ROWID"),
        ("DB2", "SELECT a FROM t WITH UR"),
    ],
)
def test_valid_sql_passes(database, sql):
    assert passes(sql, databaseType=database)


@pytest.mark.parametrize(
    "sql",
    [
        *("", "hello there", "Show me the money", "Delete it", "Begin now", "Create a table for users", "Copy that"),
        *("SELEC id FROM users", "SELECT", "SELECT * FROM", "SELECT * users", "SELECT a, FROM t", "SELECT 'a"),
        *("SELECT * FROM order", "SELECT a FROM t GROUP BY", "SELECT a FROM t JOIN u ON", "SELECT 1; thanks"),
        *("SELECT a FROM t LIMIT 1 WHERE a = 1", "SELECT CASE WHEN a 'x' END", "SELECT * FROM generate_series(1, 5)"),
        *("UPDATE users SET a", "INSERT INTO users (a, b) VALUES (1)", "CREATE TABLE t (a, b)", "ALTER TABLE t ADD"),
    ],
)
def test_prose_and_broken_sql_fail_quietly(sql, caplog):
    assert not passes(sql)
    assert not caplog.records


@pytest.mark.parametrize(
    ("sql", "key", "needed"),
    [
        ("SELECT 1 FROM shop.a JOIN b ON 1", "allowedTables", ["select::shop::a", "select::null::b"]),
        ("INSERT INTO a (id) SELECT id FROM b", "allowedTables", ["insert::null::a", "select::null::b"]),
        ("DELETE u FROM a u JOIN b ON 1", "allowedTables", ["delete::null::a", "select::null::(a|b)"]),
        ("SELECT 1 FROM a; DROP TABLE a", "allowedTables", ["SELECT::null::a", "drop::.*"]),
        ("SELECT u.id, name, COUNT(*) FROM users u", "allowedColumns", ["select::users::id", "select::users::name"]),
        ("UPDATE t SET a = 1 WHERE id = 1", "allowedColumns", ["update::null::a", "select::null::id"]),
        ("INSERT INTO t (a) SELECT * FROM u", "allowedColumns", ["insert::t::a", "select::null::(.*)"]),
    ],
)
def test_each_table_and_column_must_be_allowed(sql, key, needed):
    assert passes(sql, **{key: needed})
    assert not any(passes(sql, **{key: [pattern]}) for pattern in needed)


@pytest.mark.parametrize(
    ("output", "found"),
    [
        ("SELECT a FROM t", True),
        ("Here:\n```sql\nno\n```\n~~~SQL\r\nSELECT 1\r\n~~~", True),
        ("Run SELECT a FROM t please", False),
        ("```python\nSELECT 1\n```", False),
        ("```sql\nSELECT 1", False),
    ],
)
def test_contains_sql_reads_fenced_blocks_or_else_the_whole_text(output, found):
    assert (contains_sql(None).test(output) is True) is found


def test_deliberate_differences_from_promptfoo():
    assert passes("SELECT a b FROM t")
    assert passes("CREATE PROCEDURE p() BEGIN SELECT 1; END")
    assert passes("EXPLAIN ANALYZE SELECT 1", databaseType="PostgreSQL")
    assert not any(map(passes, [";", "# Heading", "CREATE TABLE t", "SELECT FROM (SELECT 1) s"]))
    assert not passes("CREATE INDEX i ON t (a)", allowedTables=["select::null::t"])
    assert not passes("CALL p(1)", allowedTables=["select::null::t"])


@pytest.mark.parametrize(
    "value", ["MySQL", {"database": "x"}, {"databaseType": "x"}, {"allowedTables": "t"}, {"allowedColumns": ["("]}]
)
def test_a_wrong_value_is_refused(value):
    with pytest.raises(InvalidField):
        is_sql(value)


@pytest.mark.parametrize(
    "sql",
    ["SELECT " + "1," * 20_000, "SELECT " + "(" * 2000, "SELECT 1 FROM a" + " JOIN b" * 40],
    ids=["long", "deep", "backtracking"],
)
def test_sql_that_would_take_too_long_is_not_checked(sql):
    with pytest.raises(TimeoutError):
        passes(sql)


def test_long_prose_still_gets_a_verdict():
    assert not passes("hello \ud800\0" * 100_000)
