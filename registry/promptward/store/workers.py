"""Which workers are alive, and their turns at each provider."""

from collections.abc import Sequence

import sqlalchemy as sa

from promptward.store.operation import Role, Session, operation
from promptward.store.tables import call_leases, workers

LEFT = 0


@operation(Role.ADMIN, writes=True, served=False)
def beat(session: Session, worker: str, beats: int) -> dict[str, int]:
    """Returns every worker's count. A count, unlike a time, needs no two clocks to agree."""
    session.connection.execute(workers.delete().where(workers.c.name == worker))
    session.connection.execute(workers.insert(), {"name": worker, "beats": beats})
    return {row.name: row.beats for row in session.connection.execute(workers.select())}


@operation(Role.ADMIN, writes=True, served=False)
def forget_worker(session: Session, worker: str) -> None:
    session.connection.execute(workers.delete().where(workers.c.name == worker))
    session.connection.execute(call_leases.delete().where(call_leases.c.worker == worker))


@operation(Role.ADMIN, writes=True, served=False)
def lease_calls(
    session: Session, worker: str, request_id: int, providers: Sequence[str], calls: int, limit: int
) -> bool:
    """Joins each provider's line, and says whether all before it leave room under the limit. Ask until they do."""
    own = (call_leases.c.worker == worker) & (call_leases.c.request_id == request_id)
    first = sa.select(sa.func.min(call_leases.c.id)).where(own)
    if session.connection.scalar(first) is None:
        lease = {"worker": worker, "request_id": request_id, "calls": calls}
        session.connection.execute(call_leases.insert(), [lease | {"provider": each} for each in providers])
    ahead = sa.select(sa.func.sum(call_leases.c.calls)).group_by(call_leases.c.provider)
    ahead = ahead.where(call_leases.c.provider.in_(providers), call_leases.c.id < session.connection.scalar(first))
    return all(taken + calls <= limit for taken in session.connection.scalars(ahead))


@operation(Role.ADMIN, writes=True, served=False)
def release_calls(session: Session, worker: str, request_id: int) -> None:
    own = (call_leases.c.worker == worker) & (call_leases.c.request_id == request_id)
    session.connection.execute(call_leases.delete().where(own))
