"""Versions, labels, approvals and evidence."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from promptward_migrations.append_only import make_append_only, same

revision = "0001"
down_revision = None

_REPLIED = "outcome IN ('answered', 'rejected')"
_SLOT = ("trial_id", "side", "case_id", "phase", "repeat")


def _required(name: str, kind: Any, *rest: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, *rest, nullable=False)


def _id() -> sa.Column[int]:
    return sa.Column("id", sa.Integer, primary_key=True)


def _who_and_when() -> tuple[sa.Column[Any], ...]:
    return _required("actor", sa.Text), _required("at", sa.DateTime)


def upgrade() -> None:
    _create_versions()
    _create_trials()
    _create_samples()
    _create_labels()


def _create_versions() -> None:
    op.create_table("contents", sa.Column("digest", sa.Text, primary_key=True), _required("body", sa.JSON))
    make_append_only("contents", same("digest"), skip_duplicates=True)
    op.create_table(
        "versions",
        _id(),
        _required("kind", sa.Text),
        _required("name", sa.Text),
        _required("number", sa.Integer),
        _required("digest", sa.Text, sa.ForeignKey("contents.digest")),
        _required("details", sa.JSON),
        _required("message", sa.Text),
        *_who_and_when(),
        sa.UniqueConstraint("kind", "name", "number"),
        sa.UniqueConstraint("kind", "name", "digest"),
    )
    make_append_only("versions", same("kind", "name", "number"), same("kind", "name", "digest"))
    op.create_table(
        "archive_events",
        _id(),
        _required("version_id", sa.Integer, sa.ForeignKey("versions.id")),
        _required("archived", sa.Boolean),
        *_who_and_when(),
    )
    op.create_index("archive_events_by_version", "archive_events", ["version_id", "id"])
    make_append_only("archive_events")
    op.create_table("approvals", _id(), _required("name", sa.Text), _required("version", sa.Integer), *_who_and_when())
    op.create_index("approvals_by_name", "approvals", ["name", "id"])
    make_append_only("approvals")


def _create_trials() -> None:
    op.create_table(
        "trials",
        _id(),
        _required("kind", sa.Text),
        _required("name", sa.Text),
        _required("fingerprint", sa.Text),
        _required("origin", sa.Text),
        _required("at", sa.DateTime),
    )
    op.create_index("trials_by_fingerprint", "trials", ["name", "fingerprint"])
    make_append_only("trials")
    op.create_table(
        "subjects",
        _required("trial_id", sa.Integer, sa.ForeignKey("trials.id")),
        _required("side", sa.Text),
        _required("position", sa.Integer),
        _required("digest", sa.Text, sa.ForeignKey("contents.digest")),
        sa.Column("version", sa.Integer),
        _required("model", sa.Text),
        _required("endpoint", sa.Text),
        _required("params", sa.JSON),
        _required("tools", sa.JSON),
        sa.PrimaryKeyConstraint("trial_id", "side"),
    )
    make_append_only("subjects", same("trial_id", "side"))
    op.create_table(
        "runs",
        _id(),
        _required("trial_id", sa.Integer, sa.ForeignKey("trials.id")),
        _required("suite_digest", sa.Text, sa.ForeignKey("contents.digest")),
        sa.Column("suite_version", sa.Integer),
        _required("terms", sa.JSON),
        *_who_and_when(),
    )
    op.create_index("runs_by_trial", "runs", ["trial_id"])
    make_append_only("runs")
    op.create_table(
        "verdicts",
        sa.Column("run_id", sa.Integer, sa.ForeignKey("runs.id"), primary_key=True, autoincrement=False),
        _required("outcome", sa.Text),
        _required("report", sa.JSON),
        _required("at", sa.DateTime),
    )
    make_append_only("verdicts")


def _create_samples() -> None:
    op.create_table(
        "attempts",
        _required("run_id", sa.Integer, sa.ForeignKey("runs.id")),
        _required("number", sa.Integer),
        _required("trial_id", sa.Integer, sa.ForeignKey("trials.id")),
        _required("side", sa.Text),
        _required("case_id", sa.Text),
        _required("phase", sa.Text),
        _required("repeat", sa.Integer),
        _required("outcome", sa.Text),
        _required("latency_ms", sa.Double),
        sa.Column("input_tokens", sa.Integer),
        sa.Column("output_tokens", sa.Integer),
        sa.Column("cost", sa.Double),
        _required("at", sa.DateTime),
        _required("transcript", sa.JSON),
        sa.PrimaryKeyConstraint("run_id", "number"),
    )
    replied = sa.text(_REPLIED)
    op.create_index(
        "one_reply_per_slot", "attempts", _SLOT, unique=True, sqlite_where=replied, postgresql_where=replied
    )
    make_append_only(
        "attempts", same("run_id", "number"), f"{same(*_SLOT)} AND {_REPLIED} AND NEW.{_REPLIED}", skip_duplicates=True
    )
    op.create_table(
        "grades",
        _id(),
        _required("run_id", sa.Integer),
        _required("attempt", sa.Integer),
        _required("source", sa.Text),
        sa.Column("passed", sa.Boolean),
        _required("raised", sa.Boolean),
        sa.Column("score", sa.Double),
        _required("checks", sa.JSON),
        sa.ForeignKeyConstraint(["run_id", "attempt"], ["attempts.run_id", "attempts.number"]),
    )
    key, given = ("run_id", "attempt", "source"), sa.text("passed IS NOT NULL")
    op.create_index("one_grade_per_reply", "grades", key, unique=True, sqlite_where=given, postgresql_where=given)
    broke = sa.text("passed IS NULL")
    op.create_index("broken_gradings", "grades", key[:2], sqlite_where=broke, postgresql_where=broke)
    make_append_only("grades", f"{same(*key)} AND passed IS NOT NULL", skip_duplicates=True)


def _create_labels() -> None:
    op.create_table("protected_labels", sa.Column("label", sa.Text, primary_key=True), *_who_and_when())
    make_append_only("protected_labels", same("label"), skip_duplicates=True)
    op.create_table(
        "label_events",
        _id(),
        _required("name", sa.Text),
        _required("label", sa.Text),
        _required("position", sa.Integer),
        _required("action", sa.Text),
        sa.Column("from_version", sa.Integer),
        sa.Column("to_version", sa.Integer),
        _required("reason", sa.Text),
        _required("accepted", sa.JSON),
        sa.Column("run_id", sa.Integer, sa.ForeignKey("verdicts.run_id")),
        *_who_and_when(),
        sa.UniqueConstraint("name", "label", "position"),
        sa.CheckConstraint("action <> 'promote' OR run_id IS NOT NULL", name="promotion_has_a_verdict"),
    )
    make_append_only("label_events", same("name", "label", "position"))
