"""Tokens for a server. Only their hashes are stored, and being random they need no slow one."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime

import sqlalchemy as sa

from promptward.content.names import check_name
from promptward.errors import InvalidInput, NotFound, did_you_mean
from promptward.store.operation import Role, RoleName, Session, operation
from promptward.store.tables import token_revocations, tokens

FIRST_ADMIN = "admin"


@dataclass(frozen=True)
class Token:
    """Its name is the actor in the history."""

    name: str
    role: RoleName
    expires: datetime | None
    revoked: datetime | None
    actor: str
    at: datetime

    def works_at(self, moment: datetime) -> bool:
        return not self.revoked and (self.expires is None or moment < self.expires)


def hash_of(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _all(session: Session) -> list[tuple[int, str, Token]]:
    columns = *tokens.c["id", "hash", "name", "role", "expires"], token_revocations.c.at, *tokens.c["actor", "at"]
    query = sa.select(*columns).outerjoin(token_revocations, token_revocations.c.token_id == tokens.c.id)
    return [(row[0], row[1], Token(*row[2:])) for row in session.connection.execute(query.order_by(tokens.c.id))]


@operation(Role.ADMIN, creates=True)
def create_token(session: Session, name: str, role: RoleName, expires: datetime | None = None) -> str:
    """Returns the token itself, which cannot be shown again. A time without a zone is UTC."""
    name, expires = check_name(name), expires and expires.replace(tzinfo=expires.tzinfo or UTC)
    if any(token.name == name and token.works_at(session.now) for *_, token in _all(session)):
        raise InvalidInput(f"There is a token called {name!r} already. Revoke it, or choose another name.")
    if expires and not session.now < expires < datetime(9999, 1, 1, tzinfo=UTC):
        raise InvalidInput("A token should expire in the future.")
    secret = f"pw_{secrets.token_urlsafe(32)}"
    values = {"name": name, "role": Role.named(role).word, "hash": hash_of(secret), "expires": expires}
    session.connection.execute(tokens.insert(), values | session.signature)
    return secret


@operation(Role.ADMIN, creates=True, served=False)
def create_first_token(session: Session) -> str | None:
    """An admin's, in a registry that never had a token."""
    return None if _all(session) else create_token.run(session, FIRST_ADMIN, "admin")


@operation(Role.ADMIN)
def list_tokens(session: Session) -> list[Token]:
    """Oldest first, with those that have expired or were revoked."""
    return [token for *_, token in _all(session)]


@operation(Role.ADMIN, writes=True)
def revoke_token(session: Session, name: str) -> bool:
    """For good. False means that it had stopped working already."""
    name, known = check_name(name), _all(session)
    if all(token.name != name for *_, token in known):
        raise NotFound(f"There is no token called {name!r}.{did_you_mean(name, (each.name for *_, each in known))}")
    working = [{"token_id": id_} for id_, _, token in known if token.name == name and token.works_at(session.now)]
    for row in working:
        session.connection.execute(token_revocations.insert(), row | session.signature)
    return bool(working)


@operation(Role.ADMIN, served=False)
def tokens_by_hash(session: Session) -> dict[str, Token]:
    return {hash_: token for _, hash_, token in _all(session) if token.works_at(session.now)}
