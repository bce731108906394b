"""Browsers that are signed in, and one-time links that sign one in. Each stands for a token, and ends with it."""

import secrets
from datetime import timedelta

import sqlalchemy as sa

from promptward.store.operation import Role, Session, operation
from promptward.store.tables import sign_ins
from promptward.store.tokens import hash_of

SESSION_LASTS, LINK_LASTS = timedelta(days=7), timedelta(minutes=5)


@operation(Role.ADMIN, creates=True, served=False)
def begin_sign_in(session: Session, token_hash: str, *, is_a_link: bool = False) -> str:
    """Returns its secret, of which only the hash is stored."""
    session.connection.execute(sign_ins.delete().where(sign_ins.c.expires < session.now))
    secret, expires = secrets.token_urlsafe(32), session.now + (LINK_LASTS if is_a_link else SESSION_LASTS)
    values = {"hash": hash_of(secret), "token_hash": token_hash, "is_a_link": is_a_link, "expires": expires}
    session.connection.execute(sign_ins.insert(), values)
    return secret


@operation(Role.ADMIN, served=False)
def read_sign_in(session: Session, secret: str, *, is_a_link: bool = False) -> str | None:
    """The hash of its token."""
    query = sa.select(sign_ins.c.token_hash).where(sign_ins.c.hash == hash_of(secret))
    found: str | None = session.connection.scalar(
        query.where(sign_ins.c.is_a_link == is_a_link, sign_ins.c.expires > session.now)
    )
    return found


@operation(Role.ADMIN, writes=True, served=False)
def end_sign_in(session: Session, secret: str, *, is_a_link: bool = False) -> str | None:
    """Returns what `read_sign_in` would have."""
    token_hash = read_sign_in.run(session, secret, is_a_link=is_a_link)
    session.connection.execute(sign_ins.delete().where(sign_ins.c.hash == hash_of(secret)))
    return token_hash
