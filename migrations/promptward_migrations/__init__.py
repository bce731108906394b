"""Schema migrations. Importing this is cheap: Alembic loads only when a database is behind."""

from pathlib import Path

lazy from alembic import command
lazy from alembic.config import Config
lazy from sqlalchemy import Connection

VERSION_TABLE = "promptward_schema"

# Oldest first. A revision that is not listed comes from a newer release.
REVISIONS = ("0001", "0002", "0003", "0004", "0005", "0006", "0007")

# What the revisions make of an empty SQLite file. `make schema` writes it.
SQLITE_SCHEMA = Path(__file__).with_name("sqlite_schema.sql")


def upgrade(connection: Connection) -> None:
    """Runs inside the caller's transaction, which must hold the write lock."""
    if connection.dialect.name == "sqlite" and not connection.exec_driver_sql("SELECT 1 FROM sqlite_master").first():
        # A CI job starts with no registry, and Alembic would be a fifth of a small run.
        for statement in SQLITE_SCHEMA.read_text(encoding="utf-8").split("\n\n"):
            connection.exec_driver_sql(statement)
    else:
        run_revisions(connection)


def run_revisions(connection: Connection) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, REVISIONS[-1])
