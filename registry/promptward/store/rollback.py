"""Moving a label back. It asks no model and no gate, so it must never move a label forward."""

from collections.abc import Sequence
from dataclasses import dataclass

from promptward.content.names import PRODUCTION, Kind, check_name, optional_version
from promptward.errors import Refused
from promptward.store.labels import LabelEvent, history, list_protected, move, no_such_label
from promptward.store.operation import Role, Session, operation
from promptward.store.versions import mark_archived, read_prompt


@dataclass(frozen=True)
class RolledBack:
    """`event` is None when there was nothing to do. `warnings` says what to know about the older version.

    `aborted` is the version of a canary that this ended.
    """

    version: int
    event: LabelEvent | None
    warnings: tuple[str, ...] = ()
    unarchived: bool = False
    aborted: int | None = None


@dataclass(frozen=True)
class Trail:
    """`held` is the way back, ending at the current version, which came with the event `arrival`.

    `undone` maps versions to their last rollback, or to the event that aborted their canary.
    """

    held: list[int]
    undone: dict[int, int]
    arrival: LabelEvent | None


def trail(events: Sequence[LabelEvent]) -> Trail:
    held: list[int] = []
    undone: dict[int, int] = {}
    arrival = canary = None
    for event in events:
        if canary and canary not in (event.canary_version, event.to_version):
            undone[canary] = event.id
        canary = event.canary_version
        if event.to_version in (None, event.from_version):
            continue
        assert event.to_version
        arrival = event
        if event.action != "rollback":
            held.append(event.to_version)
            continue
        while held[-1] != event.to_version:
            undone[held.pop()] = event.id
        # An earlier turn of the removed version is no way back to it.
        held = [version for version in held if version != event.from_version]
    return Trail(held, undone, arrival)


def last_undoing(session: Session, name: str, version: int, label: str) -> int:
    """The last event that rolled the version back or aborted it, on this label or a protected one. Else 0."""
    labels = {label, *list_protected.run(session)}
    return max(trail(history.run(session, name, each)).undone.get(version, 0) for each in labels)


@operation(Role.EDITOR, writes=True)
def rollback(
    session: Session,
    name: str,
    *,
    label: str = PRODUCTION,
    from_version: int | str | None = None,
    to_version: int | str | None = None,
    reason: str = "",
) -> RolledBack:
    """With `from_version` it acts only while that version is live, so two responders roll back once.

    During a canary it just aborts that, unless it is told to leave the stable version.
    """
    name, from_version, to_version = check_name(name), optional_version(from_version), optional_version(to_version)
    events = history.run(session, name, label)
    if not events or (current := events[-1].to_version) is None:
        raise no_such_label(session, name, label)
    for version in {from_version, to_version} - {None}:
        read_prompt(session, name, version)
    canary = events[-1].canary_version
    if canary and from_version in (None, canary) and to_version in (None, current):
        return RolledBack(current, move(session, name, events[-1].label, "abort", current, reason), aborted=canary)
    if from_version not in (None, current, canary) or to_version == current:
        return RolledBack(current, None)
    earlier = [version for version in trail(events).held if version != current]
    if to_version is not None and to_version not in earlier:
        once_held = any(event.to_version == to_version for event in events)
        why = "was rolled back, and returns only through the gate" if once_held else f"never held {label}"
        option = "" if label == PRODUCTION else f" --label {label}"
        raise Refused(f"{name} v{to_version} {why}. Run: prompts promote {name} v{to_version}{option}")
    if not earlier:
        raise Refused(f"{name} has no version before v{current} on {label} to go back to.")
    target = to_version or earlier[-1]
    warnings = read_prompt(session, name, target).breaks_callers_of(read_prompt(session, name, current))
    arrivals = {event.action for event in events if event.to_version == target}
    if "promote" not in arrivals and events[-1].label in list_protected.run(session):
        how = (
            "was imported with this label" if "import" in arrivals else "held this label before the label was protected"
        )
        warnings += (f"it {how}, and never passed its gate",)
    unarchived = bool(mark_archived(session, Kind.PROMPT, name, target, archived=False))
    event = move(session, name, events[-1].label, "rollback", target, reason)
    return RolledBack(target, event, warnings, unarchived, canary)
