"""Sends observations and ratings in batches, from a thread that runs only while some are waiting."""

import atexit
import json
import logging
import os
import re
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from promptward import limits
from promptward.content.monitor import CONTENT_KEYS, KEEP_DAYS
from promptward.content.names import SCORE_NAME
from promptward.errors import InvalidInput, NoRegistry, Unavailable

Redact = Callable[[dict[str, Any]], Mapping[str, Any] | None]
# Takes the body of `POST /v1/observations`, and returns why each item that was refused was.
Send = Callable[[bytes], list[str]]

MOST_WAITING, _MOST_WAITING_BYTES = 10_000, 32 * 2**20
_BATCH, _BATCH_BYTES, _CONTENT_BYTES = 500, 2**20, 2**20
_LINGER_SECONDS, _LONGEST_BACKOFF_SECONDS, _EXIT_SECONDS = 0.5, 10, 3
_MOST_WARNINGS = 50

log = logging.getLogger("promptward")


@dataclass(frozen=True)
class Reported:
    """Observations and ratings since this process began. Those that are `dropped` will never be stored."""

    sent: int
    waiting: int
    dropped: int


class _Item(NamedTuple):
    """`content` is JSON that the redaction hook has not seen yet."""

    kind: str
    fields: dict[str, Any]
    content: str = ""


class Reporter:
    """Without `connect` it sends nothing. With `redact`, inputs and outputs go through it and are kept."""

    def __init__(
        self, connect: Callable[[], Send] | None, redact: Redact | None = None, keep_days: float = KEEP_DAYS
    ) -> None:
        self._connect, self._redact, self._keep_days = connect, redact, keep_days
        self.captures = bool(connect and redact)
        self._warned: set[str] = set()
        self._start_afresh()
        _REPORTERS.add(self)

    def _start_afresh(self) -> None:
        # Reentrant, because the collector may end a stream's call at any point.
        self._changed = threading.Condition(threading.RLock())
        self._items, self._alarm = deque[_Item](), SimpleQueue[None]()
        self._send: Send | None = None
        self._running = self._failing = False
        self._queued = self._settled = self._sent = self._dropped = self._bytes = 0

    def observe(self, fields: dict[str, Any], content: str | None) -> None:
        if content and (len(content) > _CONTENT_BYTES or self._bytes + len(content) > _MOST_WAITING_BYTES):
            self.warn("Some inputs and outputs are not kept: they are over 1 MB, or 32 MB are waiting already.")
            content = None
        self._add(_Item("observations", fields, content or ""))

    def rate(self, observation_id: object, scores: Mapping[str, Any]) -> None:
        if valid := checked_scores(scores, self):
            self._add(_Item("ratings", {"id": str(observation_id), "scores": valid}))

    def reported(self) -> Reported:
        with self._changed:
            return Reported(self._sent, self._queued - self._settled, self._dropped)

    def flush(self, seconds: float) -> bool:
        """Waits for what is waiting now, but not through an outage. Returns whether all of it has gone."""
        with self._changed:
            wanted, self._failing = self._queued, False
            if wanted > self._settled:
                self._alarm.put(None)
            self._changed.wait_for(lambda: self._settled >= wanted or self._failing, seconds)
            return self._settled >= wanted

    def warn(self, message: str) -> None:
        """Each is logged once, however many calls it touches."""
        if message not in self._warned and len(self._warned) < _MOST_WARNINGS:
            self._warned.add(message)
            log.warning("%s", message)

    def drop(self, count: int, why: str) -> None:
        with self._changed:
            self._dropped += count
        self.warn(f"Some of what is reported is dropped. {why}")

    def _add(self, item: _Item) -> None:
        if not self._connect:
            return
        with self._changed:
            if not (is_full := self._queued - self._settled >= MOST_WAITING):
                self._items.append(item)
                self._queued, self._bytes = self._queued + 1, self._bytes + len(item.content)
            must_start, self._running = not self._running, True
        if is_full:
            self.drop(1, f"{MOST_WAITING:,} are waiting for the registry already.")
        elif len(self._items) == _BATCH and not self._failing:
            self._alarm.put(None)
        if must_start:
            try:
                threading.Thread(target=self._run, name="promptward-reporter", daemon=True).start()
            except RuntimeError:
                # The process is ending, or has no thread to spare. The next call tries again.
                self._running = False

    def _run(self) -> None:
        while True:
            self._rest(_LINGER_SECONDS)
            with self._changed:
                if not self._items:
                    self._running = False
                    return
            while self._items:
                self._deliver(*self._next_batch())

    def _rest(self, seconds: float) -> None:
        with suppress(Empty):
            self._alarm.get(timeout=seconds)

    def _next_batch(self) -> tuple[bytes, int, int]:
        """Its body, how many items are in it, and how many were taken for it."""
        encoded, size, taken = {"observations": list[str](), "ratings": list[str]()}, 0, 0
        while self._items and taken < _BATCH and size < _BATCH_BYTES:
            with self._changed:
                item = self._items.popleft()
                self._bytes, taken = self._bytes - len(item.content), taken + 1
            try:
                encoded[item.kind].append(self._encoded(item))
                size += len(encoded[item.kind][-1])
            except (TypeError, ValueError) as error:
                self.drop(1, f"One is not JSON ({type(error).__name__}).")
        body = ",".join(f'"{kind}":[{",".join(items)}]' for kind, items in encoded.items())
        return f"{{{body}}}".encode(), sum(map(len, encoded.values())), taken

    def _encoded(self, item: _Item) -> str:
        """Whatever goes wrong with the hook, nothing is sent that it has not passed."""
        if item.content and self._redact:
            try:
                if kept := self._redact(json.loads(item.content)):
                    kept = _checked_content(kept)
                    text = json.dumps(item.fields | kept | {"keep_days": self._keep_days}, allow_nan=False)
                    if len(text) <= 2 * _CONTENT_BYTES:
                        return text
            except BaseException as error:
                self.warn(f"The `capture` hook failed ({type(error).__name__}), so inputs and outputs are not kept.")
        return json.dumps(item.fields, allow_nan=False)

    def _deliver(self, body: bytes, count: int, taken: int) -> None:
        """It tries until the registry answers. Sending twice is harmless, since ids are stored once."""
        assert self._connect
        backoff = _LINGER_SECONDS
        while True:
            try:
                self._send = self._send or self._connect()
                refused = self._send(body)
                break
            except (Unavailable, NoRegistry) as error:
                self.warn(f"Observations are waiting. {error}")
            except Exception as error:
                refused = [str(error) if isinstance(error, InvalidInput) else repr(error)] * count
                break
            with self._changed:
                self._failing = True
                self._changed.notify_all()
            # Many processes lose the registry together, and should not come back together.
            self._rest(backoff * (0.5 + os.urandom(1)[0] / 512))
            backoff = min(2 * backoff, _LONGEST_BACKOFF_SECONDS)
        if refused:
            self.drop(len(refused), re.sub(r"^\w+\[\d+\]: | \(\S+ more are refused too\)$", "", refused[0]))
        with self._changed:
            self._settled, self._sent, self._failing = self._settled + taken, self._sent + count - len(refused), False
            self._changed.notify_all()


