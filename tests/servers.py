"""Real servers and workers for tests: on a thread where that is enough, else as processes."""

import asyncio
import logging
import os
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import httpx
import uvicorn

from promptward.registry import Registry
from tests.project import wait_until


@dataclass
class Server:
    """`token` is an admin's, and `database` is the URL that the server itself uses."""

    url: str
    token: str
    database: str
    process: subprocess.Popen | None = None

    def use(self, project, monkeypatch):
        project.url = self.database
        monkeypatch.setenv("PROMPTS_URL", self.url)
        monkeypatch.setenv("PROMPTS_TOKEN", self.token)

    def token_for(self, role, name=None):
        return Registry(self.url, token=self.token).create_token(name or f"an-{role}", role)

    def request(self, method, path, token="", **options):
        """With the admin's token by default. None sends no token."""
        headers = {} if token is None else {"authorization": f"Bearer {token or self.token}"}
        with httpx.Client(verify=False, trust_env=False, timeout=70) as client:
            return client.request(method, self.url + path, headers=headers | options.pop("headers", {}), **options)


@contextmanager
def serving(database):
    from promptward_server.app import create_app

    with Registry(database) as registry:
        token, front = registry.create_first_token(), create_app(registry)
        server = uvicorn.Server(uvicorn.Config(front, port=0, log_config=None, access_log=False, ws="none"))
        (thread := threading.Thread(target=server.run, daemon=True)).start()
        wait_until(lambda: server.started)
        try:
            yield Server(f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}", token, database)
        finally:
            server.servers[0].get_loop().call_soon_threadsafe(front.feed.release_waiters)
            server.should_exit = True
            thread.join()


@contextmanager
def working(database):
    """A worker on a thread, which shares the test's environment and folder. A process can have only one."""
    from promptward_server.workers.worker import Worker

    async def work():
        loops.append(asyncio.get_running_loop())
        await worker.run(lambda _: started.set())

    loops, started = [], threading.Event()
    with Registry(database) as registry:
        worker = Worker(registry, 64)
        (thread := threading.Thread(target=asyncio.run, args=(work(),), daemon=True)).start()
        wait_until(lambda: started.is_set() or not thread.is_alive())
        assert started.is_set()
        try:
            yield
        finally:
            loops[0].call_soon_threadsafe(worker.stopping.set)
            thread.join()
            # They hold this test's stderr.
            logging.getLogger("dbos").handlers.clear()


@contextmanager
def running(*words, database, **options):
    """A `prompts` process, which is killed at the end."""
    command, environment = [sys.executable, "-m", "promptward_cli", *map(str, words)], {"PROMPTS_URL": database}
    with subprocess.Popen(
        command, env=os.environ | environment, stdout=subprocess.PIPE, text=True, **options
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                process.kill()


@contextmanager
def server_process(database, *words, port=0, token=None):
    """A database that has been served before prints no token, so pass the one that it had."""
    with running("serve", "--port", port, *words, database=database) as process:
        while not (line := process.stdout.readline()).startswith("Serving"):
            assert line, "the server ended before it was serving"
            token = line.split()[-1]
        yield Server(line.split()[-1], token, database, process)
