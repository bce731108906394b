"""Each webhook's queue: one message at a time, in one worker's hands, until it is delivered or given up."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

import sqlalchemy as sa

from promptward.content.digest import digest_of
from promptward.store.announcements import TEST, payload_of
from promptward.store.operation import Role, Session, operation
from promptward.store.tables import announcements, deliveries, webhook_queues, webhooks
from promptward.store.webhooks import PRESENT, RUNNING_WORKERS, find_webhook, pause, update_queue, waiting_for
from promptward.wire import encode

FIRST_WAIT_SECONDS = 1.0
LONGEST_WAIT_SECONDS = 600
GIVE_UP_AFTER = timedelta(hours=24)
# A message that grew old while no worker ran is still worth a few.
FEWEST_ATTEMPTS = 3
MOST_LISTED = 1000

DeliveryOutcome = Literal["delivered", "failed", "given_up"]
Reception = Literal["accepted", "failed", "gone"]


@dataclass(frozen=True)
class Message:
    """`id` is the same in every attempt. Without a `url`, it is in the environment."""

    id: str
    number: int
    webhook_id: int
    webhook: str
    url: str | None
    body: str


@dataclass(frozen=True)
class Delivery:
    """One attempt. After `failed` there is another."""

    id: int
    webhook: str
    message: int
    message_id: str
    type: str
    attempt: int
    outcome: DeliveryOutcome
    detail: str
    at: datetime


def _message_id(webhook: str, number: int, announced: datetime) -> str:
    """With the time, so that two registries that share a receiver share no id."""
    return f"msg_{digest_of([webhook, number, announced.isoformat()])[:32]}"


def _due(session: Session, worker: str, *conditions: sa.ColumnElement[bool]) -> list[tuple[sa.Row[Any], sa.Row[Any]]]:
    """Webhooks with their next announcements. A claim lasts for as long as its worker is known to be running."""
    queue = webhook_queues.c
    is_free = queue.worker.is_(None) | (queue.worker == worker) | queue.worker.not_in(RUNNING_WORKERS)
    query = PRESENT.where(queue.done.is_not(None), queue.due.is_(None) | (queue.due <= session.now), is_free)
    hooks = session.connection.execute(query.where(*conditions)).all()
    return [
        (hook, first) for hook in hooks if (first := session.connection.execute(waiting_for(hook).limit(1)).first())
    ]


@operation(Role.ADMIN, served=False)
def due_webhooks(session: Session, worker: str) -> list[int]:
    """Only a read, so that an idle worker keeps no writer waiting."""
    return [hook.id for hook, _ in _due(session, worker)]


@operation(Role.ADMIN, writes=True, served=False)
def claim_message(session: Session, worker: str, webhook_id: int) -> Message | None:
    """No other worker sends to this webhook until `record_delivery`."""
    for hook, announcement in _due(session, worker, webhooks.c.id == webhook_id):
        update_queue(session, hook.id, worker=worker)
        id_, body = _message_id(hook.name, announcement.id, announcement.at), encode(payload_of(session, announcement))
        return Message(id_, announcement.id, hook.id, hook.name, hook.url, body.decode())
    return None


@operation(Role.ADMIN, writes=True, served=False)
def record_delivery(session: Session, worker: str, message: Message, reception: Reception, detail: str) -> None:
    """It counts only while the claim is still this worker's."""
    claimed = PRESENT.where(webhooks.c.id == message.webhook_id, webhook_queues.c.worker == worker)
    if not (hook := session.connection.execute(claimed).first()):
        return
    announced = session.connection.execute(announcements.select().where(announcements.c.id == message.number)).one()
    attempt = hook.failures + 1
    too_old = attempt >= FEWEST_ATTEMPTS and session.now - announced.at >= GIVE_UP_AFTER
    is_last = too_old or reception == "gone" or announced.kind == TEST
    outcome = "delivered" if reception == "accepted" else "given_up" if is_last else "failed"
    values = {"webhook_id": hook.id, "announcement_id": message.number, "attempt": attempt, "outcome": outcome}
    session.connection.execute(deliveries.insert(), values | {"detail": detail, "at": session.now})
    if reception == "gone":
        pause(session, hook.id)
    elif outcome == "failed":
        wait = timedelta(seconds=min(FIRST_WAIT_SECONDS * 2 ** min(hook.failures, 30), LONGEST_WAIT_SECONDS))
        update_queue(session, hook.id, failures=attempt, due=session.now + wait, worker=None)
    else:
        update_queue(session, hook.id, done=message.number, failures=0, due=None, worker=None)


@operation(Role.ADMIN)
def list_deliveries(session: Session, name: str | None = None, failed: bool = False, last: int = 20) -> list[Delivery]:
    """The `last` attempts, up to 1,000, newest first: to one webhook or to all, and all or only those that `failed`."""
    query = (
        sa.select(deliveries, webhooks.c.name, announcements.c.kind, announcements.c.at.label("announced"))
        .join(webhooks, webhooks.c.id == deliveries.c.webhook_id)
        .join(announcements, announcements.c.id == deliveries.c.announcement_id)
        .order_by(deliveries.c.id.desc())
        .limit(min(max(last, 0), MOST_LISTED))
    )
    if name is not None:
        query = query.where(webhooks.c.id == find_webhook(session, name).id)
    if failed:
        query = query.where(deliveries.c.outcome != "delivered")
    return [
        Delivery(
            id=row.id,
            webhook=row.name,
            message=row.announcement_id,
            message_id=_message_id(row.name, row.announcement_id, row.announced),
            type=row.kind,
            attempt=row.attempt,
            outcome=row.outcome,
            detail=row.detail,
            at=row.at,
        )
        for row in session.connection.execute(query)
    ]
