"""One observed call. Nothing that goes wrong in here reaches the application."""

import dataclasses
import json
import os
import sys
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, Self, cast

from promptward import limits
from promptward.client.replies import Reply
from promptward.client.reporter import NOWHERE, Reporter, checked_scores
from promptward.terminal import one_line
lazy from promptward.content.prompt import Prompt, Request


class Call:
    """Its `id` is known from the start. Set `cost`, `context` or `error` where the reply does not tell."""

    def __init__(
        self,
        prompt: Prompt,
        reporter: Reporter,
        fetched: Mapping[str, Any],
        inputs: Mapping[str, Any] | None,
        tags: Iterable[str],
        id: str | None,
        trace_id: str | None,
    ) -> None:
        # Ids in the order of time keep the registry's index compact.
        self.id = f"{time.time_ns() // 1000:014x}{os.urandom(9).hex()}" if id is None else str(id)
        self.cost: float | None = None
        self.context: list[str] | str | None = None
        self.error: BaseException | str | None = None
        self._prompt, self._reporter, self._fetched, self._trace_id = prompt, reporter, fetched, trace_id
        self._tags: list[str] = []
        self._scores: dict[str, float] = {}
        self._replies: list[Reply] = []
        self._inputs: str | None = None
        self._first: float | None = None
        self._ended: float | None = None
        self._last_stream: Reply | None = None
        self._unread = self._left = self._sent = False
        self._note_inputs(inputs)
        self.tag(*tags if isinstance(tags, Iterable) and not isinstance(tags, str) else [tags])
        self._at, self._began = time.time(), time.perf_counter()

    def render(self, values: Mapping[str, Any] | None = None, /, **named: Any) -> Request:
        """As the prompt's own, and notes the values that it uses as this call's inputs."""
        prompt, given = self._prompt, {**(values or {}), **named}
        used = prompt.variables + prompt.optional_variables + prompt.placeholders
        self._note_inputs({name: given[name] for name in used if name in given})
        return prompt.render(given)

    def record[T](self, reply: T) -> T:
        """Takes a reply, a stream or plain text, and returns what to use in its place. Several add up."""
        try:
            if (read := Reply()).read(reply):
                self._replies.append(read)
                self._ended = time.perf_counter()
            elif stream := _STREAMS.get((hasattr(reply, "__next__"), hasattr(reply, "__anext__"))):
                self._replies.append(read)
                self._ended, self._last_stream, self._unread = None, read, True
                return cast(T, stream(reply, self, read))
            else:
                self._reporter.warn(f"A {type(reply).__name__} is no reply that `record` reads, so it is only timed.")
        except Exception as error:
            self._reporter.warn(f"A reply cannot be read ({type(error).__name__}), so it is only timed.")
        return reply

    def first_token(self) -> None:
        """Marks the moment, for a stream that `record` was not given."""
        self._first = self._first or time.perf_counter()

    def score(self, scores: Mapping[str, float] | None = None, /, **named: float) -> None:
        """Each is from 0 to 1, where 1 is best. After the block, this is a rating."""
        if self._sent:
            self._reporter.rate(self.id, {**(scores or {}), **named})
        else:
            valid = checked_scores({**(scores or {}), **named}, self._reporter)
            self._scores = checked_scores(self._scores | valid, self._reporter)

    def tag(self, *tags: str) -> None:
        """Names the kind of request."""
        words = (one_line(str(tag).strip())[: limits.NAME_CHARACTERS] for tag in tags if tag is not None)
        self._tags = list(dict.fromkeys([*self._tags, *filter(None, words)]))[: limits.TAGS]

    def __enter__(self) -> Self:
        self._at, self._began = time.time(), time.perf_counter()
        self._trace_id = self._trace_id or _current_trace()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._left = True
        # A stream that the block hands on, as to a web framework, reports when it ends.
        if error or not self._unread:
            self._send(error)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.__exit__(kind, error, traceback)

    def _note_inputs(self, inputs: Mapping[str, Any] | None) -> None:
        """Copied now, because an application goes on to add the reply to its history."""
        if inputs is not None and self._reporter.captures:
            try:
                self._inputs = json.dumps(dict(inputs), default=_plain, allow_nan=False)
            except Exception as error:
                self._reporter.warn(f"A call's inputs are not JSON ({type(error).__name__}), so they are not kept.")

    def _send(self, raised: BaseException | None) -> None:
        if self._sent:
            return
        self._sent = True
        try:
            observation = self._observation(raised)
            self._reporter.observe(observation, self._content("finish_reason" in observation))
        except Exception as error:
            self._reporter.drop(1, f"An observation cannot be made ({type(error).__name__}).")

    def _observation(self, raised: BaseException | None) -> dict[str, Any]:
        last = self._replies[-1] if self._replies else Reply()
        # In a loop, a provider's error comes after the replies that asked for tools.
        is_outage = _is_the_providers(raised) or _is_the_providers(self.error)
        # A call that was left half-way has no latency.
        ended = self._ended or (None if raised or self._replies else time.perf_counter())
        fields = {
            "id": self.id,
            "prompt": self._prompt.name,
            "version": self._prompt.version,
            "at": self._at,
            **self._fetched,
            "latency_ms": ended and round((ended - self._began) * 1000, 3),
            "first_token_ms": self._first and round((self._first - self._began) * 1000, 3),
            "model": next((reply.model for reply in reversed(self._replies) if reply.model), None),
            "finish_reason": last.finish_reason if self._ended and not is_outage else None,
            "error": _kind_of(self.error or last.error or raised),
            "scores": self._scores or None,
            "tags": self._tags or None,
            "trace_id": str(self._trace_id) if self._trace_id else None,
        }
        # Plain text is no call of its own. A sum that lacks one call's share is unknown.
        counted = [reply.counts for reply in self._replies if reply.model or reply.counts]
        for key in {key for counts in counted for key in counts}:
            if key.startswith("cache") or all(key in counts for counts in counted):
                total = sum(counts.get(key, 0) for counts in counted)
                fields[key] = total if key == "cost" else round(total)
        if self.cost is not None:
            fields["cost"] = self._given_cost()
        return {key: value for key, value in fields.items() if value is not None}

    def _given_cost(self) -> float | None:
        with suppress(TypeError, ValueError, OverflowError):
            if 0 <= (cost := float(self.cost or 0)) <= 1e9:
                return cost
        self._reporter.warn("A call's `cost` should be a number of dollars, so it is left out.")
        return None

    def _content(self, is_whole: bool) -> str | None:
        """As JSON. Part of an output would fail the format check, so only a whole one is kept."""
        if not self._reporter.captures:
            return None
        context = [self.context] if isinstance(self.context, str) else self.context and list(map(str, self.context))
        last = self._replies[-1] if is_whole else None
        parts = {
            "output": last and "".join(last.texts),
            "tool_calls": last and (last.tool_calls or None),
            "context": context,
        }
        return f'{{"inputs":{self._inputs or "null"},{json.dumps(parts)[1:]}'


