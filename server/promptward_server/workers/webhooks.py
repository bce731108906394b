"""Sends webhooks, each on a task of its own, so that a slow receiver holds up nothing else."""

import asyncio
import logging
import os
import time
from contextlib import suppress
from http import HTTPStatus

import httpx

from promptward.errors import InvalidInput, Unavailable
from promptward.registry import Registry
from promptward.store.deliveries import Message, Reception
from promptward.store.webhooks import is_a_url, variable_for
from promptward_server.workers.signing import keys_in, signed_headers

REPLY_SECONDS = 15.0
_POLL_SECONDS = 0.2
_RETRY_SECONDS = 1
_FAULT_SECONDS = 60
_HEADERS = {"content-type": "application/json", "user-agent": "promptward"}

log = logging.getLogger("promptward")


async def deliver_webhooks(registry: Registry, worker: str) -> None:
    """Until it is cancelled. What is in flight then is sent again by the next worker."""
    sending: dict[int, asyncio.Task[None]] = {}
    async with asyncio.TaskGroup() as tasks:
        while True:
            sending = {hook: task for hook, task in sending.items() if not task.done()}
            # The worker's other duties report a database that is away.
            with suppress(Unavailable):
                for hook in set(await asyncio.to_thread(registry.due_webhooks, worker)) - set(sending):
                    sending[hook] = tasks.create_task(_send_what_is_due(registry, worker, hook))
            await asyncio.sleep(_POLL_SECONDS)


async def _send_what_is_due(registry: Registry, worker: str, webhook_id: int) -> None:
    try:
        while message := await asyncio.to_thread(registry.claim_message, worker, webhook_id):
            reception, detail = await _send(message)
            if reception != "accepted":
                log.warning("The webhook %s failed: %s", message.webhook, detail)
            await _record(registry, worker, message, reception, detail)
    except Unavailable:
        await asyncio.sleep(_RETRY_SECONDS)
    except Exception:
        log.exception("A webhook met a fault in promptward.")
        await asyncio.sleep(_FAULT_SECONDS)


async def _record(registry: Registry, worker: str, message: Message, reception: Reception, detail: str) -> None:
    """It waits for the database, or a message that has arrived would be sent again."""
    while True:
        with suppress(Unavailable):
            return await asyncio.to_thread(registry.record_delivery, worker, message, reception, detail)
        await asyncio.sleep(_RETRY_SECONDS)


async def _send(message: Message) -> tuple[Reception, str]:
    """The detail is in our own words: an error's text, or a reply, may quote a URL that is a secret."""
    try:
        status = await _post(message)
    except InvalidInput as error:
        return "failed", str(error)
    except TimeoutError:
        return "failed", f"no answer in {REPLY_SECONDS:g} s"
    except httpx.ConnectError as error:
        distrusted = "CERTIFICATE_VERIFY_FAILED" in str(error)
        return "failed", "its certificate is not trusted" if distrusted else "no connection could be made"
    except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError) as error:
        return "failed", f"the request failed ({type(error).__name__})"
    if status == HTTPStatus.GONE:
        return "gone", "HTTP 410, which pauses the webhook"
    detail = f"HTTP {status}" + ", a redirect, which is not followed" * httpx.codes.is_redirect(status)
    return "accepted" if httpx.codes.is_success(status) else "failed", detail


async def _post(message: Message) -> int:
    """Only the status is read."""
    keys, variable = keys_in(variable_for(message.webhook, "SECRET")), variable_for(message.webhook, "URL")
    if not is_a_url(url := message.url or os.environ.get(variable, "").strip()):
        raise InvalidInput(f"{variable} should be set for the worker, to a URL like https://host/path.")
    # Loading the certificate authorities takes long enough to show in a gate's latencies.
    client = await asyncio.to_thread(httpx.AsyncClient, timeout=None, follow_redirects=False)
    headers = _HEADERS | signed_headers(keys, message.id, int(time.time()), message.body)
    async with (
        client,
        asyncio.timeout(REPLY_SECONDS),
        client.stream("POST", url, content=message.body, headers=headers) as response,
    ):
        return response.status_code
