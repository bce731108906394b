"""What a server watches, so that it sees every change, whichever process made it."""

from dataclasses import dataclass
from typing import NamedTuple

import sqlalchemy as sa

from promptward.client.source import Served
from promptward.content.canary import Canary
from promptward.content.draft import Content
from promptward.content.names import Kind
from promptward.content.prompt import Prompt
from promptward.store.labels import LabelEvent, canary_of, is_live
from promptward.store.operation import Role, Session, operation
from promptward.store.tables import archive_events, contents, label_events, token_revocations, tokens, versions
from promptward.store.versions import CONTENT, read_prompt

MOST_MOVES = 100
_MOST_LIVE, _SMALL_PROMPT = 10_000, 16_000


def _last(column: sa.Column[int]) -> sa.ColumnElement[int]:
    return sa.select(sa.func.coalesce(sa.func.max(column), 0)).scalar_subquery()


_MARKS = sa.select(
    _last(label_events.c.id),
    _last(versions.c.id) + _last(archive_events.c.id),
    _last(tokens.c.id) + sa.select(sa.func.count()).select_from(token_revocations).scalar_subquery(),
)


class Marks(NamedTuple):
    """Each grows with every change of its kind. Writers take turns, so a lower id is never committed later."""

    event: int
    versions: int
    tokens: int


@dataclass(frozen=True)
class Move:
    """`prompt` is None where the label was removed."""

    name: str
    label: str
    event: int
    prompt: Prompt | None
    canary: Canary | None


@operation(Role.APP, served=False)
def read_marks(session: Session) -> Marks:
    return Marks(*session.connection.execute(_MARKS).one())


@operation(Role.APP, served=False)
def read_moves(session: Session, after: int, until: int) -> list[Move] | None:
    """The last of each label. None means that there are too many to list."""
    query = label_events.select().order_by(label_events.c.id)
    query = query.where(label_events.c.id > after, label_events.c.id <= until).limit(MOST_MOVES + 1)
    if len(rows := session.connection.execute(query).all()) > MOST_MOVES:
        return None
    return [_move(session, event) for event in {(row.name, row.label): LabelEvent(*row) for row in rows}.values()]


@operation(Role.APP, served=False)
def read_live(session: Session) -> dict[tuple[str, str], Served]:
    """By name and label, the labels that moved last. One with a large prompt or a canary is left out."""
    own = versions.c.kind == str(Kind.PROMPT), versions.c.name == label_events.c.name
    query = CONTENT.add_columns(*label_events.c["name", "label", "id"])
    query = query.join(label_events, sa.and_(*own, versions.c.number == label_events.c.to_version))
    query = query.where(is_live(), label_events.c.canary_version.is_(None))
    query = query.where(sa.func.length(sa.cast(contents.c.body, sa.Text)) <= _SMALL_PROMPT)
    rows = session.connection.execute(query.order_by(label_events.c.id.desc()).limit(_MOST_LIVE))
    return {
        (name, label): Served(Content(Kind.PROMPT, name, *content).as_prompt(), event)
        for *content, name, label, event in rows
    }


def _move(session: Session, event: LabelEvent) -> Move:
    prompt = read_prompt(session, event.name, event.to_version) if event.to_version else None
    return Move(event.name, event.label, event.id, prompt, canary_of(session, event))
