"""Labels. A label is its last event, so it cannot disagree with its history."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import sqlalchemy as sa

from promptward.client.source import Served
from promptward.content.canary import Canary
from promptward.content.names import LATEST, PRODUCTION, Kind, check_label, check_name, check_note, optional_version
from promptward.errors import InvalidInput, NotFound, Refused
from promptward.store.inserts import insert_new
from promptward.store.monitoring.alerts import close_alerts_left_by
from promptward.store.operation import Role, Session, operation
from promptward.store.tables import label_events, protected_labels
from promptward.store.versions import is_archived, latest_number, read_prompt

Action = Literal["set", "remove", "promote", "rollback", "import", "canary", "abort"]

_LAST_EVENTS = sa.select(sa.func.max(label_events.c.id)).group_by(label_events.c.name, label_events.c.label)
# Every fetch runs it, and building a query takes longer than running it.
_LAST_OF_A_LABEL = (
    label_events.select()
    .where(label_events.c.name == sa.bindparam("name"), label_events.c.label == sa.bindparam("label"))
    .order_by(label_events.c.position.desc())
    .limit(1)
)


@dataclass(frozen=True)
class LabelEvent:
    """`position` counts this label's moves. `run_id` names the verdict behind a promotion or a canary.

    A `canary` event and an `abort` leave the label at its version. A canary lasts until the label's next event.
    """

    id: int
    name: str
    label: str
    position: int
    action: Action
    from_version: int | None
    to_version: int | None
    reason: str
    accepted: list[str]
    run_id: int | None
    actor: str
    at: datetime
    canary_version: int | None = None
    canary_percent: float | None = None


def last_event(session: Session, name: str, label: str) -> LabelEvent | None:
    row = session.connection.execute(_LAST_OF_A_LABEL, {"name": name, "label": label}).first()
    return LabelEvent(*row) if row else None


def holders_of(label: str) -> sa.Select[str, int]:
    """The name and version of each prompt that the label points at."""
    last = _LAST_EVENTS.where(label_events.c.label == label)
    return sa.select(label_events.c.name, label_events.c.to_version).where(label_events.c.id.in_(last))


def is_live(name: str | None = None, at: datetime | None = None) -> sa.ColumnElement[bool]:
    """The last event of each label that points at a version, now or at a past moment."""
    last = _LAST_EVENTS
    if name is not None:
        last = last.where(label_events.c.name == name)
    if at is not None:
        last = last.where(label_events.c.at <= at)
    return label_events.c.id.in_(last.correlate(None)) & label_events.c.to_version.is_not(None)


def live_events(session: Session, name: str | None = None, at: datetime | None = None) -> list[LabelEvent]:
    query = label_events.select().where(is_live(name, at)).order_by(label_events.c.label)
    return [LabelEvent(*row) for row in session.connection.execute(query)]


def move(
    session: Session,
    name: str,
    label: str,
    action: Action,
    to_version: int | None,
    reason: str,
    *,
    run_id: int | None = None,
    accepted: Sequence[str] = (),
    canary: tuple[int, float] | tuple[None, None] = (None, None),
) -> LabelEvent:
    """Not an operation: each caller first proves that its kind of move is allowed."""
    last = last_event(session, name, label)
    values = {
        "name": name,
        "label": label,
        "position": last.position + 1 if last else 1,
        "action": action,
        "from_version": last.to_version if last else None,
        "to_version": to_version,
        "reason": check_note(reason, "reason"),
        "accepted": list(accepted),
        "run_id": run_id,
        "actor": session.actor.name,
        # A machine with a slow clock must not put a move before the one that it follows.
        "at": max(session.now, last.at) if last else session.now,
        "canary_version": canary[0],
        "canary_percent": canary[1],
    }
    event = LabelEvent(*session.connection.execute(label_events.insert().returning(*label_events.c), values).one())
    close_alerts_left_by(session, name, label, to_version, event.canary_version)
    return event


def canary_of(session: Session, event: LabelEvent) -> Canary | None:
    if not (event.canary_version and event.canary_percent):
        return None
    return Canary(read_prompt(session, event.name, event.canary_version), event.canary_percent)


def no_such_label(session: Session, name: str, label: str) -> NotFound:
    latest = latest_number(session, Kind.PROMPT, name)
    live = ", ".join(event.label for event in live_events(session, name))
    if label == PRODUCTION:
        return NotFound(f"{name} has no production version yet. Run: prompts promote {name} v{latest}")
    return NotFound(f"{name} has no label {label!r}." + (f" It has: {live}." if live else ""))


@operation(Role.APP)
def fetch(session: Session, name: str, *, label: str | None = None, version: int | None = None) -> Served:
    """By version, else by label. The default label is `production`, and `latest` means the newest version."""
    name = check_name(name)
    if version is not None and label is not None:
        raise InvalidInput("Ask for a label or a version, not both.")
    if version is not None or label == LATEST:
        return Served(read_prompt(session, name, version), None)
    label = check_label(PRODUCTION if label is None else label)
    event = last_event(session, name, label)
    if event is None or event.to_version is None:
        raise no_such_label(session, name, label)
    return Served(read_prompt(session, name, event.to_version), event.id, canary_of(session, event))


@operation(Role.EDITOR)
def list_protected(session: Session) -> list[str]:
    return sorted({PRODUCTION, *session.connection.scalars(sa.select(protected_labels.c.label))})


@operation(Role.ADMIN, creates=True)
def protect(session: Session, label: str) -> None:
    """For every prompt, and for good."""
    insert_new(session.connection, protected_labels, [{"label": check_label(label), **session.signature}])


def check_not_archived(session: Session, name: str, version: int) -> None:
    if is_archived(session, name, version):
        raise Refused(f"{name} v{version} is archived. Run: prompts unarchive {name} v{version}")


@operation(Role.EDITOR, writes=True)
def set_label(
    session: Session, name: str, label: str, version: int | str | None, reason: str = ""
) -> LabelEvent | None:
    """Points an unprotected label at a version, or removes it. Returns None when it is already there."""
    name, label, version = check_name(name), check_label(label), optional_version(version)
    if version is not None:
        read_prompt(session, name, version)
    if label in list_protected.run(session):
        option = "" if label == PRODUCTION else f" --label {label}"
        advice = f"prompts rollback {name}" if version is None else f"prompts promote {name} v{version}"
        raise Refused(f"{label} is protected: it moves only through the gate, or back. Run: {advice}{option}")
    last = last_event(session, name, label)
    current = last.to_version if last else None
    if version is None and current is None:
        raise no_such_label(session, name, label)
    if version == current and not (last and last.canary_version):
        return None
    if version is not None:
        check_not_archived(session, name, version)
    action: Action = "abort" if version == current else "remove" if version is None else "set"
    return move(session, name, label, action, version, reason)


@operation(Role.EDITOR)
def history(session: Session, name: str, label: str | None = None) -> list[LabelEvent]:
    """Oldest first."""
    name = check_name(name)
    latest_number(session, Kind.PROMPT, name)
    query = label_events.select().where(label_events.c.name == name).order_by(label_events.c.id)
    if label is not None:
        query = query.where(label_events.c.label == check_label(label))
    return [LabelEvent(*row) for row in session.connection.execute(query)]


@operation(Role.EDITOR)
def live_at(session: Session, name: str, at: datetime) -> list[LabelEvent]:
    """For each label that pointed at a version at that moment, the move that put it there."""
    name = check_name(name)
    latest_number(session, Kind.PROMPT, name)
    return live_events(session, name, at)
