"""Calls to a promptward server, on the standard library so that applications import little."""

import json
import os
import re
import ssl
import urllib.request
from contextlib import suppress
from functools import cached_property
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit

from promptward.client.deadline import Deadline
from promptward.errors import InvalidInput, Unauthenticated, Unavailable
from promptward.wire import error_from

_ERROR_BYTES, _RECEIPT_BYTES = 2**20, 2**24
_REPORT_SECONDS = 30


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would carry the token to wherever it leads."""

    def redirect_request(self, *_: Any) -> None:
        return None


class _Request(urllib.request.Request):
    deadline: Deadline | None = None


class _Handler(urllib.request.HTTPHandler, urllib.request.HTTPSHandler):
    """Holds a request to its deadline, and loads the trusted certificates only once."""

    def __init__(self) -> None:
        urllib.request.AbstractHTTPHandler.__init__(self)

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return ssl.create_default_context()

    def http_open(self, request: Any) -> HTTPResponse:
        return self._open(HTTPConnection, request)

    def https_open(self, request: Any) -> HTTPResponse:
        return self._open(HTTPSConnection, request, context=self._tls)

    def _open(self, kind: Any, request: _Request, **options: Any) -> HTTPResponse:
        def connect(*args: Any, **kwargs: Any) -> Any:
            connection = kind(*args, **kwargs)
            if request.deadline:
                connection.response_class = request.deadline.response
            return connection

        return self.do_open(connect, request, **options)


class Connection:
    """It keeps no socket open, so it is safe across threads and `fork`. `token` defaults to PROMPTS_TOKEN."""

    def __init__(self, url: str, token: str | None = None) -> None:
        parts = None
        with suppress(ValueError):
            parts = urlsplit(url) if urlsplit(url).port != 0 else None
        if not parts or not parts.hostname or "@" in parts.netloc or parts.query or not url.isascii():
            # The URL is not repeated, because it may show a password.
            raise InvalidInput("A server's URL should be like https://host:port, with its token in PROMPTS_TOKEN.")
        self.location = url.rstrip("/")
        self._token = (os.environ.get("PROMPTS_TOKEN", "") if token is None else token).strip()
        self._opener = urllib.request.build_opener(_NoRedirects, _Handler)

    def open(
        self,
        path: str,
        body: Any = None,
        *,
        timeout: float,
        content_type: str = "application/json",
        deadline: Deadline | None = None,
    ) -> HTTPResponse:
        """With a body, which is bytes or an iterable of them, it is a POST. Raises the server's own errors."""
        if not re.fullmatch(r"[\w.~+/=-]+", self._token, re.ASCII):
            raise Unauthenticated(f"{self.location} needs a token in PROMPTS_TOKEN. See: prompts token create")
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": content_type}
        request = _Request(self.location + path, body, headers)
        request.deadline = deadline
        try:
            response: HTTPResponse = self._opener.open(request, timeout=timeout)
        except HTTPError as refusal:
            with refusal, suppress(OSError, HTTPException, ValueError, KeyError, TypeError, RecursionError):
                if error := error_from(json.loads(refusal.read(_ERROR_BYTES))["error"]):
                    raise error from None
            raise self.unavailable(f"it answered HTTP {refusal.code}") from None
        except (OSError, HTTPException) as error:
            raise self.unavailable(getattr(error, "reason", error)) from error
        return response

    def read(self, response: HTTPResponse, most_bytes: int | None = None) -> Any:
        try:
            with response:
                return json.loads(response.read(most_bytes))
        except (OSError, HTTPException) as error:
            raise self.unavailable(error) from error
        except ValueError, RecursionError:
            raise self.unavailable("its answer is not JSON") from None

    def report(self, body: bytes) -> dict[str, Any]:
        """Sends observations, and returns the receipt."""
        deadline = Deadline(_REPORT_SECONDS)
        receipt = self.read(
            self.open("/v1/observations", body, timeout=_REPORT_SECONDS, deadline=deadline), _RECEIPT_BYTES
        )
        if not (isinstance(receipt, dict) and isinstance(receipt.get("refused"), list)):
            raise self.unavailable("its answer is not a receipt")
        return receipt

    def unavailable(self, why: object) -> Unavailable:
        return Unavailable(f"The registry at {self.location} cannot be used: {why}")
