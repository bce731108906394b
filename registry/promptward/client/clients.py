"""`Client` and `AsyncClient`. They differ only in how they wait."""

import math
import os
import threading
import time
import weakref
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from types import EllipsisType
from typing import Any, Self
lazy import asyncio

from promptward import limits
from promptward.client import under_test
from promptward.client.copies import Key, Staleness
from promptward.client.entry import Check, Entry
from promptward.client.snapshot import Snapshot
from promptward.client.source import Source
from promptward.content.monitor import KEEP_DAYS
from promptward.content.names import LATEST, PRODUCTION, check_label, check_name, version_number
from promptward.content.prompt import Prompt
from promptward.errors import InvalidInput
lazy from promptward.client.cache import Cache
lazy from promptward.client.opening import open_cache, open_sender
lazy from promptward.client.reporter import NOWHERE, Redact, Reported, Reporter, Send
lazy from promptward.project import registry_url

_UNDER_TEST_SECONDS = 0.5
_CLOSING_SECONDS = 3


class _BaseClient:
    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        snapshot: str | os.PathLike[str] | None = None,
        cache_dir: str | os.PathLike[str] | EllipsisType | None = ...,
        source: Source | None = None,
        capture: Redact | bool = False,
        keep_days: float = KEEP_DAYS,
    ) -> None:
        """`url` defaults to PROMPTS_URL, then to the project's registry, and `token` to PROMPTS_TOKEN.

        `cache_dir` defaults to PROMPTS_CACHE_DIR, then to the user's cache folder. None keeps nothing on disk.

        With `capture`, observed calls' inputs and outputs are kept for `keep_days`. It is a function that redacts
        them, or True to keep them as they are.
        """
        if not (isinstance(capture, bool) or callable(capture)) or not 0 < keep_days <= limits.KEEP_DAYS:
            raise InvalidInput(
                f"`capture` is a function or True, and `keep_days` above 0 and at most {limits.KEEP_DAYS:,}."
            )
        self._capture, self._keep_days = dict if capture is True else capture or None, keep_days
        self._is_under_test = bool(os.environ.get(under_test.VARIABLE))
        if self._is_under_test:
            # An eval's samples name the versions that are live, so no older copy may stand in for one.
            snapshot = cache_dir = None
        self._settings: dict[str, Any] = {"url": url, "token": token, "source": source, "cache_dir": cache_dir}
        self._snapshot = None if snapshot is None else Snapshot(snapshot)
        self._entries: dict[Key, Entry] = {}
        self._cache: Cache | None = None
        self._made: dict[str, Reporter] = {}
        self._opening = threading.Lock()
        _CLIENTS.add(self)

    def staleness(self) -> list[Staleness]:
        """One for each prompt that is held, the stalest first. It asks the registry nothing."""
        now, found = time.time(), []
        for (name, which), entry in self._entries.copy().items():
            if (copy := entry.copy) and copy.prompt:
                seconds = 0 if entry.due == math.inf else max(0, now - entry.confirmed)
                label = which if isinstance(which, str) else None
                found.append(Staleness(name, label, copy.prompt.version, copy.origin, seconds))
        return sorted(found, key=lambda each: -each.seconds)

    def rate(self, observation_id: str, scores: Mapping[str, float] | None = None, /, **named: float) -> None:
        """Attaches scores from 0 to 1 to an observed call, of any process. It returns at once."""
        self._reporter.rate(observation_id, {**(scores or {}), **named})

    def flush(self, timeout: float = 5) -> bool:
        """Sends the observations and ratings that are waiting. False means that some still are."""
        return self._reporter.flush(timeout)

    def reported(self) -> Reported:
        """How many observations and ratings were sent, are waiting, and were dropped."""
        return self._reporter.reported()

    @property
    def _reporter(self) -> Reporter:
        if not (made := self._made.get("reporter")):
            connect = None if self._is_under_test else partial(_open_sender, self._settings)
            made = self._made.setdefault("reporter", Reporter(connect, self._capture, self._keep_days))
        return made

    def close(self) -> None:
        """Sends what is waiting, and ends the listener. A later `get` still works, and asks the registry."""
        if self._made:
            self.flush(_CLOSING_SECONDS)
        if self._cache:
            self._cache.close()

    def _begin(self, key: Key) -> tuple[Entry, Check | None, float]:
        name, which = key
        if served := under_test.under_test(name, which):
            entry = Entry(key, NOWHERE, due=time.monotonic() + _UNDER_TEST_SECONDS)
            entry.prompt = entry.observable(served.prompt, keyed=False)
            self._entries[key] = entry
            return entry, None, 0
        key = check_name(name), which if isinstance(which, int) or which == LATEST else check_label(which)
        with self._opening:
            if self._cache is None:
                if not self._settings["source"]:
                    # Observations go where the prompts came from, even if the process changes its folder.
                    self._settings["url"] = self._settings["url"] or registry_url()
                self._cache = open_cache(
                    self._entries, snapshot=self._snapshot, reporter=self._reporter, **self._settings
                )
                weakref.finalize(self, self._cache.stop)
        return self._cache.begin(key)

    def _finish(self, entry: Entry, check: Check | None, key: object) -> Prompt:
        if check or not (prompt := entry.prompt):
            assert self._cache
            prompt = self._cache.finish(entry, check)
        return prompt if key is None else entry.for_key(prompt, key)

    def _after_fork(self) -> None:
        self._opening = threading.Lock()
        if self._cache:
            self._cache.after_fork()


def _open_sender(settings: dict[str, Any]) -> Send:
    return open_sender(**settings)


def _key(name: str, label: str | None, version: int | str | None) -> Key:
    if version is None:
        return name, PRODUCTION if label is None else str(label)
    if label is not None:
        raise InvalidInput("Ask for a label or a version, not both.")
    return name, version if type(version) is int else version_number(version)


class Client(_BaseClient):
    """Make one and share it: it is safe across threads and `fork`."""

    def get(
        self, name: str, *, label: str | None = None, version: int | str | None = None, key: object = None
    ) -> Prompt:
        """The version that a label points at, `production` by default, or one fixed version.

        During a canary, its share of the keys get that version. A `key` is usually a user's id.
        """
        entry = self._entries.get(wanted := _key(name, label, version))
        if entry and (prompt := entry.prompt) and time.monotonic() < entry.due:
            return prompt if key is None else entry.for_key(prompt, key)
        entry, check, seconds = self._begin(wanted)
        if check and seconds:
            with suppress(TimeoutError):
                check.outcome.result(seconds)
        return self._finish(entry, check, key)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_BaseClient):
    """Like `Client`, and never blocks the event loop on the registry."""

    async def get(
        self, name: str, *, label: str | None = None, version: int | str | None = None, key: object = None
    ) -> Prompt:
        entry = self._entries.get(wanted := _key(name, label, version))
        if entry and (prompt := entry.prompt) and time.monotonic() < entry.due:
            return prompt if key is None else entry.for_key(prompt, key)
        # Only the first `get` of a prompt reads files. The wait holds no thread, so an outage cannot use them up.
        entry, check, seconds = (
            self._begin(wanted) if entry and entry.copy else await asyncio.to_thread(self._begin, wanted)
        )
        if check and seconds:
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.wrap_future(check.outcome), seconds)
        return self._finish(entry, check, key)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.close)


_CLIENTS: weakref.WeakSet[_BaseClient] = weakref.WeakSet()


def _after_fork() -> None:
    for client in _CLIENTS:
        client._after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
