"""The one writer: it commits in batches, so that no call waits for the disk."""

import asyncio
import time
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from promptward.errors import Unavailable
from promptward.registry import Registry
from promptward.results.samples import Attempt, Grade, JudgeCall
from promptward.terminal import count
from promptward_evals.redaction import Secrets
from promptward_evals.running.options import Progress

_BATCH_SECONDS = 0.05
_LONGEST_LAG_SECONDS = 1
_BACKLOG = 2_000
# Long enough for a database to restart.
_RETRY_SECONDS = 20


class Writer:
    """A calibration has no run, and stores only judge calls."""

    def __init__(self, registry: Registry, run_id: int | None, progress: Progress, secrets: Secrets | None) -> None:
        self._registry, self.run_id, self._progress, self._secrets = registry, run_id, progress, secrets
        self.attempts: list[Attempt] = []
        self.grades: list[Grade] = []
        self.judge_calls: list[JudgeCall] = []
        self._closing, self._stored = asyncio.Event(), asyncio.Event()
        self._storing_since: float | None = None
        self._failing = False

    async def serve(self, works: Sequence[Coroutine[Any, Any, None]]) -> None:
        """Runs the works side by side, and returns once all that they made is stored, even when cancelled."""
        self._closing.clear()
        writing, workers = asyncio.create_task(self._run()), list(map(asyncio.create_task, works))
        working: asyncio.Future[Any] = asyncio.gather(*workers)
        try:
            # The writer ends first only if the registry failed.
            await asyncio.wait([working, writing], return_when=asyncio.FIRST_COMPLETED)
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.gather(working, *workers, return_exceptions=True)
            self._progress.end()
            self._closing.set()
            await writing
        working.result()

    async def _run(self) -> None:
        while not self._closing.is_set() or self.attempts or self.grades or self.judge_calls:
            with suppress(TimeoutError):
                async with asyncio.timeout(_BATCH_SECONDS):
                    await self._closing.wait()
            if any(batch := (self.attempts, self.grades, self.judge_calls)):
                self.attempts, self.grades, self.judge_calls = [], [], []
                self._storing_since = time.monotonic()
                await self._store(*batch)
                self._storing_since, self._failing = None, False
                self._stored.set()

    async def _store(self, attempts: list[Attempt], grades: list[Grade], judge_calls: list[JudgeCall]) -> None:
        if self._secrets:
            attempts, grades = _without(self._secrets, attempts, grades)
            judge_calls = self._secrets.removed_from(judge_calls)

        def store() -> None:
            if judge_calls:
                self._registry.record_judge_calls(judge_calls)
            if self.run_id and (attempts or grades):
                self._registry.record(self.run_id, attempts, grades)

        deadline = time.monotonic() + _RETRY_SECONDS
        while True:
            try:
                return await asyncio.to_thread(store)
            except Unavailable as error:
                if time.monotonic() > deadline:
                    lost = count(len([*attempts, *judge_calls, *self.attempts, *self.judge_calls]), "call")
                    raise Unavailable(f"{error}. The results of {lost} were not stored.") from error
                if not self._failing:
                    self._progress.note(f"{error}. Calls are paused, and it is tried for up to {_RETRY_SECONDS} s.")
                self._failing = True
                await asyncio.sleep(0.25)

    def _is_behind(self) -> bool:
        if self._storing_since is None:
            return False
        slow = time.monotonic() - self._storing_since > _LONGEST_LAG_SECONDS
        return slow or self._failing or len(self.attempts) >= _BACKLOG

    async def keep_pace(self) -> None:
        """Holds callers while the registry is behind, so that they do not pay for what may never be stored."""
        while self._is_behind():
            self._stored.clear()
            await self._stored.wait()


def _without(secrets: Secrets, attempts: list[Attempt], grades: list[Grade]) -> tuple[list[Attempt], list[Grade]]:
    """Grading saw the real text. A reply that is stored changed must never be replayed, as it might grade otherwise."""
    transcripts = secrets.removed_from([each.transcript for each in attempts])
    attempts = [
        each if kept is each.transcript else replace(each, transcript=kept, request_key=None)
        for each, kept in zip(attempts, transcripts, strict=True)
    ]
    return attempts, secrets.removed_from(grades)
