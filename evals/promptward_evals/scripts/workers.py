"""Worker processes, in which a script that hangs or crashes costs only its own sample."""

import asyncio
import json
import os
import signal
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from promptward import limits
from promptward_evals.scripts.python_worker import ANSWER_MARK
from promptward_evals.scripts.script import ScriptBroke


class Workers:
    """Each answers one JSON request at a time. Up to `most` are started, as they are needed."""

    def __init__(
        self, command: Sequence[str], folder: str | None, environment: Mapping[str, str] | None, most: int
    ) -> None:
        self._command, self._folder, self._environment = command, folder, environment
        self._idle: list[asyncio.subprocess.Process] = []
        self._places = asyncio.Semaphore(most)

    async def ask(self, request: dict[str, Any], seconds: float | None) -> dict[str, Any]:
        async with self.lease() as worker:
            try:
                async with asyncio.timeout(seconds):
                    return await exchange(worker, request)
            except TimeoutError:
                raise ScriptBroke(f"ran for more than {seconds:g} s") from None

    @asynccontextmanager
    async def lease(self) -> AsyncIterator[asyncio.subprocess.Process]:
        """After any error it may be in the middle of an answer, so it is not used again."""
        async with self._places:
            worker = self._idle.pop() if self._idle else await self._start()
            try:
                yield worker
            except BaseException:
                await stop(worker)
                raise
            self._idle.append(worker)

    async def aclose(self) -> None:
        while self._idle:
            await stop(self._idle.pop())

    async def _start(self) -> asyncio.subprocess.Process:
        pipe = asyncio.subprocess.PIPE
        try:
            return await asyncio.create_subprocess_exec(
                *self._command,
                stdin=pipe,
                stdout=pipe,
                cwd=self._folder,
                env=self._environment,
                limit=limits.REPLY_BYTES,
                start_new_session=True,
            )
        except OSError as error:
            raise ScriptBroke(f"needs {self._command[0]}, which cannot be started: {error.strerror}") from error


async def exchange(worker: asyncio.subprocess.Process, request: dict[str, Any] | None) -> dict[str, Any]:
    """Without a request, it only reads the next answer."""
    assert worker.stdin and worker.stdout
    try:
        if request is not None:
            worker.stdin.write(json.dumps(request).encode() + b"\n")
        # Any other line was printed by the script, or by a program that it started.
        while (line := await worker.stdout.readline()) and not line.startswith(ANSWER_MARK.encode()):
            pass
        # NaN is not JSON, and PostgreSQL would refuse the batch that held one.
        answer: dict[str, Any] = json.loads(line[len(ANSWER_MARK) :], parse_constant=lambda _: None)
    except OSError, ValueError, RecursionError:
        raise ScriptBroke("ended without an answer, or gave one that is too large") from None
    return answer


def kill_group(worker: asyncio.subprocess.Process) -> None:
    """It leads a session of its own, so whatever it started goes too, and Ctrl-C does not look like its fault."""
    with suppress(OSError):
        os.killpg(worker.pid, signal.SIGKILL) if hasattr(os, "killpg") else worker.kill()


async def stop(worker: asyncio.subprocess.Process) -> None:
    kill_group(worker)
    # Not `wait`, which would also wait for any child of the worker that holds its pipe.
    try:
        while worker.returncode is None:  # noqa: ASYNC110
            await asyncio.sleep(0.001)
    finally:
        # Closing any earlier would reap the process, and asyncio would log a warning.
        worker._transport.close()  # type: ignore[attr-defined]
