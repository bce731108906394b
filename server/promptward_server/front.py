"""What every request passes first: its token, the limit on its size, and the metrics. The pages have sessions instead.

A fetch that is in memory is answered here, since the framework would take twice as long as all the rest.
"""

import re
import time
from typing import Any

from fastapi import FastAPI
from starlette.applications import Starlette
from starlette.types import Message, Receive, Scope, Send

from promptward import limits
from promptward.content.names import PRODUCTION
from promptward.errors import PromptwardError
from promptward_server.access import PUBLIC, known_token, limited, secret_in, token_for
from promptward_server.feed import FRESH_SECONDS, Feed
from promptward_server.langfuse.errors import PREFIX, langfuse_error
from promptward_server.metrics import Metrics
from promptward_server.responses import error_response

FETCH = "/v1/prompts/"
_FETCH_ROUTE = FETCH + "{name}"
_WHICH = re.compile(rb"label=([a-z][a-z0-9_.-]*)|version=([1-9][0-9]{0,8})|")
# These read their bodies piece by piece, and check the role first.
_STREAMED = frozenset({"/v1/import"})
_OF_THE_API = ("/v1/", "/api/", "/metrics", *PUBLIC)
_HEADERS = [(b"content-type", b"application/json"), (b"cache-control", b"no-store")]


def freshness(feed: Feed) -> dict[str, str]:
    """An answer reflects at least the moves up to this event. `Age` appears while the database is silent."""
    age = feed.age
    return {"prompts-last-event": str(feed.marks.event)} | ({"age": str(int(age))} if age > FRESH_SECONDS else {})


class Front:
    def __init__(self, app: FastAPI, site: Starlette, feed: Feed, metrics: Metrics, location: str) -> None:
        self._site = site
        self._pages = {getattr(route, "path", "").split("/")[1] for route in site.routes}
        self.app, self.feed, self._metrics, self._location = app, feed, metrics, location

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, headers = time.perf_counter(), dict(scope["headers"])
        secret = secret_in(headers.get(b"authorization", b""))
        if (body := self._from_memory(scope)) and known_token(self.feed, secret):
            fresh = [(name.encode(), value.encode()) for name, value in freshness(self.feed).items()]
            own = [*_HEADERS, (b"content-length", b"%d" % len(body)), *fresh]
            await send({"type": "http.response.start", "status": 200, "headers": own})
            await send({"type": "http.response.body", "body": body})
            return self._metrics.requests(_FETCH_ROUTE, 200).observe(time.perf_counter() - started)
        status = 500

        async def sending(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            if self._is_for_a_page(scope["path"], headers):
                await self._site(scope, receive, sending)
            else:
                await self._pass_on(scope, receive, sending, secret, headers)
        finally:
            route = getattr(scope.get("route"), "path_format", "other")
            self._metrics.requests(route, status).observe(time.perf_counter() - started)

    def _is_for_a_page(self, path: str, headers: dict[bytes, bytes]) -> bool:
        """A browser that has lost its way gets a page that says so."""
        if path.removeprefix("/").partition("/")[0] in self._pages:
            return True
        return b"text/html" in headers.get(b"accept", b"") and not path.startswith(_OF_THE_API)

    def _from_memory(self, scope: Scope) -> bytes | None:
        path = scope["path"]
        if not (
            path.startswith(FETCH) and scope["method"] == "GET" and (which := _WHICH.fullmatch(scope["query_string"]))
        ):
            return None
        label, version = which.groups()
        return self.feed.answers.get(
            (path[len(FETCH) :], int(version) if version else label.decode() if label else PRODUCTION)
        )

    async def _pass_on(
        self, scope: Scope, receive: Receive, send: Send, secret: str, headers: dict[bytes, Any]
    ) -> None:
        if scope["path"] not in PUBLIC:
            try:
                scope["token"] = token = await token_for(self.feed, secret)
                if scope["path"] not in _STREAMED:
                    most = limits.APP_REQUEST_BYTES if token.role == "app" else limits.REQUEST_BYTES
                    receive = limited(receive, most, int(headers.get(b"content-length", 0)))
            except PromptwardError as error:
                respond = langfuse_error if scope["path"].startswith(PREFIX) else error_response
                return await respond(error, self._location)(scope, receive, send)
        return await self.app(scope, receive, send)
