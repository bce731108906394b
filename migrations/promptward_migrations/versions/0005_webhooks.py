"""Webhooks, what there is to announce to them, and each attempt to deliver it."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from promptward_migrations.announcing import announce_inserts
from promptward_migrations.append_only import make_append_only

revision = "0005"
down_revision = "0004"

_OF_A_PROMOTION = (
    "EXISTS (SELECT 1 FROM runs JOIN trials ON trials.id = runs.trial_id "
    "WHERE runs.id = NEW.run_id AND trials.kind = 'promote')"
)


def _required(name: str, kind: Any, *rest: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, *rest, nullable=False)


def _id() -> sa.Column[int]:
    return sa.Column("id", sa.Integer, primary_key=True)


def _one_for_a_webhook() -> sa.Column[int]:
    return sa.Column("webhook_id", sa.Integer, sa.ForeignKey("webhooks.id"), primary_key=True, autoincrement=False)


def _at() -> sa.Column[Any]:
    return _required("at", sa.DateTime)


def upgrade() -> None:
    op.create_table(
        "webhooks",
        _id(),
        _required("name", sa.Text),
        sa.Column("url", sa.Text),
        _required("events", sa.JSON),
        _required("actor", sa.Text),
        _at(),
    )
    op.create_table("webhook_removals", _one_for_a_webhook(), _required("actor", sa.Text), _at())
    op.create_table("announcements", _id(), _required("kind", sa.Text), _required("subject_id", sa.Integer), _at())
    op.create_table(
        "deliveries",
        _id(),
        _required("webhook_id", sa.Integer, sa.ForeignKey("webhooks.id")),
        _required("announcement_id", sa.Integer, sa.ForeignKey("announcements.id")),
        _required("attempt", sa.Integer),
        _required("outcome", sa.Text),
        _required("detail", sa.Text),
        _at(),
    )
    op.create_index("deliveries_by_webhook", "deliveries", ["webhook_id", "id"])
    for table in ("webhooks", "webhook_removals", "announcements", "deliveries"):
        make_append_only(table)
    # Its rows change, since it says only how far each webhook that is sending has come.
    op.create_table(
        "webhook_queues",
        _one_for_a_webhook(),
        _required("done", sa.Integer),
        _required("failures", sa.Integer),
        sa.Column("due", sa.DateTime),
        sa.Column("worker", sa.Text),
    )
    announce_inserts("label_events", "id", "label.moved")
    announce_inserts("verdicts", "run_id", "promotion.decided", _OF_A_PROMOTION)
