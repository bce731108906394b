"""One call to a model behind an HTTP API. Each adapter adds only its API's shapes."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, ClassVar

from yarl import URL

from promptward.content.digest import digest_of
from promptward.content.prompt import Prompt, Request
from promptward.errors import InvalidInput
from promptward.results.samples import Result, Transcript
from promptward_evals.providers.accounts import CREDENTIAL, Service
from promptward_evals.providers.answers import Json
from promptward_evals.providers.faults import failure
from promptward_evals.providers.http import CallFailed, Transport, decode
from promptward_evals.providers.provider import Connection, Reply
lazy from promptward_evals.providers.streams import Arrivals, events_in

_encode = json.JSONEncoder(separators=(",", ":")).encode
_MISSHAPEN = (LookupError, TypeError, AttributeError, ValueError, RecursionError)


class RemoteEndpoint(ABC):
    """Takes one JSON body, and answers with another."""

    service: ClassVar[Service]
    fixed_headers: ClassVar[Mapping[str, str]] = {}
    capacity: int | None = None

    def __init__(self, model_id: str, connection: Connection) -> None:
        base, headers, secrets = self.service.account(model_id, connection)
        self._id = model_id
        self._http = Transport(str(base), secrets)
        self._headers = {"content-type": "application/json", **self.fixed_headers, **headers}
        path, query = self._route(connection)
        self._url = base.with_path(base.raw_path.rstrip("/") + path, encoded=True, keep_query=True).update_query(query)
        # A gateway may choose the model by a header or a parameter, so samples do not carry over a change in them.
        routing = sorted(each for each in (*headers.items(), *base.query.items()) if not CREDENTIAL.search(each[0]))
        self.endpoint = self._http.public_url + f"#{digest_of(routing)[:8]}" * bool(routing)

    @abstractmethod
    def _route(self, connection: Connection) -> tuple[str, dict[str, str]]:
        """The path under the base URL, and the query."""

    @abstractmethod
    def _body(self, request: Request) -> Json: ...

    @abstractmethod
    def _read(self, body: Json) -> Reply: ...

    async def complete(self, request: Request) -> Reply:
        try:
            body = self._body(request)
        except InvalidInput as error:
            # An application would meet the same error, so it is the request's own.
            return Reply.problem(Result.REJECTED, str(error))
        try:
            reply = await self._send(body)
        except CallFailed as error:
            return Reply.problem(Result.ERROR, str(error))
        if reply.transcript.error:
            reply.transcript.error = self._http.redact(reply.transcript.error)
        return reply

    async def _send(self, body: Json) -> Reply:
        response = await self._http.send("POST", self._url, self._headers, _encode(body).encode())
        return self._reply(response.status, response.body, response.retry_after)

    def _reply(self, status: int, body: Any, retry_after: float | None = None) -> Reply:
        # Gateways report some failures inside a 200.
        if status != 200 or (isinstance(body, dict) and body.get("error")):
            return failure(status, body, self._id, retry_after)
        try:
            return self._read(body)
        except _MISSHAPEN:
            return Reply.problem(Result.ERROR, f"not a model's reply: {self._http.redact(str(body))[:200]!r}")

    async def aclose(self) -> None:
        await self._http.aclose()


class RemoteModel(RemoteEndpoint):
    """Writes a reply to a prompt, and can stream it."""

    streaming_fields: ClassVar[Json] = {"stream": True}

    def __init__(self, model_id: str, connection: Connection) -> None:
        super().__init__(model_id, connection)
        self._streams = connection.stream

    @abstractmethod
    def _gather(self, events: list[Json]) -> Json | None:
        """The body that the same call would have had unstreamed, or None if the stream stopped early."""

    @abstractmethod
    def _has_token(self, event: Json) -> bool:
        """Whether it carries text, reasoning or a tool call."""

    def _objections(self, body: Json) -> Iterable[str]:
        """What the maker's own API is known to reject in this body."""
        return ()

    def check(self, prompt: Prompt) -> None:
        # A tool's result may answer a call that only a placeholder will bring.
        messages = [message for message in prompt.messages or () if message.get("role", "tool") != "tool"]
        body = self._body(Request(prompt, messages, None))
        # On any other server, a model's name proves nothing.
        if self._url.host == URL(self.service.default_url or "").host and (problems := list(self._objections(body))):
            raise InvalidInput(f"{prompt} cannot run on {self._id}: {'; '.join(problems)}.")

    async def _send(self, body: Json) -> Reply:
        return await (self._stream(body) if self._streams else super()._send(body))

    async def _stream(self, body: Json) -> Reply:
        sent, arrivals = _encode(body | self.streaming_fields).encode(), Arrivals()
        response = await self._http.send("POST", self._url, self._headers, sent, arrivals.note)
        if response.status != 200 or not isinstance(response.body, str):
            return self._reply(response.status, response.body, response.retry_after)
        try:
            events = events_in(response.text)
            for _, event in events:
                if event.get("error") or event.get("type", event.get("object")) in ("error", "response.failed"):
                    broken = failure(200, event.get("response", event), self._id)
                    message = f"the stream ended in an error ({broken.transcript.error})"
                    return replace(broken, result=Result.ERROR, transcript=Transcript(error=message))
            whole = self._gather([event.data for event in events]) if events else None
            first = next((event.line for event in events if self._has_token(event.data)), None)
        except _MISSHAPEN:
            whole = None
        if whole is None:
            ending = self._http.redact(response.text)[-200:]
            return Reply.problem(Result.ERROR, f"the stream ended before the reply did: {ending!r}")
        # A key that came in pieces can only be recognised now.
        reply = self._reply(200, decode(self._http.redact_reply(_encode(whole))))
        reply.first_token_ms = None if first is None else arrivals.milliseconds_until(first)
        return reply
