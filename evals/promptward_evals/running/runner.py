"""Fills slots with graded samples. It decides nothing."""

import asyncio
import itertools
import random
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from promptward.gate.evidence import Slot
from promptward.registry import Registry
from promptward.results.samples import REPLIES, Attempt, Result
from promptward_evals.providers.provider import Provider, Reply
from promptward_evals.redaction import REDACTED
from promptward_evals.running.bench import Bench, Job
from promptward_evals.running.options import RunOptions
from promptward_evals.running.pacing import Pace
from promptward_evals.running.writer import Writer

_FIRST_BACKOFF_SECONDS = 0.5
_DOUBLINGS = 3
_EXCUSED_TRIES = 8
_LONGEST_WAIT_SECONDS = 300
_LOST_IN_AN_OUTAGE = 16


class Runner:
    """`stopped` says why it gave up, after which it makes no more calls."""

    def __init__(self, registry: Registry, run_id: int, bench: Bench, options: RunOptions) -> None:
        self._registry, self._run_id, self._bench, self._options = registry, run_id, bench, options
        self._paces: dict[Provider, Pace] = {}
        self._numbers = itertools.count(1)
        self._calls = 0
        self._halt = asyncio.Event()
        self._backed_off = False
        self.stopped: str | None = None

    async def collect(self, title: str, slots: Sequence[Slot]) -> None:
        """Returns once all that arrived is stored, even when cancelled."""
        if not slots or self.stopped:
            return
        replies = await asyncio.to_thread(self._registry.ungraded_replies, self._run_id)
        self._ungraded = {attempt.slot: attempt for attempt in replies}
        # What is left of such a reply might pass where the whole would fail.
        if self._bench.secrets and (cut := {a.slot for a in replies if REDACTED in (a.transcript.output or "")}):
            self._options.progress.note("Replies that were stored without a secret stay missing. Leave out --resume.")
            slots = [slot for slot in slots if slot not in cut]
        self._writer = Writer(self._registry, self._run_id, self._options.progress, self._bench.secrets)
        self._options.progress.begin(title, len(slots))
        queue = iter(slots)
        writing = asyncio.create_task(self._writer.run())
        workers = [asyncio.create_task(self._work(queue)) for _ in slots[: self._options.concurrency]]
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
            if self.stopped and not (self._ungraded or self._bench.replays):
                return
            case = self._bench.cases[slot.case]
            job = self._bench.job(slot.side, case)
            if attempt := self._ungraded.pop(slot, None) or self._replay(slot, job) or await self._reply(slot, job):
                grade = await self._bench.grader.grade(case, job.request, attempt, job.target.transform)
                if self._bench.secrets:
                    grade = self._bench.secrets.traces_removed_from(grade, attempt.transcript.output or "")
                self._writer.grades.append(grade)
            self._options.progress.advance()
            await self._writer.keep_pace()
            if count % 64 == 0:
                # A provider that answers at once would otherwise starve the writer and Ctrl-C.
                await asyncio.sleep(0)

    def _replay(self, slot: Slot, job: Job) -> Attempt | None:
        if not (cached := self._bench.replays.get(job.key(slot.repeat) or "")):
            return None
        own = {"run_id": self._run_id, "number": next(self._numbers), "slot": slot, "at": datetime.now(UTC)}
        # Without a key, so that replaying a reply does not keep it in the cache for longer.
        self._writer.attempts.append(attempt := replace(cached, **own, request_key=None, replayed=True))  # type: ignore[arg-type]
        return attempt

    def _pace_of(self, provider: Provider) -> Pace:
        if provider not in self._paces:
            self._paces[provider] = Pace(min(self._options.concurrency, provider.capacity or self._options.concurrency))
        return self._paces[provider]

    async def _reply(self, slot: Slot, job: Job) -> Attempt | None:
        pace, begun = self._pace_of(job.target.provider), time.monotonic()
        failures = excuses = 0
        while failures <= job.target.retries:
            if not (tried := await self._try(slot, job, pace)):
                return None
            reply, attempt, excused = tried
            if reply.result in REPLIES:
                return attempt
            if self._is_final(reply, job, pace):
                return None
            backoff = _FIRST_BACKOFF_SECONDS * 2 ** min(failures + excuses, _DOUBLINGS) * random.uniform(0.75, 1.25)
            if excused and excuses < _EXCUSED_TRIES:
                excuses += 1
            else:
                failures += 1
            if reply.retry_after is None and failures <= job.target.retries:
                await self._sleep(backoff)
        # A script that is not retried may well be failing on just these cases.
        pace.lost += begun > pace.last_reply and job.target.retries > 0
        if pace.lost >= _LOST_IN_AN_OUTAGE:
            self._stop(f"{job.request.prompt.model} seems to be down ({reply.transcript.error})")
        return None

    async def _try(self, slot: Slot, job: Job, pace: Pace) -> tuple[Reply, Attempt, bool] | None:
        """One call, in its turn. The flag says that it was throttled, and that slowing down should cure that."""
        await pace.enter()
        try:
            while (pause := pace.paused_until - time.monotonic()) > 0 and not self.stopped:
                await self._sleep(pause)
            if pace.gone or not self._may_call():
                return None
            sent_at = time.monotonic()
            reply, attempt = await self._call(slot, job)
            if reply.result in REPLIES:
                pace.replied()
            elif reply.retry_after is not None:
                pace.paused_until = max(pace.paused_until, time.monotonic() + reply.retry_after)
            excused = reply.throttled and pace.throttled(sent_at)
            if excused and not self._backed_off:
                self._backed_off = True
                self._options.progress.note(f"{job.request.prompt.model} is limiting calls, so fewer are sent at once.")
            if job.target.delay:
                await self._sleep(job.target.delay)
            return reply, attempt, excused
        finally:
            pace.leave()

    def _may_call(self) -> bool:
        if self._calls == self._options.max_calls:
            self._stop(f"it reached the cap of {self._calls:,} calls (--max-calls)")
        return not self.stopped

    def _is_final(self, reply: Reply, job: Job, pace: Pace) -> bool:
        model, error = job.request.prompt.model, reply.transcript.error
        if reply.result == Result.DENIED:
            self._stop(f"{model} refused the credentials ({error})")
        elif reply.result == Result.MODEL_GONE:
            pace.gone = True
            if not job.target.expendable:
                self._stop(f"{model} was not found at {job.target.provider.endpoint} ({error})")
        elif (reply.retry_after or 0) > _LONGEST_WAIT_SECONDS:
            self._stop(f"{model} asks for a wait of {reply.retry_after:,.0f} s ({error})")
        return pace.gone or bool(self.stopped)

    async def _call(self, slot: Slot, job: Job) -> tuple[Reply, Attempt]:
        self._calls += 1
        started = time.perf_counter()
        try:
            async with asyncio.timeout(self._options.timeout):
                reply = await job.target.provider.complete(job.request)
        except TimeoutError:
            reply = Reply.problem(Result.TIMEOUT, f"no reply within {self._options.timeout:g} s")
        latency_ms = round((time.perf_counter() - started) * 1000, 3) if reply.latency_ms is None else reply.latency_ms
        answered = reply.result == Result.ANSWERED
        if answered and job.target.reshape:
            job.target.reshape(reply)
        measures = latency_ms, reply.input_tokens, reply.output_tokens, reply.cost
        key = job.key(slot.repeat) if answered and reply.cacheable else None
        rest = datetime.now(UTC), reply.transcript, reply.first_token_ms, key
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
