"""Commands that move a whole registry."""

from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from promptward.content.names import PRODUCTION
from promptward.errors import InvalidInput
from promptward.terminal import command, count
from promptward_cli import output
from promptward_cli.arguments import Json, open_registry
lazy from promptward.client.snapshot import snapshot_of
lazy from promptward.files.streams import open_seekable, write_private
lazy from promptward.files.writing import write_text
lazy from promptward.store.export_format import OPENING

REGISTRY = "registry"


class ImportGroup(TyperGroup):
    """Load what `prompts export` wrote, as `prompts import FILE`, or bring prompts over from another tool."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """A bare word that names no file is more likely a misspelt command, and gets that error."""
        word = next((each for each in args if not each.startswith("--")), None)
        if word and word not in self.commands and (not word.isalpha() or Path(word).is_file()):
            args = [REGISTRY, *args]
        return super().parse_args(ctx, args)


def export(
    file: Annotated[Path | None, typer.Argument(help="Default: stdout.", show_default=False)] = None,
    snapshot: Annotated[bool, typer.Option("--snapshot", help="Only the labelled prompts, for a client.")] = False,
    labels: Annotated[
        list[str] | None, typer.Option("--label", "-l", help="A label for the snapshot. Default: production.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Write the whole registry for `prompts import`, or a snapshot to ship with an application."""
    file = None if str(file) == "-" else file
    if snapshot:
        _export_snapshot(file, labels or [PRODUCTION], as_json)
    elif labels:
        raise InvalidInput("--label goes with --snapshot.")
    else:
        _export_registry(file, as_json)


def _export_snapshot(file: Path | None, labels: list[str], as_json: bool) -> None:
    text = snapshot_of(registry := open_registry(), labels)
    if file is None:
        return output.write(text)
    write_text(file, text)
    data = {"registry": registry.location, "file": str(file), "labels": labels}
    return output.present(as_json, data, f"Wrote the prompts on {', '.join(labels)} to {file}.")


def _export_registry(file: Path | None, as_json: bool) -> None:
    registry = open_registry()
    with closing(registry.export()) as pieces:
        if file is None:
            for piece in pieces:
                output.write(piece.decode("latin-1"))
            return
        size = write_private(file, pieces, OPENING)
    text = f"Exported {registry.location} to {file} ({count(size, 'byte')})."
    output.present(as_json, {"registry": registry.location, "file": str(file), "bytes": size}, text)


def import_registry(
    file: Annotated[Path, typer.Argument(help="What `prompts export` wrote, or - for stdin.", show_default=False)],
    as_json: Json = False,
) -> None:
    """Load an export into an empty registry: all of it or none. `prompts import FILE` is short for this."""
    registry = open_registry()
    with open_seekable(file) as opened:
        imported = registry.import_export(opened)
    versions, runs = (count(imported.rows.get(f"{noun}s", 0), noun) for noun in ("version", "run"))
    lines = [
        f"Imported {count(sum(imported.rows.values()), 'row')}, with {versions} and {runs}, into {registry.location}.",
        *(f"Request {id_} was open, and is cancelled here. Promote again." for id_ in imported.cancelled_requests),
        *(
            f"The webhook {name} is paused here. To use it, run: {command('webhook', 'resume', name)}"
            for name in imported.paused_webhooks
        ),
        *(
            f"The export's token {name} is revoked here, where another has that name."
            for name in imported.revoked_tokens
        ),
    ]
    output.present(as_json, {"registry": registry.location, **vars(imported)}, "\n".join(lines))
