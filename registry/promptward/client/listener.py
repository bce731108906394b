"""A client's one thread, which waits on the server for moves, and polls where waiting does not work."""

import random
import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue

from promptward.client.deadline import Deadline
from promptward.client.entry import Entry
from promptward.client.server_source import ANSWER_SECONDS, Moves, ServerSource
from promptward.content.names import LATEST
from promptward.errors import PromptwardError
lazy from promptward.client.cache import Cache

# Short, because only an answer shows that the server is alive, and that its registry was not restored meanwhile.
WAIT_SECONDS = 5.0
# How often labels are fetched where fetching works, and waiting does not.
POLL_SECONDS = 1.0
_FIRST_BACKOFF_SECONDS, _LONGEST_BACKOFF_SECONDS = 0.1, 5.0
# A move wakes every client at once. They hold back a little, so as not to delay the last to be told.
_SPREAD_SECONDS = 0.2
# A label is fetched again after this long, even if no move was announced.
_AUDIT_SECONDS = 60
# If the thread has not run for this long, as in a process that was frozen, `get` checks for itself.
_TRUSTED_SECONDS = 15

# The application may seed the shared generator, alike on every machine.
_jitter = random.SystemRandom().uniform


class Listener:
    """Each entry knows up to which event it is true, and the wait starts from the lowest, so no move falls between."""

    def __init__(self, cache: Cache, source: ServerSource) -> None:
        self._cache, self._source = cache, source
        self._entries: list[Entry] = []
        self._stopped = False
        # Unlike an Event, it can be used from a finalizer.
        self._alarm = SimpleQueue[None]()
        self._after: int | None = None
        self._waiting = Deadline(0)
        self.thread = threading.Thread(target=self._run, name="promptward-listener", daemon=True)
        self.thread.start()

    @staticmethod
    def follows(entry: Entry) -> bool:
        """A version never changes, and `latest` changes without a move."""
        return isinstance(entry.key[1], str) and entry.key[1] != LATEST

    def add(self, entry: Entry) -> None:
        """A wait that does not cover the entry is begun again. The caller holds the cache's lock."""
        entry.due = time.monotonic() + _TRUSTED_SECONDS
        if entry not in self._entries:
            self._entries.append(entry)
        if self._after is None:
            if entry.through is not None:
                self._alarm.put(None)
        elif entry.prompt and (entry.through is None or entry.through < self._after):
            self._waiting.cut()

    def stop(self) -> None:
        self._stopped = True
        self._waiting.cut()
        self._alarm.put(None)

    def _run(self) -> None:
        backoff = _FIRST_BACKOFF_SECONDS
        while not self._stopped:
            fetching_works = self._fetch_doubtful()
            if (pause := self._wait_for_moves()) is not None:
                backoff = _FIRST_BACKOFF_SECONDS
            else:
                backoff = min(2 * backoff, POLL_SECONDS if fetching_works else _LONGEST_BACKOFF_SECONDS)
                pause = _jitter(backoff / 2, backoff)
            with suppress(Empty):
                self._alarm.get(timeout=pause)

    def _live(self) -> list[Entry]:
        """A label that was not found is asked for by each `get`."""
        return [entry for entry in self._entries if entry.prompt]

    def _fetch_doubtful(self) -> bool:
        """It stops at a failure, to spare the server, and tries that label last the next time."""
        with self._cache.lock:
            live, overdue = self._live(), time.time() - _AUDIT_SECONDS
            for entry in live:
                entry.due = time.monotonic() + _TRUSTED_SECONDS
            # Only one a turn, since no move is heard meanwhile.
            audited = next((entry for entry in live if entry.copy and entry.copy.at < overdue), None)
        for entry in live:
            if self._stopped or not (entry.through is None or entry is audited):
                continue
            if self._cache.refresh(entry) and entry.prompt:
                with self._cache.lock:
                    self._entries.remove(entry)
                    self._entries.append(entry)
                return False
        return True

    def _wait_for_moves(self) -> float | None:
        """Returns the pause before the next wait, or None if waiting does not work, which puts every label in doubt."""
        with self._cache.lock:
            marks = [entry.through for entry in self._live()]
            wait = POLL_SECONDS if None in marks else WAIT_SECONDS
            self._after = after = min((mark for mark in marks if mark is not None), default=None)
            self._waiting = deadline = Deadline(wait + ANSWER_SECONDS)
        if after is None or self._stopped:
            return None
        asked, moves = time.monotonic(), None
        with suppress(PromptwardError):
            moves = self._source.moves(after, wait, deadline)
        if moves is None and deadline.was_cut:
            return 0
        took = time.monotonic() - asked
        # An early answer with no news is from a server that is closing, or from something in between.
        if moves and moves.last <= after and took < wait / 2:
            moves = None
        self._apply(after, moves, took)
        if moves is None:
            return None
        return _jitter(_SPREAD_SECONDS / 2, _SPREAD_SECONDS) if moves.last > after else 0

    def _apply(self, after: int, moves: Moves | None, took: float) -> None:
        moved = []
        with self._cache.lock:
            for entry in self._entries:
                if moves and (copy := moves.copies.get(entry.key)) and copy.replaces(entry.copy, took):
                    entry.hold(copy)
                    moved.append(entry)
                if not (moves and moves.complete):
                    entry.through = None
                elif entry.through is not None and after <= entry.through <= moves.last:
                    entry.through, entry.confirmed = moves.last, max(entry.confirmed, moves.at)
        for entry in moved:
            self._cache.save(entry)
