"""Webhooks, from a move in the database to a receiver."""

import asyncio
import hashlib
import hmac
import json
import socket
import threading
import time
from base64 import b64decode, b64encode
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from promptward.registry import Registry
from promptward.store import deliveries
from promptward_server.workers import webhooks
from promptward_server.workers.signing import new_secret
from tests.project import wait_until
from tests.servers import running, server_process

pytestmark = pytest.mark.on_a_database

SECRET = new_secret()


@dataclass
class Call:
    path: str
    headers: dict
    body: bytes

    @property
    def id(self):
        return self.headers["webhook-id"]

    @property
    def payload(self):
        return json.loads(self.body)

    def is_signed_with(self, secret):
        signed = f"{self.id}.{self.headers['webhook-timestamp']}.".encode() + self.body
        digest = hmac.new(b64decode(secret.removeprefix("whsec_")), signed, hashlib.sha256).digest()
        return f"v1,{b64encode(digest).decode()}" in self.headers["webhook-signature"].split(" ")


class Receiver(ThreadingHTTPServer):
    """It answers with `statuses` and then 200. It hangs on /hang, and its reply on /endless never ends."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.calls, self.statuses = f"http://127.0.0.1:{self.server_port}", [], []
        self.released = threading.Event()

    def labels(self, path="/"):
        return [call.payload["data"].get("label") for call in self.calls if call.path == path]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.calls.append(Call(self.path, {name.lower(): value for name, value in self.headers.items()}, body))
        if self.path == "/hang":
            self.server.released.wait()
        with suppress(OSError):
            self.send_response(self.server.statuses.pop(0) if self.server.statuses else 200)
            self.send_header("location", "/elsewhere")
            self.end_headers()
            while self.path == "/endless":
                self.wfile.write(b"x" * 65536)

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.setenv("PROMPTS_WEBHOOK_OPS_SECRET", SECRET)
    monkeypatch.setattr(deliveries, "FIRST_WAIT_SECONDS", 0.01)
    monkeypatch.setattr(webhooks, "_POLL_SECONDS", 0.01)
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()


@contextmanager
def worker(project, name="one"):
    """A worker's duty of delivering, on a thread."""
    stopping = threading.Event()

    async def work(registry):
        duty = asyncio.create_task(webhooks.deliver_webhooks(registry, name))
        await asyncio.to_thread(stopping.wait)
        duty.cancel()
        with suppress(asyncio.CancelledError):
            await duty

    with Registry(project.url) as registry:
        registry.beat(name, 1)
        (thread := threading.Thread(target=asyncio.run, args=[work(registry)])).start()
        try:
            yield
        finally:
            stopping.set()
            thread.join()
            registry.forget_worker(name)


def move(project, *labels):
    with Registry(project.url) as registry:
        for label in labels:
            registry.set_label("support", label, 1)


def attempts(project, count, name="ops"):
    with Registry(project.url) as registry:
        wait_until(lambda: len(registry.list_deliveries(name, last=1000)) >= count, 20)
        return [(each.outcome, each.detail) for each in reversed(registry.list_deliveries(name, last=1000))]


def test_moves_and_verdicts_are_announced_in_order_from_the_moment_of_adding(project, model, receiver):
    project.approve(), project.release("c0 c1")
    project.run("webhook", "add", "ops", receiver.url)
    project.run("eval", "support", "v1")
    project.release()
    project.run("promote", "support", project.push("c2 c3 c4"), code=1)
    project.run("rollback", "support", "--reason", "é <b>")
    with worker(project):
        assert attempts(project, 4) == [("delivered", "HTTP 200")] * 4
    passed, promoted, refused, rolled_back = (call.payload for call in receiver.calls)
    assert [each["text"] for each in (passed, promoted, refused, rolled_back)] == [
        "support: promotion of v2 to production: passed",
        "support: production moved from v1 to v2 (promote)",
        "support: promotion of v3 to production: refused",
        "support: production moved from v2 to v1 (rollback)",
    ]
    assert (passed["type"], promoted["type"]) == ("promotion.decided", "label.moved")
    assert passed["data"]["run"] == promoted["data"]["run"] == 3
    assert passed["data"]["pass_rates"] == {"candidate": 1, "baseline": 0.8}
    assert refused["data"]["objections"] and rolled_back["data"]["reason"] == "é <b>"
    assert len({call.id for call in receiver.calls}) == 4
    for call in receiver.calls:
        assert call.is_signed_with(SECRET) and abs(int(call.headers["webhook-timestamp"]) - time.time()) < 60
        assert not any(text in call.body for text in (b"fail c", b"wrong", b"right"))


