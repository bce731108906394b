"""Runs a script wherever it has to run: inline JavaScript in this process, and the rest in workers."""

import asyncio
import os
import re
import shutil
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from promptward.errors import InvalidInput
from promptward.files.reading import read_text
from promptward_evals.redaction import environment_secrets, redactor
from promptward_evals.scripts.inline import javascript_function, node_feature
from promptward_evals.scripts.script import JAVASCRIPT, PYTHON, Script, ScriptBroke, ScriptFaulty, ScriptRaised
from promptward_evals.scripts.workers import Workers
lazy from promptward_evals.scripts import engine

INLINE_SECONDS = 10.0
FILE_SECONDS = 60.0
_ERROR_CHARACTERS = 500
_FAILURES = {"broke": ScriptBroke, "faulty": ScriptFaulty, "raised": ScriptRaised}


class Runtime:
    """`files` is the folder that scripts' paths start at, or a suite's own copy of them, by path.

    A copy runs in a folder that holds nothing else. With `timed` false, the caller limits each call's time.
    """

    def __init__(
        self,
        files: Path | Mapping[str, str],
        *,
        python: str = sys.executable,
        workers: int = min(os.cpu_count() or 1, 8),
        timed: bool = True,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self._files, self._python, self._most, self._timed = files, python, workers, timed
        self._environment = environment
        self._copy: TemporaryDirectory[str] | None = None
        self.path_of = cache(self._find)
        self._workers: dict[str, Workers] = {}
        self.redact = redactor(environment_secrets())

    async def check(self, scripts: Iterable[Script], construct: Any = None, *, everywhere: bool = False) -> None:
        """Loads each file, so that a broken one stops the run before any call. `everywhere` starts every worker."""
        for script in dict.fromkeys(scripts):
            if script.language == JAVASCRIPT and _needs_worker(script) and not shutil.which("node"):
                what = script.file or f"Inline JavaScript that uses `{node_feature(script.code or '')}`"
                raise InvalidInput(f"{what} needs Node.js, and `node` is not on the PATH.")
            copies = (self._most if everywhere else 1) if script.file else 0
            loading = (self._ask(script, None, construct) for _ in range(copies))
            for error in await asyncio.gather(*loading, return_exceptions=True):
                if isinstance(error, Exception):
                    raise InvalidInput(f"{script} cannot be loaded: it {error}") from error

    async def call(self, script: Script, *arguments: Any, construct: Any = None) -> Any:
        """With `construct`, a JavaScript file exports a class, which is made with it and has `callApi`.

        Each error's message completes "the script".
        """
        if _needs_worker(script):
            return await self._ask(script, arguments, construct)
        code = script.code or ""
        function = javascript_function(code, script.parameters)
        try:
            with suppress(TimeoutError):
                return engine.call_briefly(function, *arguments, seconds=INLINE_SECONDS)
            return await engine.on_patient_thread(engine.call, function, *arguments, seconds=INLINE_SECONDS)
        except TimeoutError:
            raise ScriptBroke(f"ran for more than {INLINE_SECONDS:g} s") from None
        except MemoryError:
            raise ScriptBroke("ran out of memory") from None
        except engine.Thrown as error:
            # Code that evaluates its input may have met the unknown name there.
            faulty = error.name == "ReferenceError" and not re.search(r"\b(eval|Function)\(", code)
            raise self._failure("faulty" if faulty else "raised", str(error)) from None

    def holds(self, path: Path) -> bool:
        """Whether it is in the copy of a suite's code."""
        return self._copy is not None and path.is_relative_to(self._copy.name)

    def source_of(self, script: Script) -> str:
        return script.code if script.code is not None else read_text(self.path_of(script.file or ""))

    async def aclose(self) -> None:
        for workers in self._workers.values():
            await workers.aclose()
        if self._copy:
            self._copy.cleanup()

    async def _ask(self, script: Script, arguments: Any, construct: Any) -> Any:
        described = script._asdict() | {"construct": construct}
        if script.file:
            described["file"] = str(self.path_of(script.file))
        elif script.language == JAVASCRIPT:
            described["code"] = javascript_function(script.code or "", script.parameters)
        seconds = (FILE_SECONDS if script.file else INLINE_SECONDS) if self._timed or arguments is None else None
        answer = await self._workers_for(script.language).ask({"script": described, "arguments": arguments}, seconds)
        for kind in answer.keys() & _FAILURES.keys():
            raise self._failure(kind, answer[kind])
        return answer.get("returned")

    def _failure(self, kind: str, message: str) -> Exception:
        return _FAILURES[kind](f"raised {self.redact(message)[:_ERROR_CHARACTERS]}")

    def _workers_for(self, language: str) -> Workers:
        if language not in self._workers:
            here = Path(__file__).parent
            command = [self._python, str(here / "python_worker.py")]
            if language != PYTHON:
                # The flag lets a .js file be a module of either kind.
                command = ["node", "--no-warnings", "--experimental-detect-module", str(here / "node_worker.cjs")]
            folder = None if isinstance(self._files, Path) else str(self.path_of(""))
            self._workers[language] = Workers(command, folder, self._environment, self._most)
        return self._workers[language]

    def _find(self, name: str) -> Path:
        if isinstance(self._files, Path):
            return (self._files / name).absolute()
        self._copy = self._copy or _folder_holding(self._files)
        return _held_path(self._copy.name, self._files, name)


def _needs_worker(script: Script) -> bool:
    return script.language == PYTHON or script.code is None or node_feature(script.code) is not None


def _held_path(folder: str, code: Mapping[str, str], name: str) -> Path:
    """Paths start deep enough in the folder for every `..` to stay inside it, wherever the files came from."""
    depth = max(each.split("/").count("..") for each in (name, *code))
    parts = (re.sub(r"[\\:]", "_", part) for part in name.split("/") if part)
    return Path(os.path.normpath(Path(folder, *["_"] * depth, *parts)))


def _folder_holding(code: Mapping[str, str]) -> TemporaryDirectory[str]:
    folder = TemporaryDirectory(prefix="promptward-", ignore_cleanup_errors=True)
    _held_path(folder.name, code, "").mkdir(parents=True, exist_ok=True)
    for name, source in code.items():
        path = _held_path(folder.name, code, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source, encoding="utf-8")
    # Installed packages are the machine's, for JavaScript as for Python.
    installed = (each / "node_modules" for each in (Path.cwd(), *Path.cwd().parents))
    if packages := next(filter(Path.is_dir, installed), None):
        with suppress(OSError):
            Path(folder.name, "node_modules").symlink_to(packages, target_is_directory=True)
    return folder
