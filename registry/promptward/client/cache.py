"""Answers from memory, checks a label again when its answer is half a second old, and outlasts outages."""

import os
import threading
import time
import weakref
from dataclasses import dataclass
from typing import Self

from promptward.client.source import Served, Source
from promptward.client.under_test import under_test
from promptward.content.names import PRODUCTION, version_number
from promptward.content.prompt import Prompt
from promptward.errors import InvalidInput, NoRegistry, NotFound

_FRESH_SECONDS = 0.5
# How long a call that holds a copy waits for a registry that may be hanging.
_PATIENCE_SECONDS = 0.25

_Key = tuple[str, str | int]


@dataclass(slots=True)
class _Entry:
    served: Served
    fresh_until: float
    failing: bool = False
    check: threading.Thread | None = None
    wait_until: float = 0


class _Cache:
    def __init__(self, url: str | None = None, *, source: Source | None = None) -> None:
        """`url` defaults to PROMPTS_URL, then to the project's registry."""
        self._url, self._source = url, source
        self._entries: dict[_Key, _Entry] = {}
        self._lock = threading.Lock()
        _LIVE_CACHES.add(self)

    def close(self) -> None:
        for entry in list(self._entries.values()):
            if check := entry.check:
                check.join(_PATIENCE_SECONDS)
        if self._source:
            self._source.close()

    def _fetch(self, key: _Key) -> Served:
        name, which = key
        if served := under_test(name, which):
            return served
        with self._lock:
            if self._source is None:
                from promptward.registry import Registry

                self._source = Registry(self._url)
        if isinstance(which, int):
            return self._source.fetch(name, version=which)
        return self._source.fetch(name, label=which)

    def _load(self, key: _Key) -> Prompt:
        """The slow path: there is no copy, or it is due for a check."""
        if entry := self._entries.get(key):
            with self._lock:
                if entry.check is None and time.monotonic() >= entry.fresh_until:
                    entry.wait_until = time.monotonic() + _PATIENCE_SECONDS
                    entry.check = threading.Thread(target=self._check, args=(key, entry), daemon=True)
                    entry.check.start()
                check = entry.check
            if check:
                check.join(max(0, entry.wait_until - time.monotonic()))
            if key in self._entries:
                return entry.served.prompt
        asked = time.monotonic()
        served = self._fetch(key)
        fresh_until = float("inf") if isinstance(key[1], int) else asked + _FRESH_SECONDS
        return self._entries.setdefault(key, _Entry(served, fresh_until)).served.prompt

    def _check(self, key: _Key, entry: _Entry) -> None:
        asked = time.monotonic()
        try:
            served = self._fetch(key)
            if served != entry.served:
                entry.served = served
            entry.failing = False
        except Exception as error:
            # A registry file that has vanished is an outage, not an answer.
            if isinstance(error, NotFound) and not isinstance(error, NoRegistry):
                self._entries.pop(key, None)
            elif not entry.failing:
                import logging

                logging.getLogger("promptward").warning("Serving %s from memory. %s", entry.served.prompt, error)
                entry.failing = True
        finally:
            with self._lock:
                entry.fresh_until, entry.check = asked + _FRESH_SECONDS, None

    def _forget_threads(self) -> None:
        self._lock = threading.Lock()
        for entry in self._entries.values():
            entry.check = None


def _key(name: str, label: str | None, version: int | str | None) -> _Key:
    if version is None:
        return name, PRODUCTION if label is None else str(label)
    if label is not None:
        raise InvalidInput("Ask for a label or a version, not both.")
    return name, version if type(version) is int else version_number(version)


class Client(_Cache):
    """Make one and share it: it is safe across threads and `fork`."""

    def get(self, name: str, *, label: str | None = None, version: int | str | None = None) -> Prompt:
        """The version that a label points at, `production` by default, or one fixed version."""
        entry = self._entries.get(key := _key(name, label, version))
        if entry and time.monotonic() < entry.fresh_until:
            return entry.served.prompt
        return self._load(key)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Cache):
    """Like `Client`, and never blocks the event loop on the registry."""

    async def get(self, name: str, *, label: str | None = None, version: int | str | None = None) -> Prompt:
        entry = self._entries.get(key := _key(name, label, version))
        if entry and time.monotonic() < entry.fresh_until:
            return entry.served.prompt
        import asyncio

        return await asyncio.to_thread(self._load, key)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()


_LIVE_CACHES: weakref.WeakSet[_Cache] = weakref.WeakSet()


def _after_fork() -> None:
    for cache in _LIVE_CACHES:
        cache._forget_threads()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