def observe(prompt: Prompt, reporting: tuple[Reporter, Mapping[str, Any]] | None, *given: Any) -> Call:
    if not reporting:
        NOWHERE.warn(
            f"Calls of {prompt.name} are not reported, because the prompt is not from a `Client` of this process."
        )
    return Call(prompt, *reporting or (NOWHERE, {}), *given)


class _Watched:
    """Passes a stream on as it is, and reads each event."""

    def __init__(self, stream: Any, call: Call, reply: Reply) -> None:
        self._stream, self._call, self._reply, self._wrote = stream, call, reply, False

    def __getattr__(self, name: str) -> Any:
        """The SDKs' helpers read their own stream, which would take its events past this one."""
        found = getattr(self._stream, name)
        if name == "text_stream":
            return self._texts()
        if name == "until_done" or name.startswith("get_final_"):
            return partial(self._after_the_rest, found)
        return found

    def _seen(self, event: Any) -> Any:
        call = self._call
        if self._reply is call._last_stream:
            call._unread = False
        try:
            if self._reply.read_event(event):
                self._wrote = True
                call.first_token()
            if isinstance(event, str):
                self._reply.finish_reason = "stop"
            elif self._reply.finish_reason:
                call._ended = time.perf_counter()
        except Exception as error:
            call._reporter.warn(f"An event of a stream cannot be read ({type(error).__name__}).")
        return event

    def _end(self, error: BaseException | None) -> None:
        call, reply = self._call, self._reply
        if isinstance(error, StopIteration | StopAsyncIteration):
            call._ended, error = call._ended or time.perf_counter(), None
            # The SDKs raise nothing when a gateway closes a stream early.
            if self._wrote and not reply.finish_reason:
                reply.error = reply.error or "stream cut short"
        call.error = call.error or _kind_of(error)
        # An earlier stream of a loop may be collected while the last is still being read.
        if reply is call._last_stream:
            call._unread = False
            if call._left:
                call._send(error)

    def __del__(self) -> None:
        self._end(None)


