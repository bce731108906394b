"""The command that compares two versions."""

from contextlib import suppress
from typing import Any

from promptward.content.names import LATEST, PRODUCTION, Kind, optional_version
from promptward.errors import InvalidInput, NotFound
from promptward.files import names_a_file
from promptward_cli import output
from promptward_cli.arguments import Json, Name, OfKind, Reference, name_and_versions, open_registry
lazy from promptward.content.diff import difference_text, differences
lazy from promptward.files.drafts import DraftFiles
lazy from promptward.registry import Registry

_Side = tuple[int | None, dict[str, Any]]


def diff(
    name: Name, old: Reference = None, new: Reference = None, kind: OfKind = Kind.PROMPT, as_json: Json = False
) -> None:
    """Compare text, tools and parameters. One version alone, by default the latest, is compared with production."""
    if kind == Kind.SUITE:
        raise InvalidInput("Run: prompts suite diff FILE")
    registry = open_registry()
    name, given = name_and_versions(registry, name, old, new)
    if len(given) > 2:
        raise InvalidInput("Give at most two versions or files.")
    after = _side(registry, kind, name, given[-1] if given else LATEST)
    before = (
        _side(registry, kind, name, given[0]) if len(given) == 2 else _starting_point(registry, kind, name, after[0])
    )
    changes = differences(before[1], after[1])
    title = f"{name} " + " -> ".join(f"v{version}" if version else "working file" for version, _ in (before, after))
    data = {"name": name, "from": before[0], "to": after[0], "changes": changes}
    output.present(
        as_json, data, "\n".join([title, *(map(difference_text, changes) if changes else ["No difference."])])
    )


def _starting_point(registry: Registry, kind: Kind, name: str, version: int | None) -> _Side:
    """Production, or without one the version before."""
    if kind == Kind.PROMPT:
        with suppress(NotFound):
            return _side(registry, kind, name, PRODUCTION)
    return _side(registry, kind, name, str(max(version - 1, 1)) if version else LATEST)


def _side(registry: Registry, kind: Kind, name: str, which: str) -> _Side:
    if kind == Kind.PROMPT:
        prompt = registry.find_prompt(name, which)
        return prompt.version, prompt.body()
    if names_a_file(which):
        content = DraftFiles([which], registry.read_content).given[0]
        if (content.kind, content.name) != (kind, name):
            raise InvalidInput(f"{which} holds the {content.kind} {content.name!r}, not the {kind} {name!r}.")
    else:
        content = registry.read_content(kind, name, None if which == LATEST else optional_version(which))
    return content.version, content.body
