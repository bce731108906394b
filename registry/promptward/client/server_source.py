"""A server as the source of prompts. Whatever it says is verified before it is believed."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

from promptward import limits
from promptward.client.connection import Connection
from promptward.client.copies import MALFORMED, Copy, Key, canary_in, counted, fault_in, verified
from promptward.client.deadline import Deadline
from promptward.client.source import Served
from promptward.content.names import LATEST, PRODUCTION

ANSWER_SECONDS = 5


@dataclass(frozen=True, kw_only=True)
class Answer(Served):
    """It reflects the moves up to the event `through`, as of `age` seconds ago."""

    through: int
    age: int


@dataclass(frozen=True)
class Moves:
    """Unless it is `complete`, labels may have changed that are not among the `copies`."""

    copies: dict[Key, Copy]
    last: int
    complete: bool
    at: float


class ServerSource:
    def __init__(self, url: str, token: str | None) -> None:
        self._connection = Connection(url, token)
        self.location = self._connection.location
        self._under_way: set[Deadline] = set()

    def fetch(self, name: str, *, label: str | None = None, version: int | None = None) -> Answer:
        which = (label or PRODUCTION) if version is None else version
        path = f"/v1/prompts/{quote(name)}?{urlencode({'label' if version is None else 'version': which})}"
        with self._asking(path, Deadline(ANSWER_SECONDS)) as (body, through, age):
            event = counted(body["event"]) if version is None and which != LATEST else None
            return Answer(
                verified(body, (name, which)), event, canary_in(body, (name, which)), through=through, age=age
            )

    def moves(self, after: int, wait: float, deadline: Deadline) -> Moves:
        with self._asking(f"/v1/moves?after={after}&wait={wait}", deadline) as (body, _, age):
            copies, last, at = dict[Key, Copy](), counted(body["last"]), time.time() - age
            for move in body["moves"]:
                key = move["name"], move["label"]
                copies[key] = Copy.from_json({**move, "at": at}, key, "registry")
            return Moves(copies, last, body["reset"] is False and last >= after, at)

    @contextmanager
    def _asking(self, path: str, deadline: Deadline) -> Iterator[tuple[Any, int, int]]:
        connection = self._connection
        self._under_way.add(deadline)
        try:
            response = connection.open(path, timeout=ANSWER_SECONDS, deadline=deadline)
            body, headers = connection.read(response, limits.FILE_BYTES), response.headers
            if not (through := headers.get("prompts-last-event", "")).isdecimal():
                raise ValueError("it lacks the header Prompts-Last-Event")
            yield body, int(through), counted(int(headers.get("age", 0)))
        except MALFORMED as error:
            raise connection.unavailable(f"its answer is wrong: {fault_in(error)}") from error
        finally:
            self._under_way.discard(deadline)

    def close(self) -> None:
        for deadline in self._under_way.copy():
            deadline.cut()
