"""The process in which Python graders run. It is started as a script, and imports only the standard library.

One JSON request a line comes in, and one JSON answer goes out: {"returned"}, {"raised"} or {"broke"}.
"""

import ast
import json
import math
import os
import re
import signal
import sys
from collections.abc import Awaitable, Callable
from functools import cache
from importlib import util
from pathlib import Path
from types import CodeType
from typing import Any

# No output causes these: they mean that the grader or something it relies on is broken.
_GRADER_FAULTS = (OSError, ImportError, MemoryError, NameError)


@cache
def compile_inline(code: str) -> CodeType:
    """One expression, or a function body that returns."""
    module = ast.parse("def grade(output, context): pass")
    body = ast.parse(code.strip(), "<assertion>").body
    if len(body) == 1 and isinstance(body[0], ast.Expr):
        body = [ast.copy_location(ast.Return(body[0].value), body[0])]
    if not any(isinstance(node, ast.Return) for statement in body for node in ast.walk(statement)):
        raise SyntaxError("write one expression, or statements that end in `return`")
    module.body[0].body = body  # type: ignore[attr-defined]
    return compile(module, "<assertion>", "exec")


def held_path(name: str) -> Path:
    """Keeps a held file inside the worker's folder, wherever it came from."""
    return Path(*(re.sub(r"^\.\.$|[\\:]", "_", part) for part in name.split("/") if part))


@cache
def _module(name: str) -> Any:
    path = _HOME / held_path(name)
    sys.path.insert(0, str(path.parent))
    spec = util.spec_from_file_location(f"grader_{len(sys.modules)}", path)
    assert spec and spec.loader
    sys.modules[spec.name] = module = util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@cache
def _function(code: str) -> Callable[[str, dict[str, Any]], Any]:
    if code.startswith("file://"):
        name, _, function = code.removeprefix("file://").rpartition(":")
        grade = getattr(_module(name), function)
        from inspect import signature

        # Otherwise the wrong number of parameters would fail every sample.
        signature(grade).bind("output", "context")
        return grade  # type: ignore[no-any-return]
    scope: dict[str, Any] = {"json": json, "math": math, "re": re}
    exec(compile_inline(code), scope)
    return scope["grade"]  # type: ignore[no-any-return]


def _is_grader_fault(error: BaseException | None) -> bool:
    """HTTP libraries wrap a socket's errors in their own, and give a service's refusal a status."""
    from traceback import walk_tb

    for _ in range(20):
        if error is None:
            break
        frames = [frame.f_code for frame, _ in walk_tb(error.__traceback__)]
        # The grader ran the output with eval or exec, and the output raised.
        if any((code.co_filename, code.co_name) == ("<string>", "<module>") for code in frames):
            return False
        unset_variable = type(os.environ).__getitem__.__code__ in frames
        status = getattr(getattr(error, "response", error), "status_code", None)
        service_refused = isinstance(status, int) and (status in (401, 403, 429) or status >= 500)
        if isinstance(error, _GRADER_FAULTS) or unset_variable or service_refused:
            return True
        error = error.__cause__ or error.__context__
    return False


async def _awaited(value: Awaitable[Any]) -> Any:
    return await value


def _plain(value: Any) -> Any:
    """For NumPy's scalars and for result objects."""
    return value.item() if hasattr(value, "item") else getattr(value, "__dict__", None) or repr(value)


def _answer(request: dict[str, Any]) -> str:
    loaded = False
    try:
        grade = _function(request["code"])
        loaded = True
        value = grade(request["output"], request["context"]) if "output" in request else None
        if isinstance(value, Awaitable):
            import asyncio

            value = asyncio.run(_awaited(value))
        return json.dumps({"returned": value}, default=_plain)
    except BaseException as error:
        kind = "raised" if loaded and not _is_grader_fault(error) else "broke"
        return json.dumps({kind: f"{type(error).__name__}: {error}"[:100_000]})


if __name__ == "__main__":
    _HOME = Path.cwd()
    # Ctrl-C reaches the whole process group, and must not look like a grader that raised.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    requests, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    # Whatever a grader prints or reads must stay out of the protocol.
    for stream in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    for line in requests:
        print(_answer(json.loads(line)), file=answers, flush=True)
