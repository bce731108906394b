"""Schema migrations. Importing this is cheap: Alembic loads only when a database is behind."""

from pathlib import Path

lazy from alembic import command
lazy from alembic.config import Config
lazy from sqlalchemy import Connection

VERSION_TABLE = "promptward_schema"

# Oldest first. A revision that is not listed comes from a newer release.
REVISIONS = ("0001", "0002", "0003", "0004", "0005", "0006", "0007")


def upgrade(connection: Connection) -> None:
    """Runs inside the caller's transaction, which must hold the write lock."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, REVISIONS[-1])
