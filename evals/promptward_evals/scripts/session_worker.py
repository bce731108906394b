"""The process from which each run of a target or of a tool function is forked. It needs only the standard library.

Each run imports the user's own modules anew, so that none of their state reaches the next. Only the installed
libraries that an earlier run used are imported before the fork, which is most of the time that a start takes.

A request with the run's folder and environment starts it. The run answers {"pid"}, then serves calls until it is
killed. This process then answers {"ended"}.
"""

from __future__ import annotations

import inspect
import json
import os
import re
import signal
import sys
import threading
import time
from collections.abc import Awaitable
from contextlib import suppress
from functools import cache, reduce
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

if TYPE_CHECKING:
    from promptward_evals.scripts import python_worker, session_errors
else:
    import python_worker
    import session_errors

_WRITES = os.O_WRONLY | os.O_RDWR
# Writing these carries nothing from one run to the next.
_HARMLESS = re.compile(r"/\.|/__pycache__/|-packages/|\.(log|lock)(\.\d+)?$")


@cache
def _function(module: str, name: str) -> Any:
    loaded = python_worker.module_at(module) if module.endswith(".py") else import_module(module)
    return reduce(getattr, name.split("."), loaded)


def _parameters(function: Any) -> dict[str, Any]:
    every = inspect.signature(function).parameters.values()
    named = [each for each in every if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]
    return {
        "names": [each.name for each in named],
        "required": [each.name for each in named if each.default is each.empty],
        "takes_any": any(each.kind == each.VAR_KEYWORD for each in every),
    }


async def _joined(pieces: Any) -> str:
    return "".join([str(piece) async for piece in pieces])


def _call(function: Any, arguments: list[Any], named: dict[str, Any], prompt: str | None) -> dict[str, Any]:
    if prompt:
        named["prompt"] = import_module("promptward").Client().get(prompt)
    started = time.perf_counter()
    value = function(*arguments, **named)
    if isinstance(value, Awaitable):
        value = python_worker.event_loop().run_until_complete(value)
    if inspect.isasyncgen(value):
        value = python_worker.event_loop().run_until_complete(_joined(value))
    if inspect.isgenerator(value):
        value = "".join(map(str, value))
    return {"returned": value, "ms": 1000 * (time.perf_counter() - started)}


def _answer(module: str, name: str, call: dict[str, Any] | None) -> dict[str, Any]:
    try:
        function = _function(module, name)
        if call is None:
            return {"returned": _parameters(function)}
    except BaseException as error:
        return {**session_errors.described(error), "kind": None}
    try:
        return _call(function, **call)
    except BaseException as error:
        return session_errors.described(error)


def _imported() -> tuple[list[str], list[str]]:
    """The names of the installed modules, and the files of the others."""
    libraries, files, standard = [], [], str(Path(os.__file__).parent)
    for name, module in list(sys.modules.items()):
        file = str(getattr(module, "__dict__", {}).get("__file__"))
        if name.partition(".")[0] == "promptward" or "-packages" in file or file.startswith(standard):
            libraries += [name] * (name != "__main__")
        elif file.endswith(".py") and Path(file).parent != Path(__file__).parent:
            files.append(file)
    return libraries, files


class _FetchesPrompts(BaseException):
    pass


class _WithoutTheClient:
    """A module that imports the client may fetch a prompt at once, and would then keep it for every run."""

    def find_spec(self, name: str, *_: Any) -> None:
        if name == "promptward":
            raise _FetchesPrompts


def _preload(modules: list[str], environment: dict[str, str]) -> None:
    """Under the variables that the application had set, since libraries read some when they are imported."""
    before, ours = dict(os.environ), re.compile(r"promptward(\.|$)").match
    os.environ.update(environment)
    hidden = {name: sys.modules.pop(name) for name in list(sys.modules) if ours(name)}
    sys.meta_path.insert(0, guard := _WithoutTheClient())
    _import_all([name for name in modules if not ours(name)])
    sys.meta_path.remove(guard)
    sys.modules.update(hidden)
    _import_all(list(filter(ours, modules)))
    os.environ.clear()
    os.environ.update(before)


def _import_all(modules: list[str]) -> None:
    for name in modules:
        with suppress(BaseException):
            import_module(name)


def _protect(project: str, allowed: list[str]) -> None:
    """What a run wrote in the project would be there for the next, and for the other version."""

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in ("open", "os.rename", "os.remove") or (event == "open" and not arguments[2] & _WRITES):
            return
        for name in arguments[: 2 if event == "os.rename" else 1]:
            path = "" if isinstance(name, int) else os.path.realpath(os.fsdecode(name))
            inside = path.startswith(project + os.sep) and not path.startswith(tuple(allowed))
            if inside and not _HARMLESS.search(path[len(project) :]):
                raise PermissionError(f"a run cannot change {path}, which the next would find; use PROMPTS_WORKSPACE")

    sys.addaudithook(audit)


def _end_with(runner: int) -> None:
    with suppress(OSError):
        while not os.kill(runner, 0):  # type: ignore[func-returns-value]
            time.sleep(0.5)
    os.killpg(0, signal.SIGKILL)


def _serve(run: dict[str, Any], requests: TextIO, answers: TextIO, runner: int) -> None:
    os.setpgid(0, 0)
    threading.Thread(target=_end_with, args=[runner], daemon=True).start()
    os.chdir(run["folder"])
    os.environ.update(run["environment"])
    sys.path[:0] = run["path"]
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    if run["protected"]:
        _protect(run["protected"], run["allowed"])
    before = dict(os.environ)
    python_worker.send(answers, {"pid": os.getpid()})
    for line in requests:
        request = json.loads(line)
        answer = _answer(request["module"], request["name"], request["call"])
        answer["environment"] = {name: value for name, value in os.environ.items() if before.get(name) != value}
        if request["learn"]:
            answer["libraries"], answer["files"] = _imported()
        python_worker.send(answers, answer)


if __name__ == "__main__":
    requests, answers = python_worker.take_over_streams()
    runner = os.getppid()
    for line in requests:
        run = json.loads(line)
        if run["preload"]:
            _preload(**run["preload"])
        if not (child := os.fork()):
            try:
                _serve(run, requests, answers, runner)
            finally:
                os._exit(0)
        python_worker.send(answers, {"ended": os.waitpid(child, 0)[1]})
