"""Versions and labels that come from another tool."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from promptward.content.draft import Draft
from promptward.content.names import Kind, check_label, check_name, check_note
from promptward.errors import InvalidInput, Refused
from promptward.store.labels import check_not_archived, last_event, list_protected, live_events, move
from promptward.store.operation import Role, Session, operation
from promptward.store.versions import push
from promptward.terminal import command

_EPOCH = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True)
class SourceVersion:
    """`document` has the keys of a prompt file, and each of `tools` those of a tool file."""

    number: int
    document: dict[str, Any]
    tools: dict[str, dict[str, Any]] = field(default_factory=dict)
    message: str = ""
    author: str = ""
    at: datetime | None = None

    def drafts(self, name: str) -> list[Draft]:
        """The prompt's is last."""
        tools = [Draft(Kind.TOOL, tool, document) for tool, document in self.tools.items()]
        return [*tools, Draft(Kind.PROMPT, name, self.document)]


@dataclass(frozen=True)
class ImportedVersion:
    """`renumbered` says why `version` is not `source_version`."""

    source_version: int
    version: int
    new: bool
    renumbered: str | None


@dataclass(frozen=True)
class ImportedLabel:
    """`skipped` says why the label here does not follow the source's."""

    label: str
    version: int | None
    moved: bool = False
    skipped: str | None = None


@dataclass(frozen=True)
class Imported:
    versions: list[ImportedVersion]
    labels: list[ImportedLabel]


@operation(Role.ADMIN, creates=True)
def import_prompt(
    session: Session,
    name: str,
    source: str,
    versions: Sequence[SourceVersion],
    labels: Mapping[str, int],
    *,
    dry_run: bool = False,
) -> Imported:
    """Adds the versions that are new, and sets the labels, which give the source's version numbers.

    A protected label is set only if the prompt never had it. Another follows `source` until it is moved here.
    """
    name, reason = check_name(name), check_note(f"imported from {source}", "source")
    if len({each.number for each in versions}) < len(versions):
        raise InvalidInput(f"Two versions of {name} have the same number.")
    with session.connection.begin_nested() as attempt:
        stored = _add_versions(session, name, sorted(versions, key=lambda each: each.number))
        numbers = {each.source_version: each.version for each in stored}
        followed = [_follow(session, name, label, numbers.get(labels[label]), reason) for label in sorted(labels)]
        followed += [
            ImportedLabel(event.label, None, skipped=f"It is gone from the source, and stays at v{event.to_version}.")
            for event in live_events(session, name)
            if (event.action, event.reason) == ("import", reason) and event.label not in labels
        ]
        if dry_run:
            attempt.rollback()
    return Imported(stored, followed)


def _add_versions(session: Session, name: str, versions: Sequence[SourceVersion]) -> list[ImportedVersion]:
    stored: list[ImportedVersion] = []
    first_with: dict[int, int] = {}
    for position, each in enumerate(versions, 1):
        pushed = push.run(_as_its_author(session, each), each.drafts(name), each.message, supersede=True)[-1]
        twin = first_with.setdefault(pushed.version, each.number)
        if pushed.version == each.number:
            why = None
        elif twin != each.number:
            why = f"it has the same content as the source's v{twin}"
        elif pushed.version != len(first_with):
            why = "the name has other versions here"
        else:
            why = "earlier numbers are missing" if position < each.number else "earlier versions are identical"
        stored.append(ImportedVersion(each.number, pushed.version, pushed.new, why))
    return stored


def _as_its_author(session: Session, version: SourceVersion) -> Session:
    author, at = check_note(version.author, "author") or session.actor.name, version.at
    known = at if at and at.tzinfo and _EPOCH < at < session.now else session.now
    return Session(session.connection, replace(session.actor, name=author), known)


def _follow(session: Session, name: str, label: str, version: int | None, reason: str) -> ImportedLabel:
    try:
        label = check_label(label)
        if version is None:
            raise Refused("Its version was not imported.")
        last = last_event(session, name, label)
        if last and last.to_version == version:
            return ImportedLabel(label, version)
        check_not_archived(session, name, version)
        if last and label in list_protected.run(session):
            promote = command("promote", name, f"v{version}", label=label)
            raise Refused(f"It is protected, and has been set here before. Run: {promote}")
        if last and (last.action, last.reason) != ("import", reason):
            raise Refused(f"It was last moved here. Run: {command('label', name, label, f'v{version}')}")
    except (InvalidInput, Refused) as error:
        return ImportedLabel(label, version, skipped=str(error))
    move(session, name, label, "import", version, reason)
    return ImportedLabel(label, version, moved=True)
