"""What a server process holds in memory, and the watch on the database that keeps it true."""

import asyncio
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from promptward.client.source import Served
from promptward.content.names import LATEST, PRODUCTION, check_label, check_name
from promptward.errors import PromptwardError
from promptward.registry import Registry
from promptward.store.changes import Marks, Move
from promptward.store.tokens import Token
from promptward.wire import encode

POLL_SECONDS = 0.02
_RETRY_SECONDS = 0.25
# Past this, answers from memory say how old they may be, and the server is not ready.
FRESH_SECONDS = 2
_CACHED_BYTES = 256 * 2**20

Key = tuple[str, str | int]
log = logging.getLogger("promptward")


class Feed:
    """Polling sees a move from any process on either database, and survives the database's restart.

    `answers` holds the body of each fetch, by name and label or version.
    """

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self.marks = Marks(-1, -1, -1)
        self.tokens: dict[str, Token] = {}
        self.answers: dict[Key, bytes] = {}
        self.closing = self.failing = False
        self._bytes, self._confirmed = 0, time.monotonic()
        self._moved, self._last_moves = asyncio.Event(), (-1, b"")
        # A thread of its own, so that slow operations cannot delay a rollback.
        self._thread = ThreadPoolExecutor(1, "feed")
        self._looking, self._looks = asyncio.Lock(), 0

    @property
    def age(self) -> float:
        """Seconds since the database last confirmed what is in memory."""
        return time.monotonic() - self._confirmed

    async def start(self) -> None:
        """Fills the memory in one query, so that the fetches which follow a restart need none."""
        await self.refresh()
        if self.failing:
            return
        marks = self.marks
        with suppress(PromptwardError):
            for key, served in (await asyncio.to_thread(self._registry.read_live)).items():
                self._keep(key, encode(served.to_json()), marks)

    async def watch(self) -> None:
        while True:
            await self.refresh()
            await asyncio.sleep(_RETRY_SECONDS if self.failing else POLL_SECONDS)

    async def refresh(self) -> None:
        """Returns after a look that began after the call. Callers that come together share one."""
        begun = self._looks
        async with self._looking:
            if self._looks == begun:
                self._looks += 1
                await asyncio.shield(self._look())

    async def catch_up(self) -> bool:
        """After a write, so that the caller's next request sees it. False means that the database is silent."""
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.shield(self.refresh()), FRESH_SECONDS)
            return not self.failing
        return False

    async def _look(self) -> None:
        asked, known = time.monotonic(), self.marks
        try:
            marks, moves, tokens = await asyncio.get_running_loop().run_in_executor(self._thread, self._read, known)
        except PromptwardError as error:
            if not self.failing:
                log.warning("Serving from memory. %s", error)
            self.failing = True
            return
        if self.failing:
            log.info("The database answers again.")
        self.marks, self._confirmed, self.failing = marks, asked, False
        self.tokens = self.tokens if tokens is None else tokens
        if moves is None or marks.versions < known.versions:
            self.answers, self._bytes = {}, 0
        elif marks.versions != known.versions:
            self.answers = {key: body for key, body in self.answers.items() if key[1] != LATEST}
        if marks.event != known.event:
            for move in moves or ():
                self.answers.pop((move.name, move.label), None)
            self._last_moves = known.event, _moves_body(marks.event, moves)
            self._wake()

    def _read(self, known: Marks) -> tuple[Marks, list[Move] | None, dict[str, Token] | None]:
        """Marks that fall mean a database that was restored from a backup."""
        marks, moves = self._registry.read_marks(), None
        if 0 <= known.event <= marks.event:
            moves = self._registry.read_moves(known.event, marks.event) if marks.event > known.event else []
        return marks, moves, self._registry.tokens_by_hash() if marks.tokens != known.tokens else None

    def _wake(self) -> None:
        self._moved.set()
        self._moved = asyncio.Event()

    async def fetch(self, name: str, label: str | None, version: int | None) -> bytes:
        which = (
            version
            if version is not None
            else label
            if label == LATEST
            else check_label(PRODUCTION if label is None else label)
        )
        if body := self.answers.get(key := (check_name(name), which)):
            return body
        marks, wanted = self.marks, {"version": version} if version is not None else {"label": which}
        served: Served = await asyncio.to_thread(lambda: self._registry.fetch(name, **wanted))
        self._keep(key, body := encode(served.to_json()), marks)
        return body

    def _keep(self, key: Key, body: bytes, marks: Marks) -> None:
        """`marks` are from before it was read. A move that was seen meanwhile may be newer than this answer."""
        if marks == self.marks:
            if self._bytes > _CACHED_BYTES:
                self.answers, self._bytes = {}, 0
            self.answers[key], self._bytes = body, self._bytes + len(body)

    async def moves(self, after: int | None, seconds: float) -> bytes:
        """Waits for a move after that event, unless there has been one."""
        begun = self.marks.event
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while after is not None and begun <= self.marks.event <= after and not self.closing:
                    await self._moved.wait()
        if self.marks.event < begun:
            return _moves_body(self.marks.event, None)
        if (last := self.marks.event) <= (last if after is None else after):
            return _moves_body(last, [])
        if after == self._last_moves[0]:
            return self._last_moves[1]
        return _moves_body(last, await asyncio.to_thread(self._registry.read_moves, after or 0, last))

    def release_waiters(self) -> None:
        self.closing = True
        self._wake()

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)


def _moves_body(last: int, moves: list[Move] | None) -> bytes:
    listed = [
        vars(move) | {"prompt": move.prompt and move.prompt.to_json(), "canary": move.canary and move.canary.to_json()}
        for move in moves or ()
    ]
    return encode({"last": last, "reset": moves is None, "moves": listed})
