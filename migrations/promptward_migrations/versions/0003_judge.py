"""A judge's calls, people's labels of outputs, and whether a target used the version under test."""

import sqlalchemy as sa
from alembic import op

from promptward_migrations.append_only import make_append_only, same

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("attempts", sa.Column("version_used", sa.Boolean))
    op.create_table(
        "judge_calls",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("run_id", sa.Integer, sa.ForeignKey("runs.id")),
        sa.Column("question", sa.Text, nullable=False),
        sa.Column("vote", sa.Integer, nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("model", "endpoint", "outcome")),
        sa.Column("verdict", sa.JSON),
        sa.Column("reply", sa.JSON),
        sa.Column("latency_ms", sa.Double, nullable=False),
        sa.Column("input_tokens", sa.Integer),
        sa.Column("output_tokens", sa.Integer),
        sa.Column("cost", sa.Double),
        sa.Column("at", sa.DateTime, nullable=False),
    )
    op.create_index("votes_by_question", "judge_calls", ["question"])
    op.create_index("judge_calls_by_run", "judge_calls", ["run_id"])
    make_append_only("judge_calls", same("key"), skip_duplicates=True)
    op.create_table(
        "output_labels",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("example", sa.JSON, nullable=False),
        sa.Column("passed", sa.Boolean),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("at", sa.DateTime, nullable=False),
    )
    op.create_index("output_labels_by_name", "output_labels", ["name"])
    make_append_only("output_labels")
