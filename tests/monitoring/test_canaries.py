"""A version that is served to a share of the keys."""

import asyncio
import random
import re

import pytest

from promptward import AsyncClient, Client
from promptward.monitoring.pairing import Pairing
from promptward.monitoring.signals import ERRORS
from tests.monitoring.traffic import alerts, calls, report
from tests.project import wait_until

pytestmark = pytest.mark.usefixtures("model")

KEYS = [f"user-{number}" for number in range(2_000)]


def begin(project, percent=10):
    project.approve(cases=["c0", "c1", "c2", "c3"])
    project.release("c0 c1")
    return project.run("promote", "support", project.push(), "--canary", percent)


def on_the_canary(client):
    return {key for key in KEYS if client.get("support", key=key).version == 2}


def test_it_takes_its_share_of_the_keys_and_keeps_them_as_it_grows(project, model):
    assert "Began a canary of support v2, for 10% of the calls" in begin(project).out
    assert "production=v1 (canary v2 at 10%)" in project.run("list").out
    with Client() as client:
        tenth = on_the_canary(client)
        assert 160 < len(tenth) < 240
        assert project.live() == client.get("support").version == client.get("support", key="").version == 1
        assert asyncio.run(AsyncClient().get("support", key=min(tenth))).version == 2
        made = len(model.calls)
        result = project.json("promote", "support", "v2", "--canary", "50%")
        assert (result["promoted"], result["canary"], len(model.calls)) == (False, 50, made)
        wait_until(lambda: len(on_the_canary(client)) > 900)
        assert tenth < on_the_canary(client)
        assert "v1 -> v2" in project.run("canary", "finish").out
        wait_until(lambda: client.get("support").version == 2)
    events = project.json("history", "support")
    assert [(each["action"], each["run_id"]) for each in events[1:]] == [("canary", 2), ("canary", 3), ("promote", 3)]
    project.run("rollback", "support")
    assert project.live() == 1


def test_it_must_pass_the_gate(sqlite):
    sqlite.approve()
    assert "without --canary" in sqlite.run("promote", "support", sqlite.push(), "--canary", 10, code=2).err
    sqlite.release()
    for share in ("0", "100", "-1", "nan", "many"):
        assert "percentage" in sqlite.run("promote", "support", sqlite.push("c1 c2 c3"), "--canary", share, code=2).err
    sqlite.run("promote", "support", "v2", "--canary", 10, code=1)
    assert sqlite.json("canary", "list") == []
    assert "no canary" in sqlite.run("canary", "finish", "support", code=1).err
    assert "Nothing to do" in sqlite.run("canary", "abort", "support").out


@pytest.mark.parametrize("words", ["canary abort support", "rollback support", "rollback support --from v2"])
def test_an_aborted_canary_returns_only_on_new_samples(sqlite, model, words):
    begin(sqlite)
    assert "is the canary" in sqlite.run("archive", "support", "v2", code=1).err
    assert "Aborted the canary v2" in sqlite.run(*words.split()).out
    assert (sqlite.live(), on_the_canary(Client())) == (1, set())
    assert "Nothing to do" in sqlite.run("rollback", "support", "--from", "v2").out
    assert "aborted" in sqlite.run("canary", "finish", "support", code=1).err
    assert "never held" in sqlite.run("rollback", "support", "--to", "v2", code=1).err
    assert sqlite.json("promote", "support", "v2")["effort"]["reused"] == 0


def test_any_other_move_aborts_it(sqlite):
    begin(sqlite)
    sqlite.release("other")
    assert (sqlite.json("canary", "list"), Client().get("support", key="user-1").version) == ([], 3)
    sqlite.run("rollback", "support")
    assert sqlite.live() == 1
    assert sqlite.json("promote", "support", "v2")["effort"]["reused"] == 0


def test_it_cannot_finish_past_a_suite_that_was_approved_since(sqlite):
    begin(sqlite)
    sqlite.approve(cases=["c0", "c1", "c2", "c3", "new"])
    assert "must pass again" in sqlite.run("canary", "finish", "support", code=1).err
    assert sqlite.live() == 1


def test_it_cannot_finish_once_it_was_rolled_back_on_another_protected_label(sqlite):
    begin(sqlite)
    sqlite.run("protect", "eu")
    for version in ("v1", "v2"):
        sqlite.run("promote", "support", version, "--label", "eu")
    sqlite.run("rollback", "support", "--label", "eu")
    assert "must pass again" in sqlite.run("canary", "finish", "support", code=1).err
    assert sqlite.json("promote", "support", "v2", "--canary", 10)["effort"]["reused"] == 0
    sqlite.run("canary", "finish", "support")


