"""The process from which each run of a target or of a tool function is forked. It needs only the standard library.

Each run imports the user's own modules anew, so that none of their state reaches the next. Only the installed
libraries that an earlier run used are imported before the fork, which is most of the time that a start takes.

A request {"folder", "environment", "path", "preload"} starts a run, which answers {"pid"} and then serves calls until
it is killed. This process then answers {"ended"}.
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
import traceback
from collections.abc import Awaitable, Iterator
from contextlib import suppress
from functools import cache, reduce
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

if TYPE_CHECKING:
    from promptward_evals.scripts import python_worker
else:
    import python_worker

# What an application raises when a model's reply, or the version itself, is not what it can use.
_UNUSABLE_REPLY = re.compile("JSONDecodeError|ValidationError|OutputParser|MissingVariables")
_WRONG_ARGUMENTS = (LookupError, ValueError, FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError)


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


def _call(function: Any, arguments: list[Any], named: dict[str, Any], prompt: str | None) -> dict[str, Any]:
    if prompt:
        named["prompt"] = import_module("promptward").Client().get(prompt)
    started = time.perf_counter()
    value = function(*arguments, **named)
    if isinstance(value, Awaitable):
        value = python_worker.event_loop().run_until_complete(value)
    if inspect.isgenerator(value):
        value = "".join(map(str, value))
    return {"returned": value, "ms": 1000 * (time.perf_counter() - started)}


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(20):
        if error is not None:
            yield error
            error = error.__cause__ or error.__context__ or next(iter(getattr(error, "exceptions", ())), None)


def _described(error: BaseException) -> dict[str, Any]:
    """`kind` is "outage", "reply", "arguments" or None. `status` and `body` are those of a service that refused."""
    chain, kind = list(_chain(error)), None
    frame = traceback.extract_tb(error.__traceback__)[-1]
    described = {"raised": f"{type(error).__name__}: {str(error)[:2000]} ({Path(frame.filename).name}:{frame.lineno})"}
    for each in chain:
        holders = each, getattr(each, "response", None)
        statuses = [getattr(holder, name, None) for holder in holders for name in ("status_code", "status", "code")]
        if status := next((n for n in statuses if type(n) is int and 400 <= n < 600), None):
            return {**described, "status": status, "body": getattr(each, "body", None) or str(each)}
    # An error page, or nothing at all, is no model's reply.
    page = any(isinstance(each, json.JSONDecodeError) and each.doc.strip()[:1] in ("", "<") for each in chain)
    if any(isinstance(each, (ConnectionError, TimeoutError)) or python_worker.is_outage(each) for each in chain):
        kind = "outage"
    elif not page and not isinstance(error, OSError) and _UNUSABLE_REPLY.search(str(type(error).__mro__)):
        kind = "reply"
    elif not page and isinstance(error, _WRONG_ARGUMENTS):
        kind = "arguments"
    return {**described, "kind": kind}


def _answer(module: str, name: str, call: dict[str, Any] | None) -> dict[str, Any]:
    try:
        function = _function(module, name)
        if call is None:
            return {"returned": _parameters(function)}
    except BaseException as error:
        # A version that cannot be rendered is the same fault on import as later. Nothing else here is the reply's.
        return {**_described(error), "kind": None}
    try:
        return _call(function, **call)
    except BaseException as error:
        return _described(error)


def _libraries(own: str) -> list[str]:
    def is_installed(name: str, module: Any) -> bool:
        file = str(getattr(module, "__dict__", {}).get("__file__"))
        return name.partition(".")[0] == "promptward" or "-packages" in file or name in sys.builtin_module_names

    standard = str(Path(os.__file__).parent)
    return [
        name
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] not in (own, "__main__")
        and (is_installed(name, module) or str(getattr(module, "__dict__", {}).get("__file__")).startswith(standard))
    ]


def _preload(modules: list[str], environment: dict[str, str]) -> None:
    """Under the variables that the application had set, since libraries read some when they are imported."""
    before = dict(os.environ)
    os.environ.update(environment)
    for name in modules:
        with suppress(BaseException):
            import_module(name)
    os.environ.clear()
    os.environ.update(before)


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
    before = dict(os.environ)
    python_worker.send(answers, {"pid": os.getpid()})
    for line in requests:
        request = json.loads(line)
        answer = _answer(request["module"], request["name"], request["call"])
        if request["learn"]:
            changed = {name: value for name, value in os.environ.items() if before.get(name) != value}
            answer["preload"] = {"modules": _libraries(request["module"].partition(".")[0]), "environment": changed}
        python_worker.send(answers, answer)


if __name__ == "__main__":
    requests, answers = python_worker.take_over_streams()
    runner = os.getppid()
    for line in requests:
        run = json.loads(line)
        _preload(**run["preload"])
        if not (child := os.fork()):
            try:
                _serve(run, requests, answers, runner)
            finally:
                os._exit(0)
        python_worker.send(answers, {"ended": os.waitpid(child, 0)[1]})
