"""Pushing and reading versions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from promptward.content.digest import digest_of
from promptward.content.draft import Content, Draft
from promptward.content.names import Kind, check_name, check_note, version_number
from promptward.content.prompt import Prompt
from promptward.errors import InvalidInput, NotFound, did_you_mean
from promptward.store.inserts import insert_new
from promptward.store.operation import Role, Session, operation
from promptward.store.superseding import edits_lacking, refusal
from promptward.store.tables import archive_events, contents, versions
lazy from promptward.content.resolution import Resolver

IS_ARCHIVED = sa.func.coalesce(
    sa.select(archive_events.c.archived)
    .where(archive_events.c.version_id == versions.c.id)
    .order_by(archive_events.c.id.desc())
    .limit(1)
    .scalar_subquery(),
    False,
)
CONTENT = sa.select(versions.c.number, versions.c.digest, contents.c.body, versions.c.details).join(
    contents, contents.c.digest == versions.c.digest
)
_NAMED = (versions.c.kind == sa.bindparam("kind")) & (versions.c.name == sa.bindparam("name"))
_NUMBERED = CONTENT.where(_NAMED, versions.c.number == sa.bindparam("number"))
_LATEST = CONTENT.where(_NAMED, ~IS_ARCHIVED).order_by(versions.c.number.desc()).limit(1)
# For max(), PostgreSQL reads all of a prompt's versions if most prompts have few.
_LAST_NUMBER = sa.select(versions.c.number).where(_NAMED).order_by(versions.c.number.desc()).limit(1)


@dataclass(frozen=True)
class Pushed:
    """`behind` is a version from the web pages whose edits it lacks."""

    kind: Kind
    name: str
    version: int
    digest: str
    new: bool
    archived: bool
    behind: int | None = None


def named(kind: Kind, name: str) -> sa.ColumnElement[bool]:
    return (versions.c.kind == str(kind)) & (versions.c.name == name)


@operation(Role.EDITOR, creates=True)
def push(session: Session, drafts: Sequence[Draft], message: str = "", *, supersede: bool = False) -> list[Pushed]:
    """Stores all the drafts or none. Content that is already stored keeps its version.

    Without `supersede`, it refuses a new version that lacks the latest edits from the web pages.
    """
    pushed: list[Pushed] = []

    def store(content: Content) -> int:
        from_a_file = content.kind == Kind.PROMPT and "edited_from" not in content.details
        edits = edits_lacking(session, content, named(content.kind, content.name) & ~IS_ARCHIVED) if from_a_file else []
        pushed.append(replace(add_version(session, content, message), behind=edits[0].number if edits else None))
        if edits and pushed[-1].new and not supersede:
            raise refusal(session, content, edits)
        return pushed[-1].version

    resolver = Resolver(drafts, lambda *reference: read_content.run(session, *reference), number=store)
    for draft in drafts:
        resolver.resolve(draft)
    return pushed


@operation(Role.EDITOR)
def resolve_draft(session: Session, draft: Draft) -> Content:
    """What a push would store. It has a version only if that content is stored already."""

    def number(content: Content) -> int | None:
        return find_version.run(session, content.name, content.digest, content.kind)

    return Resolver([draft], lambda *reference: read_content.run(session, *reference), number).resolve(draft)


@operation(Role.EDITOR)
def find_version(session: Session, name: str, digest: str, kind: Kind = Kind.PROMPT) -> int | None:
    same = named(kind, check_name(name)), versions.c.digest == check_note(digest, "digest")
    number: int | None = session.connection.scalar(sa.select(versions.c.number).where(*same))
    return number


def add_content(session: Session, digest: str, body: dict[str, Any]) -> None:
    if not session.connection.scalar(sa.select(contents.c.digest).where(contents.c.digest == digest)):
        # Otherwise an upload could plant other content under the digest of a version that is still to come.
        if session.actor.origin == "uploaded" and digest_of(body) != digest:
            raise InvalidInput("A prompt's digest is not that of its content.")
        insert_new(session.connection, contents, [{"digest": digest, "body": body}])


def read_body(session: Session, digest: str) -> dict[str, Any]:
    body: dict[str, Any] = session.connection.execute(
        sa.select(contents.c.body).where(contents.c.digest == digest)
    ).scalar_one()
    return body


def add_version(session: Session, content: Content, message: str) -> Pushed:
    pushed = Pushed(content.kind, content.name, 0, content.digest, new=True, archived=False)
    siblings = named(content.kind, content.name)
    same = sa.select(versions.c.number, IS_ARCHIVED).where(siblings, versions.c.digest == content.digest)
    if row := session.connection.execute(same).first():
        return replace(pushed, version=row[0], new=False, archived=bool(row[1]))
    number = _last_number(session, content.kind, content.name) + 1
    add_content(session, content.digest, content.body)
    values: dict[str, Any] = {"kind": content.kind.value, "name": content.name, "number": number}
    values |= {
        "digest": content.digest,
        "details": content.details,
        "message": check_note(message, "message"),
        **session.signature,
    }
    session.connection.execute(versions.insert(), values)
    return replace(pushed, version=number)


@operation(Role.EDITOR)
def read_content(session: Session, kind: Kind, name: str, version: int | None = None) -> Content:
    """Without a version, the latest that is not archived."""
    name, number = check_name(name), None if version is None else version_number(version)
    wanted = {"kind": str(kind), "name": name, "number": number}
    if row := session.connection.execute(_LATEST if number is None else _NUMBERED, wanted).first():
        return Content(kind, name, *row)
    latest = latest_number(session, kind, name)
    if version is None:
        raise NotFound(f"Every version of {name} is archived. Run: prompts unarchive {name}")
    raise NotFound(f"The {kind} {name} has no v{version}. Its latest is v{latest}.")


def read_prompt(session: Session, name: str, version: int | None) -> Prompt:
    return read_content.run(session, Kind.PROMPT, name, version).as_prompt()


def _last_number(session: Session, kind: Kind, name: str) -> int:
    return session.connection.scalar(_LAST_NUMBER, {"kind": str(kind), "name": name}) or 0


def latest_number(session: Session, kind: Kind, name: str) -> int:
    """Raises NotFound for a name that was never pushed."""
    if latest := _last_number(session, kind, name):
        return latest
    names = session.connection.scalars(sa.select(versions.c.name).where(versions.c.kind == str(kind)).distinct())
    raise NotFound(f"There is no {kind} called {name!r}.{did_you_mean(name, names)}")


def is_archived(session: Session, name: str, version: int | None) -> bool:
    query = sa.select(IS_ARCHIVED).select_from(versions).where(named(Kind.PROMPT, name), versions.c.number == version)
    return bool(session.connection.scalar(query))


def mark_archived(session: Session, kind: Kind, name: str, version: int | None, archived: bool) -> list[int]:
    """Returns the versions whose state changed."""
    query = sa.select(versions.c.id, versions.c.number).where(
        named(kind, name), ~IS_ARCHIVED if archived else IS_ARCHIVED
    )
    if version is not None:
        query = query.where(versions.c.number == version)
    rows = session.connection.execute(query.order_by(versions.c.number)).all()
    if rows:
        events = [{"version_id": row.id, "archived": archived, **session.signature} for row in rows]
        session.connection.execute(archive_events.insert(), events)
    return [row.number for row in rows]
