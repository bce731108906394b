"""The columns, for building queries. Constraints and triggers are in the migrations.

A table comes after those that it refers to, since an export is written, and loaded, in this order.
"""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import JSON, Boolean, Column, DateTime, Dialect, Double, Integer, MetaData, Table, Text, TypeDecorator


class Moment(TypeDecorator[datetime]):
    """Stored as UTC without a zone, which is all that SQLite can hold."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


metadata = MetaData()


def _table(name: str, /, **columns: Any) -> Table:
    return Table(name, metadata, *(Column(key, kind, primary_key=key == "id") for key, kind in columns.items()))


_WHO_AND_WHEN = {"actor": Text, "at": Moment}

contents = _table("contents", digest=Text, body=JSON)
versions = _table(
    "versions",
    id=Integer,
    kind=Text,
    name=Text,
    number=Integer,
    digest=Text,
    details=JSON,
    message=Text,
    **_WHO_AND_WHEN,
)
archive_events = _table("archive_events", id=Integer, version_id=Integer, archived=Boolean, **_WHO_AND_WHEN)
approvals = _table("approvals", id=Integer, name=Text, version=Integer, **_WHO_AND_WHEN)
protected_labels = _table("protected_labels", label=Text, **_WHO_AND_WHEN)
trials = _table("trials", id=Integer, kind=Text, name=Text, fingerprint=Text, origin=Text, at=Moment)
subjects = _table(
    "subjects",
    trial_id=Integer,
    side=Text,
    position=Integer,
    digest=Text,
    version=Integer,
    model=Text,
    endpoint=Text,
    params=JSON,
    tools=JSON,
    label=Text,
)
runs = _table(
    "runs", id=Integer, trial_id=Integer, suite_digest=Text, suite_version=Integer, terms=JSON, **_WHO_AND_WHEN
)
verdicts = _table("verdicts", run_id=Integer, outcome=Text, report=JSON, at=Moment)
label_events = _table(
    "label_events",
    id=Integer,
    name=Text,
    label=Text,
    position=Integer,
    action=Text,
    from_version=Integer,
    to_version=Integer,
    reason=Text,
    accepted=JSON,
    run_id=Integer,
    **_WHO_AND_WHEN,
    canary_version=Integer,
    canary_percent=Double,
)
attempts = _table(
    "attempts",
    run_id=Integer,
    number=Integer,
    trial_id=Integer,
    side=Text,
    case_id=Text,
    phase=Text,
    repeat=Integer,
    outcome=Text,
    latency_ms=Double,
    input_tokens=Integer,
    output_tokens=Integer,
    cost=Double,
    at=Moment,
    transcript=JSON,
    first_token_ms=Double,
    request_key=Text,
    replayed=Boolean,
    version_used=Boolean,
)
grades = _table(
    "grades",
    id=Integer,
    run_id=Integer,
    attempt=Integer,
    source=Text,
    passed=Boolean,
    raised=Boolean,
    score=Double,
    checks=JSON,
    metrics=JSON(none_as_null=True),
    output=JSON(none_as_null=True),
)
judge_calls = _table(
    "judge_calls",
    key=Text,
    run_id=Integer,
    question=Text,
    vote=Integer,
    model=Text,
    endpoint=Text,
    outcome=Text,
    verdict=JSON(none_as_null=True),
    reply=JSON(none_as_null=True),
    latency_ms=Double,
    input_tokens=Integer,
    output_tokens=Integer,
    cost=Double,
    at=Moment,
    origin=Text,
)
output_labels = _table("output_labels", id=Integer, name=Text, example=JSON, passed=Boolean, **_WHO_AND_WHEN)
tokens = _table("tokens", id=Integer, name=Text, role=Text, hash=Text, expires=Moment, **_WHO_AND_WHEN)
token_revocations = _table("token_revocations", token_id=Integer, **_WHO_AND_WHEN)
sign_ins = _table("sign_ins", hash=Text, token_hash=Text, is_a_link=Boolean, expires=Moment)
gate_requests = _table(
    "gate_requests",
    id=Integer,
    name=Text,
    version=Integer,
    terms=JSON,
    options=JSON,
    role=Text,
    **_WHO_AND_WHEN,
    tryout=JSON(none_as_null=True),
)
request_events = _table("request_events", id=Integer, request_id=Integer, kind=Text, details=JSON, **_WHO_AND_WHEN)
workers = _table("workers", name=Text, beats=Integer)
call_leases = _table("call_leases", id=Integer, worker=Text, provider=Text, request_id=Integer, calls=Integer)
webhooks = _table("webhooks", id=Integer, name=Text, url=Text, events=JSON, **_WHO_AND_WHEN)
webhook_removals = _table("webhook_removals", webhook_id=Integer, **_WHO_AND_WHEN)
announcements = _table("announcements", id=Integer, kind=Text, subject_id=Integer, at=Moment)
deliveries = _table(
    "deliveries",
    id=Integer,
    webhook_id=Integer,
    announcement_id=Integer,
    attempt=Integer,
    outcome=Text,
    detail=Text,
    at=Moment,
)
webhook_queues = _table("webhook_queues", webhook_id=Integer, done=Integer, failures=Integer, due=Moment, worker=Text)
observations = _table(
    "observations",
    key=Text,
    name=Text,
    version=Integer,
    at=Moment,
    **dict.fromkeys(("label", "model", "finish_reason", "error", "trace_id"), Text),
    **dict.fromkeys(("latency_ms", "first_token_ms", "cost", "lowest"), Double),
    **dict.fromkeys(("input_tokens", "output_tokens"), Integer),
    **dict.fromkeys(("tags", "scores"), JSON(none_as_null=True)),
    keyed=Boolean,
)
observation_contents = _table(
    "observation_contents", key=Text, name=Text, expires=Moment, content=JSON, findings=JSON(none_as_null=True)
)
early_ratings = _table("early_ratings", key=Text, scores=JSON, expires=Moment)
traffic = _table("traffic", name=Text, day=Text, version=Integer, tag=Text, figures=JSON)
watches = _table("watches", name=Text, label=Text, version=Integer, state=JSON)
online_checks = _table("online_checks", name=Text, day=Text, state=JSON)
alerts = _table(
    "alerts",
    id=Integer,
    name=Text,
    label=Text,
    version=Integer,
    signal=Text,
    evidence=JSON,
    action=Text,
    note=Text,
    at=Moment,
)
alert_closings = _table("alert_closings", alert_id=Integer, how=Text, reason=Text, **_WHO_AND_WHEN)

# These say only what is running now and who is signed in, and no export holds them.
TRANSIENT = (workers, call_leases, webhook_queues, sign_ins)
# Ratings change these, and retention removes their rows. Every table that is in neither list is append-only.
MUTABLE = (observations, observation_contents, early_ratings, traffic, watches, online_checks)
