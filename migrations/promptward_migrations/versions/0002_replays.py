"""Room for replayed replies, times to first token, named metrics, transformed outputs and columns' labels."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("subjects", sa.Column("label", sa.Text))
    op.add_column("attempts", sa.Column("first_token_ms", sa.Double))
    op.add_column("attempts", sa.Column("request_key", sa.Text))
    op.add_column("attempts", sa.Column("replayed", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("grades", sa.Column("metrics", sa.JSON))
    op.add_column("grades", sa.Column("output", sa.JSON))
    keyed = sa.text("request_key IS NOT NULL")
    op.create_index("replies_by_request", "attempts", ["request_key"], sqlite_where=keyed, postgresql_where=keyed)
