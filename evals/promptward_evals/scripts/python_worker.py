"""The process in which Python scripts run. Any Python from 3.9 can start it, so it needs only the standard library.

One JSON request a line comes in: {"script", "arguments"}, with null arguments only to load the script. One marked
JSON answer goes out, whose key is "returned", "raised", "broke" or "faulty".
"""

from __future__ import annotations

import ast
import json
import math
import os
import re
import signal
import sys
import threading
import time
from collections.abc import Awaitable
from enum import Enum
from functools import cache, reduce
from importlib import util
from pathlib import Path
from types import CodeType
from typing import Any, TextIO

ANSWER_MARK = "\x1eanswer"
# No input causes these: they mean that the script or something it relies on is broken.
_OWN_FAULTS = (OSError, ImportError, MemoryError, NameError, SystemExit)
# Clients have their own classes for a connection that failed. A database's error may also be about the output's SQL.
_CUT_OFF = re.compile("Connect|Transport|Timeout(?!Expired)|IncompleteRead|BadStatusLine|ClientPayload|Unavailable")
_NO_DATABASE = re.compile("unable to open database|database is locked|disk I/O|connect(ion)? (to|refused|failed)")


@cache
def compile_inline(code: str, parameters: tuple[str, ...]) -> CodeType:
    """One expression, or a function body that returns."""
    module = ast.parse(f"def script({', '.join(parameters)}): pass")
    body = ast.parse(code.strip(), "<assertion>").body
    if len(body) == 1 and isinstance(body[0], ast.Expr):
        body = [ast.copy_location(ast.Return(body[0].value), body[0])]
    if not any(isinstance(node, ast.Return) for statement in body for node in ast.walk(statement)):
        raise SyntaxError("write one expression, or statements that end in `return`")
    module.body[0].body = body  # type: ignore[attr-defined]
    return compile(module, "<assertion>", "exec")


@cache
def module_at(file: str) -> Any:
    sys.path.insert(0, str(Path(file).parent))
    spec = util.spec_from_file_location(f"script_{len(sys.modules)}", file)
    assert spec and spec.loader
    sys.modules[spec.name] = module = util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@cache
def _function(code: str | None, file: str, name: str, parameters: tuple[str, ...]) -> Any:
    if code is None:
        function = reduce(getattr, name.split("."), module_at(file))
        from inspect import signature

        # Otherwise the wrong number of parameters would fail every sample.
        signature(function).bind(*parameters)
        return function
    scope: dict[str, Any] = {"json": json, "math": math, "re": re}
    exec(compile_inline(code, parameters), scope)
    return scope["script"]


def is_outage(error: BaseException) -> bool:
    holders = error, getattr(error, "response", None)
    statuses = [getattr(each, name, None) for each in holders for name in ("status_code", "status")]
    refused = any(isinstance(each, int) and (each in (401, 403, 408, 429) or each >= 500) for each in statuses)
    # A script's own classes are about the output. Those of inline code count as built in.
    libraries = (each for each in type(error).__mro__ if not each.__module__.startswith(("script_", "builtins")))
    classes = " ".join(each.__name__ for each in libraries)
    return bool(refused or _CUT_OFF.search(classes) or ("Operational" in classes and _NO_DATABASE.search(str(error))))


def is_unset_variable(error: BaseException) -> bool:
    from traceback import walk_tb

    return type(os.environ).__getitem__.__code__ in (frame.f_code for frame, _ in walk_tb(error.__traceback__))


def _is_own_fault(error: BaseException | None) -> bool:
    """HTTP libraries wrap a socket's errors in their own, and give a service's refusal a status."""
    from traceback import walk_tb

    for _ in range(20):
        if error is None:
            break
        frames = [frame.f_code for frame, _ in walk_tb(error.__traceback__)]
        # The script ran the output with eval or exec, and the output raised.
        if any((code.co_filename, code.co_name) == ("<string>", "<module>") for code in frames):
            return False
        grouped = getattr(error, "exceptions", ()) if type(error).__name__.endswith("ExceptionGroup") else ()
        if (
            isinstance(error, _OWN_FAULTS)
            or is_unset_variable(error)
            or is_outage(error)
            or any(map(_is_own_fault, grouped))
        ):
            return True
        error = error.__cause__ or error.__context__
    return False


@cache
def event_loop() -> Any:
    """One for all calls, because a module's async clients are tied to the loop that first used them."""
    import asyncio

    return asyncio.new_event_loop()


def _plain(value: Any) -> Any:
    """What an application's own serialiser would make of it."""
    if callable(getattr(value, "model_dump", None)):
        return value.model_dump(mode="json")
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=str)
    if hasattr(value, "__dataclass_fields__"):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    for method in ("tolist", "isoformat"):
        if callable(getattr(value, method, None)):
            return getattr(value, method)()
    return getattr(value, "__dict__", None) or str(value)


def _answer(script: dict[str, Any], arguments: list[Any] | None) -> dict[str, Any]:
    loaded = False
    try:
        function = _function(script["code"], script["file"], script["function"], tuple(script["parameters"]))
        loaded = True
        value = None if arguments is None else function(*arguments)
        if isinstance(value, Awaitable):
            value = event_loop().run_until_complete(value)
        return {"returned": value}
    except BaseException as error:
        kind = "raised" if loaded and not _is_own_fault(error) else "broke"
        if kind == "broke" and isinstance(error, (NameError, SyntaxError)):
            kind = "faulty"
        return {kind: f"{type(error).__name__}: {error}"[:100_000]}


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os.killpg(0, signal.SIGKILL)


def take_over_streams() -> tuple[TextIO, TextIO]:
    """Those of the requests and the answers. Whatever a script prints or reads must stay out of the protocol."""
    # This file's neighbours must not hide the user's modules.
    sys.path[:] = [each for each in sys.path if Path(each).resolve() != Path(__file__).resolve().parent]
    streams = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    for stream in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    return streams


def send(answers: TextIO, answer: dict[str, Any]) -> None:
    try:
        text = json.dumps(answer, default=_plain)
    except Exception as error:
        text = json.dumps({"raised": f"{type(error).__name__}: {error}", "kind": None})
    print(ANSWER_MARK + text, file=answers, flush=True)


if __name__ == "__main__":
    threading.Thread(target=_end_with, args=[os.getppid()], daemon=True).start()
    requests, answers = take_over_streams()
    for line in requests:
        send(answers, _answer(**json.loads(line)))
