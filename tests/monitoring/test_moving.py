"""What leaves a registry: alerts for webhooks, and the rules' state in an export."""

import pytest

from tests.monitoring.traffic import alerts, calls, report, two_releases
from tests.server.test_webhooks import attempts, receiver, worker  # noqa: F401

pytestmark = pytest.mark.usefixtures("model")


@pytest.mark.on_a_database
def test_webhooks_hear_of_an_alert_then_of_its_move_then_of_its_closing(project, receiver):  # noqa: F811
    two_releases(project, auto_rollback=True)
    project.run("webhook", "add", "ops", receiver.url)
    report(calls(1, 1000, 0.9))
    report(calls(2, 100, 0.3))
    with worker(project):
        attempts(project, 3)
    opened, moved, closed = told = [call.payload for call in receiver.calls]
    assert [each["type"] for each in told] == ["alert.opened", "label.moved", "alert.closed"]
    assert (opened["data"]["open"], moved["data"]["actor"], closed["data"]["open"]) == (True, "monitor", False)


def test_the_rules_go_on_where_they_were_after_an_import(project, monkeypatch):
    two_releases(project, auto_rollback=True)
    project.run("webhook", "add", "ops")
    report(calls(1, 1000, 0.9, latency_ms=400, cost=0))
    report(calls(2, 100, 0.9, latency_ms=4000, tags=["é"]))
    project.run("promote", "support", project.push("other"), "--canary", 12.5)
    report(calls(2, 14, 0, output="text", keyed=True), calls(3, 5, 0))
    before = project.json("monitor", "support", code=1)
    export = project.write("export.jsonl", project.run("export").out)
    monkeypatch.setenv("PROMPTS_URL", f"sqlite:///{project.root}/moved.db")
    project.run("import", export)
    assert project.json("monitor", "support", code=1) == before
    report(calls(2, 2, 0))
    assert [(each["id"], each["action"]) for each in alerts(project, 0)] == [(2, "rolled_back"), (1, "none")]
    assert (project.live(), project.json("canary", "list")) == (1, [])
