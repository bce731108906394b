"""Fills slots with graded samples. It decides nothing."""

import asyncio
import itertools
import math
import time
from collections import deque
from collections.abc import AsyncGenerator, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from promptward.content.suite import Case
from promptward.gate.evidence import Slot
from promptward.registry import Registry
from promptward.results.runs import Run
from promptward.results.samples import Attempt, Check, Result
from promptward_evals.graders.grading import Judging
from promptward_evals.providers.provider import Reply
from promptward_evals.redaction import REDACTED
from promptward_evals.running.bench import Bench
from promptward_evals.running.caller import Caller
from promptward_evals.running.job import Job
from promptward_evals.running.options import RunOptions
from promptward_evals.running.writer import Writer
lazy from promptward_evals.judge.panel import Panel

_BATCH_SECONDS = 10
# A batch ends with some of its workers idle, so each takes at least this many slots.
_BATCH_TURNS = 10


def _batch_of(queue: deque[Slot], seconds: float, fewest: int) -> Iterator[Slot]:
    deadline = time.monotonic() + seconds
    for taken in range(len(queue)):
        if taken >= fewest and time.monotonic() > deadline:
            return
        yield queue.popleft()


class Runner:
    def __init__(self, registry: Registry, run: Run, bench: Bench, options: RunOptions) -> None:
        self._registry, self.run, self.bench, self.options = registry, run, bench, options
        self._numbers, self._caller = itertools.count(1), Caller(options)
        self._writer = Writer(registry, run.id, options.progress, bench.secrets)
        self._source, self._in_a_gate, self._panel = run.terms.judge_source, run.kind != "eval", None
        if bench.jury:
            self._panel = Panel(bench.jury, self._caller, registry, self._writer, bench.secrets, recent=self._in_a_gate)

    @property
    def stopped(self) -> str | None:
        secrets, why = self.bench.secrets, self._caller.stopped
        return secrets.removed_from(why) if secrets and why else why

    async def collect(self, title: str, slots: Sequence[Slot]) -> None:
        async for _ in self.batches(title, slots):
            pass

    async def batches(
        self, title: str, slots: Sequence[Slot], by_code: bool = False, screening: bool = False, brief: bool = False
    ) -> AsyncGenerator[None]:
        """Yields before each. All that arrived is stored, even when cancelled. With `by_code`, no judge is asked."""
        if not slots or self.stopped:
            return
        self._caller.screening, self._caller.paused = screening, False
        replies = await asyncio.to_thread(self._registry.ungraded_replies, self.run.id)
        self._ungraded = {attempt.slot: (attempt, checks) for attempt, checks in replies}
        # What is left of such a reply might pass where the whole would fail. A judge never sees the whole.
        seen = {
            a.slot: [a.transcript.output, a.transcript.tool_calls, a.transcript.files]
            for a, checks in replies
            if not checks
        }
        if self.bench.secrets and (cut := {slot for slot, parts in seen.items() if REDACTED in str(parts)}):
            fresh = "an edit to the cases or the code" if self._in_a_gate else "a fresh run"
            self.options.progress.note(f"Replies that were stored without a secret stay missing until {fresh}.")
            slots = [slot for slot in slots if slot not in cut]
        queue, workers = deque(slots), self.options.concurrency
        for number in itertools.count():
            if not queue or self._is_halted:
                return
            yield
            if number == 0:
                self.options.progress.begin(title, len(slots))
            batch = _batch_of(queue, _BATCH_SECONDS if brief else math.inf, _BATCH_TURNS * workers)
            await self._writer.serve([self._work(batch, by_code) for _ in range(min(workers, len(queue)))])

    @property
    def _is_halted(self) -> bool:
        return self._caller.paused or bool(self.stopped and not (self._ungraded or self.bench.replays))

    async def _work(self, queue: Iterator[Slot], by_code: bool) -> None:
        for count, slot in enumerate(queue, 1):
            if self._is_halted:
                return
            case = self.bench.cases[slot.case]
            job = self.bench.job(slot.side, case)
            attempt, checks = self._ungraded.pop(slot, (None, None))
            if attempt := attempt or self._replay(slot, job) or await self._reply(slot, job, case):
                await self._grade(case, job, attempt, self._judging(slot, by_code, checks))
            self.options.progress.advance()
            await self._writer.keep_pace()
            if count % 64 == 0:
                # A provider that answers at once would otherwise starve the writer and Ctrl-C.
                await asyncio.sleep(0)

    def _judging(self, slot: Slot, by_code: bool, checks: list[Check] | None) -> Judging:
        if by_code or not self._panel:
            return Judging(None, self._source, self._in_a_gate, checks)
        scope = f":{slot.phase}:{slot.repeat}" if self._in_a_gate else ""
        return Judging(partial(self._panel.assess, scope), self._source, self._in_a_gate, checks)

    async def _grade(self, case: Case, job: Job, attempt: Attempt, judging: Judging) -> None:
        grades = await self.bench.grader.grade(case, job.request, attempt, job.target.transform, judging)
        if self.bench.secrets:
            grades = self.bench.secrets.traces_removed_from(grades, str(attempt.transcript))
        self._writer.grades += grades

    def _replay(self, slot: Slot, job: Job) -> Attempt | None:
        if not (cached := self.bench.replays.get(job.key(slot.repeat) or "")):
            return None
        own = {"run_id": self.run.id, "number": next(self._numbers), "slot": slot, "at": datetime.now(UTC)}
        # Without a key, so that replaying a reply does not keep it in the cache for longer.
        self._writer.attempts.append(attempt := replace(cached, **own, request_key=None, replayed=True))  # type: ignore[arg-type]
        return attempt

    async def _reply(self, slot: Slot, job: Job, case: Case) -> Attempt | None:
        made: list[Attempt] = []

        def record(reply: Reply) -> None:
            attempt = Attempt(
                self.run.id,
                next(self._numbers),
                slot,
                reply.result,
                reply.latency_ms or 0,
                reply.input_tokens,
                reply.output_tokens,
                reply.cost,
                datetime.now(UTC),
                reply.transcript,
                reply.first_token_ms,
                job.key(slot.repeat) if reply.result == Result.ANSWERED and reply.cacheable else None,
                version_used=reply.version_used,
            )
            made.append(attempt)
            # Queued before it is graded, so that a kill during grading does not cost the call again.
            self._writer.attempts.append(attempt)

        if (loop := self.bench.loops.get(slot.side)) and loop.runs(case):
            return made[-1] if await loop.run(case, job, self._caller, record) else None
        return made[-1] if await self._caller.call(job, record) else None
