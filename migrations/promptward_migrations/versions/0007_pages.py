"""Sessions of the web pages, and requests to try a draft."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("gate_requests", sa.Column("tryout", sa.JSON))
    # Its rows are deleted when they expire, or when someone signs out.
    op.create_table(
        "sign_ins",
        sa.Column("hash", sa.Text, primary_key=True),
        sa.Column("token_hash", sa.Text, nullable=False),
        sa.Column("is_a_link", sa.Boolean, nullable=False),
        sa.Column("expires", sa.DateTime, nullable=False),
    )
