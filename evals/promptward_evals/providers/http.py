"""Posts JSON to one provider URL, and keeps its secrets out of whatever comes back."""

import json
import math
import time
import urllib.request
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any, NamedTuple, cast

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport

from promptward import limits
from promptward.errors import InvalidInput
from promptward_evals.redaction import REAL_KEY_CHARACTERS, redactor

_HEADERS = {"Content-Type": "application/json", "Accept-Encoding": "identity", "User-Agent": "promptward"}
_encode = json.JSONEncoder(separators=(",", ":")).encode


def _finite(number: str) -> float | None:
    """NaN and infinity are not JSON, and PostgreSQL would refuse the whole batch that held one."""
    return value if math.isfinite(value := float(number)) else None


_decode = json.JSONDecoder(parse_float=_finite, parse_constant=_finite).decode


class CallFailed(Exception):
    """No complete response arrived."""


class Response(NamedTuple):
    """`body` is the parsed JSON, or else the text."""

    status: int
    body: Any
    retry_after: float | None


class Endpoint:
    """httpx's own pool collapses under many connections, so aiohttp's carries the calls. Redirects are not followed."""

    def __init__(self, base_url: str, path: str, headers: Mapping[str, str], key: str, variables: str) -> None:
        try:
            base = httpx.URL(base_url)
        except httpx.InvalidURL:
            base = httpx.URL()
        if base.scheme not in ("http", "https") or not base.host or base.userinfo or (base.port or 0) > 65535:
            raise InvalidInput(
                f"{variables}_BASE_URL should look like https://host/v1, with no user or password in it."
            )
        if not all(value.isascii() and value.isprintable() for value in headers.values()):
            raise InvalidInput(f"{variables}_API_KEY or a related variable holds a character that no header can carry.")
        self.public_url = str(base.copy_with(query=None, fragment=None)).rstrip("/")
        self._url = base.copy_with(path=base.path.rstrip("/") + path)
        self._headers = httpx.Headers({**_HEADERS, **headers})
        secrets = (key, *base.params.values(), *(pair.rpartition("=")[2] for pair in base.query.decode().split("&")))
        self.redact = redactor(secret for secret in secrets if len(secret) >= 6)
        self._redact_reply = redactor([key] if len(key) >= REAL_KEY_CHARACTERS else [])
        proxy = None if urllib.request.proxy_bypass(base.host) else urllib.request.getproxies().get(base.scheme)
        self._transport = AiohttpTransport(
            # Loading the certificate authorities is slow, and plain HTTP has no use for them.
            verify=base.scheme == "https" or bool(proxy),
            limits=httpx.Limits(max_connections=None),
            proxy=httpx.Proxy(proxy if "://" in proxy else f"http://{proxy}") if proxy else None,
        )

    async def post(self, body: Mapping[str, Any]) -> Response:
        # Given as a stream, the body skips httpx's own preparation of headers, which aiohttp repeats anyway.
        request = httpx.Request(
            "POST", self._url, headers=self._headers, stream=httpx.ByteStream(_encode(body).encode())
        )
        request.read()
        data = bytearray()
        try:
            response = await self._transport.handle_async_request(request)
            try:
                async for chunk in cast(httpx.AsyncByteStream, response.stream):
                    data += chunk
                    if len(data) > limits.REPLY_BYTES:
                        raise CallFailed(f"the reply is larger than the limit of {limits.REPLY_BYTES // 2**20} MB")
            finally:
                await response.aclose()
        except (httpx.HTTPError, aiohttp.ClientError, OSError) as error:
            raise CallFailed(self.redact(f"{self.public_url}: {str(error) or type(error).__name__}")) from error
        text = (self._redact_reply if response.is_success else self.redact)(data.decode(errors="replace"))
        try:
            parsed = _decode(text)
        except (ValueError, RecursionError):
            parsed = text
        return Response(response.status_code, parsed, None if response.is_success else _retry_after(response.headers))

    async def aclose(self) -> None:
        await self._transport.aclose()


def _retry_after(headers: httpx.Headers) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        try:
            seconds = float(headers.get(name, "")) / per_second
        except ValueError:
            date = parsedate_tz(headers.get(name, ""))
            seconds = mktime_tz(date) - time.time() if date and date[0] < 10_000 else math.nan
        if math.isfinite(seconds):
            return max(seconds, 0)
    return None
