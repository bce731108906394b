"""Notices, from inside a run's process, the outages that the application does not report."""

from __future__ import annotations

import http.client
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

_MODEL_API = re.compile(r"/(completions|messages|responses|embeddings|chat|generate)$|:(stream)?generateContent$", re.I)
# Cloud SDKs look for credentials there, and expect no reply on other machines.
_PROBED = re.compile(r"169\.254\.|metadata\.google\.internal")

# By host and path. 0 means that no reply came.
last_statuses: dict[str, int] = {}


def _note(service: str, status: int) -> None:
    # Telemetry is sent from daemon threads, and no answer depends on it.
    if not (threading.current_thread().daemon or _PROBED.match(service)):
        last_statuses[service] = status


@contextmanager
def _calling(service: str) -> Iterator[None]:
    try:
        yield
    except Exception:
        _note(service, 0)
        raise


def note_statuses() -> None:
    """Of each service's last reply. An application may turn an outage into an apology, or into some other error."""
    _note_for_the_standard_library(http.client.HTTPConnection)
    for name in ("httpx", "httpx2"):
        with suppress(ImportError):
            _note_for_httpx(import_module(name))
    with suppress(ImportError):
        _note_for_urllib3(import_module("urllib3").HTTPConnectionPool)


def _note_for_the_standard_library(connection: Any) -> None:
    """requests and urllib3 are built on it."""
    put, send, get = connection.putrequest, connection.endheaders, connection.getresponse

    def putrequest(self: Any, method: str, url: str, *arguments: Any, **named: Any) -> None:
        self.service = f"{self.host}:{self.port}{url.partition('?')[0]}"
        put(self, method, url, *arguments, **named)

    def endheaders(self: Any, *arguments: Any, **named: Any) -> None:
        with _calling(self.service):
            send(self, *arguments, **named)

    def getresponse(self: Any) -> Any:
        with _calling(self.service):
            _note(self.service, (response := get(self)).status)
        return response

    connection.putrequest, connection.endheaders, connection.getresponse = putrequest, endheaders, getresponse


def _note_for_urllib3(pool: Any) -> None:
    """For HTTPS it connects before the standard library hears of the request."""
    send = pool.urlopen

    def urlopen(self: Any, method: str, url: str, *arguments: Any, **named: Any) -> Any:
        with _calling(f"{self.host}:{self.port}{url.partition('?')[0]}"):
            return send(self, method, url, *arguments, **named)

    pool.urlopen = urlopen


def _note_for_httpx(httpx: Any) -> None:
    send, send_async = httpx.HTTPTransport.handle_request, httpx.AsyncHTTPTransport.handle_async_request

    def handle_request(self: Any, request: Any) -> Any:
        with _calling(service := request.url.netloc.decode() + request.url.path):
            _note(service, (response := send(self, request)).status_code)
        return response

    async def handle_async_request(self: Any, request: Any) -> Any:
        with _calling(service := request.url.netloc.decode() + request.url.path):
            _note(service, (response := await send_async(self, request)).status_code)
        return response

    httpx.HTTPTransport.handle_request = handle_request
    httpx.AsyncHTTPTransport.handle_async_request = handle_async_request


def outage(*, has_raised: bool) -> dict[str, Any] | None:
    """The answer that replaces a call's own. A service that refuses a key may be optional, unless it is a model."""
    for service, status in list(last_statuses.items()):
        is_a_model = _MODEL_API.search(service)
        refused = (status in (401, 402, 403) and (has_raised or is_a_model)) or (status == 404 and is_a_model)
        if refused or status in (0, 408, 429) or status >= 500:
            return {"raised": f"{f'HTTP {status}' if status else 'no reply'} from {service}", "kind": "outage"}
    return None
