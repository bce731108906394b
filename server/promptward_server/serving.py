"""Runs the server, with a worker as its child process."""

import gc
import logging
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from types import FrameType
from typing import Any

import uvicorn

from promptward.errors import InvalidInput
from promptward.registry import Registry
from promptward_server.app import create_app
from promptward_server.pages.sessions import Owner

_GRACE_SECONDS = 10
_RESTART_SECONDS = 2
_KEEP_ALIVE_SECONDS = 75

log = logging.getLogger("promptward")


def serve(registry: Registry, host: str, port: int, worker: list[str] | None, announce: Callable[[str], None]) -> None:
    """`worker` is the options of its worker, or None for none. Returns once a signal has shut it down."""
    if registry.is_remote:
        raise InvalidInput(f"A server needs a database's URL, and {registry.location} is a server. Check PROMPTS_URL.")

    def started(address: str) -> None:
        announce(f"Serving {registry.location} at {address}")

    def listening() -> None:
        if token := registry.create_first_token():
            announce(f"The admin's token, shown only this once: {token}")

    run_server(registry, host, port, worker, started, listening=listening)


def run_server(
    registry: Registry,
    host: str,
    port: int,
    worker: list[str] | None,
    started: Callable[[str], None],
    owner: Owner | None = None,
    listening: Callable[[], None] = lambda: None,
) -> None:
    """`listening` is called once the port is taken, and `started` with the address once requests are answered."""
    with _listening(host, port) as listener:
        listening()
        # A fetch waits this long for the interpreter while a thread stores observations.
        sys.setswitchinterval(0.0005)
        front, shown = create_app(registry, owner), f"[{host}]" if ":" in host else host
        config = uvicorn.Config(
            front,
            log_level="warning",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            ws="none",
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        address = f"http://{shown}:{listener.getsockname()[1]}"
        server = _Server(config, lambda: started(address), front.feed.release_waiters)
        with nullcontext() if worker is None else _supervised(worker, registry.url):
            server.run([listener])


def _listening(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        return socket.create_server(address[:2], family=family, backlog=4096)
    except (OSError, UnicodeError) as error:
        why = os.strerror(number) if (number := getattr(error, "errno", None) or 0) > 0 else error
        raise InvalidInput(f"The server cannot listen on {host}, port {port}: {why}.") from error


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, started: Callable[[], None], stopping: Callable[[], None]) -> None:
        super().__init__(config)
        self._started, self._stopping = started, stopping

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        # A command collects rarely and at length. Here each collection would hold up every fetch.
        gc.freeze()
        gc.set_threshold(20_000, 20, 100)
        self._started()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._stopping()
        await super().shutdown(sockets)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """A signal is how a server is meant to end, so it is not raised again afterwards."""
        self.force_exit, self.should_exit = self.should_exit and sig == signal.SIGINT, True


@contextmanager
def _supervised(options: list[str], url: str) -> Iterator[None]:
    """The child ends when its stdin closes, which happens even if this process is killed."""
    command = [sys.executable, "-m", "promptward_cli", "worker", "--until-stdin-closes", *options]
    stopping, children = threading.Event(), list[subprocess.Popen[bytes]]()

    def run_once() -> object:
        own: dict[str, Any] = {"env": os.environ | {"PROMPTS_URL": url}, "start_new_session": True}
        try:
            with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=sys.stderr, **own) as child:
                children[:] = [child]
                return None if stopping.is_set() else f"exit code {child.wait()}"
        except OSError as error:
            return error

    def keep_running() -> None:
        while (ending := run_once()) and not stopping.wait(_RESTART_SECONDS):
            log.warning("The worker ended with %s, and is started again.", ending)

    (thread := threading.Thread(target=keep_running, daemon=True)).start()
    try:
        yield
    finally:
        stopping.set()
        for child in children:
            child.terminate()
        thread.join(_GRACE_SECONDS)
        for child in children:
            child.kill()
