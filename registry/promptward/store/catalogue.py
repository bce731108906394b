"""Listing versions, and archiving those that should no longer be listed."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from promptward.content.names import LATEST, Kind, check_label, check_name, optional_version
from promptward.content.prompt import Prompt
from promptward.errors import InvalidInput, Refused
from promptward.store.labels import holders_of, is_live, live_events
from promptward.store.operation import Role, Session, operation
from promptward.store.superseding import EDITED_FROM
from promptward.store.tables import approvals, label_events, versions
from promptward.store.versions import IS_ARCHIVED, latest_number, mark_archived, named, read_content, read_prompt

APPROVED = "approved"


@dataclass(frozen=True)
class Listing:
    """A suite's approved version appears as the label `approved`."""

    name: str
    latest: int
    labels: dict[str, int]


@dataclass(frozen=True)
class VersionInfo:
    """One that was saved in the web pages has the version that it was `edited_from`, or 0."""

    version: int
    digest: str
    author: str
    at: datetime
    message: str
    archived: bool
    labels: list[str]
    edited_from: int | None = None


@dataclass(frozen=True)
class Search:
    """A prompt is found if one of its versions meets every condition. The times are of the version's creation."""

    name: str | None = None
    label: str | None = None
    version: int | None = None
    since: datetime | None = None
    before: datetime | None = None

    def conditions(self) -> Iterator[sa.ColumnElement[bool]]:
        listed = (versions.c.kind == str(Kind.PROMPT)) & ~IS_ARCHIVED
        yield listed
        if self.name is not None:
            yield versions.c.name == check_name(self.name)
        if self.label is not None:
            newest = sa.select(versions.c.name, sa.func.max(versions.c.number)).where(listed).group_by(versions.c.name)
            holders = newest if self.label == LATEST else holders_of(check_label(self.label))
            yield sa.tuple_(versions.c.name, versions.c.number).in_(holders)
        if self.version is not None:
            yield versions.c.number == self.version
        if self.since is not None:
            yield versions.c.at >= self.since
        if self.before is not None:
            yield versions.c.at < self.before


@dataclass(frozen=True)
class Found:
    """`versions` is all that are not archived, newest first, and `matches` is those that the search found."""

    latest: Prompt
    versions: list[VersionInfo]
    matches: list[VersionInfo]


def _labels(session: Session, kind: Kind, name: str | None = None) -> defaultdict[str, dict[str, int]]:
    labels: defaultdict[str, dict[str, int]] = defaultdict(dict)
    if kind == Kind.PROMPT:
        query = sa.select(*label_events.c["name", "label", "to_version"]).where(is_live(name))
        for owner, label, version in session.connection.execute(query.order_by(label_events.c.label)).all():
            labels[owner][label] = version
    elif kind == Kind.SUITE:
        for row in session.connection.execute(approvals.select().order_by(approvals.c.id)):
            labels[row.name][APPROVED] = row.version
    return labels


@operation(Role.EDITOR)
def list_names(session: Session, kind: Kind = Kind.PROMPT, *, archived: bool = False) -> list[Listing]:
    query = sa.select(versions.c.name, sa.func.max(versions.c.number)).where(versions.c.kind == str(kind))
    if not archived:
        query = query.where(~IS_ARCHIVED)
    labels = _labels(session, kind)
    # Sorted here, because the two databases collate differently.
    rows = sorted(map(tuple, session.connection.execute(query.group_by(versions.c.name)).all()))
    return [Listing(name, latest, labels[name]) for name, latest in rows]


@operation(Role.EDITOR)
def list_versions(
    session: Session,
    name: str,
    kind: Kind = Kind.PROMPT,
    *,
    archived: bool = False,
    most: int | None = None,
    up_to: int | None = None,
) -> list[VersionInfo]:
    """Newest first."""
    name = check_name(name)
    latest_number(session, kind, name)
    labels = defaultdict(list)
    for label, version in _labels(session, kind, name)[name].items():
        labels[version].append(label)
    query = sa.select(*versions.c["number", "digest", "actor", "at", "message"], IS_ARCHIVED, EDITED_FROM)
    query = query.where(named(kind, name), *[~IS_ARCHIVED] * (not archived)).order_by(versions.c.number.desc())
    query = query if up_to is None else query.where(versions.c.number <= up_to)
    rows = session.connection.execute(query if most is None else query.limit(max(most, 0)))
    return [VersionInfo(*row[:5], bool(row[5]), labels[row[0]], row[6]) for row in rows]


@operation(Role.EDITOR, served=False)
def search_prompts(
    session: Session, search: Search, limit: int, *, offset: int = 0, after: str = ""
) -> tuple[list[Found], int]:
    """One page by name, and how many are found in all, among the names that sort `after` that one."""
    matching = sa.select(versions.c.name).where(*search.conditions())
    names = sorted(name for name in session.connection.scalars(matching.distinct()) if name > after)
    page = names[offset : offset + limit]
    rows = session.connection.execute(matching.add_columns(versions.c.number).where(versions.c.name.in_(page)))
    matched, found = set(map(tuple, rows)), []
    for name in page:
        # On PostgreSQL, another process may have archived it since the names were read.
        listed = list_versions.run(session, name)
        if matches := [each for each in listed if (name, each.version) in matched]:
            found.append(Found(read_prompt(session, name, listed[0].version), listed, matches))
    return found, len(names)


@operation(Role.EDITOR, writes=True)
def archive(
    session: Session, name: str, version: int | str | None = None, kind: Kind = Kind.PROMPT, *, archived: bool = True
) -> list[int]:
    """Hides one version or all, or with `archived=False` shows them again. Returns those that changed."""
    name, version = check_name(name), optional_version(version)
    if kind == Kind.SUITE:
        raise InvalidInput("Suites are not archived. Approve a newer one instead.")
    read_content.run(session, kind, name, latest_number(session, kind, name) if version is None else version)
    for label, live in _labels(session, kind, name)[name].items():
        if archived and version in (None, live):
            raise Refused(f"{name} v{live} is live as {label}, so it cannot be archived.")
    for event in live_events(session, name) if archived and kind == Kind.PROMPT else ():
        if version and event.canary_version == version:
            raise Refused(f"{name} v{version} is the canary on {event.label}, so it cannot be archived.")
    return mark_archived(session, kind, name, version, archived)
