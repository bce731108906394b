"""What webhooks are told. It names things, and holds no prompt's text and no model's output.

A new kind of event is a function in `_DESCRIBERS`, and a row in `announcements` in the transaction that causes it.
Triggers write the rows for label moves, verdicts and alerts.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

import sqlalchemy as sa

from promptward.results.reports import GateReport
from promptward.store.monitoring.alerts import read_alert
from promptward.store.operation import Session
from promptward.store.runs import read_report
from promptward.store.tables import announcements, label_events, webhooks

TEST = "webhook.test"

Description = tuple[str, dict[str, Any]]


def _label_moved(session: Session, event_id: int) -> Description:
    event = session.connection.execute(label_events.select().where(label_events.c.id == event_id)).one()
    before, after = (f"v{number}" if number else "nothing" for number in (event.from_version, event.to_version))
    fields: tuple[str, ...] = "name", "label", "action", "from_version", "to_version", "reason", "accepted", "actor"
    fields += "canary_version", "canary_percent"
    data = {"event": event.id, **{field: getattr(event, field) for field in fields}, "run": event.run_id}
    what = {
        "canary": f"stays at {after}, with v{event.canary_version} as a canary for {event.canary_percent or 0:g}%",
        "abort": f"stays at {after}, and its canary is aborted",
    }.get(event.action, f"moved from {before} to {after} ({event.action})")
    return f"{event.name}: {event.label} {what}", data


def _promotion_decided(session: Session, run_id: int) -> Description:
    """Objections go by their codes, since their messages may quote a model."""
    report = cast(GateReport, read_report.run(session, run_id))
    run, verdict = report.run, report.verdict
    *baseline, candidate = (side.version for side in run.subjects)
    data = {
        "run": run.id,
        "name": run.name,
        "label": run.terms.label,
        "version": candidate,
        "canary_percent": run.terms.canary,
        "baseline_version": baseline[0] if baseline else None,
        "outcome": verdict.outcome,
        "ground": verdict.ground,
        "objections": [each.fault for each in verdict.objections],
        "pass_rates": verdict.rates,
        "actor": run.actor,
    }
    return f"{run.name}: promotion of v{candidate} to {run.terms.label}: {verdict.outcome}", data


def _alert_opened(session: Session, alert_id: int) -> Description:
    alert = replace(read_alert(session, alert_id), closing=None)
    return alert.text, alert.to_json()


def _alert_closed(session: Session, alert_id: int) -> Description:
    alert = read_alert(session, alert_id)
    return f"{alert.name} v{alert.version}: alert {alert.id} is closed ({alert.closing})", alert.to_json()


def _tested(session: Session, webhook_id: int) -> Description:
    name = session.connection.scalar(sa.select(webhooks.c.name).where(webhooks.c.id == webhook_id))
    return f"This is a test of the webhook {name}", {"webhook": name}


_DESCRIBERS: dict[str, Callable[[Session, int], Description]] = {
    "label.moved": _label_moved,
    "promotion.decided": _promotion_decided,
    "alert.opened": _alert_opened,
    "alert.closed": _alert_closed,
    TEST: _tested,
}
EVENTS = [kind for kind in _DESCRIBERS if kind != TEST]


def announce(session: Session, kind: str, subject_id: int) -> int:
    values = {"kind": kind, "subject_id": subject_id, "at": session.now}
    id_: int = session.connection.execute(announcements.insert().returning(announcements.c.id), values).scalar_one()
    return id_


def payload_of(session: Session, announcement: sa.Row[Any]) -> dict[str, Any]:
    """`text` is the field that chat services show."""
    text, data = _DESCRIBERS[announcement.kind](session, announcement.subject_id)
    return {"type": announcement.kind, "timestamp": announcement.at.isoformat(), "text": text, "data": data}
