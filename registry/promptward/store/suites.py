"""Suite versions, and the approvals that say which one the gate reads."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from promptward.content.draft import Content
from promptward.content.lint import lint, refuse_errors
from promptward.content.names import PRODUCTION, Kind, check_name
from promptward.content.prompt import Prompt
from promptward.content.suite import Suite
from promptward.errors import Conflict
from promptward.store.labels import last_event
from promptward.store.operation import Role, Session, operation
from promptward.store.tables import approvals, versions
from promptward.store.versions import IS_ARCHIVED, Pushed, add_version, named, read_content, read_prompt


@dataclass(frozen=True)
class Approval:
    id: int
    name: str
    version: int
    actor: str
    at: datetime


@operation(Role.EDITOR, creates=True)
def push_suite(session: Session, suite: Suite, message: str = "") -> Pushed:
    """Changes nothing for the gate until a reviewer approves it."""
    return add_version(
        session, Content(Kind.SUITE, check_name(suite.prompt), None, suite.digest, suite.body()), message
    )


@operation(Role.EDITOR)
def read_suite(session: Session, name: str, version: int | None = None) -> Suite:
    """Without a version, the latest pushed."""
    return Suite.from_body(read_content.run(session, Kind.SUITE, name, version).body)


@operation(Role.EDITOR)
def current_approval(session: Session, name: str) -> Approval | None:
    query = approvals.select().where(approvals.c.name == check_name(name)).order_by(approvals.c.id.desc()).limit(1)
    row = session.connection.execute(query).first()
    return Approval(*row) if row else None


@operation(Role.EDITOR)
def versions_in_play(session: Session, name: str) -> list[Prompt]:
    """Those that a suite must suit: the live one, then the latest that is not archived."""
    event = last_event(session, name := check_name(name), PRODUCTION)
    latest = sa.select(sa.func.max(versions.c.number)).where(named(Kind.PROMPT, name), ~IS_ARCHIVED)
    numbers = dict.fromkeys([event.to_version if event else None, session.connection.scalar(latest)])
    return [read_prompt(session, name, number) for number in numbers if number]


@operation(Role.REVIEWER, creates=True)
def approve_suite(session: Session, suite: Suite, *, replacing: int | None = None, message: str = "") -> Approval:
    """Pushes the suite if it is new. `replacing` is the approved version that the reviewer compared it with."""
    suite.check_approvable()
    refuse_errors(lint(suite, versions_in_play.run(session, suite.prompt)))
    pushed = push_suite.run(session, suite, message)
    current = current_approval.run(session, suite.prompt)
    if current and current.version == pushed.version:
        return current
    if (current.version if current else None) != replacing:
        approved = f"suite v{current.version}" if current else "no suite"
        raise Conflict(f"{suite.prompt} has {approved} approved, which yours was not compared with. Review it again.")
    values = {"name": pushed.name, "version": pushed.version, **session.signature}
    return Approval(*session.connection.execute(approvals.insert().returning(*approvals.c), values).one())
