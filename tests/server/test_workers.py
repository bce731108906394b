"""Promotions on a server: following, cancelling, and workers and databases that die."""

import glob
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from promptward import Client
from tests.fake_model import error, follows_instructions
from tests.project import wait_until
from tests.servers import running, server_process, serving

MANY = [f"c{number}" for number in range(40)]


def held(model, after):
    """Answers that many calls, then holds the rest until the event is set."""
    go, start = threading.Event(), len(model.calls)
    model.answer = lambda call: (len(model.calls) - start <= after or go.wait(60)) and follows_instructions(call)
    return go


def detached(project, version, *words):
    return project.run("promote", "support", version, "--detach", *words).out.strip()


def test_a_promotion_is_refused_withheld_and_passed_as_it_is_locally(served, model, monkeypatch):
    served.approve()
    served.release("c0 c1 c2 c3")
    assert "it is worse" in served.run("promote", "support", served.push("c0 c1 c2 c3 c4 c5 c6 c7"), code=1).out
    model.answer = lambda call: error(503) if call.case == "c1" else follows_instructions(call)
    assert "6 of 60 samples are missing" in served.run("promote", "support", served.push(), code=3).out
    model.answer = follows_instructions
    report = served.json("promote", "support", "v3")
    assert (report["effort"]["calls"], report["run"]["origin"], served.live()) == (6, "worker", 3)
    assert "Nothing to do" in served.run("promote", "support", "v3").out
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.delenv("OPENAI_BASE_URL")
    assert "OPENAI_API_KEY" in served.run("promote", "support", served.push("again"), code=2).err


def test_detach_reattach_and_cancel(served, model):
    served.approve()
    go = held(model, 10)
    request = detached(served, served.push())
    wait_until(lambda: len(model.calls) >= 18)
    assert detached(served, "v1") == request
    assert "on other terms" in served.run("promote", "support", "v1", "-j", 4, code=2).err
    assert [each["id"] for each in served.json("follow")] == [int(request)]
    served.run("cancel", request)
    assert "was cancelled by admin" in served.run("follow", request, code=3).err
    served.run("cancel", request, code=1)
    wait_until(lambda: not served.sql("SELECT * FROM call_leases"))
    go.set()
    served.run("get", "support", code=2)
    report = served.json("follow", detached(served, "v1"))
    assert report["promoted"]
    assert report["effort"]["reused"] + report["effort"]["calls"] == 30
    assert report["effort"]["reused"] >= 3


def test_a_label_that_moved_before_a_worker_began_withholds(sqlite, server, model, request):
    sqlite.approve()
    first, second = (detached(sqlite, sqlite.push(each)) for each in ("", "other"))
    sqlite.run("cancel", first)
    sqlite.approve(gate={"threshold": 0.9})
    request.getfixturevalue("served")
    assert "changed meanwhile" in sqlite.run("follow", second, code=3).err
    assert not model.calls


@pytest.mark.slow
def test_workers_share_the_limit_on_a_provider(postgres, model, monkeypatch):
    inside, seen = set(), []

    def answer(call):
        inside.add(id(call))
        seen.append(len(inside))
        time.sleep(0.05)
        inside.discard(id(call))
        return "right"

    for name in "abc":
        postgres.approve(name=name), postgres.push(name=name)
    model.answer = answer
    with ExitStack() as stack:
        for _ in range(2):
            stack.enter_context(running("worker", "--calls-per-provider", 6, database=postgres.url))
        wait_until(lambda: len(postgres.sql("SELECT * FROM workers")) == 2)
        for request in [postgres.run("promote", name, "v1", "--detach", "-j", 3).out.strip() for name in "abc"]:
            postgres.run("follow", request)
    assert 3 <= max(seen) <= 6


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["kill", "terminate"])
def test_when_one_of_two_workers_dies_mid_gate_the_other_reaches_the_same_verdict(postgres, model, monkeypatch, ending):
    for name in ("control", "support"):
        postgres.approve(cases=MANY, name=name)
    for name in ("control", "support"):
        postgres.release("c0 c1 c2", name=name), postgres.push("c0", name=name)
    expected = postgres.json("promote", "control", "v2")["verdict"]
    with serving(postgres.url) as server, running("worker", database=postgres.url) as doomed:
        server.use(postgres, monkeypatch)
        go, before = held(model, 100), len(model.calls)
        request = detached(postgres, "v2")
        wait_until(lambda: len(model.calls) - before > 100)
        with running("worker", database=server.database):
            wait_until(lambda: len(postgres.sql("SELECT * FROM workers")) == 2)
            getattr(doomed, ending)()
            doomed.wait(30)
            go.set()
            report = postgres.json("follow", request)
        assert (report["verdict"], postgres.live()) == (expected, 2)
        assert report["effort"]["reused"] >= 90
        samples = postgres.json("show", report["run"]["id"])["samples"]
        assert len(samples) == report["effort"]["reused"] + report["effort"]["calls"]
        assert len(postgres.json("history", "support")) == 2


@contextmanager
def own_postgres():
    """Yields its URL, and a function that runs pg_ctl on it."""
    if not (programs := sorted(glob.glob("/usr/lib/postgresql/*/bin"))):  # noqa: PTH207
        pytest.skip("needs PostgreSQL's programs")
    user = {"user": "postgres"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, socket.socket() as free:
        if user:
            shutil.chown(folder, "postgres")
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
        free.close()

        def run(program, *words):
            command = [Path(programs[-1], program), "-D", f"{folder}/data", *words]
            subprocess.run(command, check=True, cwd="/", stdout=subprocess.DEVNULL, **user)

        def control(*words):
            run("pg_ctl", "-w", "-l", f"{folder}/log", "-o", f"-h 127.0.0.1 -p {port} -k {folder}", *words)

        run("initdb", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--no-sync")
        control("start")
        try:
            yield f"postgresql://postgres@127.0.0.1:{port}/postgres", control
        finally:
            control("-m", "immediate", "stop")


@pytest.mark.slow
def test_postgres_restarts_under_the_server_and_a_running_gate(sqlite, model, monkeypatch):
    with own_postgres() as (url, control), server_process(url) as server:
        server.use(sqlite, monkeypatch)
        sqlite.approve()
        sqlite.release("c0 c1 c2 c3")
        assert server.request("GET", "/v1/prompts/support").json()["version"] == 1
        go, before = held(model, 20), len(model.calls)
        request = detached(sqlite, sqlite.push())
        wait_until(lambda: len(model.calls) - before > 20)
        control("-m", "immediate", "stop")
        go.set()
        wait_until(lambda: "age" in server.request("GET", "/v1/prompts/support").headers)
        assert [server.request("GET", path).status_code for path in ("/healthz", "/readyz", "/v1/prompts/support")] == [
            200,
            503,
            200,
        ]
        assert "127.0.0.1" not in sqlite.run("rollback", "support", code=3).err
        control("start")
        wait_until(lambda: server.request("GET", "/readyz").status_code == 200)
        assert sqlite.json("follow", request)["promoted"]
        with Client() as client:
            assert client.get("support").version == 2


@pytest.mark.slow
def test_a_worker_ends_on_a_signal_even_while_its_database_is_down(sqlite, monkeypatch):
    with own_postgres() as (url, control):
        monkeypatch.setenv("PROMPTS_URL", url)
        sqlite.push()
        with running("worker", database=url, stderr=subprocess.PIPE) as worker:
            while "is running" not in (line := worker.stderr.readline()):
                assert line
            control("-m", "immediate", "stop")
            assert worker.stderr.readline()
            worker.terminate()
            assert worker.wait(30) == 0
        control("start")
