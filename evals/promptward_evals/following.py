"""Follows a promotion that a worker runs."""

import asyncio
import time
from typing import Any

from promptward.errors import Conflict, InvalidInput, Unavailable
from promptward.registry import Registry
from promptward.results.reports import GateReport
from promptward.store.requests import ENDINGS, RequestEvent, RequestState
from promptward.terminal import command
from promptward.wire import error_from
from promptward_evals.running.blocking import blocking
from promptward_evals.running.options import Progress

_POLL_SECONDS = 0.1
# Long enough for a server or its database to restart.
_PATIENCE_SECONDS = 60
_WORKER_SECONDS = 10


async def follow_async(
    request_id: int, *, registry: Registry | None = None, progress: Progress | None = None
) -> GateReport:
    """Raises what the worker would have, or Conflict if the request is cancelled. Leaving does not cancel it."""
    registry, shown = registry or Registry(), _Shown(progress or Progress())
    state, heard = await asyncio.to_thread(registry.read_request, request_id), time.monotonic()
    after, said, pulse = 0, False, state.pulse
    try:
        while True:
            for event in state.events:
                if event.kind in ENDINGS:
                    return await asyncio.to_thread(_ending, registry, request_id, event)
                if not after:
                    again, stop = command("follow", request_id), command("cancel", request_id)
                    shown.progress.note(f"It goes on if you leave. To come back: {again}. To stop it: {stop}")
                after = event.id
                shown.show(event)
            if state.pulse != pulse:
                pulse, heard = state.pulse, time.monotonic()
            if not said and time.monotonic() - heard > _WORKER_SECONDS:
                shown.progress.note(f"No worker is running, so request {request_id} waits. Run: prompts worker")
                said = True
            await asyncio.sleep(_POLL_SECONDS)
            state = await _read(registry, request_id, after)
    finally:
        shown.end()


follow = blocking(follow_async)


async def _read(registry: Registry, request_id: int, after: int) -> RequestState:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return await asyncio.to_thread(registry.read_request, request_id, after)
        except Unavailable as error:
            if time.monotonic() > deadline:
                again = command("follow", request_id)
                raise Unavailable(f"{str(error).rstrip('.')}. The promotion may still run: {again}") from error
            await asyncio.sleep(5 * _POLL_SECONDS)


def _ending(registry: Registry, request_id: int, event: RequestEvent) -> GateReport:
    if event.kind == "cancelled":
        raise Conflict(
            f"Request {request_id} was cancelled by {event.actor}. Its samples are kept, and no label moved."
        )
    if event.kind == "failed":
        raise error_from(event.details) or Unavailable(str(event.details))
    report = registry.read_report(event.details["run"])
    if not isinstance(report, GateReport):
        raise InvalidInput(f"Request {request_id} was a try-out. To see it: {command('show', event.details['run'])}")
    return report


class _Shown:
    def __init__(self, progress: Progress) -> None:
        self.progress = progress
        self._last: dict[str, Any] | None = None

    def show(self, event: RequestEvent) -> None:
        now, last = event.details, self._last
        if event.kind == "note":
            self.progress.note(now["message"])
            return
        if not last or (last["title"], last["total"]) != (now["title"], now["total"]) or now["done"] < last["done"]:
            self.end()
            self.progress.begin(now["title"], now["total"])
        for _ in range(now["done"] - (self._last or {"done": 0})["done"]):
            self.progress.advance()
        self._last = now

    def end(self) -> None:
        if self._last:
            self.progress.end()
        self._last = None
