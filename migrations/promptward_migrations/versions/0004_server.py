"""Tokens, promotions that wait for a worker, the workers themselves, and which judge calls were uploaded."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from promptward_migrations.append_only import make_append_only, same

revision = "0004"
down_revision = "0003"


def _columns(kind: type[sa.types.TypeEngine[Any]], *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _id() -> sa.Column[int]:
    return sa.Column("id", sa.Integer, primary_key=True)


def _who_and_when() -> list[sa.Column[Any]]:
    return [*_columns(sa.Text, "actor"), *_columns(sa.DateTime, "at")]


def upgrade() -> None:
    op.add_column("judge_calls", sa.Column("origin", sa.Text))
    _create_tokens()
    _create_requests()
    # These two say only what is running now, so they are the only tables whose rows change.
    op.create_table("workers", sa.Column("name", sa.Text, primary_key=True), *_columns(sa.Integer, "beats"))
    op.create_table(
        "call_leases", _id(), *_columns(sa.Text, "worker", "provider"), *_columns(sa.Integer, "request_id", "calls")
    )


def _create_tokens() -> None:
    op.create_table(
        "tokens",
        _id(),
        *_columns(sa.Text, "name", "role", "hash"),
        sa.Column("expires", sa.DateTime),
        *_who_and_when(),
        sa.UniqueConstraint("hash"),
    )
    make_append_only("tokens", same("hash"))
    token = sa.Column("token_id", sa.Integer, sa.ForeignKey("tokens.id"), primary_key=True, autoincrement=False)
    op.create_table("token_revocations", token, *_who_and_when())
    make_append_only("token_revocations")


def _create_requests() -> None:
    op.create_table(
        "gate_requests",
        _id(),
        *_columns(sa.Text, "name"),
        *_columns(sa.Integer, "version"),
        *_columns(sa.JSON, "terms", "options"),
        *_columns(sa.Text, "role"),
        *_who_and_when(),
    )
    make_append_only("gate_requests")
    op.create_table(
        "request_events",
        _id(),
        sa.Column("request_id", sa.Integer, sa.ForeignKey("gate_requests.id"), nullable=False),
        *_columns(sa.Text, "kind"),
        *_columns(sa.JSON, "details"),
        *_who_and_when(),
    )
    op.create_index("request_events_by_request", "request_events", ["request_id", "kind"])
    make_append_only("request_events")
