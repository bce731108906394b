"""Webhooks. Their secrets, and URLs that are secrets, stay in the workers' environment under names fixed here."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal
from urllib.parse import urlsplit

import sqlalchemy as sa

from promptward.errors import InvalidInput, NotFound, did_you_mean
from promptward.store.announcements import EVENTS, TEST, announce
from promptward.store.operation import Role, Session, operation
from promptward.store.tables import announcements, webhook_queues, webhook_removals, webhooks, workers

_NAME = re.compile(r"[a-z][a-z0-9-]{0,49}")
_URL = re.compile(r"https?://[!-~]{1,2000}")

PRESENT = (
    sa.select(webhooks, *webhook_queues.c["done", "failures", "due", "worker"])
    .outerjoin(webhook_queues, webhook_queues.c.webhook_id == webhooks.c.id)
    .where(webhooks.c.id.not_in(sa.select(webhook_removals.c.webhook_id)))
    .order_by(webhooks.c.id)
)
RUNNING_WORKERS = sa.select(workers.c.name).where(workers.c.beats > 0)


@dataclass(frozen=True)
class Webhook:
    """It has a `url` or a `url_variable`. No `events` means all. `waiting` counts the messages still to be sent."""

    name: str
    url: str | None
    url_variable: str | None
    secret_variable: str
    events: list[str]
    state: Literal["active", "failing", "paused"]
    waiting: int
    next_attempt: datetime | None
    actor: str
    at: datetime


def variable_for(name: str, part: Literal["URL", "SECRET"]) -> str:
    """No caller chooses a variable, so a webhook cannot be made to use a model's key."""
    return f"PROMPTS_WEBHOOK_{name.upper().replace('-', '_')}_{part}"


def is_a_url(text: str) -> bool:
    with suppress(ValueError):
        return bool(_URL.fullmatch(text) and (parts := urlsplit(text)).hostname and parts.port != 0)
    return False


def waiting_for(hook: sa.Row[Any]) -> sa.Select[Any]:
    """Oldest first."""
    kind = announcements.c.kind
    wanted = kind.in_(hook.events or EVENTS) | ((kind == TEST) & (announcements.c.subject_id == hook.id))
    return announcements.select().where(announcements.c.id > hook.done, wanted).order_by(announcements.c.id)


def find_webhook(session: Session, name: str) -> sa.Row[Any]:
    present = {hook.name: hook for hook in session.connection.execute(PRESENT)}
    if name not in present:
        raise NotFound(f"There is no webhook called {name[:80]!r}.{did_you_mean(name[:80], present)}")
    return present[name]


def pause(session: Session, webhook_id: int) -> None:
    session.connection.execute(webhook_queues.delete().where(webhook_queues.c.webhook_id == webhook_id))


def update_queue(session: Session, webhook_id: int, **values: Any) -> None:
    session.connection.execute(webhook_queues.update().where(webhook_queues.c.webhook_id == webhook_id), values)


def _described(session: Session, hook: sa.Row[Any]) -> Webhook:
    paused, waiting = hook.done is None, 0
    if not paused:
        waiting = session.connection.scalar(sa.select(sa.func.count()).select_from(waiting_for(hook).subquery())) or 0
    return Webhook(
        name=hook.name,
        url=hook.url,
        url_variable=None if hook.url else variable_for(hook.name, "URL"),
        secret_variable=variable_for(hook.name, "SECRET"),
        events=hook.events,
        state="paused" if paused else "failing" if hook.failures else "active",
        waiting=waiting,
        next_attempt=hook.due,
        actor=hook.actor,
        at=hook.at,
    )


@operation(Role.ADMIN, creates=True)
def add_webhook(session: Session, name: str, url: str | None = None, events: Sequence[str] = ()) -> Webhook:
    """It is told what happens from now on. Without a `url`, workers take one from their environment."""
    # Neither is repeated in an error, since a secret URL may have been given for either.
    if not _NAME.fullmatch(name):
        raise InvalidInput("A webhook's name is up to 50 lower-case letters, digits and '-', with a letter first.")
    if url is not None and (not is_a_url(url) or "@" in urlsplit(url).netloc or "?" in url or "#" in url):
        raise InvalidInput(
            "The URL is stored, so it should be like https://host/path, with no password or query. "
            f"For one that holds a secret, leave it out and set {variable_for(name, 'URL')} for the workers."
        )
    for event in set(events) - set(EVENTS):
        raise InvalidInput(f"{event[:80]!r} is not an event. Use {', '.join(EVENTS)}.")
    if any(hook.name == name for hook in session.connection.execute(PRESENT)):
        raise InvalidInput(f"There is a webhook called {name!r} already. Remove it, or choose another name.")
    values = {"name": name, "url": url, "events": sorted(set(events))}
    session.connection.execute(webhooks.insert(), values | session.signature)
    resume_webhook.run(session, name)
    return _described(session, find_webhook(session, name))


@operation(Role.ADMIN)
def list_webhooks(session: Session) -> list[Webhook]:
    """Oldest first."""
    return [_described(session, hook) for hook in session.connection.execute(PRESENT).all()]


@operation(Role.ADMIN, writes=True)
def remove_webhook(session: Session, name: str) -> int:
    """Returns how many messages were still waiting. They are not sent."""
    hook = find_webhook(session, name)
    waiting = _described(session, hook).waiting
    pause(session, hook.id)
    session.connection.execute(webhook_removals.insert(), {"webhook_id": hook.id} | session.signature)
    return waiting


@operation(Role.ADMIN, writes=True)
def resume_webhook(session: Session, name: str) -> bool:
    """A paused webhook is told what happens from now on. False means that it was not paused."""
    if (hook := find_webhook(session, name)).done is not None:
        return False
    done = session.connection.scalar(sa.select(sa.func.max(announcements.c.id))) or 0
    session.connection.execute(webhook_queues.insert(), {"webhook_id": hook.id, "done": done, "failures": 0})
    return True


@operation(Role.ADMIN, writes=True)
def test_webhook(session: Session, name: str) -> int:
    """Queues a test message and returns its number. Whatever waits before it is tried again at once."""
    if (hook := find_webhook(session, name)).done is None:
        raise InvalidInput(f"The webhook {name} is paused. Run: prompts webhook resume {name}")
    if not session.connection.scalar(RUNNING_WORKERS):
        raise InvalidInput("No worker is running, and only workers send webhooks. Run: prompts serve")
    update_queue(session, hook.id, due=None)
    return announce(session, TEST, hook.id)
