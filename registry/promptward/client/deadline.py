"""One limit on a whole HTTP exchange. A socket's own timeout starts again with every byte that drips in."""

import io
import os
import socket
import time
from contextlib import suppress
from http.client import HTTPResponse
from typing import Any


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._end, self._process = time.monotonic() + seconds, os.getpid()
        self._socket: socket.socket | None = None
        self.was_cut = False

    def cut(self) -> None:
        """Ends the exchange now, from any thread. A forked child leaves its parent's socket alone."""
        self.was_cut = True
        if self._socket and self._process == os.getpid():
            with suppress(OSError):
                # Beneath TLS, whose state belongs to the thread that is reading.
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def response(self, connected: socket.socket, *args: Any, **kwargs: Any) -> HTTPResponse:
        """Serves as a connection's `response_class`."""
        self._socket, response = connected, HTTPResponse(connected, *args, **kwargs)
        response.fp = io.BufferedReader(_Reader(response.fp.detach(), connected, self))
        return response

    def seconds_left(self) -> float:
        if self.was_cut or (left := self._end - time.monotonic()) <= 0:
            raise TimeoutError("timed out")
        return left


class _Reader(io.RawIOBase):
    def __init__(self, raw: Any, connected: socket.socket, deadline: Deadline) -> None:
        self._raw, self._socket, self._deadline = raw, connected, deadline

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._socket.settimeout(self._deadline.seconds_left())
        return int(self._raw.readinto(buffer))

    def close(self) -> None:
        self._raw.close()
        super().close()
