"""Real processes that race, and are killed."""

import itertools
import json
import signal
import subprocess
import sys
import threading

import pytest

from promptward_evals.running import writer
from tests.fake_model import follows_instructions
from tests.project import wait_until

pytestmark = [pytest.mark.slow, pytest.mark.on_a_database]


def test_of_two_racing_promotions_exactly_one_moves_the_label(project, model):
    project.approve(), project.release("c0 c1 c2")
    versions = [project.push("left"), project.push("right")]
    started, both = set(), threading.Event()

    def answer(call):
        started.add(call.system)
        if {"fail left", "fail right"} <= started:
            both.set()
        both.wait(60)
        return follows_instructions(call)

    model.answer = answer
    racers = [project.spawn("promote", "support", version) for version in versions]
    outputs = [racer.communicate()[0] for racer in racers]
    codes = [racer.returncode for racer in racers]
    assert sorted(codes) == [0, 3], outputs
    assert "was moved by" in outputs[codes.index(3)]
    assert [f"v{event['to_version']}" for event in project.json("history", "support")] == [
        "v1",
        versions[codes.index(0)],
    ]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("command", ["eval", "promote"])
def test_a_stopped_run_resumes_without_paying_again(project, model, command, how):
    project.approve(), project.push()
    turns = itertools.count()
    model.answer = lambda call: "right" if next(turns) < 12 else model.hang()
    process = project.spawn(command, "support", "v1")
    wait_until(lambda: project.sql("SELECT count(*) FROM grades") == [(12,)] and len(model.calls) == 20)
    process.send_signal(how)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == (-how if how == signal.SIGKILL else 128 + how)
    assert (project.json("history", "support"), project.json("runs")[0]["outcome"]) == ([], None)
    assert "has not finished" in project.run("show", 1).out
    model.calls.clear()
    model.answer = follows_instructions
    assert "100%" in project.run(command, "support", "v1").out
    assert (len(model.calls), len(project.json("show", 2)["samples"])) == (18, 30)


def test_a_reply_that_was_stored_but_not_graded_is_not_bought_again(project, model, monkeypatch):
    monkeypatch.setenv("GRADER_DOWN", "1")
    grader = "import os\nif os.environ.get('GRADER_DOWN'):\n  raise ConnectionError('no service')\nreturn True"
    project.approve(defaultTest={"assert": [{"type": "python", "value": grader}]})
    withheld = project.run("promote", "support", project.push(), code=3).out
    assert "python: the grader raised ConnectionError: no service" in withheld
    monkeypatch.delenv("GRADER_DOWN")
    project.run("promote", "support", "v1")
    assert len(model.calls) == 30


KILL_AT_WRITE = """
import os, signal, sys, sqlalchemy as sa
from promptward_cli.main import main
left = int(sys.argv.pop(1))
def step():
    global left
    left -= 1
    if left < 0:
        os.kill(os.getpid(), signal.SIGKILL)
def wrote(connection, cursor, statement, *_):
    if statement.startswith("INSERT") and statement.split()[2] in ("trials", "subjects", "verdicts", "label_events"):
        step()
sa.event.listen(sa.Engine, "after_cursor_execute", wrote)
import promptward_cli.output
promptward_cli.output.present = lambda *_: step()
main()
"""


def test_kill_9_after_each_write_leaves_the_label_and_its_history_consistent(project, model):
    project.approve(), project.release("c0 c1 c2")
    seen = set()
    for writes in range(5):
        version = project.push(f"try{writes}")
        killed = subprocess.run([sys.executable, "-c", KILL_AT_WRITE, str(writes), "promote", "support", version])
        assert killed.returncode == -signal.SIGKILL
        events = project.json("history", "support")
        assert project.live() == events[-1]["to_version"]
        passed = [run["id"] for run in project.json("runs") if run["outcome"] == "passed"]
        assert [event["run_id"] for event in events] == passed[::-1]
        seen.add(project.live())
    assert seen == {1, 6}
    subprocess.run([sys.executable, "-c", KILL_AT_WRITE, "0", "rollback", "support"])
    assert project.live() == 6


def test_a_registry_that_fails_mid_run_stops_the_spending(project, model, monkeypatch):
    monkeypatch.setattr(writer, "_RETRY_SECONDS", 0.5)
    project.approve(cases=[f"c{number}" for number in range(5000)]), project.push()
    turns = itertools.count()

    def answer(call):
        if next(turns) == 10:
            project.sql("ALTER TABLE grades RENAME TO unreachable")
        return "right"

    model.answer = answer
    assert "cannot be used" in project.run("promote", "support", "v1", code=3).err
    assert len(model.calls) < 5000


def test_a_registry_that_comes_back_loses_nothing(project, model):
    project.approve(), project.push()
    turns = itertools.count()

    def answer(call):
        if next(turns) == 10:
            project.sql("ALTER TABLE grades RENAME TO unreachable")
            threading.Timer(1, project.sql, ["ALTER TABLE unreachable RENAME TO grades"]).start()
        return "right"

    model.answer = answer
    project.run("promote", "support", "v1", "-j", 1)
    assert (len(model.calls), project.sql("SELECT count(*) FROM grades")) == (30, [(30,)])


def test_the_same_promotion_run_twice_at_once_counts_each_sample_once_and_every_call(project, model):
    project.approve(gate={"threshold": 1}), project.push("c0")
    both, turns = threading.Barrier(2), itertools.count()
    model.answer = lambda call: (next(turns) < 2 and both.wait(60), follows_instructions(call))[1]
    racers = [project.spawn("promote", "support", "v1", "-j", 1, "--json") for _ in range(2)]
    reports = [json.loads(racer.communicate()[0]) for racer in racers]
    assert [report["effort"]["calls"] for report in reports] == [30, 30]
    assert project.sql("SELECT count(*) FROM grades") == [(30,)]
    assert [len(project.json("show", run)["samples"]) for run in (1, 2)] == [30, 30]


@pytest.mark.parametrize("how", [signal.SIGHUP, signal.SIGKILL])
@pytest.mark.parametrize(
    ("kind", "code"),
    [
        ("python", "import os, pathlib\npathlib.Path('pid').write_text(str(os.getpid()))\nwhile 1: pass\nreturn 1"),
        pytest.param(
            "javascript",
            "require('fs').writeFileSync('pid', `${process.pid}`);\nfor (;;); return 1",
            marks=pytest.mark.node,
        ),
    ],
)
def test_a_spinning_script_ends_with_the_run(sqlite, how, kind, code):
    sqlite.config(["a"], tests=[{"assert": [{"type": kind, "value": code}]}])
    file = sqlite.root / "pid"
    with subprocess.Popen([sys.executable, "-m", "promptward_cli", "eval"]) as process:
        wait_until(lambda: file.exists() and file.read_text())
        process.send_signal(how)
    # A process that has ended has no command line, even before it is reaped.
    state = ["grep", "-sq", ".", f"/proc/{file.read_text()}/cmdline"]
    wait_until(lambda: subprocess.run(state).returncode != 0, 5)
