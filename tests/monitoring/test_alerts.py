"""When an alert opens and closes, and when the label moves by itself."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks import alert_simulation
from promptward import limits
from promptward.registry import Registry
from tests.monitoring.traffic import alerts, calls, report, two_releases

pytestmark = pytest.mark.usefixtures("model")


def test_a_fall_opens_one_alert_which_a_rollback_closes(project):
    two_releases(project)
    report(calls(1, 1000, 0.9))
    report(calls(2, 500, 0.9))
    assert "against v1's healthy calls: errors (1,000), quality (1,000)" in project.run("monitor", "support").out
    report(calls(2, 600, 0.75))
    [alert] = alerts(project, 1)
    assert (alert["evidence"]["rule"], alert["action"], alert["evidence"]["reference_level"]) == (
        "previous",
        "none",
        0.9,
    )
    assert 0.7 < alert["evidence"]["level"] < 0.8
    assert "To roll back: prompts rollback support --from v2" in project.run("monitor", code=1).out
    assert project.live() == 2
    project.run(*alert["command"].split()[1:])
    assert alerts(project, 0)[0]["closing"]["how"] == "moved"


def test_an_alert_closes_when_the_version_recovers_and_can_open_again(sqlite):
    two_releases(sqlite)
    report(calls(1, 1000, 0.9))
    report(calls(2, 3000, 0.5))
    report(calls(2, 250, 0.95))
    assert [each["closing"]["how"] for each in alerts(sqlite, 0)] == ["recovered"]
    report(calls(2, 100, 0.5))
    assert [each["open"] for each in alerts(sqlite, 1)] == [True, False]


def test_automatic_rollback_happens_once_however_many_report_at_once(project):
    two_releases(project, auto_rollback=True)
    report(calls(1, 1000, 0.9), calls(2, 1000, 0.9))
    project.release("other")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(report, [calls(3, 100, 0.3) for _ in range(4)]))
    assert (project.live(), [each["action"] for each in alerts(project, 0)]) == (2, ["rolled_back"])
    assert "against its own healthy calls: errors (1,000), quality (1,000)" in project.run("monitor", "support").out
    report(calls(2, 200, 0.3))
    assert "because a rollback brought this version back" in alerts(project, 1)[0]["note"]
    assert project.live() == 2


def test_only_the_approved_suite_turns_it_on(sqlite):
    two_releases(sqlite)
    sqlite.run("suite", "push", sqlite.suite(monitor={"auto_rollback": True}))
    report(calls(1, 1000, 0.9))
    report(calls(2, 100, 0.3))
    assert (sqlite.live(), len(alerts(sqlite, 1))) == (2, 1)
    assert "monitor.auto_rollback: false -> true" in sqlite.run("suite", "approve", "evals/support.yaml", "--yes").out


def test_an_outage_is_no_fall_in_quality_and_rolls_nothing_back(sqlite):
    two_releases(sqlite, auto_rollback=True)
    report(calls(1, 1000, 0.9, latency_ms=500))
    report(calls(2, 100, 0.9, latency_ms=500))
    report(calls(2, 300, 0, error="APITimeoutError", latency_ms=60_000))
    result = sqlite.json("monitor", "support", code=1)
    [alert], summary = result["alerts"], result["versions"][1]
    assert (alert["kind"], alert["action"], sqlite.live()) == ("errors", "none", 2)
    assert "may be the provider's doing" in alert["summary"]
    assert (summary["scores"]["quality"], summary["error_rate"]) == ({"count": 100, "mean": 0.9}, 0.75)
    assert summary["latency_ms"]["p99"] == 500


@pytest.mark.parametrize(("kind", "field", "usual"), [("latency", "latency_ms", 400), ("cost", "cost", 0.002)])
def test_a_slower_or_dearer_version_alerts_beyond_its_allowance(sqlite, kind, field, usual):
    two_releases(sqlite, auto_rollback=True, max_latency_ratio=2, max_cost_ratio=2)
    report(calls(1, 1000, **{field: usual}))
    report(calls(2, 2000, **{field: 1.9 * usual}))
    assert alerts(sqlite, 0) == []
    report(calls(2, 400, **{field: 5 * usual}))
    [alert] = alerts(sqlite, 1)
    assert (alert["kind"], sqlite.live()) == (kind, 2)
    assert (alert["evidence"]["level"], alert["evidence"]["reference_level"]) == pytest.approx((5 * usual, usual))
    assert "--reason" in sqlite.run("dismiss", 1, code=2).err
    sqlite.run("dismiss", 1, "--reason", "a larger model")
    report(calls(2, 2000, **{field: 5 * usual}))
    assert alerts(sqlite, 0)[0]["closing"]["reason"] == "a larger model"
    report(calls(2, 400, **{field: 30 * usual}))
    assert alerts(sqlite, 1)[0]["evidence"]["rule"] == "own"


def test_without_an_earlier_period_a_version_is_its_own_reference_and_is_not_rolled_back(sqlite):
    two_releases(sqlite, auto_rollback=True)
    report(calls(2, 20, 0.9))
    assert "not yet, with under 30 healthy values" in sqlite.run("monitor", "support").out
    report(calls(2, 80, 0.9))
    report(calls(2, 60, 0.2))
    assert "nothing shows that v1 did better" in alerts(sqlite, 1)[0]["note"]
    assert sqlite.live() == 2


def test_a_period_under_alert_is_no_reference_for_the_next_version(sqlite):
    two_releases(sqlite)
    report(calls(2, 1200, 0.9))
    report(calls(2, 2000, 0.5))
    sqlite.release("other")
    report(calls(3, 200, 0.5))
    evidence = alerts(sqlite, 1)[0]["evidence"]
    assert (evidence["reference_version"], evidence["reference_level"]) == (2, pytest.approx(0.9, abs=0.002))


@pytest.mark.parametrize(
    ("healthy", "fault", "why"),
    [
        (0, {"good": 0}, "nothing shows that v2 did better"),
        (1000, {"good": 0}, "v2 had an alert open when it left"),
        (1000, {"error": "BadRequestError 400"}, "v2 had an alert open when it left"),
    ],
)
def test_a_fix_is_not_rolled_back_to_the_version_that_it_fixed(sqlite, healthy, fault, why):
    two_releases(sqlite)
    report(calls(1, 1000, 0.9), calls(2, healthy, 0.9))
    report(calls(2, 100, **fault))
    sqlite.approve(monitor={"auto_rollback": True}, gate={"policy": "not_worse"}, cases=["c0", "c1", "c2", "c3"])
    sqlite.release("other")
    report(calls(3, 300, 0.7))
    assert sqlite.live() == 3
    assert why in alerts(sqlite, 1)[0]["note"]


def test_it_does_not_bring_back_an_aborted_canary(sqlite):
    two_releases(sqlite, auto_rollback=True)
    report(calls(2, 1000, 0.9))
    sqlite.release("other")
    sqlite.run("promote", "support", "v2", "--canary", 10)
    report(calls(3, 50, 0.9), calls(2, 50, 0))
    report(calls(3, 300, 0.7))
    assert sqlite.live() == 3
    assert "v2 has since been rolled back or aborted" in alerts(sqlite, 1)[0]["note"]


def test_it_does_not_go_back_to_a_model_that_is_gone(sqlite, monkeypatch):
    sqlite.approve(monitor={"auto_rollback": True}, defaultTest={"assert": [{"type": "not-equals", "value": "wrong"}]})
    sqlite.release()
    report(calls(1, 1000, 0.9))
    monkeypatch.delenv("OPENAI_API_KEY"), monkeypatch.delenv("OPENAI_BASE_URL")
    sqlite.run("promote", "support", sqlite.push(model="echo"), "--accept", "baseline", "--reason", "It is retired")
    report(calls(2, 300, 0.7))
    assert sqlite.live() == 2
    assert "the model of v1 was accepted as gone" in alerts(sqlite, 1)[0]["note"]


def test_it_only_alerts_where_the_older_version_needs_other_variables(sqlite):
    sqlite.approve(
        monitor={"auto_rollback": True},
        defaultTest={"vars": {"tone": "x"}, "assert": [{"type": "equals", "value": "right"}]},
    )
    sqlite.release("c0 c1 c2 {{ tone }}"), sqlite.release()
    report(calls(1, 1000, 0.9))
    report(calls(2, 100, 0.3))
    assert "it needs the variable tone" in alerts(sqlite, 1)[0]["note"]
    assert sqlite.live() == 2


def test_calls_by_another_label_or_sent_twice_raise_nothing(sqlite):
    two_releases(sqlite, auto_rollback=True)
    report(calls(1, 1000, 0.9))
    report(calls(2, 200, 0, label="staging"))
    few = calls(2, 5, 0)
    for _ in range(10):
        report(few)
        Registry().record_observations(ratings=[{"id": each["id"], "scores": {"quality": 0}} for each in few])
    assert alerts(sqlite, 0) == []


def test_ratings_that_come_first_keep_to_the_limit_on_names(sqlite):
    sqlite.push()
    made = calls(1, 3 * limits.SCORE_NAMES)
    Registry().record_observations(ratings=[{"id": each["id"], "scores": {each["id"]: 1}} for each in made])
    report(made)
    [summary] = sqlite.json("monitor", "support")["versions"]
    assert (summary["calls"], len(summary["scores"])) == (len(made), limits.SCORE_NAMES)


def test_the_state_of_the_rules_carries_over_between_reports(sqlite):
    two_releases(sqlite)
    report(calls(1, 1000, 0.9))
    for each in calls(2, 14, 0):
        report([each])
    assert alerts(sqlite, 0) == []
    report(calls(2, 2, 0))
    assert alerts(sqlite, 1)[0]["evidence"]["count"] == 16


@pytest.mark.slow
def test_the_shipped_rule_meets_its_error_rates():
    false_alarms, delay = alert_simulation.measure(1_500, alert_simulation.rated(0.9))
    assert false_alarms <= 0.01
    assert delay <= 300
