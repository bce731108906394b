"""Another registry, read over HTTP."""

import asyncio
from abc import ABC, abstractmethod
from base64 import b64encode
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, ClassVar

from pydantic import BaseModel, ValidationError
from yarl import URL

from promptward.errors import InvalidInput, NotFound, Unavailable
from promptward.terminal import one_line, shortened
from promptward_evals.providers.accounts import checked_header
from promptward_evals.providers.http import CallFailed, Response, Transport

PAGE = 100
_SECONDS = 60
_FIRST_WAIT_SECONDS = 0.5
_LONGEST_WAIT_SECONDS = 600
_FAILURES, _THROTTLES = 3, 10


@dataclass
class Original:
    """A version of the source's. `content` has our `template` or `messages`, unless there is a `problem`.

    `settings` is the model and its parameters, as the source had them. `notes` says what will differ here.
    """

    number: int
    message: str = ""
    author: str = ""
    at: datetime | None = None
    labels: list[str] = field(default_factory=list)
    content: dict[str, Any] = field(default_factory=dict)
    settings: Any = None
    notes: list[str] = field(default_factory=list)
    problem: str | None = None


def basic(user: str, password: str) -> str:
    return "Basic " + b64encode(f"{user}:{password}".encode(errors="surrogateescape")).decode()


class Source(ABC):
    title: ClassVar[str]
    credentials: ClassVar[str]

    def __init__(self, url: str, headers: Mapping[str, str], secret: str) -> None:
        self._headers = {name: checked_header(name, value, f"The value for {name}") for name, value in headers.items()}
        self._transport = Transport(url, filter(None, [secret, headers.get("Authorization", "").partition(" ")[2]]))
        self.url = self._transport.public_url

    def __str__(self) -> str:
        return f"{self.title} at {self.url}"

    @abstractmethod
    def prompts(self) -> AsyncIterator[tuple[str, list[Original]]]:
        """Each prompt's name and all its versions."""

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def _get[Shape: BaseModel](self, shape: type[Shape], path: str, **query: str | int) -> Shape:
        """`path` is already percent-encoded. Raises NotFound if the source objects to this one request."""
        response = await self._send(URL(self.url + path, encoded=True).with_query(query))
        if response.status in (401, 403):
            raise InvalidInput(f"{self} refused access ({_quoted(response)}). Check {self.credentials}.")
        if 300 <= response.status < 400:
            target = self._transport.redact(response.headers.get("location", "").partition("?")[0])
            raise InvalidInput(
                f"{self} redirects to {shortened(target, 200)}, where the credentials are not sent. "
                "If you trust that server, give its URL instead."
            )
        if not response.succeeded:
            raise NotFound(f"{self.url}{path} answered {_quoted(response)}")
        try:
            return shape.model_validate(response.body)
        except ValidationError:
            raise InvalidInput(f"{self.url}{path} does not answer as {self.title} does. Check the URL.") from None

    async def _send(self, url: URL) -> Response:
        failures = throttles = 0
        while True:
            response = None
            try:
                async with asyncio.timeout(_SECONDS):
                    response = await self._transport.send("GET", url, self._headers, None)
            except (CallFailed, TimeoutError) as error:
                why = str(error) or f"no answer in {_SECONDS} s"
            else:
                if response.status < 500 and response.status not in (408, 429):
                    return response
                why = _quoted(response)
            throttled = response is not None and response.status == 429
            failures, throttles = failures + (not throttled), throttles + throttled
            wait = (response and response.retry_after) or _FIRST_WAIT_SECONDS * 2 ** (failures + throttles - 1)
            if failures >= _FAILURES or throttles >= _THROTTLES or wait > _LONGEST_WAIT_SECONDS:
                raise Unavailable(
                    f"{self} cannot be read ({why}). Run the command again: it adds only what is missing."
                )
            await asyncio.sleep(wait)


def _quoted(response: Response) -> str:
    said = response.body.get("message") if isinstance(response.body, dict) else None
    return f"HTTP {response.status}" + (f": {one_line(shortened(said, 300))}" if isinstance(said, str) else "")
