"""One request's gate or try-out, run a batch at a time."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Any

from promptward.content.judge import Judge
from promptward.content.prompt import Prompt
from promptward.errors import PromptwardError, Unavailable
from promptward.registry import Actor, Registry, Role
from promptward.results.runs import Origin
from promptward.store.requests import EventKind
from promptward.wire import describe_error
from promptward_evals.promotion import promotion_batches
from promptward_evals.running.options import Progress, RunOptions
from promptward_evals.trying import tried, tryout_batches

_REPORT_SECONDS = 0.5
_TURN_SECONDS = 0.2
_RETRY_SECONDS = 1

log = logging.getLogger("promptward")


class _Ended(Exception):
    """The request was cancelled, or another worker finished it."""


class _Outbox(Progress):
    def __init__(self) -> None:
        self._notes: list[str] = []
        self._progress: dict[str, Any] = {}
        self._sent: dict[str, Any] = {}

    def note(self, message: str) -> None:
        self._notes.append(message)

    def begin(self, title: str, samples: int) -> None:
        self._progress = {"title": title, "done": 0, "total": samples}

    def advance(self) -> None:
        self._progress["done"] += 1

    def take(self) -> list[tuple[EventKind, dict[str, Any]]]:
        events: list[tuple[EventKind, dict[str, Any]]] = [("note", {"message": each}) for each in self._notes]
        if self._progress != self._sent:
            events.append(("progress", dict(self._progress)))
        self._notes, self._sent = [], dict(self._progress)
        return events


class Gate:
    """It keeps its providers and scripts open between batches. Begun anew, it takes up the trial's stored samples.

    `limit` is the calls that all workers together may have in flight to one provider.
    """

    def __init__(self, registry: Registry, worker: str, request_id: int, limit: int, origin: Origin) -> None:
        self._registry, self._worker, self._id, self._limit = registry, worker, request_id, limit
        self._origin = origin
        self._outbox = _Outbox()
        self._batches: AsyncGenerator[None] | None = None

    async def next_batch(self) -> bool:
        """Returns whether there is more to do."""
        try:
            self._batches = self._batches or self._run()
            return await self._while_open(self._batches)
        except _Ended:
            return False
        except Exception as error:
            return await self._after(error)
        finally:
            await self._patiently(self._registry.release_calls, self._worker, self._id)

    async def close(self) -> None:
        if batches := self._batches:
            self._batches = None
            await batches.aclose()

    async def _after(self, error: Exception) -> bool:
        await self.close()
        # Only the database is waited for. Whatever else is unavailable fails the request, as it would a command.
        if isinstance(error, Unavailable) and self._registry.location in str(error):
            log.warning("Request %s waits. %s", self._id, error)
            await asyncio.sleep(_RETRY_SECONDS)
            return True
        if not isinstance(error, PromptwardError):
            log.error("Request %s failed.", self._id, exc_info=error)
            error = Unavailable("The worker met a fault in promptward, which is no verdict. See the worker's log.")
        events = [*self._outbox.take(), ("failed", describe_error(error)[1])]
        await self._patiently(self._registry.add_request_events, self._id, events)
        return False

    async def _patiently(self, operation: Callable[..., object], *arguments: Any) -> None:
        while True:
            with suppress(Unavailable):
                await asyncio.to_thread(operation, *arguments)
                return
            await asyncio.sleep(_RETRY_SECONDS)

    async def _while_open(self, batches: AsyncGenerator[None]) -> bool:
        async def advance() -> bool:
            return await anext(batches, False) is None

        batch = asyncio.create_task(advance())
        try:
            while not (await asyncio.wait([batch], timeout=_REPORT_SECONDS))[0]:
                with suppress(Unavailable):
                    await self._report()
            return batch.result()
        finally:
            # The runner stores what has arrived before it gives way.
            batch.cancel()
            await asyncio.gather(batch, return_exceptions=True)

    async def _report(self) -> None:
        if not await asyncio.to_thread(self._registry.add_request_events, self._id, self._outbox.take()):
            raise _Ended

    async def _run(self) -> AsyncGenerator[None]:
        await self._report()
        request = (await asyncio.to_thread(self._registry.read_request, self._id, 2**31)).request
        registry = self._registry.acting_as(Actor(request.actor, Role.named(request.role), self._origin))
        calls = min(request.options.concurrency, self._limit)
        options = replace(RunOptions(**vars(request.options)), concurrency=calls, progress=self._outbox)

        async def finish(run_id: int, stopped: str | None) -> None:
            await self._report()
            await asyncio.to_thread(registry.finish_request, self._id, run_id, stopped)

        if request.tryout:
            sides, suite = await asyncio.to_thread(tried, request.tryout, registry)
            batches = tryout_batches(sides, suite, request.terms, registry, options, finish)
        else:
            asked = request.name, request.version, str(request.terms.label)
            matchup = await asyncio.to_thread(registry.read_matchup, *asked)
            sides, suite = matchup.sides, matchup.suite
            batches = promotion_batches(matchup, request.terms, registry, options, finish, brief=True)
        async with aclosing(batches):
            async for _ in batches:
                yield
                await self._take_a_turn(_providers(sides.values(), suite.judge), calls)

    async def _take_a_turn(self, providers: list[str], calls: int) -> None:
        lease, said = (self._worker, self._id, providers, calls, self._limit), False
        while not await asyncio.to_thread(self._registry.lease_calls, *lease):
            if not said:
                self._outbox.note(f"Waiting for a turn: other promotions are at the limit of {', '.join(providers)}.")
                said = True
            await asyncio.sleep(_TURN_SECONDS)


def _providers(prompts: Iterable[Prompt], judge: Judge | None) -> list[str]:
    models = [*(each.model for each in prompts), *([judge.model, judge.embedding] if judge else [])]
    return sorted({model.partition(":")[0] for model in models if model}) or ["target"]
