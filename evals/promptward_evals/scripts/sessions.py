"""A Python process for each run of a target or of a tool function. Nothing in it outlives the run."""

import os
import signal
import sys
from asyncio.subprocess import Process
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from promptward_evals.scripts.script import ScriptBroke
from promptward_evals.scripts.workers import Workers, exchange

_MOST_WORKERS = 32


class Session:
    def __init__(self, worker: Process, learn: Callable[[Any], None] | None) -> None:
        self._worker, self._learn = worker, learn

    async def ask(self, module: str, name: str, call: Mapping[str, Any] | None) -> dict[str, Any]:
        """`module` is a name or a file. Without a `call`, the answer describes the function's parameters."""
        request = {"module": module, "name": name, "call": call, "learn": self._learn is not None}
        answer = await exchange(self._worker, request)
        if "ended" in answer:
            raise ScriptBroke("ended without an answer")
        if self._learn:
            self._learn(answer["preload"])
        return answer


class Sessions:
    """`path` holds the folders that the user's modules are imported from."""

    def __init__(self, path: Sequence[Path], concurrency: int) -> None:
        python = os.environ.get("PROMPTS_PYTHON", "").strip() or sys.executable
        self.capacity = min(concurrency, _MOST_WORKERS)
        self._workers = Workers([python, str(Path(__file__).with_name("session_worker.py"))], None, None, self.capacity)
        self._path = list(map(str, path))
        self._preload: dict[str, Any] = {"modules": [], "environment": {}}
        self._lessons = 0
        self._taught: dict[Process, Any] = {}

    @asynccontextmanager
    async def open(self, folder: Path, environment: Mapping[str, str]) -> AsyncIterator[Session]:
        async with self._workers.lease() as worker:
            is_new, self._taught[worker] = self._taught.get(worker) is not self._preload, self._preload
            preload = self._preload if is_new else {"modules": [], "environment": {}}
            run = {"folder": str(folder), "environment": environment, "path": self._path, "preload": preload}
            if not (pid := (await exchange(worker, run)).get("pid")):
                raise ScriptBroke("could not be started")
            try:
                # The first run only loads the function, and the second also shows what it imports when called.
                yield Session(worker, self._learn if self._lessons < 2 else None)
            finally:
                with suppress(OSError):
                    os.killpg(pid, signal.SIGKILL)
            await exchange(worker, None)

    def _learn(self, preload: dict[str, Any]) -> None:
        self._preload, self._lessons = preload, self._lessons + 1

    async def aclose(self) -> None:
        await self._workers.aclose()
