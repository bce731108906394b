"""A Python process for each run of a target or of a tool function. Nothing in it outlives the run."""

import asyncio
import os
import signal
import sys
from asyncio.subprocess import Process
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path
from tempfile import gettempdir
from typing import Any, NamedTuple

from promptward import limits
from promptward_evals.acting.workspace import Workspace
from promptward_evals.redaction import Secrets, environment_secrets, is_distinctive
from promptward_evals.scripts.script import ScriptBroke
from promptward_evals.scripts.workers import Workers, exchange

_MOST_WORKERS = 32


class Loaded(NamedTuple):
    """A function's parameters, the user's own files that loading it imported, and the folders that it imports from."""

    names: list[str]
    required: list[str]
    takes_any: bool
    files: list[Path]
    path: list[Path]


class Session:
    def __init__(self, worker: Process, sessions: Sessions) -> None:
        self._worker, self._sessions = worker, sessions

    async def ask(self, module: str, name: str, call: Mapping[str, Any] | None) -> dict[str, Any]:
        """`module` is a name or a file. Without a `call`, the answer describes the function's parameters."""
        request = {"module": module, "name": name, "call": call, "learn": self._sessions.is_learning}
        if "ended" in (answer := await exchange(self._worker, request)):
            raise ScriptBroke("ended without an answer")
        self._sessions.learn(answer)
        return answer


class Sessions:
    """`path` holds the folders that the user's modules are imported from. No run may write in `protected`.

    `secrets` gets those that a run puts in its environment.
    """

    def __init__(self, path: Sequence[Path], protected: Path | None, secrets: Secrets, concurrency: int) -> None:
        python = os.environ.get("PROMPTS_PYTHON", "").strip() or sys.executable
        self.capacity, self._secrets = min(concurrency, _MOST_WORKERS), secrets
        self._workers = Workers([python, str(Path(__file__).with_name("session_worker.py"))], None, None, self.capacity)
        temporary = Path(gettempdir()).resolve()
        allowed = [str(temporary)] if protected and temporary.is_relative_to(protected.resolve()) else []
        self._setting = {
            "path": list(map(str, path)),
            "protected": protected and str(protected.resolve()),
            "allowed": allowed,
            "copied_bytes": limits.COPIED_BYTES,
        }
        self._preloads: list[dict[str, Any] | None] = [None]
        self._taught: dict[Process, int] = {}

    @asynccontextmanager
    async def open(
        self, workspace: Workspace, environment: Mapping[str, str], folder: Path | None = None
    ) -> AsyncIterator[Session]:
        async with self._workers.lease() as worker:
            preload = self._preloads[-1] if self._taught.get(worker) != len(self._preloads) else None
            self._taught[worker] = len(self._preloads)
            run = self._setting | {
                "folder": str(folder or workspace.folder),
                "temporary": str(workspace.beside),
                "environment": environment,
                "preload": preload,
            }
            if not (pid := (await exchange(worker, run)).get("pid")):
                raise ScriptBroke("could not be started")
            try:
                yield Session(worker, self)
            finally:
                with suppress(OSError):
                    os.killpg(pid, signal.SIGKILL)
            await exchange(worker, None)

    async def load(
        self, opened: AbstractAsyncContextManager[Session], entry: tuple[str, str], seconds: float
    ) -> Loaded:
        """Raises ScriptBroke with the error."""
        try:
            async with asyncio.timeout(seconds), opened as session:
                answer = await session.ask(*entry, None)
        except TimeoutError:
            raise ScriptBroke(f"it took more than {seconds:g} s") from None
        if "raised" in answer:
            raise ScriptBroke(self._secrets.removed_from(answer["raised"]))
        return Loaded(
            **answer["returned"], files=list(map(Path, answer["files"])), path=list(map(Path, answer["path"]))
        )

    @property
    def is_learning(self) -> bool:
        """The first run only loads the function, and the second also shows what it imports when called."""
        return len(self._preloads) < 3

    def learn(self, answer: Mapping[str, Any]) -> None:
        if found := list(filter(is_distinctive, environment_secrets(answer.get("environment", {})))):
            self._secrets.add(found)
        if "libraries" in answer and self.is_learning:
            self._preloads.append({"modules": answer["libraries"], "environment": answer["environment"]})

    async def aclose(self) -> None:
        await self._workers.aclose()