class _Stream(_Watched):
    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        try:
            return self._seen(next(self._stream))
        except BaseException as error:
            self._end(error)
            raise

    def __enter__(self) -> Self:
        self._stream.__enter__()
        return self

    def __exit__(self, *details: Any) -> Any:
        return self._stream.__exit__(*details)

    def _texts(self) -> Any:
        return (event.text for event in self if event.type == "text")

    def _after_the_rest(self, method: Callable[[], Any]) -> Any:
        deque(self, 0)
        return method()


class _AsyncStream(_Watched):
    def __aiter__(self) -> AsyncIterator[Any]:
        return self

    async def __anext__(self) -> Any:
        try:
            return self._seen(await anext(self._stream))
        except BaseException as error:
            self._end(error)
            raise

    async def __aenter__(self) -> Self:
        await self._stream.__aenter__()
        return self

    async def __aexit__(self, *details: Any) -> Any:
        return await self._stream.__aexit__(*details)

    def _texts(self) -> Any:
        return (event.text async for event in self if event.type == "text")

    async def _after_the_rest(self, method: Callable[[], Any]) -> Any:
        async for _ in self:
            pass
        return await method()


class _EitherStream(_Stream, _AsyncStream):
    pass


# By whether it has `__next__` and `__anext__`. Web frameworks choose how to read a stream by the same test.
_STREAMS = {(True, False): _Stream, (False, True): _AsyncStream, (True, True): _EitherStream}


def _plain(value: Any) -> Any:
    """As a template sees it, so that a case made of it renders alike. It uses up no iterator."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_none=True)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.repr}
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, Collection) and not isinstance(value, bytes) else str(value)


def _kind_of(error: BaseException | str | None) -> str | None:
    """Never its message, which may quote the input or a key. A task that is cancelled has usually timed out."""
    if error is None or isinstance(error, GeneratorExit | KeyboardInterrupt | SystemExit):
        return None
    if not isinstance(error, BaseException):
        return str(error)
    status = getattr(error, "status_code", None)
    return type(error).__name__ + f" {status}" * isinstance(status, int)


def _is_the_providers(error: BaseException | str | None) -> bool:
    if error is None or isinstance(error, str):
        return False
    return "request" in dir(error) or isinstance(error, OSError) or not isinstance(error, Exception)


def _current_trace() -> str | None:
    """Only where the application itself uses OpenTelemetry."""
    current = getattr(sys.modules.get("opentelemetry.trace"), "get_current_span", None)
    trace_id = current and current().get_span_context().trace_id
    return f"{trace_id:032x}" if trace_id else None
