"""Schema migrations. Importing this is cheap: Alembic loads only when a database is behind."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlalchemy import Connection

VERSION_TABLE = "promptward_schema"

# Oldest first. A revision that is not listed comes from a newer release.
REVISIONS = ("0001", "0002", "0003", "0004", "0005", "0006", "0007")


def upgrade(connection: "Connection") -> None:
    """Runs inside the caller's transaction, which must hold the write lock."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, REVISIONS[-1])
