"""JavaScript in this process, on QuickJS. It has no access to files or the network."""

import asyncio
import json
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from time import process_time
from typing import Any

import quickjs

from promptward import limits

_BRIEF_SECONDS = 0.02
_patient_thread = ThreadPoolExecutor(1)

# Only a script's own globals are left enumerable, so that the bridge can clear them.
_GLOBALS = """
globalThis.console = new Proxy({}, {get: () => () => {}});
for (const name in globalThis) Object.defineProperty(globalThis, name, {enumerable: false});
"""
# Values cross as ASCII JSON, because the binding cuts text at a NUL and drops text with a lone surrogate.
_BRIDGE = """
(target => {
  const {parse, stringify} = JSON;
  const plain = value => value instanceof Set ? [...value] : value instanceof Map ? Object.fromEntries(value) : value;
  const returned = value => `[${stringify(plain(value)) ?? null}]`;
  const threw = error => stringify({name: error?.name ?? "Error", message: String(error?.message ?? error)});
  let pending;
  return packed => {
    if (!packed) return pending;
    // An assignment without `let` makes a global, through which one sample would decide the next.
    for (const name in globalThis) delete globalThis[name];
    try {
      const value = target(...parse(packed));
      if (typeof value?.then !== "function") return returned(value);
      const result = Promise.resolve(value).then(returned).catch(threw);
      pending = threw(new Error("the promise never settled"));
      result.then(text => { pending = text; });
      return null;
    } catch (error) {
      return threw(error);
    }
  };
})
"""
# Half the cost of the bridge. It runs no user's code, and takes what it needs before any could replace it.
_TESTER = """
((parse, Pattern, exec) => packed => {
  const pattern = new Pattern(parse(packed));
  return text => {
    for (const name in globalThis) delete globalThis[name];
    return exec(pattern, parse(text)) !== null;
  };
})(JSON.parse, RegExp, Function.prototype.call.bind(RegExp.prototype.exec))
"""
_encode = json.JSONEncoder(separators=(",", ":")).encode


class Thrown(Exception):
    """`name` is the error's class in JavaScript, such as TypeError."""

    def __init__(self, name: str, message: str) -> None:
        super().__init__(f"{name}: {message}")
        self.name, self.message = name, message


class _Realm(threading.local):
    """A context cannot be shared between threads."""

    def __init__(self) -> None:
        self.context = quickjs.Context()
        self.context.set_memory_limit(limits.SCRIPT_MEMORY_BYTES)
        self.context.eval(_GLOBALS)
        self.compiled = lru_cache(maxsize=1024)(self._compile)
        self.pattern = lru_cache(maxsize=1024)(self._compile_pattern)
        self._bridge = self.context.eval(_BRIDGE)
        self._tester = self.context.eval(_TESTER)
        self._evaluate = self.context.eval("packed => (0, eval)(JSON.parse(packed))")

    def _compile(self, function: str) -> Any:
        return self._bridge(self._evaluate(_encode(f"({function}\n)")))

    def _compile_pattern(self, pattern: str) -> Any:
        return self._tester(_encode(pattern))


_realm = _Realm()


def call(function: str, *arguments: Any, seconds: float) -> Any:
    """Calls a function expression with JSON values, and awaits it. `undefined` and NaN come back as None.

    Raises Thrown, TimeoutError or MemoryError. QuickJS counts the whole process's CPU time towards `seconds`.
    """
    try:
        _realm.context.set_time_limit(seconds)
        bridged = _realm.compiled(function)
        answer = bridged(_encode(arguments)) or _settled(bridged, seconds)
    except (quickjs.JSException, quickjs.StackOverflow) as error:
        raise _raised_by_engine(error) from None
    try:
        value = json.loads(answer)
    except RecursionError:
        raise Thrown("RangeError", "the value is nested too deeply") from None
    if isinstance(value, dict):
        raise _translated(str(value["name"]), value["message"])
    return value[0]


def call_briefly(function: str, *arguments: Any, seconds: float) -> Any:
    return call(function, *arguments, seconds=_brief(seconds))


def search_briefly(pattern: str, text: str, seconds: float) -> bool:
    """Whether a regular expression matches. Raises as `call` does."""
    try:
        _realm.context.set_time_limit(_brief(seconds))
        return bool(_realm.pattern(pattern)(_encode(text)))
    except (quickjs.JSException, quickjs.StackOverflow) as error:
        raise _raised_by_engine(error) from None


def _brief(seconds: float) -> float:
    """In an event loop a call gives up early, because other calls are being timed meanwhile."""
    return _BRIEF_SECONDS if asyncio._get_running_loop() else seconds


async def on_patient_thread[**P, R](work: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
    """For work that gave up early. It starts again where it has its whole time, and holds nothing else up."""
    return await asyncio.get_running_loop().run_in_executor(_patient_thread, partial(work, *args, **kwargs))


def _settled(bridged: Any, seconds: float) -> str:
    # Each job gets the limit anew, so an endless chain of promises has to be stopped here.
    deadline = process_time() + seconds
    while _realm.context.execute_pending_job():
        if process_time() > deadline:
            _realm.__init__()  # type: ignore[misc]
            raise TimeoutError
    return str(bridged(""))


def _raised_by_engine(error: Exception) -> Exception:
    name, _, message = str(error).partition("\n")[0].partition(": ")
    return _translated(name, message)


def _translated(name: str, message: str) -> Exception:
    if (name, message) == ("InternalError", "interrupted"):
        return TimeoutError()
    # With no memory left for an error object, QuickJS throws null.
    if "out of memory" not in message and name != "null":
        return Thrown(name, message)
    # What filled it may still be there, and would starve every later call.
    _realm.__init__()  # type: ignore[misc]
    return MemoryError()
