"""Connections that drop when it hurts most: the other side has done the work, and its answer is lost."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import pytest

from promptward_cli.main import run
from tests.faults.audit import audit

pytestmark = pytest.mark.slow


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        self.doomed = False
        with socket.create_connection(self.server.behind) as behind:
            for end in (self.request, behind):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            (answers := threading.Thread(target=self.copy, args=(behind, self.request))).start()
            self.copy(self.request, behind)
            answers.join()

    def copy(self, source, target):
        with suppress(OSError):
            while (data := source.recv(2**16)) and not (self.doomed and target is self.request):
                self.doomed |= source is self.request and self.server.dooms(data)
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads, _word, left = True, b"", 0

    def lose_answer(self, word, number):
        """To the request with that number among those that hold the word."""
        self._word, self.left = word, number

    def dooms(self, data):
        if not (self.left and self._word in data):
            return False
        self.left -= 1
        return not self.left


@contextmanager
def proxied(url, monkeypatch, query=""):
    address = urlsplit(url)
    with Proxy(("127.0.0.1", 0), _Relay) as proxy:
        proxy.behind = address.hostname, address.port or 5432
        user, at, _ = address.netloc.rpartition("@")
        through = address._replace(netloc=f"{user}{at}127.0.0.1:{proxy.server_address[1]}", query=query)
        monkeypatch.setenv("PROMPTS_URL", through.geturl())
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()


def lose_each_answer(project, proxy, word):
    """Of a promotion, and then of a rollback. Each is run again as a user would, and must move the label once."""
    project.approve(), project.release("c0 c1 c2 c3 c4"), project.release("c0 c1 c2")
    for command in ("promote", "rollback"):
        for number in range(1, 12):
            version = project.push(f"{command}{number}")
            if command == "rollback":
                project.run("promote", "support", version)
            moves = len(project.json("history", "support"))
            words, goal = ([version], int(version[1:])) if command == "promote" else ([], 2)
            proxy.lose_answer(word, number)
            code = run([command, "support", *words])
            was_lost, proxy.left = not proxy.left, 0
            assert (code, project.live()) in [(0, goal), (3, goal), (3, 2), (3, int(version[1:]))]
            project.run(command, "support", *(words or ["--from", version]))
            assert (project.live(), len(project.json("history", "support"))) == (goal, moves + 1)
            project.run("rollback", "support", "--from", version)
            if not was_lost:
                break
        assert number > 1
    audit(project.url)


def test_between_a_command_and_postgresql(postgres, model, monkeypatch):
    with proxied(postgres.url, monkeypatch, "sslmode=disable") as proxy:
        lose_each_answer(postgres, proxy, b"COMMIT\0")
    # A batch that was sent again is stored once.
    assert postgres.sql("SELECT count(*) FROM attempts") == postgres.sql("SELECT count(*) FROM grades")


def test_between_a_command_and_a_server(served, server, model, monkeypatch):
    with proxied(server.url, monkeypatch) as proxy:
        lose_each_answer(served, proxy, b" HTTP/1.1\r\n")
