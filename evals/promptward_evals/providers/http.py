"""Posts JSON to one provider URL, and keeps its secrets out of whatever comes back."""

import json
import math
import time
import urllib.request
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from ssl import SSLContext
from typing import Any, NamedTuple

import aiohttp
from aiohttp.http import HttpProcessingError
from yarl import URL

from promptward import limits
from promptward.errors import InvalidInput
from promptward_evals.redaction import REAL_KEY_CHARACTERS, environment_secrets, redactor

_IDLE_SECONDS = 5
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
    """On aiohttp, because httpx's pool collapses under many connections. Redirects are not followed."""

    def __init__(self, base_url: str, path: str, headers: Mapping[str, str], key: str, variables: str) -> None:
        try:
            base = URL(base_url)
        except ValueError:
            base = URL()
        if base.scheme not in ("http", "https") or not base.raw_host or base.user or base.password:
            raise InvalidInput(
                f"{variables}_BASE_URL should look like https://host/v1, with no user or password in it."
            )
        if not all(value.isascii() and value.isprintable() for value in headers.values()):
            raise InvalidInput(f"{variables}_API_KEY or a related variable holds a character that no header can carry.")
        self.public_url = str(base.with_query(None).with_fragment(None)).rstrip("/")
        self._url = base.with_path(base.raw_path.rstrip("/") + path, encoded=True, keep_query=True)
        self._headers = {**_HEADERS, **headers}
        self._proxy = _proxy_for(base)
        secrets = (key, *base.query.values(), *(pair.rpartition("=")[2] for pair in base.raw_query_string.split("&")))
        self.redact = redactor(secret for secret in (*secrets, *environment_secrets()) if len(secret) >= 6)
        self._redact_reply = redactor([key] if len(key) >= REAL_KEY_CHARACTERS else [])
        # Loading the certificate authorities is slow, and plain HTTP has no use for them.
        self._tls = _trusted_authorities() if base.scheme == "https" else True
        self._session: aiohttp.ClientSession | None = None

    def _open(self) -> aiohttp.ClientSession:
        """A session needs the running loop, and providers are set up outside it."""
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=self._tls, keepalive_timeout=_IDLE_SECONDS),
            proxy=self._proxy,
            cookie_jar=aiohttp.DummyCookieJar(),
            # The runner times each call.
            timeout=aiohttp.ClientTimeout(),
            auto_decompress=False,
        )
        return self._session

    async def post(self, body: Mapping[str, Any]) -> Response:
        session, data = self._session or self._open(), bytearray()
        sent = _encode(body).encode()
        try:
            # As the session's defaults, the headers would go to a proxy too, key included.
            async with session.post(self._url, data=sent, headers=self._headers, allow_redirects=False) as response:
                while chunk := await response.content.readany():
                    data += chunk
                    if len(data) > limits.REPLY_BYTES:
                        raise CallFailed(f"the reply is larger than the limit of {limits.REPLY_BYTES // 2**20} MB")
        except (aiohttp.ClientError, HttpProcessingError, OSError) as error:
            raise CallFailed(self.redact(f"{self.public_url}: {str(error) or type(error).__name__}")) from error
        succeeded = response.status == 200
        text = (self._redact_reply if succeeded else self.redact)(data.decode(errors="replace"))
        try:
            parsed = _decode(text)
        except (ValueError, RecursionError):
            parsed = text
        return Response(response.status, parsed, None if succeeded else _retry_after(response.headers))

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()


def _proxy_for(url: URL) -> str | None:
    proxy = None if urllib.request.proxy_bypass(url.raw_host or "") else urllib.request.getproxies().get(url.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def _trusted_authorities() -> SSLContext:
    """The same that the providers' own SDKs trust, SSL_CERT_FILE included."""
    import httpx

    try:
        return httpx.create_ssl_context()
    except OSError as error:
        raise InvalidInput(f"SSL_CERT_FILE or SSL_CERT_DIR cannot be used: {error}") from error


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        try:
            seconds = float(headers.get(name, "")) / per_second
        except ValueError:
            date = parsedate_tz(headers.get(name, ""))
            seconds = mktime_tz(date) - time.time() if date and date[0] < 10_000 else math.nan
        if math.isfinite(seconds):
            return max(seconds, 0)
    return None
