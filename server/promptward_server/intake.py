"""Takes in observations on one thread, which leaves the processor to fetches and the database to other writers."""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from promptward.errors import Unavailable
from promptward.monitoring.observations import Batch
from promptward.monitoring.receipts import Receipt
from promptward.registry import Registry
from promptward_server.feed import Feed

_MOST_WAITING_BYTES = 64 * 2**20
# Counted for each request, so that small ones are limited too.
_REQUEST_BYTES = 2**10
_BYTES_AT_ONCE = 2**19


class _Waiting(NamedTuple):
    read: Callable[[], Batch]
    size: int
    answer: asyncio.Future[Receipt]


class Intake:
    """The requests that arrive during one transaction share the next. Each is answered once it is committed."""

    def __init__(self, registry: Registry, feed: Feed) -> None:
        self._registry, self._feed = registry, feed
        self._waiting, self._bytes = deque[_Waiting](), 0
        self._thread = ThreadPoolExecutor(1, "intake")
        self._working: asyncio.Task[None] | None = None

    async def take(self, read: Callable[[], Batch], size: int) -> Receipt:
        """`read` parses a body of that size."""
        if self._bytes > _MOST_WAITING_BYTES:
            raise Unavailable("Observations arrive faster than the database takes them. Send these again later.")
        self._waiting.append(waiting := _Waiting(read, size + _REQUEST_BYTES, asyncio.Future()))
        self._bytes += waiting.size
        if not self._working or self._working.done():
            self._working = asyncio.create_task(self._work())
        return await waiting.answer

    async def _work(self) -> None:
        while self._waiting:
            group, size = list[_Waiting](), 0
            while self._waiting and size < _BYTES_AT_ONCE:
                group.append(self._waiting.popleft())
                size += group[-1].size
            outcomes = await asyncio.get_running_loop().run_in_executor(self._thread, self._store, group)
            self._bytes -= size
            # An alert may have moved a label, which the caller's next fetch should see.
            if not self._feed.failing:
                await self._feed.catch_up()
            for waiting, outcome in zip(group, outcomes, strict=True):
                if not waiting.answer.done():
                    settle = (
                        waiting.answer.set_exception if isinstance(outcome, Exception) else waiting.answer.set_result
                    )
                    settle(outcome)  # type: ignore[arg-type]

    def _store(self, group: list[_Waiting]) -> list[Receipt | Exception]:
        read: list[Batch | Exception] = []
        for waiting in group:
            try:
                read.append(waiting.read())
            except Exception as error:
                read.append(error)
        receipts = iter(self._commit([each for each in read if isinstance(each, Batch)]))
        return [next(receipts) if isinstance(each, Batch) else each for each in read]

    def _commit(self, batches: list[Batch]) -> list[Receipt | Exception]:
        try:
            return list(self._registry.take_in(batches)) if batches else []
        except Exception as error:
            if isinstance(error, Unavailable) or len(batches) == 1:
                return [error] * len(batches)
            # One application's request must not fail another's.
            return [outcome for batch in batches for outcome in self._commit([batch])]

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)