def test_an_alert_aborts_it(project):
    begin(project)
    report(calls(1, 300, 0.9), calls(2, 300, 0.9))
    assert re.search(r"in pairs with v1: errors .*, quality \(300\)", project.run("monitor", "support").out)
    report(calls(1, 300, 0.9), calls(2, 300, 0.5))
    [alert] = alerts(project, 0)
    assert (alert["version"], alert["action"], alert["evidence"]["rule"]) == (2, "aborted", "canary")
    assert (project.json("canary", "list"), project.json("history", "support")[-1]["actor"]) == ([], "monitor")


def test_an_earlier_version_as_the_canary_stays_the_reference(sqlite):
    sqlite.approve(gate={"policy": "not_worse"}, cases=["c0", "c1", "c2", "c3"])
    sqlite.release()
    report(calls(1, 1000, 0.9))
    sqlite.release("other")
    sqlite.run("promote", "support", "v1", "--canary", 10)
    report(calls(1, 10, 0.9), calls(2, 10, 0.9))
    sqlite.run("canary", "abort")
    report(calls(2, 100, 0.3))
    evidence = alerts(sqlite, 1)[0]["evidence"]
    assert (evidence["reference_version"], evidence["reference_count"]) == (1, 1000)


def test_an_alert_on_an_unprotected_label_can_recover_after_its_canary(sqlite):
    sqlite.approve(cases=["c0", "c1", "c2", "c3"])
    sqlite.run("label", "support", "beta", sqlite.push("c0 c1"))
    sqlite.run("promote", "support", sqlite.push(), "--label", "beta", "--canary", 10)
    report(calls(1, 1000, 0.9))
    report(calls(1, 100, 0.3))
    sqlite.run("canary", "abort", "--label", "beta")
    assert len(alerts(sqlite, 1)) == 1
    report(calls(1, 300, 0.95))
    assert alerts(sqlite, 0)[0]["closing"]["how"] == "recovered"


def test_what_hits_both_versions_does_not_abort_it_and_its_own_errors_do(sqlite):
    begin(sqlite)
    report(calls(1, 100, 0.9), calls(2, 100, 0.9))
    report(calls(1, 500, error="down"), calls(2, 500, error="down"))
    report(calls(1, 500, 0.4), calls(2, 500, 0.4))
    report(calls(1, 500, 1, keyed=False), calls(2, 100, 0.4))
    assert len(sqlite.json("canary", "list")) == 1
    report(calls(1, 200), calls(2, 200, error="BadRequestError 400"))
    assert sqlite.json("canary", "list") == []


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_the_edges_of_outages_are_not_taken_for_the_canarys_errors(share):
    rng = random.Random(share)
    for _ in range(10):
        readings = ((number, number // 1_000 % 2, rng.random() < share) for number in range(8_000))
        assert Pairing(ERRORS).watch(readings, None) is None


def test_a_fall_that_hits_both_is_not_set_against_scores_from_before_it():
    def aborts(rng):
        readings = ((number, number < 300 and rng.random() < 0.97, rng.random() < 0.5) for number in range(1_500))
        return Pairing("quality").watch(readings, None) is not None

    assert sum(aborts(random.Random(seed)) for seed in range(100)) <= 1


def test_scores_that_come_a_version_at_a_time_are_all_paired():
    readings = [(0, 1, is_canary) for _ in range(3) for is_canary in (False, True) for _ in range(50)]
    (pairing := Pairing("quality")).watch(readings, None)
    assert pairing.count == 150


def test_the_server_splits_alike_and_tells_listening_clients(sqlite, served, server):
    begin(sqlite, 30)
    with Client(cache_dir=sqlite.root / "kept") as client:
        taken = on_the_canary(client)
        for key in KEYS[:10]:
            assert server.request("GET", f"/v1/prompts/support?key={key}").json()["version"] == 1 + (key in taken)
        with Client(token="pw_revoked", cache_dir=sqlite.root / "kept") as from_disk:
            assert on_the_canary(from_disk) == taken
        assert '"canary"' not in sqlite.run("export", "--snapshot").out
        sqlite.run("canary", "abort")
        wait_until(lambda: not on_the_canary(client), 2)
