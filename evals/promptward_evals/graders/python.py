"""Runs Python graders in worker processes, where one that hangs or crashes costs only its own sample."""

import asyncio
import json
import math
import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from promptward import limits
from promptward.errors import InvalidInput
from promptward_evals.graders import python_worker
from promptward_evals.graders.text import quoted
from promptward_evals.redaction import environment_secrets, redactor

SECONDS = 60.0
_ERROR_CHARACTERS = 500


class GraderBroke(Exception):
    """Says nothing about the output, so the sample is missing."""


class OutputBrokeGrader(Exception):
    """The output made the grader raise, so the sample fails, negated or not."""


class Returned(NamedTuple):
    passed: bool
    score: float | None
    reason: str


class PythonGraders:
    """Workers run in a folder that holds only the suite's own copy of the code."""

    def __init__(self, code: Mapping[str, str]) -> None:
        self._code = code
        self._folder: TemporaryDirectory[str] | None = None
        self._idle: list[asyncio.subprocess.Process] = []
        self._places = asyncio.Semaphore(min(os.cpu_count() or 1, 8))
        self._redact = redactor(environment_secrets())

    async def check(self, graders: Iterable[str]) -> None:
        """Imports each file grader, so that a broken one stops the run before any call."""
        for grader in sorted({grader for grader in graders if grader.startswith("file://")}):
            try:
                await self._ask({"code": grader})
            except GraderBroke as error:
                raise InvalidInput(f"The grader {grader} cannot be loaded: {error}") from error

    async def grade(self, assertion: Mapping[str, Any], output: str, context: dict[str, Any]) -> Returned:
        value = await self._ask({"code": assertion["value"], "output": output, "context": context})
        return _interpret(value, assertion.get("threshold"))

    async def aclose(self) -> None:
        while self._idle:
            await _stop(self._idle.pop())
        if self._folder:
            self._folder.cleanup()

    async def _ask(self, request: dict[str, Any]) -> Any:
        async with self._places:
            worker = self._idle.pop() if self._idle else await self._start()
            assert worker.stdin and worker.stdout
            try:
                worker.stdin.write(json.dumps(request).encode() + b"\n")
                async with asyncio.timeout(SECONDS):
                    answer = self._redacted(json.loads(await worker.stdout.readline()))
            except BaseException as error:
                await _stop(worker)
                if isinstance(error, TimeoutError):
                    raise GraderBroke(f"the grader ran for more than {SECONDS:g} s") from None
                if isinstance(error, OSError | ValueError):
                    raise GraderBroke("the grader's process ended without an answer") from None
                raise
            self._idle.append(worker)
        if "broke" in answer:
            raise GraderBroke(answer["broke"][:_ERROR_CHARACTERS])
        if "raised" in answer:
            raise OutputBrokeGrader(f"the grader raised {answer['raised'][:_ERROR_CHARACTERS]}")
        return answer["returned"]

    def _redacted(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._redacted(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self._redacted(each) for each in value]
        return self._redact(value) if isinstance(value, str) else value

    async def _start(self) -> asyncio.subprocess.Process:
        self._folder = self._folder or _folder_holding(self._code)
        pipe = asyncio.subprocess.PIPE
        command = (sys.executable, "-P", python_worker.__file__)
        return await asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe, cwd=self._folder.name, limit=limits.REPLY_BYTES
        )


def _folder_holding(code: Mapping[str, str]) -> TemporaryDirectory[str]:
    folder = TemporaryDirectory(prefix="promptward-", ignore_cleanup_errors=True)
    for name, source in code.items():
        path = Path(folder.name, python_worker.held_path(name))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source, encoding="utf-8")
    return folder


async def _stop(worker: asyncio.subprocess.Process) -> None:
    assert worker.stdin
    worker.stdin.close()
    with suppress(ProcessLookupError):
        worker.kill()
    await worker.wait()


def _interpret(value: Any, threshold: float | None) -> Returned:
    reason = f"the grader returned {quoted(value)}"
    if isinstance(value, str):
        with suppress(ValueError):
            value = json.loads(value.lower() if value.strip().lower() in ("true", "false") else value)
    if isinstance(value, bool):
        return Returned(value, None, reason)
    if _is_score(value):
        return Returned(value > 0 if threshold is None else value >= threshold, float(value), reason)
    if isinstance(value, dict) and isinstance(passed := value.get("pass", value.get("pass_")), bool):
        score = value.get("score", float(passed))
        if _is_score(score):
            passed = passed and (threshold is None or score >= threshold)
            return Returned(passed, value.get("score"), str(value.get("reason") or reason))
    raise OutputBrokeGrader(f"{reason}, not a boolean, a score or a mapping with `pass`")


def _is_score(value: Any) -> bool:
    return isinstance(value, int | float) and -math.inf < value < 1e300
