"""Calls one service, and keeps its secrets out of whatever comes back."""

import json
import math
import re
import time
import urllib.request
from collections.abc import Callable, Iterable, Mapping
from email.utils import mktime_tz, parsedate_tz
from ssl import SSLContext
from typing import Any, NamedTuple

import aiohttp
from aiohttp.http import HttpProcessingError
from yarl import URL
lazy import httpx

from promptward import limits
from promptward.errors import InvalidInput
from promptward_evals.providers.accounts import checked_url
from promptward_evals.redaction import REAL_KEY_CHARACTERS, environment_secrets, redactor

_IDLE_SECONDS = 5
_NEEDLESS_ESCAPE = re.compile(r"\\(/|u00[2-7])")
_HEADERS = {"Accept-Encoding": "identity", "User-Agent": "promptward"}


def _finite(number: str) -> float | None:
    """NaN and infinity are not JSON, and PostgreSQL would refuse the whole batch that held one."""
    return value if math.isfinite(value := float(number)) else None


decode = json.JSONDecoder(parse_float=_finite, parse_constant=_finite).decode


class CallFailed(Exception):
    """No complete response arrived."""


class Response(NamedTuple):
    """`body` is the parsed JSON, or else the text. The names of `headers` match in any letter case."""

    status: int
    body: Any
    text: str
    headers: Mapping[str, str]
    retry_after: float | None

    @property
    def succeeded(self) -> bool:
        return 200 <= self.status < 300


class Transport:
    """On aiohttp, because httpx's pool collapses under many connections. Redirects are not followed.

    `redact` is for errors. It also hides the URL's query and the environment's secrets.
    `redact_reply` hides only the given secrets that are too long to occur in honest text. With `verbatim` it hides
    none, for a caller that removes them after grading.
    """

    def __init__(self, url: str, secrets: Iterable[str], *, verbatim: bool = False) -> None:
        base, secrets = checked_url(url, "The URL"), list(secrets)
        self.public_url = str(base.with_query(None).with_fragment(None)).rstrip("/")
        in_query = (*base.query.values(), *(pair.rpartition("=")[2] for pair in base.raw_query_string.split("&")))
        self.redact = redactor(secret for secret in (*secrets, *in_query, *environment_secrets()) if len(secret) >= 6)
        self.redact_reply = redactor(each for each in secrets if len(each) >= REAL_KEY_CHARACTERS and not verbatim)
        # Loading the certificate authorities is slow, and plain HTTP has no use for them.
        self._tls = _trusted_authorities() if base.scheme == "https" else True
        self._sessions: dict[tuple[str, str | None], aiohttp.ClientSession] = {}

    def _open(self, url: URL) -> aiohttp.ClientSession:
        """A session needs the running loop, and providers are set up outside it. Each host has its own proxy."""
        session = self._sessions[url.scheme, url.raw_host] = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=self._tls, keepalive_timeout=_IDLE_SECONDS),
            # A proxy sees these, so no key may be among them.
            headers=_HEADERS,
            proxy=_proxy_for(url),
            cookie_jar=aiohttp.DummyCookieJar(),
            # The runner times each call.
            timeout=aiohttp.ClientTimeout(),
            auto_decompress=False,
        )
        return session

    async def send(
        self,
        method: str,
        url: str | URL,
        headers: Mapping[str, str],
        body: bytes | None,
        on_chunk: Callable[[bytes], None] | None = None,
    ) -> Response:
        data = bytearray()
        try:
            url = URL(url)
            session = self._sessions.get((url.scheme, url.raw_host)) or self._open(url)
            payload = None if body is None else aiohttp.BytesPayload(body)
            async with session.request(method, url, data=payload, headers=headers, allow_redirects=False) as response:
                while chunk := await response.content.readany():
                    data += chunk
                    if on_chunk:
                        on_chunk(chunk)
                    if len(data) > limits.REPLY_BYTES:
                        raise CallFailed(f"the reply is larger than the limit of {limits.REPLY_BYTES // 2**20} MB")
        except (aiohttp.ClientError, HttpProcessingError, OSError, ValueError) as error:
            raise CallFailed(self.redact(f"{self.public_url}: {str(error) or type(error).__name__}")) from error
        if response.headers.get("content-encoding", "").lower() in ("gzip", "br", "deflate", "zstd"):
            raise CallFailed(f"HTTP {response.status}: the reply is compressed, which was not asked for")
        succeeded = 200 <= response.status < 300
        redact = self.redact_reply if succeeded else self.redact
        text = redact(data.decode(errors="replace"))
        try:
            parsed = decode(text)
            # Some servers escape plain characters, which would hide a key from the search above.
            if _NEEDLESS_ESCAPE.search(text) and (hidden := redact(plain := json.dumps(parsed))) != plain:
                parsed = decode(text := hidden)
        except ValueError, RecursionError:
            parsed = text
        wait = None if succeeded else _retry_after(response.headers)
        return Response(response.status, parsed, text, response.headers, wait)

    async def aclose(self) -> None:
        for session in self._sessions.values():
            await session.close()


def _proxy_for(url: URL) -> str | None:
    proxy = None if urllib.request.proxy_bypass(url.raw_host or "") else urllib.request.getproxies().get(url.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def _trusted_authorities() -> SSLContext:
    """The same that the providers' own SDKs trust, SSL_CERT_FILE included."""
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
