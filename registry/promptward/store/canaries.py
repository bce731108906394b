"""Ending a canary. Only a promotion begins one."""

from promptward.content.names import PRODUCTION
from promptward.errors import Refused
from promptward.store.labels import LabelEvent, history, is_live, move
from promptward.store.operation import Role, Session, operation
from promptward.store.rollback import last_undoing
from promptward.store.tables import label_events
from promptward.terminal import command
lazy from promptward.store.runs import read_run
lazy from promptward.store.suites import current_approval


@operation(Role.EDITOR)
def list_canaries(session: Session) -> list[LabelEvent]:
    """For each, the event that began it, or last changed its share."""
    query = label_events.select().where(label_events.c.canary_version.is_not(None), is_live())
    events = (LabelEvent(*row) for row in session.connection.execute(query))
    return sorted(events, key=lambda event: (event.name, event.label))


def _canary(session: Session, name: str, label: str) -> LabelEvent | None:
    return next((event for event in history.run(session, name, label)[-1:] if event.canary_version), None)


@operation(Role.EDITOR, writes=True)
def finish_canary(session: Session, name: str, label: str = PRODUCTION, reason: str = "") -> LabelEvent:
    """Gives the canary the label, on the verdict that began it. Any move of the label since would have aborted it."""
    if not (begun := _canary(session, name, label)):
        last = history.run(session, name, label)[-1:]
        why = f" The last was aborted by {last[0].actor}." if last and last[0].action == "abort" else ""
        raise Refused(f"{name} has no canary on {label}.{why} See: {command('history', name)}")
    assert begun.run_id and begun.canary_version
    name, version, approval = begun.name, begun.canary_version, current_approval.run(session, name)
    again = f"so it must pass again. Run: {command('promote', name, f'v{version}', label=label)}"
    if approval and approval.version != read_run.run(session, begun.run_id).suite_version:
        raise Refused(f"Suite v{approval.version} was approved after {name} v{version} passed the gate, {again}")
    if last_undoing(session, name, version, begun.label) > begun.id:
        raise Refused(f"{name} v{version} was rolled back or aborted on another label since it passed, {again}")
    return move(
        session,
        name,
        begun.label,
        "promote",
        version,
        reason or begun.reason,
        run_id=begun.run_id,
        accepted=begun.accepted,
    )


@operation(Role.EDITOR, writes=True)
def abort_canary(session: Session, name: str, label: str = PRODUCTION, reason: str = "") -> LabelEvent | None:
    """Returns the canary's last event, or None if there is none. Unlike a rollback, it never moves the label."""
    if begun := _canary(session, name, label):
        move(session, begun.name, begun.label, "abort", begun.to_version, reason)
    return begun
