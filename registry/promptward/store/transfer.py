"""Copies every table out of a registry, and into an empty one."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import IO, Any

import sqlalchemy as sa

from promptward.errors import InvalidInput, Refused
from promptward.store.export_format import TABLES, Row, export_lines, in_batches, read_batches
from promptward.store.operation import Role, Session, operation
from promptward.store.requests import cancel_request, list_requests
from promptward.store.tables import observation_contents, token_revocations, tokens
from promptward.store.tokens import tokens_by_hash
from promptward.store.webhooks import list_webhooks
from promptward.terminal import a_few

_ROWS_A_FETCH = 100
# A server has tokens before it has anything else.
_TOKEN_TABLES = (tokens, token_revocations)


@dataclass(frozen=True)
class Imported:
    """`rows` counts by table. A token is revoked if one that already worked here has its name."""

    rows: dict[str, int]
    cancelled_requests: list[int]
    paused_webhooks: list[str]
    revoked_tokens: list[str]


def dump(connection: sa.Connection) -> Iterator[bytes]:
    return in_batches(export_lines((table, _rows(connection, table)) for table in TABLES.values()))


def _rows(connection: sa.Connection, table: sa.Table) -> Iterator[sa.Row[Any]]:
    """By primary key, with text in the order of its bytes, so that both databases agree."""
    key = [table.c[name] for name in sa.inspect(connection).get_pk_constraint(table.name)["constrained_columns"]]
    bytewise = "C" if connection.dialect.name == "postgresql" else "BINARY"
    order = (each.collate(bytewise) if isinstance(each.type, sa.Text) else each for each in key)
    query = table.select().where(*[table.c.expires > datetime.now(UTC)] if table is observation_contents else [])
    with connection.execute(query.order_by(*order).execution_options(yield_per=_ROWS_A_FETCH)) as rows:
        yield from rows


@operation(Role.ADMIN)
def check_empty(session: Session) -> None:
    """Refuses unless an export can be imported here, which takes a registry with nothing but tokens."""
    others = (table for table in TABLES.values() if table not in _TOKEN_TABLES)
    if used := [each.name for each in others if session.connection.scalar(sa.select(each.select().exists()))]:
        raise Refused(
            f"The registry is not empty: it has {a_few(used).replace('_', ' ')}. "
            "An export goes only into an empty one, so point PROMPTS_URL at a new database, or at a server on one."
        )


@operation(Role.ADMIN, creates=True, served=False)
def load(session: Session, file: IO[bytes]) -> Imported:
    """Nothing that was under way goes on: requests are cancelled, and webhooks come without their queues."""
    check_empty.run(session)
    own_tokens, stored = _OwnTokens(session), Counter[str]()
    expected = _counts(session)
    for table, batch in read_batches(file):
        try:
            if rows := own_tokens.beside(table, batch):
                session.connection.execute(table.insert(), rows)
        except (sa.exc.IntegrityError, sa.exc.DataError, OverflowError, ValueError, KeyError, TypeError) as error:
            why = str(getattr(error, "orig", error)).partition("\n")[0]
            raise InvalidInput(f"The export's {table.name} cannot be stored: {why:.200}") from error
        stored[table.name] += len(rows)
    # SQLite's triggers skip some duplicates without a word.
    for name, count in _counts(session).items():
        if count != expected[name] + stored[name]:
            raise InvalidInput(f"The export's {name} cannot be stored: a row is there twice.")
    _continue_sequences(session.connection)
    try:
        unfinished = [request.id for request in list_requests.run(session)]
    except TypeError as error:
        raise InvalidInput("The export has a promotion request that cannot be read.") from error
    for request_id in unfinished:
        cancel_request.run(session, request_id)
    paused = [each.name for each in list_webhooks.run(session)]
    return Imported(dict(stored), unfinished, paused, own_tokens.revoke_namesakes())


def _counts(session: Session) -> dict[str, int]:
    count = sa.select(sa.func.count())
    return {name: session.connection.scalar(count.select_from(table)) or 0 for name, table in TABLES.items()}


def _continue_sequences(connection: sa.Connection) -> None:
    """SQLite goes on from the highest id by itself."""
    if connection.dialect.name == "postgresql":
        for table in (each for each in TABLES.values() if "id" in each.c):
            sequence = sa.func.pg_get_serial_sequence(table.name, "id")
            highest = sa.func.max(table.c.id)
            connection.execute(sa.select(sa.func.setval(sequence, highest)).having(highest > 0))


class _OwnTokens:
    """Those that the registry had before, which stay exactly as they are. The export's are numbered after them."""

    def __init__(self, session: Session) -> None:
        self._session = session
        ids = dict(session.connection.execute(sa.select(tokens.c.hash, tokens.c.id)).all())
        self._hashes, self._last_id = set(ids), max(ids.values(), default=0)
        self._working = {token.name for token in tokens_by_hash.run(session).values()}
        self._known_ids: set[int] = set()

    def beside(self, table: sa.Table, rows: list[Row]) -> list[Row]:
        if table not in _TOKEN_TABLES:
            return rows
        key = "id" if table is tokens else "token_id"
        self._known_ids |= {row[key] for row in rows if row.get("hash") in self._hashes}
        return [row | {key: row[key] + self._last_id} for row in rows if row[key] not in self._known_ids]

    def revoke_namesakes(self) -> list[str]:
        """A name is an actor, and revoking by name would otherwise take this registry's own admin with it."""
        working = tokens_by_hash.run(self._session).items()
        clashing = {hash_: each.name for hash_, each in working if each.name in self._working}
        ids = sa.select(tokens.c.id, tokens.c.name).where(tokens.c.hash.in_(clashing.keys() - self._hashes))
        namesakes = self._session.connection.execute(ids).all()
        for id_, _ in namesakes:
            self._session.connection.execute(token_revocations.insert(), {"token_id": id_} | self._session.signature)
        return sorted(name for _, name in namesakes)
