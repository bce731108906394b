"""Makes calls within a run's limits: in their turn, with retries, until the run must stop."""

import asyncio
import random
import time
from collections.abc import Callable
from contextlib import suppress

from promptward.results.samples import REPLIES, UNANSWERED, Result
from promptward_evals.providers.provider import Provider, Reply
from promptward_evals.running.job import Job
from promptward_evals.running.options import CallCount, RunOptions
from promptward_evals.running.pacing import Pace

Record = Callable[[Reply], object]

_FIRST_BACKOFF_SECONDS = 0.5
_DOUBLINGS = 3
_EXCUSED_TRIES = 8
_LONGEST_WAIT_SECONDS = 300
_LOST_IN_AN_OUTAGE = 16


class Caller:
    """`stopped` says why it gave up, after which it makes no more calls.

    While it is `screening` one side alone, it pauses at the first timeout or crash, for the other side to join.
    """

    def __init__(self, options: RunOptions) -> None:
        self._options = options
        self._paces: dict[Provider, Pace] = {}
        self._halt = asyncio.Event()
        self._backed_off = False
        self.calls = options.calls or CallCount()
        self.stopped: str | None = None
        self.screening = self.paused = False

    def stop(self, reason: str) -> None:
        self.stopped = self.stopped or reason
        self._halt.set()

    async def call(self, job: Job, record: Record) -> Reply | None:
        """`record` gets each try as it ends, with its latency. Returns the one that was answered or rejected."""
        pace, begun = self._pace_of(job.target.provider), time.monotonic()
        failures = excuses = 0
        while failures <= job.target.retries:
            if not (tried := await self._try(job, pace, record)):
                return None
            reply, excused = tried
            if reply.result in REPLIES:
                return reply
            self.paused |= self.screening and reply.result in UNANSWERED
            if self._is_final(reply, job, pace) or self.paused:
                return None
            backoff = _FIRST_BACKOFF_SECONDS * 2 ** min(failures + excuses, _DOUBLINGS) * random.uniform(0.75, 1.25)
            if excused and excuses < _EXCUSED_TRIES:
                excuses += 1
            else:
                failures += 1
            if reply.retry_after is None and failures <= job.target.retries:
                await self._sleep(backoff)
        # A script that is not retried may be failing on just these cases. A target may crash on just this version.
        own_fault = reply.result == Result.CRASHED and any(each.last_reply > 0 for each in self._paces.values())
        pace.lost += begun > pace.last_reply and job.target.retries > 0 and not own_fault
        if pace.lost >= _LOST_IN_AN_OUTAGE:
            self.stop(f"{job.title} seems to be down ({reply.transcript.error})")
        return None

    def _pace_of(self, provider: Provider) -> Pace:
        if provider not in self._paces:
            self._paces[provider] = Pace(min(self._options.concurrency, provider.capacity or self._options.concurrency))
        return self._paces[provider]

    async def _try(self, job: Job, pace: Pace, record: Record) -> tuple[Reply, bool] | None:
        """One call, in its turn. The flag says that it was throttled, and that slowing down should cure that."""
        await pace.enter()
        try:
            while (pause := pace.paused_until - time.monotonic()) > 0 and not self.stopped:
                await self._sleep(pause)
            if pace.gone or not self._may_call():
                return None
            sent_at = time.monotonic()
            record(reply := await self._send(job))
            if reply.result in REPLIES:
                pace.replied()
            elif reply.retry_after is not None:
                pace.paused_until = max(pace.paused_until, time.monotonic() + reply.retry_after)
            excused = reply.throttled and pace.throttled(sent_at)
            if excused and not self._backed_off:
                self._backed_off = True
                self._options.progress.note(f"{job.title} is limiting calls, so fewer are sent at once.")
            if job.target.delay:
                await self._sleep(job.target.delay)
            return reply, excused
        finally:
            pace.leave()

    def _may_call(self) -> bool:
        if self.calls.made == self._options.max_calls:
            self.stop(f"it reached the cap of {self.calls.made:,} calls (--max-calls)")
        return not self.stopped

    def _is_final(self, reply: Reply, job: Job, pace: Pace) -> bool:
        error = reply.transcript.error
        if reply.ends_the_run:
            self.stop(str(error))
        elif reply.result == Result.DENIED:
            self.stop(f"{job.title} refused the credentials ({error})")
        elif reply.result == Result.MODEL_GONE:
            pace.gone = True
            if not job.target.expendable:
                self.stop(f"{job.title} was not found at {job.target.provider.endpoint} ({error})")
        elif (reply.retry_after or 0) > _LONGEST_WAIT_SECONDS:
            self.stop(f"{job.title} asks for a wait of {reply.retry_after:,.0f} s ({error})")
        return pace.gone or bool(self.stopped)

    async def _send(self, job: Job) -> Reply:
        self.calls.made += 1
        started = time.perf_counter()
        try:
            async with asyncio.timeout(self._options.timeout):
                reply = await job.target.provider.complete(job.request)
        except TimeoutError:
            reply = Reply.problem(Result.TIMEOUT, f"no reply within {self._options.timeout:g} s")
        if reply.latency_ms is None:
            reply.latency_ms = round((time.perf_counter() - started) * 1000, 3)
        if reply.result == Result.ANSWERED and job.target.reshape:
            job.target.reshape(reply)
        return reply

    async def _sleep(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._halt.wait()
