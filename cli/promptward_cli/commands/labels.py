"""Commands that move labels without the gate, and that show how labels moved."""

from typing import Annotated

import typer

from promptward.content.names import PRODUCTION, optional_version
from promptward.errors import InvalidInput
from promptward.terminal import local_time, table
from promptward_cli import output
from promptward_cli.arguments import (
    Json,
    Label,
    Name,
    OptionalLabel,
    OptionalVersion,
    Reason,
    moment,
    open_registry,
)
lazy from promptward.store.labels import LabelEvent


def _change(event: LabelEvent) -> str:
    if event.canary_version:
        return f"v{event.to_version}, and v{event.canary_version} for {event.canary_percent:g}%"
    if event.action == "abort":
        return f"v{event.to_version} alone"
    return " -> ".join(f"v{version}" if version else "unset" for version in (event.from_version, event.to_version))


def moved(event: LabelEvent, registry: str) -> str:
    return f"{event.name} {event.label}: {_change(event)}\nRegistry: {registry}"


def rollback(
    name: Name,
    label: Label = PRODUCTION,
    from_: Annotated[
        str | None, typer.Option("--from", metavar="VERSION", help="Act only while this one is live.")
    ] = None,
    to: Annotated[str | None, typer.Option("--to", metavar="VERSION", help="An earlier holder of the label.")] = None,
    reason: Reason = "",
    as_json: Json = False,
) -> None:
    """Move a label back to the version that held it before. Again goes further back.

    During a canary, it just aborts that.
    """
    registry = open_registry()
    done = registry.rollback(name, label=label, from_version=from_, to_version=to, reason=reason)
    text = f"Nothing to do: {name} {label} is at v{done.version}."
    if done.event and done.event.action == "abort":
        text = f"Aborted the canary v{done.aborted} of {moved(done.event, registry.location)}"
    elif done.event:
        text = f"Rolled back {moved(done.event, registry.location)}"
        text += f"\nThe canary v{done.aborted} is aborted too." * bool(done.aborted)
    if done.unarchived:
        text += f"\nv{done.version} was archived, and is restored."
    if done.warnings:
        text += f"\nCheck your applications against v{done.version}: {'; '.join(done.warnings)}."
    output.present(as_json, {"name": name, "label": label, **vars(done), "registry": registry.location}, text)


def label(
    name: Name,
    label: Annotated[str, typer.Argument(help="An unprotected label, like staging.")],
    version: OptionalVersion = None,
    remove: Annotated[bool, typer.Option("--remove", help="Remove the label instead.")] = False,
    reason: Reason = "",
    as_json: Json = False,
) -> None:
    """Point an unprotected label at a version."""
    if remove == (version is not None):
        raise InvalidInput("Give either a version or --remove.")
    registry, number = open_registry(), optional_version(version)
    event = registry.set_label(name, label, number, reason)
    text = moved(event, registry.location) if event else f"Nothing to do: {name} {label} is at v{number}."
    data = {"name": name, "label": label, "version": number, "event": event, "registry": registry.location}
    output.present(as_json, data, text)


def protect(
    label: Annotated[str | None, typer.Argument(help="Without one, list the protected labels.")] = None,
    as_json: Json = False,
) -> None:
    """Make a label move only through the gate, for every prompt. This cannot be undone."""
    registry = open_registry()
    if label is not None:
        registry.protect(label)
    labels = registry.list_protected()
    output.present(as_json, labels, f"Protected in {registry.location}: {', '.join(labels)}")


def history(
    name: Name,
    label: OptionalLabel = None,
    at: Annotated[str | None, typer.Option(metavar="TIME", help="Show what was live then; local unless zoned.")] = None,
    as_json: Json = False,
) -> None:
    """Show every move of a prompt's labels: who, when, from, to and why."""
    registry = open_registry()
    if at is None:
        events, heading = registry.history(name, label), ""
    else:
        events = [event for event in registry.live_at(name, moment(at)) if label in (None, event.label)]
        heading = f"Live at {local_time(moment(at))}:\n"
    rows = (
        [
            local_time(event.at),
            event.label,
            event.action,
            f"v{event.to_version}" if at and not event.canary_version else _change(event),
            event.actor,
            event.run_id,
            " ".join([*(f"[accepted {each}]" for each in event.accepted), event.reason]),
        ]
        for event in events
    )
    header = ["when", "label", "action", "version", "who", "run", "why"]
    output.present(as_json, events, lambda: heading + (table(header, rows) if events else "No label."))
