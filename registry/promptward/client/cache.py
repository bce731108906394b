"""Decides what a `get` that memory cannot answer waits for, and which copy it is given."""

import logging
import math
import threading
import time
from concurrent.futures import Future

from promptward.client.copies import Copy, Key, newer_of
from promptward.client.disk import Disk, stands_for
from promptward.client.entry import Check, Entry
from promptward.client.listener import Listener
from promptward.client.reporter import Reporter
from promptward.client.server_source import Answer, ServerSource
from promptward.client.snapshot import Snapshot
from promptward.client.source import Source
from promptward.content.prompt import Prompt
from promptward.errors import NoRegistry, NotFound, Unavailable

# How long a copy that no listener follows goes without a check.
_FRESH_SECONDS = 0.5
# How long a `get` waits for the registry: with a copy in memory, with one from a file, and with none.
_PATIENCE_SECONDS, _COLD_SECONDS, _LONGEST_SECONDS = 0.25, 1, 10

log = logging.getLogger("promptward")


class Cache:
    """Threads refer to this and never to the client, so that a client which is dropped can stop them."""

    def __init__(
        self,
        entries: dict[Key, Entry],
        source: Source,
        disk: Disk | None,
        snapshot: Snapshot | None,
        reporter: Reporter,
    ) -> None:
        self._entries, self._source, self._disk, self._snapshot = entries, source, disk, snapshot
        self._reporter = reporter
        self.lock = threading.Lock()
        self._listener: Listener | None = None
        self._checks: set[threading.Thread] = set()
        self._warned: set[type] = set()
        self._stopped = self._hanging = False

    def begin(self, key: Key) -> tuple[Entry, Check | None, float]:
        """Starts a check if one is due, and says for how many seconds to wait for it."""
        found = self._entries.get(key) or self._from_files(key)
        with self.lock:
            entry = self._entries.setdefault(key, found)
            if entry.prompt and time.monotonic() < entry.due:
                return entry, None, 0
            check = entry.check or self._start_check(entry)
        return entry, check, max(0, check.started + self._patience(entry.copy) - time.monotonic())

    def _patience(self, copy: Copy | None) -> float:
        """Once one caller has waited in vain, none that has a copy waits until the registry is quick again."""
        if copy is None:
            return _LONGEST_SECONDS
        if self._hanging:
            return 0
        return _PATIENCE_SECONDS if copy.prompt and copy.origin == "registry" else _COLD_SECONDS

    def finish(self, entry: Entry, check: Check | None) -> Prompt:
        error = None
        if check and check.outcome.done():
            error = check.outcome.result()
        elif check:
            error = Unavailable(f"The registry at {self._source.location} has not answered.")
            if not self._hanging and entry.copy and entry.copy.origin != "registry":
                self._note_failure(entry, error)
            self._hanging = True
        if prompt := entry.prompt:
            return prompt
        if error and (not entry.copy or _is_definite(error)):
            raise error
        name, which = entry.key
        wanted = f"version {which}" if isinstance(which, int) else f"label {which!r}"
        raise NotFound(f"{name} had no {wanted} when the registry last answered.") from error

    def _from_files(self, key: Key) -> Entry:
        entry = Entry(key, self._reporter, saved=self._disk.read(key) if self._disk else None)
        if copy := newer_of(entry.saved, self._snapshot.read(key, self._source.location) if self._snapshot else None):
            entry.hold(copy)
        return entry

    def _start_check(self, entry: Entry) -> Check:
        check = Check(Future(), time.monotonic())
        # One caller that gives up must not cancel it for the others.
        check.outcome.set_running_or_notify_cancel()
        thread = threading.Thread(target=self._check, args=(entry, check), name="promptward-check", daemon=True)
        thread.start()
        self._checks = {thread, *filter(threading.Thread.is_alive, self._checks)}
        entry.check = check
        return check

    def _check(self, entry: Entry, check: Check) -> None:
        error = self.refresh(entry)
        try:
            with self.lock:
                fixed = isinstance(entry.key[1], int) and not error
                entry.check, entry.due = None, math.inf if fixed else check.started + _FRESH_SECONDS
                if not entry.copy:
                    del self._entries[entry.key]
                elif isinstance(self._source, ServerSource) and Listener.follows(entry):
                    self._listen_for(entry, self._source)
        finally:
            check.outcome.set_result(error)

    def _listen_for(self, entry: Entry, source: ServerSource) -> None:
        if not self._stopped:
            self._listener = self._listener or Listener(self, source)
            self._listener.add(entry)
        # A finalizer takes no lock, so it may have run meanwhile.
        if self._stopped:
            self.stop()

    def refresh(self, entry: Entry) -> Exception | None:
        """Asks the registry, and returns what went wrong."""
        (name, which), before, asked = entry.key, entry.copy, time.monotonic()
        error, answer = None, None
        try:
            fetch = self._source.fetch
            served = fetch(name, version=which) if isinstance(which, int) else fetch(name, label=which)
            answer = served if isinstance(served, Answer) else None
            copy = Copy(
                served.prompt, served.event or 0, time.time() - (answer.age if answer else 0), canary=served.canary
            )
        except Exception as raised:
            error, copy = raised, Copy(None, before.event if before else 0, time.time())
        took = time.monotonic() - asked
        self._hanging = self._hanging and took > _PATIENCE_SECONDS
        if error and not _is_definite(error):
            self._note_failure(entry, error)
            return error
        with self.lock:
            # Only a server's memory can lag. What the database itself says is true, unless a move overtook it.
            accepted = copy.replaces(entry.copy, took) if answer else entry.copy is before
            # A "not found" that evicts nothing is not kept, or every name ever mistyped would be.
            if accepted and (copy.prompt or before):
                entry.hold(copy)
            entry.through = answer.through if answer and accepted else None
            was_failing, entry.failing = entry.failing, False
            if was_failing and not any(each.failing for each in self._entries.values()):
                self._warned.clear()
                log.info("The registry at %s answers again.", self._source.location)
        self.save(entry)
        return error

    def save(self, entry: Entry) -> None:
        if self._disk and (copy := entry.copy) and copy.origin == "registry" and not stands_for(entry.saved, copy):
            entry.saved = self._disk.write(entry.key, copy)

    def _note_failure(self, entry: Entry, error: Exception) -> None:
        """Each kind of failure is logged once, however many prompts it touches and however long it lasts."""
        if (copy := entry.copy) and copy.prompt and not self._stopped:
            with self.lock:
                entry.failing, known = True, type(error) in self._warned
                self._warned.add(type(error))
            if not known:
                place = {"registry": "memory", "disk": "disk", "snapshot": "the snapshot"}[copy.origin]
                log.warning("Serving %s from %s. %s", copy.prompt, place, error)

    def stop(self) -> None:
        """It neither waits nor locks, because the garbage collector may call it on any thread."""
        self._stopped = True
        if self._listener:
            self._listener.stop()

    def close(self) -> None:
        self.stop()
        if isinstance(self._source, ServerSource):
            # This cuts the requests that are under way.
            self._source.close()
        end = time.monotonic() + _PATIENCE_SECONDS
        for thread in {*self._checks, *([self._listener.thread] if self._listener else [])}:
            thread.join(max(0, end - time.monotonic()))
        self._source.close()
        self._check_on_next_get()

    def after_fork(self) -> None:
        """No thread came along. The child's first `get` of a label checks it, and starts a listener."""
        self.lock, self._listener, self._checks = threading.Lock(), None, set()
        for entry in self._entries.values():
            entry.check = None
        self._check_on_next_get()

    def _check_on_next_get(self) -> None:
        for entry in filter(Listener.follows, self._entries.copy().values()):
            entry.due = 0


def _is_definite(error: Exception) -> bool:
    """A registry file that has vanished is an outage, not an answer."""
    return isinstance(error, NotFound) and not isinstance(error, NoRegistry)
