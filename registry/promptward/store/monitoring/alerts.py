"""Alerts and their closings. Both are append-only, and triggers tell the webhooks."""

from dataclasses import asdict
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from promptward.content.names import check_name, check_note
from promptward.errors import NotFound
from promptward.monitoring.alerts import Action, Alert, AlertEvidence, Closing, Ending, TagLevel
from promptward.store.operation import Role, Session, operation
from promptward.store.tables import alert_closings, alerts

IS_OPEN = alert_closings.c.alert_id.is_(None)


def select_alerts(session: Session, *conditions: sa.ColumnElement[bool], limit: int | None = None) -> list[Alert]:
    """Newest first."""
    query = sa.select(alerts, *alert_closings.c["how", "reason", "actor"], alert_closings.c.at.label("closed"))
    query = query.outerjoin(alert_closings, alert_closings.c.alert_id == alerts.c.id).where(*conditions)
    return [
        Alert(
            *(row.id, row.name, row.label, row.version, row.signal, _evidence(row.evidence), row.action, row.note),
            at=row.at,
            closing=row.how and Closing(row.how, row.reason, row.actor, row.closed),
        )
        for row in session.connection.execute(query.order_by(alerts.c.id.desc()).limit(limit))
    ]


def _evidence(stored: dict[str, Any]) -> AlertEvidence:
    parsed: dict[str, Any] = {
        "since": datetime.fromisoformat(stored["since"]),
        "tags": [TagLevel(**each) for each in stored["tags"]],
    }
    return AlertEvidence(**stored | parsed)


def read_alert(session: Session, alert_id: int) -> Alert:
    if 0 < alert_id < 2**31 and (found := select_alerts(session, alerts.c.id == alert_id)):
        return found[0]
    raise NotFound(f"There is no alert {alert_id}. `prompts monitor` lists the open ones.")


@operation(Role.EDITOR)
def open_alerts(session: Session, name: str | None = None) -> list[Alert]:
    """Of one prompt or of all, newest first."""
    return select_alerts(session, IS_OPEN, *([] if name is None else [alerts.c.name == check_name(name)]))


def add_alert(
    session: Session, place: tuple[str, str, int], signal: str, evidence: AlertEvidence, action: Action, note: str
) -> Alert:
    """`place` is the name, the label and the version."""
    values = dict(zip(("name", "label", "version"), place, strict=True))
    values |= {"signal": signal, "action": action, "note": note, "at": session.now}
    values["evidence"] = asdict(evidence) | {"since": evidence.since.isoformat()}
    return read_alert(session, session.connection.execute(alerts.insert().returning(alerts.c.id), values).scalar_one())


def close_alert(session: Session, alert: Alert, how: Ending, reason: str = "") -> None:
    values = {"alert_id": alert.id, "how": how, "reason": check_note(reason, "reason"), **session.signature}
    session.connection.execute(alert_closings.insert(), values)


def close_alerts_left_by(session: Session, name: str, label: str, stable: int | None, canary: int | None) -> None:
    """After a move, an alert stays open only if its version is still in the same place."""
    for alert in select_alerts(session, IS_OPEN, alerts.c.name == name, alerts.c.label == label):
        if alert.version != (canary if alert.evidence.rule == "canary" else stable):
            close_alert(session, alert, "moved")
