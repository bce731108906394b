"""Commands that show how versions do in production, and that end canaries."""

from typing import Annotated

import typer

from promptward.content.names import PRODUCTION
from promptward.errors import InvalidInput, Refused
from promptward.terminal import a_few, command, local_time, table
from promptward_cli import output
from promptward_cli.arguments import Json, Label, OptionalName, Reason, VersionOption, open_registry
from promptward_cli.commands.evals import EnvFiles, load_environment
from promptward_cli.commands.labels import moved
lazy from promptward.monitoring.text import alert_lines, monitor_text
lazy from promptward.registry import Registry
lazy from promptward_evals.production.checking import check_outputs

canary = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="End a canary. `promote --canary` begins one.")


def monitor(
    name: OptionalName = None,
    days: Annotated[int, typer.Option(metavar="N", help="How many days to cover, in UTC, today included.")] = 30,
    version: VersionOption = None,
    tag: Annotated[str | None, typer.Option("--tag", metavar="TAG", help="Only the calls with this tag.")] = None,
    check: Annotated[
        bool, typer.Option("--check", help="First run the online checks that are waiting, as a worker would.")
    ] = False,
    env_files: EnvFiles = None,
    all_rows: Annotated[bool, typer.Option("--all", help="Show every day, tag and score.")] = False,
    as_json: Json = False,
) -> None:
    """Show quality, speed and cost by version, day and tag. Exits 1 while an alert is open.

    Without a name, list the open alerts of all prompts.
    """
    registry = open_registry()
    if name is None:
        if version or tag or check:
            raise InvalidInput("--version, --tag and --check need a prompt's name.")
        alerts = registry.open_alerts()
        text = "\n".join(line for each in alerts for line in alert_lines(each)) or "No alert is open."
        output.present(as_json, {"alerts": [each.to_json() for each in alerts]}, text)
        raise typer.Exit(output.REFUSED if alerts else 0)
    if check:
        load_environment(env_files)
        check_outputs(name, registry=registry)
    report = registry.read_monitor(name, days=days, version=version, tag=tag)
    data = vars(report) | {"alerts": [each.to_json() for each in report.alerts]}
    output.present(as_json, data, lambda: monitor_text(report, all_rows=all_rows, has_workers=registry.is_remote))
    raise typer.Exit(output.REFUSED if report.open_alerts else 0)


def dismiss(
    alert: Annotated[int, typer.Argument(help="Its number, as `monitor` shows it.")],
    reason: Reason = "",
    as_json: Json = False,
) -> None:
    """Close an alert whose change is expected. The version's own calls become the reference from here on."""
    closed = open_registry().dismiss_alert(alert, reason)
    output.present(as_json, closed.to_json(), f"Alert {closed.id} is closed: {closed.closing}.")


def _only_canary(registry: Registry, name: str | None, label: str) -> str:
    if name is not None:
        return name
    if not (names := [each.name for each in registry.list_canaries() if each.label == label]):
        raise Refused(f"No prompt has a canary on {label}.")
    if len(names) > 1:
        raise InvalidInput(f"Name the prompt: {a_few(names)} each have a canary.")
    return names[0]


@canary.command()
def finish(name: OptionalName = None, label: Label = PRODUCTION, reason: Reason = "", as_json: Json = False) -> None:
    """Give the canary every call. It passed the gate when it began."""
    registry = open_registry()
    event = registry.finish_canary(_only_canary(registry, name, label), label, reason)
    undo = command("rollback", event.name, "--from", f"v{event.to_version}", label=event.label)
    data = {"name": event.name, "label": label, "version": event.to_version, "event": event}
    output.present(
        as_json, data | {"registry": registry.location}, f"Promoted {moved(event, registry.location)}\nTo undo: {undo}"
    )


@canary.command()
def abort(name: OptionalName = None, label: Label = PRODUCTION, reason: Reason = "", as_json: Json = False) -> None:
    """Give the stable version every call again. The canary returns only through the gate, on new samples."""
    registry = open_registry()
    ended = registry.abort_canary(name := _only_canary(registry, name, label), label, reason)
    text = f"Nothing to do: {name} has no canary on {label}."
    if ended:
        text = f"Aborted the canary v{ended.canary_version} of {name} {label}: v{ended.to_version} alone"
        text += f"\nRegistry: {registry.location}"
    data = {"name": name, "label": label, "aborted": ended and ended.canary_version, "registry": registry.location}
    output.present(as_json, data, text)


@canary.command("list")
def list_(as_json: Json = False) -> None:
    """List the canaries that are running."""
    found = open_registry().list_canaries()
    rows = (
        [
            each.name,
            each.label,
            f"v{each.to_version}",
            f"v{each.canary_version}",
            f"{each.canary_percent:g}%",
            local_time(each.at),
        ]
        for each in found
    )
    header = ["name", "label", "stable", "canary", "share", "since"]
    output.present(as_json, found, lambda: table(header, rows) if found else "No canary is running.")
