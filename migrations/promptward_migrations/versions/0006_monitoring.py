"""Canaries, observations with their daily figures, and alerts."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from promptward_migrations.announcing import announce_inserts
from promptward_migrations.append_only import make_append_only

revision = "0006"
down_revision = "0005"


def _required(name: str, kind: Any, *rest: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, *rest, nullable=False)


def _optional(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names]


def _key(name: str, kind: Any = sa.Text, *rest: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, *rest, primary_key=True, autoincrement=False)


def _partial_index(name: str, table: str, columns: list[str], condition: str) -> None:
    op.create_index(name, table, columns, sqlite_where=sa.text(condition), postgresql_where=sa.text(condition))


def upgrade() -> None:
    op.add_column("label_events", sa.Column("canary_version", sa.Integer))
    op.add_column("label_events", sa.Column("canary_percent", sa.Double))
    _create_observations()
    _create_summaries()
    _create_alerts()


def _create_observations() -> None:
    op.create_table(
        "observations",
        _key("key"),
        _required("name", sa.Text),
        _required("version", sa.Integer),
        _required("at", sa.DateTime),
        *_optional(sa.Text, "label", "model", "finish_reason", "error", "trace_id"),
        *_optional(sa.Double, "latency_ms", "first_token_ms", "cost", "lowest"),
        *_optional(sa.Integer, "input_tokens", "output_tokens"),
        *_optional(sa.JSON, "tags", "scores"),
        sa.Column("keyed", sa.Boolean),
    )
    op.create_index("observations_by_time", "observations", ["name", "at"])
    _partial_index("poor_observations", "observations", ["name", "at"], "lowest < 1 OR error IS NOT NULL")
    op.create_table(
        "observation_contents",
        _key("key", sa.Text, sa.ForeignKey("observations.key", ondelete="CASCADE")),
        _required("name", sa.Text),
        _required("expires", sa.DateTime),
        _required("content", sa.JSON),
        sa.Column("findings", sa.JSON),
    )
    op.create_index("contents_by_expiry", "observation_contents", ["expires"])
    _partial_index("unchecked_contents", "observation_contents", ["name", "expires"], "findings IS NULL")
    op.create_table("early_ratings", _key("key"), _required("scores", sa.JSON), _required("expires", sa.DateTime))
    op.create_index("early_ratings_by_expiry", "early_ratings", ["expires"])


def _create_summaries() -> None:
    op.create_table(
        "traffic", _key("name"), _key("day"), _key("version", sa.Integer), _key("tag"), _required("figures", sa.JSON)
    )
    op.create_table("watches", _key("name"), _key("label"), _key("version", sa.Integer), _required("state", sa.JSON))
    op.create_table("online_checks", _key("name"), _key("day"), _required("state", sa.JSON))


def _create_alerts() -> None:
    op.create_table(
        "alerts",
        sa.Column("id", sa.Integer, primary_key=True),
        _required("name", sa.Text),
        _required("label", sa.Text),
        _required("version", sa.Integer),
        _required("signal", sa.Text),
        _required("evidence", sa.JSON),
        _required("action", sa.Text),
        _required("note", sa.Text),
        _required("at", sa.DateTime),
    )
    op.create_index("alerts_by_name", "alerts", ["name", "id"])
    op.create_table(
        "alert_closings",
        _key("alert_id", sa.Integer, sa.ForeignKey("alerts.id")),
        _required("how", sa.Text),
        _required("reason", sa.Text),
        _required("actor", sa.Text),
        _required("at", sa.DateTime),
    )
    for table, key, kind in (("alerts", "id", "alert.opened"), ("alert_closings", "alert_id", "alert.closed")):
        make_append_only(table)
        announce_inserts(table, key, kind)
