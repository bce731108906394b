"""Commands that store and read versions."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from promptward.content.names import LATEST, Kind
from promptward.content.prompt import Prompt
from promptward.errors import InvalidInput, NoRegistry
from promptward.terminal import command, local_time, printable, table
from promptward_cli import output
from promptward_cli.arguments import (
    Json,
    Message,
    Name,
    OfKind,
    OptionalLabel,
    OptionalName,
    OptionalVersion,
    Reference,
    name_and_versions,
    named_values,
    open_registry,
)
lazy from promptward.content.diff import message_lines
lazy from promptward.files.reading import read_document
lazy from promptward.registry import Registry
lazy from promptward.store.catalogue import Listing


def push(
    files: Annotated[list[Path], typer.Argument(help="Prompt, tool or fragment files, or folders of them.")],
    message: Message = "",
    supersede: Annotated[
        bool, typer.Option("--supersede", help="Push even if a file lacks edits that were saved in the web pages.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Store files as new versions. Content that is already stored keeps its version."""
    pushed = open_registry(*files).push_files(*files, message=message, supersede=supersede)
    prompts = [each for each in pushed if each.kind == Kind.PROMPT]
    for each in pushed:
        if prompts and each.new and each.kind != Kind.PROMPT:
            output.note(f"Also pushed the {each.kind} {each.name} v{each.version}.")
        elif not each.new and (each.kind == Kind.PROMPT or not prompts):
            output.note(f"{each.name} v{each.version} already has this content{', and is archived' * each.archived}.")
        if each.behind:
            pull = "" if each.new else f" To bring them into the file: {command('pull', each.name)}"
            output.note(f"It lacks the edits of {each.name} v{each.behind}, which was saved in the web pages.{pull}")
    output.present(as_json, pushed, "\n".join(f"{each.name} v{each.version}" for each in prompts or pushed))


def pull(
    name: Name,
    version: Annotated[str, typer.Argument(help="A version or a label.")] = LATEST,
    file: Annotated[Path | None, typer.Option(help="Default: the prompt's file under prompts/.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Drop edits in the file that no version holds.")] = False,
    as_json: Json = False,
) -> None:
    """Write a version, such as one saved in the web pages, into the prompt's file. Comments are kept."""
    pulled = open_registry(*filter(None, [file])).pull(name, version, file=file, force=force)
    for each in pulled.pinned:
        output.note(f"{each} differs from what v{pulled.version} holds, so the prompt's file pins that version.")
    which = f"{pulled.name} v{pulled.version}"
    output.present(
        as_json, pulled, f"Wrote {which} to {pulled.file}." if pulled.changed else f"{pulled.file} is {which} already."
    )


def _find(name: str, version: str | None, label: str | None) -> Prompt:
    registry = open_registry()
    name, given = name_and_versions(registry, name, version)
    if len(given) + (label is not None) > 1:
        raise InvalidInput("Give a version, a file or --label, not two of them.")
    return registry.find_prompt(name, given[0]) if given else registry.fetch(name, label=label).prompt


def _messages_text(messages: Sequence[dict[str, Any]]) -> str:
    return "\n\n".join("\n".join(message_lines(message)) for message in messages)


def get(name: Name, version: Reference = None, label: OptionalLabel = None, as_json: Json = False) -> None:
    """Print a prompt. The default is the version on production."""
    prompt = _find(name, version, label)
    facts = {
        "digest": prompt.digest,
        "model": prompt.model,
        "params": prompt.params and json.dumps(prompt.params, ensure_ascii=False),
        "tools": ", ".join(f"{tool.name}@v{tool.version}" if tool.version else tool.name for tool in prompt.tools),
        "response_format": prompt.response_format and json.dumps(prompt.response_format, ensure_ascii=False),
        "variables": ", ".join([*prompt.variables, *(f"{each} (optional)" for each in prompt.optional_variables)]),
    }
    lines = [str(prompt), *(f"{key}: {fact}" for key, fact in facts.items() if fact), ""]
    output.present(
        as_json, prompt.to_json(), "\n".join([*lines, prompt.template or _messages_text(prompt.messages or ())])
    )


def render(
    name: Name,
    version: Reference = None,
    label: OptionalLabel = None,
    pairs: Annotated[list[str] | None, typer.Option("--var", metavar="NAME=TEXT", help="A variable's value.")] = None,
    file: Annotated[
        Path | None, typer.Option("--vars", help="A YAML or JSON file of values, which may be lists or messages.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Print a prompt with its variables filled in."""
    request = _find(name, version, label).render(_values(pairs or [], file))
    if request.text is not None and not as_json and not sys.stdout.isatty():
        # Piped to another program, the text must be exactly what a model would get.
        return output.write(request.text + "\n" * (not request.text.endswith("\n")))
    data = request.to_openai() | ({} if request.text is None else {"text": request.text})
    return output.present(as_json, data, printable(request.text or _messages_text(request.messages)))


def _values(pairs: list[str], file: Path | None) -> dict[str, Any]:
    values = {}
    if file:
        document = read_document(file)
        if not isinstance(values := document.value, dict):
            raise InvalidInput(f"{file} should map variable names to values.")
        with document.locating():
            document.refuse_respelt(values)
    return values | named_values(pairs)


def list_(
    name: OptionalName = None,
    kind: OfKind = Kind.PROMPT,
    archived: Annotated[bool, typer.Option("--archived", help="Include what is archived.")] = False,
    as_json: Json = False,
) -> None:
    """List the prompts and their labels, or the versions of one."""
    registry = open_registry()
    if name is not None:
        versions = registry.list_versions(name, kind, archived=archived)
        rows = (
            [
                f"v{each.version}",
                ", ".join(each.labels + ["(archived)"] * each.archived),
                local_time(each.at),
                each.author,
                each.digest[:12],
                each.message,
            ]
            for each in versions
        )
        header = ["version", "labels", "pushed", "author", "digest", "message"]
        return output.present(as_json, versions, lambda: table(header, rows))
    try:
        listings = registry.list_names(kind, archived=archived)
    except NoRegistry as error:
        output.note(str(error))
        listings = []
    return output.present(as_json, listings, lambda: _names_table(registry, listings, kind))


def _names_table(registry: Registry, listings: list[Listing], kind: Kind) -> str:
    running = registry.list_canaries() if listings and kind == Kind.PROMPT else ()
    canaries = {(e.name, e.label): f" (canary v{e.canary_version} at {e.canary_percent:g}%)" for e in running}

    def labels(listing: Listing) -> str:
        held = listing.labels.items()
        return ", ".join(f"{label}=v{version}{canaries.get((listing.name, label), '')}" for label, version in held)

    return table(["name", "latest", "labels"], ([each.name, f"v{each.latest}", labels(each)] for each in listings))


def _set_archived(name: str, version: str | None, kind: Kind, archived: bool, as_json: bool) -> None:
    changed = open_registry().archive(name, version, kind, archived=archived)
    text = f"{'Archived' if archived else 'Restored'} {name} {', '.join(f'v{each}' for each in changed)}."
    output.present(
        as_json, {"name": name, "archived": archived, "versions": changed}, text if changed else "Nothing to do."
    )


def archive(name: Name, version: OptionalVersion = None, kind: OfKind = Kind.PROMPT, as_json: Json = False) -> None:
    """Hide a version, or all of them, from lists and from promotion. A live version is refused."""
    _set_archived(name, version, kind, True, as_json)


def unarchive(name: Name, version: OptionalVersion = None, kind: OfKind = Kind.PROMPT, as_json: Json = False) -> None:
    """Bring back what was archived."""
    _set_archived(name, version, kind, False, as_json)