def test_a_failure_is_retried_with_the_same_id_and_holds_back_what_follows(project, receiver):
    project.push(), project.run("webhook", "add", "ops", receiver.url)
    receiver.statuses += [500, 307]
    move(project, "a", "b")
    with worker(project):
        outcomes = attempts(project, 4)
    assert outcomes[:2] == [("failed", "HTTP 500"), ("failed", "HTTP 307, a redirect, which is not followed")]
    assert receiver.labels() == ["a", "a", "a", "b"] and len(receiver.calls) == 4
    assert len({(call.id, call.body) for call in receiver.calls[:3]}) == 1
    failures = project.json("webhook", "deliveries", "--failed")
    assert [(each["attempt"], each["message_id"]) for each in failures] == [(n, receiver.calls[0].id) for n in (2, 1)]
    assert "HTTP 500" in project.run("webhook", "deliveries", "ops").out


def test_the_wait_doubles_up_to_ten_minutes(sqlite):
    sqlite.push(), sqlite.run("webhook", "add", "ops"), move(sqlite, "a")
    registry, waits = Registry(), []
    for _ in range(12):
        registry.record_delivery("one", registry.claim_message("one", 1), "failed", "HTTP 500")
        assert registry.due_webhooks("one") == []
        waits.append((registry.list_webhooks()[0].next_attempt - registry.list_deliveries()[0].at).total_seconds())
        sqlite.sql("UPDATE webhook_queues SET due = NULL")
    assert waits == [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 600, 600]
    assert sqlite.run("webhook", "list").out.splitlines()[1].split()[:5] == [
        *("ops", "$PROMPTS_WEBHOOK_OPS_URL", "all", "failing", "1")
    ]


def test_an_old_message_is_given_up_and_the_next_goes_out(sqlite, receiver, monkeypatch):
    monkeypatch.setattr(deliveries, "GIVE_UP_AFTER", timedelta(0))
    sqlite.push(), sqlite.run("webhook", "add", "ops", receiver.url)
    receiver.statuses += [400] * 3
    move(sqlite, "a", "b")
    with worker(sqlite):
        assert [outcome for outcome, _ in attempts(sqlite, 4)] == ["failed", "failed", "given_up", "delivered"]
    assert receiver.labels() == ["a", "a", "a", "b"]


def test_a_receiver_that_is_gone_pauses_its_webhook(sqlite, receiver):
    sqlite.push(), sqlite.run("webhook", "add", "ops", receiver.url)
    receiver.statuses.append(410)
    move(sqlite, "a", "b")
    with worker(sqlite):
        assert attempts(sqlite, 1)[0][0] == "given_up"
        assert sqlite.json("webhook", "list")[0]["state"] == "paused"
        sqlite.run("webhook", "resume", "ops"), move(sqlite, "c")
        attempts(sqlite, 2)
    assert receiver.labels() == ["a", "c"]


def test_two_workers_send_each_message_once(project, receiver):
    project.push(), project.run("webhook", "add", "ops", receiver.url)
    labels = [f"l{number}" for number in range(8)]
    with worker(project, "one"), worker(project, "two"):
        move(project, *labels)
        attempts(project, len(labels))
    assert receiver.labels() == labels


def test_a_claim_lasts_while_its_worker_runs(project):
    project.push(), project.run("webhook", "add", "ops"), move(project, "a", "b")
    registry = Registry()
    registry.beat("one", 1), registry.beat("two", 1)
    message = registry.claim_message("one", 1)
    assert registry.claim_message("two", 1) is None
    registry.forget_worker("one")
    assert registry.claim_message("two", 1) == message
    for name in ("one", "two", "two"):
        registry.record_delivery(name, message, "accepted", name)
    assert attempts(project, 1) == [("delivered", "two")]
    assert project.json("webhook", "remove", "ops")["unsent"] == 1
    assert registry.claim_message("two", 1) is None


def test_a_bad_receiver_holds_up_no_other(sqlite, receiver, monkeypatch):
    monkeypatch.setattr(webhooks, "REPLY_SECONDS", 1.5)
    sqlite.push()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        urls = {"slow": f"{receiver.url}/hang", "dead": f"http://127.0.0.1:{deaf.getsockname()[1]}"}
        for name, url in (urls | {"ops": f"{receiver.url}/endless"}).items():
            monkeypatch.setenv(f"PROMPTS_WEBHOOK_{name.upper()}_SECRET", SECRET)
            sqlite.run("webhook", "add", name, url)
        move(sqlite, "a", "b")
        with worker(sqlite):
            assert attempts(sqlite, 2) == [("delivered", "HTTP 200")] * 2
            assert attempts(sqlite, 0, "slow") == []
            assert attempts(sqlite, 1, "dead")[0] == ("failed", "no connection could be made")
            assert attempts(sqlite, 1, "slow")[0] == ("failed", "no answer in 1.5 s")


