"""Reads server-sent events and newline-delimited JSON, and when each arrived."""

import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from promptward_evals.providers.http import decode


class Event(NamedTuple):
    line: int
    data: dict[str, Any]


class Arrivals:
    """Times a response's lines, so that nothing need be parsed while other calls are being timed."""

    def __init__(self) -> None:
        self._started = time.perf_counter()
        self._chunks: list[tuple[int, float]] = []

    def note(self, chunk: bytes) -> None:
        self._chunks.append((chunk.count(b"\n"), time.perf_counter()))

    def milliseconds_until(self, line: int) -> float:
        arrived = self._started
        for ended_lines, moment in self._chunks:
            line, arrived = line - ended_lines, moment
            if line < 0:
                break
        return round((arrived - self._started) * 1000, 3)


def events_in(text: str) -> list[Event]:
    """Raises ValueError for one that is cut short."""
    events = [Event(line, decode(data)) for line, data in _payloads(text) if data.strip() not in ("", "[DONE]")]
    if not all(isinstance(event.data, dict) for event in events):
        raise ValueError("an event is not a JSON object")
    return events


def _payloads(text: str) -> Iterator[tuple[int, str]]:
    pending: list[str] = []
    failed = False
    # Not splitlines(), which also splits at characters that JSON leaves unescaped.
    for number, line in enumerate([*text.removeprefix("\ufeff").split("\n"), ""]):
        if line.startswith("data:"):
            pending.append(line.removeprefix("data:"))
        elif line.replace(" ", "").strip() == "event:error":
            failed = True
        elif line.startswith(("{", "error:")):
            # The second is llama.cpp's own field.
            yield number, line if line.startswith("{") else f'{{"error":{line.removeprefix("error:")}}}'
        elif pending and not line.strip():
            yield number - 1, "\n".join(pending)
            pending = []
    if failed:
        # Last, so that an error's own data speaks first.
        yield 0, '{"error": "an error event"}'
