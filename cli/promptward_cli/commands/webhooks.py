"""Commands that manage webhooks."""

from typing import Annotated

import typer

from promptward.terminal import command, count, local_time, table
from promptward_cli import output
from promptward_cli.arguments import Json, open_registry
lazy from promptward_server.workers.signing import new_secret
lazy from promptward_server.workers.webhook_check import send_a_test

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Announce label moves and verdicts over HTTP.")

WebhookName = Annotated[str, typer.Argument(help="The webhook's name.", show_default=False)]


@app.command()
def add(
    name: WebhookName,
    url: Annotated[
        str | None,
        typer.Argument(help="It is stored. If it is a secret, set PROMPTS_WEBHOOK_<NAME>_URL for the workers instead."),
    ] = None,
    events: Annotated[
        list[str] | None,
        typer.Option("--event", metavar="TYPE", help="label.moved or promotion.decided. Default: every type."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Announce what happens from now on. Workers sign it with PROMPTS_WEBHOOK_<NAME>_SECRET."""
    hook = open_registry().add_webhook(name, url, events or [])
    lines = [
        f"Added {name}. Start every worker with:",
        f"  {hook.secret_variable}, which the receiver needs too; `prompts webhook secret` makes one",
        *([f"  {hook.url_variable}, the receiver's URL"] if hook.url_variable else []),
        f"Then run: {command('webhook', 'test', name)}",
    ]
    output.present(as_json, hook, "\n".join(lines))


@app.command()
def secret(as_json: Json = False) -> None:
    """Print a new signing secret. It is stored nowhere."""
    made = new_secret()
    output.present(as_json, {"secret": made}, made)


@app.command("list")
def list_(as_json: Json = False) -> None:
    """List the webhooks, and how many messages wait for each."""
    found = open_registry().list_webhooks()
    rows = (
        [
            each.name,
            each.url or f"${each.url_variable}",
            ", ".join(each.events) or "all",
            each.state,
            each.waiting,
            each.next_attempt and local_time(each.next_attempt),
        ]
        for each in found
    )
    output.present(as_json, found, lambda: table(["name", "url", "events", "state", "waiting", "next attempt"], rows))


@app.command()
def remove(name: WebhookName, as_json: Json = False) -> None:
    """Remove a webhook. Messages that wait for it are not sent."""
    unsent = open_registry().remove_webhook(name)
    text = f"Removed {name}." + f" {count(unsent, 'message')} will not be sent." * bool(unsent)
    output.present(as_json, {"name": name, "unsent": unsent}, text)


@app.command()
def resume(name: WebhookName, as_json: Json = False) -> None:
    """Announce what happens from now on to a webhook that an import, or HTTP 410, has paused."""
    resumed = open_registry().resume_webhook(name)
    text = f"Resumed {name}." if resumed else f"Nothing to do: {name} is not paused."
    output.present(as_json, {"name": name, "resumed": resumed}, text)


@app.command()
def test(name: WebhookName, as_json: Json = False) -> None:
    """Have a worker send a test message, after any that wait. Exits with 3 if one fails."""
    attempt = send_a_test(open_registry(), name)
    delivered = attempt.outcome == "delivered"
    text = f"{'Delivered' if delivered else 'Could not deliver'} {attempt.type} to {name}: {attempt.detail}"
    output.present(as_json, attempt, text)
    if not delivered:
        raise typer.Exit(output.WITHHELD)


@app.command()
def deliveries(
    name: Annotated[str | None, typer.Argument(help="Default: every webhook.", show_default=False)] = None,
    failed: Annotated[bool, typer.Option("--failed", help="Only the attempts that failed.")] = False,
    limit: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="How many to show.")] = 20,
    as_json: Json = False,
) -> None:
    """List the latest attempts, newest first."""
    found = open_registry().list_deliveries(name, failed, limit)
    header = ["when", "webhook", "message", "type", "attempt", "outcome", "detail"]
    rows = (
        [local_time(each.at), each.webhook, each.message, each.type, each.attempt, each.outcome, each.detail]
        for each in found
    )
    output.present(as_json, found, lambda: table(header, rows))