def _checked_content(kept: Mapping[str, Any]) -> dict[str, Any]:
    """Raises for a part of the wrong type, for which the registry would refuse the whole observation."""
    inputs, output, calls, context = (kept.get(key) for key in ("inputs", "output", "tool_calls", "context"))
    if not (isinstance(inputs, dict | None) and isinstance(output, str | None)):
        raise TypeError
    for items, kind in ((calls, dict), (context, str)):
        if not (isinstance(items, list | tuple | None) and all(isinstance(each, kind) for each in items or ())):
            raise TypeError
    return {key: kept.get(key) for key in CONTENT_KEYS}


def checked_scores(scores: Mapping[str, Any], reporter: Reporter) -> dict[str, float]:
    """A wrong score is dropped here, or the registry would refuse the whole observation for it."""
    valid = {}
    for name, score in scores.items():
        with suppress(TypeError, ValueError, OverflowError):
            if re.fullmatch(SCORE_NAME, name) and not isinstance(score, str) and 0 <= float(score) <= 1:
                valid[name] = float(score)
        if name not in valid and score is not None:
            reporter.drop(1, f"The score {name!s:.80} should be from 0 to 1, under a name of letters and digits.")
    if len(valid) > limits.SCORES:
        reporter.drop(len(valid) - limits.SCORES, f"A call has at most {limits.SCORES} scores.")
    return dict(list(valid.items())[: limits.SCORES])


_REPORTERS: weakref.WeakSet[Reporter] = weakref.WeakSet()


@atexit.register
def _flush_all() -> None:
    end = time.monotonic() + _EXIT_SECONDS
    for reporter in list(_REPORTERS):
        if not reporter.flush(max(0, end - time.monotonic())):
            log.warning("%s observations and ratings were not sent before the end.", reporter.reported().waiting)


def _after_fork() -> None:
    """The parent sends what was waiting."""
    for reporter in _REPORTERS:
        reporter._start_afresh()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)

# For a prompt that no client fetched, and inside an eval, whose calls are not production's.
NOWHERE = Reporter(None)
