"""Arguments and options that several commands share."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from promptward.content.names import Kind
from promptward.errors import InvalidInput, PromptwardError
from promptward.files import names_a_file
lazy from promptward.files.drafts import read_prompt
lazy from promptward.project import refuse_other_projects
lazy from promptward.registry import Registry


def open_registry(*to_store: Path) -> Registry:
    refuse_other_projects(to_store)
    return Registry()


def _complete_name(incomplete: str) -> list[str]:
    try:
        return [each.name for each in open_registry().list_names() if each.name.startswith(incomplete)]
    except PromptwardError:
        return []


def _complete_version(context: typer.Context, incomplete: str) -> list[str]:
    try:
        versions = open_registry().list_versions(context.params.get("name") or "")
    except PromptwardError:
        return []
    return [word for word in (f"v{each.version}" for each in versions) if word.startswith(incomplete)]


def name_and_versions(registry: Registry, name: str, *versions: str | None) -> tuple[str, list[str]]:
    """A working file may stand in for the name, and is then the first version."""
    given = [each for each in versions if each is not None]
    if not (names_a_file(name) and Path(name).is_file()):
        return name, given
    return read_prompt(name, registry.read_content).name, [name, *given]


def named_values(pairs: list[str] | None) -> dict[str, str]:
    values = {}
    for pair in pairs or ():
        key, equals, values[key] = pair.partition("=")
        if not equals:
            raise InvalidInput(f"--var takes NAME=TEXT, not {pair!r}.")
    return values


def moment(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text.strip()).astimezone()
    except ValueError, OverflowError:
        raise InvalidInput(f"{text!r} is not a time. Write it like 2027-01-31T14:05, with an optional zone.") from None


_NAME = typer.Argument(help="The prompt's name.", autocompletion=_complete_name, show_default=False)
_VERSION = typer.Argument(help="A version, like v7.", autocompletion=_complete_version, show_default=False)
_REFERENCE = typer.Argument(help="A version, a label or a working file.", autocompletion=_complete_version)

Name = Annotated[str, _NAME]
OptionalName = Annotated[str | None, _NAME]
Version = Annotated[str, _VERSION]
OptionalVersion = Annotated[str | None, _VERSION]
VersionOption = Annotated[str | None, typer.Option("--version", metavar="VERSION", help="Only this version's calls.")]
Reference = Annotated[str | None, _REFERENCE]
References = Annotated[list[str] | None, _REFERENCE]
Label = Annotated[str, typer.Option("--label", "-l", help="The label to move.")]
OptionalLabel = Annotated[str | None, typer.Option("--label", "-l", help="The label to read.")]
OfKind = Annotated[Kind, typer.Option("--kind", help="What the name refers to.")]
Reason = Annotated[str, typer.Option("--reason", help="Why, for the history.", show_default=False)]
Message = Annotated[
    str, typer.Option("--message", "-m", help="What changed, kept with the version.", show_default=False)
]
SuiteFile = Annotated[str, typer.Argument(metavar="FILE|NAME", help="A suite file, or its prompt's name.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
AllRows = Annotated[bool, typer.Option("--all", help="Show every row of a matrix, however many pass.")]
