"""The one writer: it commits in batches, so that no call waits for the disk."""

import asyncio
from contextlib import suppress

from promptward.registry import Registry
from promptward.results.samples import Attempt, Grade

# The most that `kill -9` can lose, apart from a commit under way.
_BATCH_SECONDS = 0.05
_BACKLOG = 2_000


class Writer:
    def __init__(self, registry: Registry, run_id: int) -> None:
        self._registry, self._run_id = registry, run_id
        self.attempts: list[Attempt] = []
        self.grades: list[Grade] = []
        self._closing, self._taken = asyncio.Event(), asyncio.Event()

    async def run(self) -> None:
        while not self._closing.is_set() or self.attempts or self.grades:
            with suppress(TimeoutError):
                async with asyncio.timeout(_BATCH_SECONDS):
                    await self._closing.wait()
            if self.attempts or self.grades:
                batch = self.attempts, self.grades
                self.attempts, self.grades = [], []
                self._taken.set()
                await asyncio.to_thread(self._registry.record, self._run_id, *batch)

    async def keep_pace(self) -> None:
        """Holds callers while the registry is behind, so that they do not pay for what may never be stored."""
        while len(self.attempts) >= _BACKLOG:
            self._taken.clear()
            await self._taken.wait()

    def close(self) -> None:
        self._closing.set()
