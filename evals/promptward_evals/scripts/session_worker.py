"""The process from which each run of a target or of a tool function is forked. It needs only the standard library.

Each run imports the user's own modules anew, so that none of their state reaches the next. Only well-known
libraries that an earlier run used are imported before the fork, which is most of the time that a start takes.

A request with the run's folder and environment starts it. The run answers {"pid"}, then serves calls until it is
killed. This process then answers {"ended"}.
"""

from __future__ import annotations

import gc
import inspect
import io
import json
import os
import re
import shutil
import signal
import sys
import threading
import time
from collections.abc import Awaitable
from contextlib import suppress
from functools import cache, reduce
from importlib import import_module
from typing import TYPE_CHECKING, Any, TextIO

if TYPE_CHECKING:
    from promptward_evals.scripts import python_worker, session_errors, session_guards, session_outages
else:
    import python_worker
    import session_errors
    import session_guards
    import session_outages

# These are slow to import, and do nothing on import that a fork would lose or that belongs to one run.
_SAFE_TO_PRELOAD = re.compile(
    r"(promptward|openai|anthropic|google|ollama|httpx2?|httpcore2?|anyio|aiohttp|requests|urllib3|pydantic|numpy|pandas"
    r"|scipy|sklearn|sqlalchemy|psycopg|jinja2|minijinja|yaml|fastapi|langchain(_core|_openai|_anthropic)?)(\.|$)"
)
_INSTALLED = re.compile(r"/(site|dist)-packages/")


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


def _imported(own: str) -> tuple[list[str], list[str]]:
    """The names of the modules to preload, and the files of the user's own. The package `own` is, wherever it is."""
    libraries, files, standard, here = [], [], os.path.dirname(os.__file__), os.path.dirname(__file__)  # noqa: PTH120
    for name, module in list(sys.modules.items()):
        file, package = str(getattr(module, "__dict__", {}).get("__file__")), name.partition(".")[0]
        installed = _INSTALLED.search(file) or package == "promptward"
        if package != own and (installed or file.startswith((standard, here))):
            is_safe = _SAFE_TO_PRELOAD.match(name) if installed else not file.startswith(here)
            libraries += [name] * bool(is_safe)
        elif file.endswith(".py"):
            files.append(file)
    return libraries, files


def _preload(modules: list[str], environment: dict[str, str]) -> None:
    """Under the variables that the application had set, since libraries read some when they are imported."""
    before = dict(os.environ)
    os.environ.update(environment)
    for name in modules:
        with suppress(BaseException):
            import_module(name)
    os.environ.clear()
    os.environ.update(before)
    gc.freeze()


def _flush_files() -> None:
    """The run is killed, so nothing else would. What was preloaded is frozen, and is not searched."""
    for each in gc.get_objects():
        if type(each) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
            with suppress(OSError, ValueError):
                each.flush()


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
    inherited = list(sys.path)
    sys.path[:0] = run["path"]
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    if run["protected"]:
        session_guards.protect(run["protected"], run["allowed"], run["temporary"], run["copied_bytes"])
    session_outages.note_statuses()
    before = dict(os.environ)
    python_worker.send(answers, {"pid": os.getpid()})
    for line in requests:
        request = json.loads(line)
        answer = _answer(request["module"], request["name"], request["call"])
        _flush_files()
        # The application may have caught these, and answered something else.
        if session_guards.denied:
            answer = {"raised": f"PermissionError: {session_guards.denied[0]}", "kind": "denied"}
        elif "status" not in answer:
            answer = session_outages.outage(has_raised="raised" in answer) or answer
        answer["environment"] = {name: value for name, value in os.environ.items() if before.get(name) != value}
        libraries, answer["files"] = _imported(request["module"].partition(".")[0])
        if request["learn"]:
            answer["libraries"], answer["path"] = libraries, [each for each in sys.path if each not in inherited]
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
        try:
            python_worker.send(answers, {"ended": os.waitpid(child, 0)[1]})
        except BrokenPipeError:
            # The runner was killed, and cannot clean up.
            shutil.rmtree(run["temporary"], ignore_errors=True)
            os._exit(0)
