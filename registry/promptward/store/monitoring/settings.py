"""The little that monitoring needs of the approved suite, which may be too large to read for every report."""

from typing import NamedTuple

import sqlalchemy as sa

from promptward.content.monitor import MonitorSettings
from promptward.content.names import Kind
from promptward.content.suite import Price
from promptward.store.operation import Session
from promptward.store.tables import approvals, versions
from promptward.store.versions import named, read_body

_MOST_KEPT = 10_000


class Approved(NamedTuple):
    monitor: MonitorSettings
    prices: dict[str, Price]


_by_digest: dict[str, Approved] = {}


def approved_settings(session: Session, name: str) -> Approved:
    last = sa.select(approvals.c.version).where(approvals.c.name == name).order_by(approvals.c.id.desc()).limit(1)
    query = sa.select(versions.c.digest).where(named(Kind.SUITE, name), versions.c.number == last.scalar_subquery())
    if not (digest := session.connection.scalar(query)):
        return Approved(MonitorSettings(), {})
    if not (found := _by_digest.get(digest)):
        if len(_by_digest) > _MOST_KEPT:
            _by_digest.clear()
        body = read_body(session, digest)
        prices = {model: Price(**price) for model, price in body["prices"].items()}
        _by_digest[digest] = found = Approved(MonitorSettings(**body.get("monitor", {})), prices)
    return found
