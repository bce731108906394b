"""The client with servers and applications that are processes of their own."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from promptward import Client
from promptward.client.snapshot import snapshot_of
from promptward.registry import Registry
from tests.project import wait_until
from tests.server.client_rig import stage, version
from tests.servers import server_process

pytestmark = pytest.mark.on_a_database

APPLICATION = """
import sys, promptward
client = promptward.Client(snapshot=(sys.argv[1:] or [None])[0])
text = client.get("support", label="staging").render(q="from").text
heavy = {"sqlalchemy", "pydantic", "alembic", "jinja2", "httpx", "yaml", "promptward_evals"} & set(sys.modules)
print(text, client.staleness()[0].origin, *heavy)
"""


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PROMPTS_CACHE_DIR", str(tmp_path / "cache"))


def start_application(*words, **environment):
    """It never closes its client, and must end all the same."""
    command = [sys.executable, "-c", APPLICATION, *words]
    return subprocess.check_output(command, env=os.environ | environment, text=True, timeout=30).strip()


def test_no_get_fails_when_the_server_is_killed_and_moves_meanwhile_are_not_missed(sqlite, monkeypatch):
    done = threading.Event()

    def read(client):
        seen, slowest = [], 0
        while not done.wait(0.001):
            started = time.monotonic()
            text = client.get("support", label="staging").render(q="").text
            seen, slowest = seen + [text] * (text not in seen[-1:]), max(slowest, time.monotonic() - started)
        return seen, slowest

    with Registry(sqlite.url) as registry, ThreadPoolExecutor(6) as pool:
        stage(registry)
        try:
            with server_process(sqlite.url, "--no-worker") as server:
                server.use(sqlite, monkeypatch)
                clients = [Client(), Client()]
                assert [version(client) for client in clients] == [1, 1]
                readers = [pool.submit(read, client) for client in clients * 3]
                sqlite.write("snapshot.json", snapshot_of(Registry(), ["staging"]))
                assert start_application() == "text 1 from registry"
                server.process.send_signal(signal.SIGKILL)
            registry.set_label("support", "staging", 2)
            assert start_application() == "text 1 from disk"
            assert start_application("snapshot.json", PROMPTS_CACHE_DIR="empty") == "text 1 from snapshot"
            with server_process(sqlite.url, "--no-worker", port=server.url.rpartition(":")[2], token=server.token):
                wait_until(lambda: [version(client) for client in clients] == [2, 2], 15)
                time.sleep(0.2)
        finally:
            done.set()
    for seen, slowest in (reader.result() for reader in readers):
        assert (seen, slowest < 1) == (["text 1 ", "text 2 "], True)


@pytest.mark.slow
def test_a_frozen_server_holds_nothing_up_and_the_client_says_how_stale_it_is(sqlite, monkeypatch, caplog):
    with Registry(sqlite.url) as registry, server_process(sqlite.url, "--no-worker") as server:
        stage(registry)
        server.use(sqlite, monkeypatch)
        with Client() as client:
            assert version(client) == 1
            server.process.send_signal(signal.SIGSTOP)
            registry.set_label("support", "staging", 2)
            assert start_application() == "text 1 from disk"
            while "from memory" not in caplog.text:
                started = time.monotonic()
                assert (version(client), time.monotonic() - started < 0.5) == (1, True)
                assert client.staleness()[0].seconds < 60
                time.sleep(0.01)
            assert client.staleness()[0].seconds > 10
            server.process.send_signal(signal.SIGCONT)
            wait_until(lambda: version(client) == 2, 15)
            assert client.staleness()[0].seconds < 5


@pytest.mark.slow
def test_the_clients_of_two_servers_see_moves_made_on_either_and_on_the_database(project):
    with Registry(project.url) as registry, server_process(project.url, "--no-worker") as first:
        stage(registry)
        with (
            server_process(project.url, "--no-worker", token=first.token) as second,
            Client(first.url, token=first.token) as one,
            Client(second.url, token=first.token) as other,
        ):
            steps = [
                (1, lambda: None),
                (2, lambda: Registry(first.url, token=first.token).set_label("support", "staging", 2)),
                (3, lambda: registry.set_label("support", "staging", 3)),
                (2, lambda: Registry(second.url, token=first.token).rollback("support", label="staging")),
                (None, lambda: registry.set_label("support", "staging", None)),
            ]
            for expected, step in steps:
                step()
                wait_until(lambda expected=expected: version(one) == version(other) == expected, 3)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_listens_for_itself_and_leaves_its_parent_listening(server):
    with Registry(server.database) as registry, Client() as client:
        stage(registry)
        assert version(client) == 1
        if not (child := os.fork()):
            try:
                assert version(client) == 1
                Registry().set_label("support", "staging", 2)
                # Unlike `get`, this checks nothing.
                wait_until(lambda: client.staleness()[0].version == 2, 5)
                client.close()
                os._exit(0)
            finally:
                os._exit(1)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 0
        registry.set_label("support", "staging", 3)
        wait_until(lambda: client.staleness()[0].version == 3, 3)
