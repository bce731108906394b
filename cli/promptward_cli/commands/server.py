"""Commands that run a server and its workers, and that manage its tokens."""

import os
import re
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from pathlib import Path
from typing import Annotated
lazy import asyncio
lazy import logging

import typer

from promptward.errors import InvalidInput
from promptward.terminal import local_time, table
from promptward_cli import output
from promptward_cli.arguments import Json, moment, open_registry
from promptward_cli.commands.evals import EnvFiles, load_environment
lazy from promptward_server.opening import open_pages
lazy from promptward_server.workers.worker import Worker

tokens = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Manage a server's tokens.")

_SPAN = re.compile(r"(\d{1,5})\s*([smhd])")
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}

Project = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Where targets and watched files are. Default: the current project.")
]
CallsPerProvider = Annotated[
    int,
    typer.Option(min=1, max=10_000, metavar="N", help="The most calls in flight to one provider, from all workers."),
]
TokenName = Annotated[str, typer.Argument(help="Who holds it. The history shows this name.")]


class RoleChoice(StrEnum):
    APP = "app"
    EDITOR = "editor"
    REVIEWER = "reviewer"
    ADMIN = "admin"


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65_535, metavar="N", help="0 takes any free one.")] = 8420,
    with_worker: Annotated[bool, typer.Option("--worker/--no-worker", help="Run a worker as a child process.")] = True,
    project: Project = None,
    calls_per_provider: CallsPerProvider = 64,
    env_files: EnvFiles = None,
) -> None:
    """Serve the API and the web pages, until a signal. The first start prints an admin's token."""
    from promptward_server.serving import serve

    load_environment(env_files)
    _log_to_stderr()
    options = [f"--calls-per-provider={calls_per_provider}", f"--project={_folder(project)}"]
    serve(open_registry(), host, port, options if with_worker else None, lambda line: output.write(f"{line}\n"))


def ui(
    port: Annotated[int, typer.Option(min=0, max=65_535, metavar="N", help="0 takes any free one.")] = 0,
    browser: Annotated[bool, typer.Option("--open/--no-open", help="Open a browser.")] = True,
    env_files: EnvFiles = None,
) -> None:
    """Open the web pages, signed in. On a database it serves them to this machine, until a signal."""
    load_environment(env_files)
    _log_to_stderr()
    open_pages(open_registry(), port, browser, lambda line: output.write(f"{line}\n"))


def worker(
    project: Project = None,
    calls_per_provider: CallsPerProvider = 64,
    env_files: EnvFiles = None,
    until_stdin_closes: Annotated[bool, typer.Option("--until-stdin-closes", hidden=True)] = False,
    local: Annotated[bool, typer.Option("--local", hidden=True)] = False,
) -> None:
    """Run the promotions that a server is asked for. It needs the database's URL and the models' keys."""
    load_environment(env_files)
    _log_to_stderr()
    os.chdir(_folder(project))
    running = Worker(open_registry(), calls_per_provider, "local" if local else "worker")
    asyncio.run(running.run_until_a_signal(output.note, or_stdin_closes=until_stdin_closes))


def _folder(project: Path | None) -> Path:
    if project and not project.is_dir():
        raise InvalidInput(f"{project} is not a folder.")
    return (project or Path()).absolute()


def _log_to_stderr() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("promptward").setLevel(logging.INFO)


@tokens.command()
def create(
    name: TokenName,
    role: Annotated[RoleChoice, typer.Option(help="What it may do.", case_sensitive=False)],
    expires: Annotated[str | None, typer.Option(metavar="WHEN", help="Like 30d, 12h or 2027-06-30.")] = None,
    as_json: Json = False,
) -> None:
    """Print a new token. It is stored hashed, so it cannot be shown again."""
    until = None
    if expires is not None:
        span = _SPAN.fullmatch(expires.strip().lower())
        until = datetime.now(UTC) + timedelta(**{_UNITS[span[2]]: int(span[1])}) if span else moment(expires)
    token = open_registry().create_token(name, role.value, until)
    output.present(as_json, {"name": name, "role": role, "expires": until, "token": token}, token)


@tokens.command("list")
def list_(as_json: Json = False) -> None:
    """List the tokens' names, roles and states."""
    found, now = open_registry().list_tokens(), datetime.now(UTC)
    rows = (
        [
            each.name,
            each.role,
            "active" if each.works_at(now) else "revoked" if each.revoked else "expired",
            each.expires and local_time(each.expires),
            local_time(each.at),
            each.actor,
        ]
        for each in found
    )
    output.present(as_json, found, lambda: table(["name", "role", "state", "expires", "created", "by"], rows))


@tokens.command()
def revoke(name: TokenName, as_json: Json = False) -> None:
    """Stop a token from working, for good."""
    revoked = open_registry().revoke_token(name)
    text = f"Revoked {name}." if revoked else f"Nothing to do: {name} no longer works."
    output.present(as_json, {"name": name, "revoked": revoked}, text)