def test_a_webhook_gets_only_its_own_events(sqlite, model, receiver):
    sqlite.run("webhook", "add", "ops", receiver.url, "--event", "promotion.decided")
    sqlite.run("webhook", "add", "other")
    sqlite.approve(), sqlite.release()
    with worker(sqlite):
        Registry().test_webhook("other")
        sqlite.run("webhook", "test", "ops")
    assert [call.payload["type"] for call in receiver.calls] == ["promotion.decided", "webhook.test"]


def test_secrets_come_from_the_environment_and_nothing_goes_unsigned(sqlite, server, receiver, monkeypatch, caplog):
    assert "PROMPTS_WEBHOOK_TEAM_CHAT_URL" in sqlite.run("webhook", "add", "team-chat").out
    assert "No worker" in sqlite.run("webhook", "test", "team-chat", code=2).err
    second, url = sqlite.run("webhook", "secret").out.strip(), f"{receiver.url}/hidden-path?key=hidden-key"
    with worker(sqlite):
        for part, value, complaint in [
            ("SECRET", "", "PROMPTS_WEBHOOK_TEAM_CHAT_SECRET is not set"),
            ("SECRET", "hidden-password", "base64"),
            ("SECRET", "whsec_c2hvcnQ=", "at least 24 bytes"),
            ("SECRET", f"{SECRET} {second}", "PROMPTS_WEBHOOK_TEAM_CHAT_URL should be set"),
            ("URL", "hidden-host/path", "PROMPTS_WEBHOOK_TEAM_CHAT_URL should be set"),
        ]:
            monkeypatch.setenv(f"PROMPTS_WEBHOOK_TEAM_CHAT_{part}", value)
            assert complaint in sqlite.run("webhook", "test", "team-chat", code=3).out
        assert receiver.calls == []
        monkeypatch.setenv("PROMPTS_WEBHOOK_TEAM_CHAT_URL", url)
        receiver.statuses.append(404)
        assert "HTTP 404" in sqlite.run("webhook", "test", "team-chat", code=3).out
        assert sqlite.json("webhook", "test", "team-chat")["outcome"] == "delivered"
    assert receiver.calls[-1].is_signed_with(SECRET) and receiver.calls[-1].is_signed_with(second)
    kept = sqlite.run("export").out + caplog.text
    assert not any(secret in kept for secret in ("hidden", SECRET[6:], second[6:]))


def test_bad_input_is_refused_without_being_repeated(sqlite, server):
    urls = "ftp://hidden", "hidden/x", "https://a:hidden@host", "https://host/?hidden", "http://[hidden", "http://h:x/"
    for words in (*(["ops", url] for url in urls), ["https://host/hidden"], ["Ops"], ["ops", "--event", "label"]):
        assert "hidden" not in sqlite.run("webhook", "add", *words, code=2).err
    sqlite.run("webhook", "add", "ops")
    assert "already" in sqlite.run("webhook", "add", "ops", code=2).err
    for verb in ("remove", "resume", "test", "deliveries"):
        assert "Did you mean 'ops'" in sqlite.run("webhook", verb, "opz", code=2).err
    sqlite.run("webhook", "remove", "ops")
    assert sqlite.json("webhook", "list") == []
    assert sqlite.json("webhook", "add", "ops")["state"] == "active"


@pytest.mark.slow
def test_the_reference_library_accepts_a_message(sqlite, receiver):
    reference = pytest.importorskip("standardwebhooks")
    sqlite.run("webhook", "add", "ops", receiver.url)
    with worker(sqlite):
        sqlite.run("webhook", "test", "ops")
    (call,) = receiver.calls
    assert reference.Webhook(SECRET).verify(call.body, call.headers)["type"] == "webhook.test"
    with pytest.raises(reference.WebhookVerificationError):
        reference.Webhook(new_secret()).verify(call.body, call.headers)


@pytest.mark.slow
def test_a_killed_workers_message_is_sent_again_while_gates_run(postgres, model, receiver, monkeypatch):
    postgres.approve(), postgres.push(), postgres.run("webhook", "add", "ops", f"{receiver.url}/hang")
    move(postgres, "a")
    with running("worker", database=postgres.url) as first:
        wait_until(lambda: receiver.calls)
        postgres.run("follow", postgres.run("promote", "support", "v1", "--detach").out.strip())
        assert postgres.live() == 1 and attempts(postgres, 0) == []
        first.kill()
    receiver.released.set()
    with server_process(postgres.url) as server:
        assert attempts(postgres, 3) == [("delivered", "HTTP 200")] * 3
        server.process.terminate()
        assert server.process.wait(20) == 0
    assert receiver.labels("/hang") == ["a", "a", "production", "production"]
    assert receiver.calls[0].id == receiver.calls[1].id
