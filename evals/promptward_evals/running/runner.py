"""Fills slots with graded samples. It decides nothing."""

import asyncio
import itertools
import random
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from promptward.content.prompt import Request
from promptward.gate.evidence import Slot
from promptward.registry import Registry
from promptward.results.samples import REPLIES, Attempt, Result
from promptward_evals.providers.provider import Provider, Reply
from promptward_evals.running.options import RunOptions
from promptward_evals.running.targets import Bench, Target, request_for
from promptward_evals.running.writer import Writer

RETRIES = 3
_FIRST_BACKOFF_SECONDS = 0.5
_LONGEST_WAIT_SECONDS = 300
_LOST_IN_AN_OUTAGE = 16


@dataclass
class _Health:
    """Shared by every call to one provider. `lost` counts samples begun and lost since its last reply."""

    paused_until: float = 0
    last_reply: float = 0
    lost: int = 0
    gone: bool = False


class Runner:
    """`stopped` says why it gave up, after which it makes no more calls."""

    def __init__(self, registry: Registry, run_id: int, bench: Bench, options: RunOptions) -> None:
        self._registry, self._run_id, self._bench, self._options = registry, run_id, bench, options
        self._health: defaultdict[Provider, _Health] = defaultdict(_Health)
        self._numbers = itertools.count(1)
        capacities = [target.provider.capacity for target in bench.targets.values()]
        self._concurrency = min([options.concurrency, *filter(None, capacities)])
        self._calls = 0
        self._halt = asyncio.Event()
        self.stopped: str | None = None

    async def collect(self, title: str, slots: Sequence[Slot]) -> None:
        """Returns once all that arrived is stored, even when cancelled."""
        if not slots or self.stopped:
            return
        replies = await asyncio.to_thread(self._registry.ungraded_replies, self._run_id)
        self._ungraded = {attempt.slot: attempt for attempt in replies}
        self._writer = Writer(self._registry, self._run_id, self._options.progress)
        self._options.progress.begin(title, len(slots))
        queue = iter(slots)
        writing = asyncio.create_task(self._writer.run())
        workers = [asyncio.create_task(self._work(queue)) for _ in slots[: self._concurrency]]
        working: asyncio.Future[Any] = asyncio.gather(*workers)
        try:
            # The writer ends first only if the registry failed.
            await asyncio.wait([working, writing], return_when=asyncio.FIRST_COMPLETED)
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.gather(working, *workers, return_exceptions=True)
            self._options.progress.end()
            self._writer.close()
            await writing
        working.result()

    def _stop(self, reason: str) -> None:
        self.stopped = self.stopped or reason
        self._halt.set()

    async def _work(self, queue: Iterator[Slot]) -> None:
        for count, slot in enumerate(queue, 1):
            target, case = self._bench.targets[slot.side], self._bench.cases[slot.case]
            if self.stopped and not self._ungraded:
                return
            request = request_for(target.prompt, case)
            if attempt := self._ungraded.pop(slot, None) or await self._reply(slot, target, request):
                grade = await self._bench.grader.grade(case, request, attempt)
                self._writer.grades.append(grade)
            self._options.progress.advance()
            await self._writer.keep_pace()
            if count % 64 == 0:
                # A provider that answers at once would otherwise starve the writer and Ctrl-C.
                await asyncio.sleep(0)

    async def _reply(self, slot: Slot, target: Target, request: Request) -> Attempt | None:
        health, begun = self._health[target.provider], time.monotonic()
        for retry in range(RETRIES + 1):
            while (pause := health.paused_until - time.monotonic()) > 0 and not self.stopped:
                await self._sleep(pause)
            if health.gone or not self._may_call():
                return None
            reply, attempt = await self._call(slot, target, request)
            if reply.result in REPLIES:
                health.last_reply, health.lost = time.monotonic(), 0
                return attempt
            if self._is_final(reply, target, health):
                return None
            if reply.retry_after is not None:
                health.paused_until = max(health.paused_until, time.monotonic() + reply.retry_after)
            elif retry < RETRIES:
                await self._sleep(_FIRST_BACKOFF_SECONDS * 2**retry * random.uniform(0.75, 1.25))
        health.lost += begun > health.last_reply
        if health.lost >= _LOST_IN_AN_OUTAGE:
            self._stop(f"{target.prompt.model} seems to be down ({reply.transcript.error})")
        return None

    def _may_call(self) -> bool:
        if self._calls == self._options.max_calls:
            self._stop(f"it reached the cap of {self._calls:,} calls (--max-calls)")
        return not self.stopped

    def _is_final(self, reply: Reply, target: Target, health: _Health) -> bool:
        model, error = target.prompt.model, reply.transcript.error
        if reply.result == Result.DENIED:
            self._stop(f"{model} refused the credentials ({error})")
        elif reply.result == Result.MODEL_GONE:
            health.gone = True
            if not target.expendable:
                self._stop(f"{model} was not found at {target.provider.endpoint} ({error})")
        elif (reply.retry_after or 0) > _LONGEST_WAIT_SECONDS:
            self._stop(f"{model} asks for a wait of {reply.retry_after:,.0f} s ({error})")
        return health.gone or bool(self.stopped)

    async def _call(self, slot: Slot, target: Target, request: Request) -> tuple[Reply, Attempt]:
        self._calls += 1
        started = time.perf_counter()
        try:
            async with asyncio.timeout(self._options.timeout):
                reply = await target.run(request)
        except TimeoutError:
            reply = Reply.problem(Result.TIMEOUT, f"no reply within {self._options.timeout:g} s")
        latency_ms = round((time.perf_counter() - started) * 1000, 3)
        measures = latency_ms, reply.input_tokens, reply.output_tokens, reply.cost
        rest = datetime.now(UTC), reply.transcript, reply.first_token_ms
        attempt = Attempt(self._run_id, next(self._numbers), slot, reply.result, *measures, *rest)
        # Queued before it is graded, so that a kill during grading does not cost the call again.
        self._writer.attempts.append(attempt)
        return reply, attempt

    async def _sleep(self, seconds: float) -> None:
        try:
            async with asyncio.timeout(seconds):
                await self._halt.wait()
        except TimeoutError:
            return
