from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.script import ScriptDirectory

import promptward_migrations
from promptward import Client, InvalidInput, NotFound
from promptward.registry import Registry
from promptward.store.tables import metadata
from promptward_migrations.snapshot import sqlite_schema

pytestmark = pytest.mark.on_a_database


def test_the_listed_revisions_are_alembics():
    scripts = ScriptDirectory(str(Path(promptward_migrations.__file__).parent))
    assert tuple(reversed([script.revision for script in scripts.walk_revisions()])) == promptward_migrations.REVISIONS


def test_a_new_sqlite_file_gets_what_the_revisions_make():
    assert promptward_migrations.SQLITE_SCHEMA.read_text() == sqlite_schema(), "run `make schema`"


def test_the_migrated_columns_are_the_ones_that_queries_use(project):
    project.push()
    with project.database() as connection:
        inspector = sa.inspect(connection)
        found = {
            name: [column["name"] for column in inspector.get_columns(name)] for name in inspector.get_table_names()
        }
    del found[promptward_migrations.VERSION_TABLE]
    assert found == {name: table.columns.keys() for name, table in metadata.tables.items()}


def test_every_table_has_a_key_and_follows_those_that_it_refers_to(sqlite):
    """An export relies on both."""
    sqlite.push()
    with sqlite.database() as connection:
        inspector, names = sa.inspect(connection), list(metadata.tables)
        for position, name in enumerate(names):
            assert inspector.get_pk_constraint(name)["constrained_columns"], name
            assert {key["referred_table"] for key in inspector.get_foreign_keys(name)} <= set(names[:position]), name


def test_a_database_from_a_newer_release_is_refused_untouched(project):
    project.push()
    already_open = Registry()
    already_open.list_names()
    project.sql("UPDATE promptward_schema SET version_num = '9999'")
    file = project.write("other.yaml", {"template": "x"})
    for command in (["push", file], ["list"], ["rollback", "support"]):
        assert "newer release" in project.run(*command, code=2).err
    with pytest.raises(InvalidInput, match="newer release"):
        already_open.push_files(file)
    assert project.sql("SELECT version_num, (SELECT count(*) FROM versions) FROM promptward_schema") == [("9999", 1)]


def test_a_newer_sqlite_file_keeps_every_byte(sqlite):
    (sqlite.root / ".prompts").mkdir()
    sqlite.sql("CREATE TABLE promptward_schema AS SELECT '9999' AS version_num")
    file = sqlite.root / ".prompts/registry.db"
    before = file.read_bytes()
    sqlite.run("push", sqlite.write("p.yaml", {"template": "x"}), code=2)
    assert file.read_bytes() == before


def test_reading_never_creates_a_registry(project):
    assert project.json("list") == project.json("runs") == []
    for command in ("get x", "history x", "rollback x", "promote x v1", "label x staging v1", "show 1", "eval x"):
        assert "no registry" in project.run(*command.split(), code=2).err
    with pytest.raises(NotFound):
        Client().get("x")
    assert not (project.root / ".prompts").exists()
    if project.url.startswith("postgresql"):
        assert project.sql("SELECT * FROM pg_tables WHERE schemaname = 'public'") == []


def test_a_failed_migration_leaves_nothing_behind(project):
    (project.root / ".prompts").mkdir()
    project.sql("CREATE TABLE runs (theirs INTEGER)")
    assert "already exists" in project.run("push", project.write("p.yaml", {"template": "x"}), code=3).err
    with project.database() as connection:
        assert sa.inspect(connection).get_table_names() == ["runs"]


def test_results_stored_under_the_first_schema_open_whole(project, model):
    project.approve()
    project.release()
    stored = project.json("show", 1)
    project.sql("DROP INDEX replies_by_request")
    for table in ("label_events", "verdicts"):
        project.sql(f"DROP TRIGGER {table}_announced" + f" ON {table}" * project.url.startswith("postgresql"))
    first = "contents versions archive_events approvals protected_labels label_events trials subjects runs verdicts"
    for table in reversed(metadata.tables):
        if table not in (*first.split(), "attempts", "grades"):
            project.sql(f"DROP TABLE {table}")
    added = {
        "subjects": "label",
        "attempts": "first_token_ms request_key replayed version_used",
        "grades": "metrics output",
        "label_events": "canary_version canary_percent",
    }
    for table, columns in added.items():
        for column in columns.split():
            project.sql(f"ALTER TABLE {table} DROP COLUMN {column}")
    project.sql("UPDATE promptward_schema SET version_num = '0001'")
    assert project.json("show", 1) == stored
    assert project.sql("SELECT version_num FROM promptward_schema") == [(promptward_migrations.REVISIONS[-1],)]
