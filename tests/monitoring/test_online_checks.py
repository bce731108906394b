"""The suite's graders, on production's outputs."""

import json

import pytest

from promptward.registry import Registry
from tests.evals.judge import judging
from tests.fake_model import error
from tests.monitoring.traffic import alerts, calls, report, two_releases
from tests.project import wait_until

JSON = {"type": "is-json", "value": {"type": "object", "required": ["answer"]}}
GROUNDED = {"inputs": {"q": "How long?", "context": "30 days."}}


def checked(project, code=0):
    return project.json("monitor", "support", "--check", code=code)


def outputs(version, count, good):
    return calls(
        version, count, output=lambda number: '{"answer": 1}' if number % 10 < 10 * good else "Sure! private-words"
    )


def judge_claims(model):
    def verdict(call):
        claims = judging.graded(call).split()
        return json.dumps(
            {"reason": "", "items": [{"text": each, "yes": each == "true"} for each in claims if each != "hello"]}
        )

    judging.serve(model, verdict)


def test_the_format_is_what_every_case_asks_for(sqlite):
    sqlite.push(), sqlite.approve(defaultTest={"assert": [JSON, {"type": "contains", "value": "right"}]})
    ids = report(outputs(1, 10, 0.8), calls(1, 5), calls(1, 5, output="", error="down"))
    assert "Outputs to check: 10." in sqlite.run("monitor", "support").out
    assert checked(sqlite)["versions"][0]["format"] == {"count": 10, "mean": 0.8}
    assert "expected the output to be" in sqlite.json("observations", "show", ids[-1])["findings"]["format"]
    assert checked(sqlite)["versions"][0]["format"]["count"] == 10


def test_else_it_is_the_versions_own_response_format_or_valid_tool_calls(sqlite):
    sqlite.write("tools/look.yaml", {"description": "Looks", "parameters": {"type": "object", "required": ["n"]}})
    sqlite.push(response_format={"type": "json_schema", "json_schema": {"name": "a", "schema": JSON["value"]}})
    sqlite.push(tools=["look"])

    def called(number):
        return [
            {"id": "1", "type": "function", "function": {"name": "look", "arguments": '{"n": 1}' if number else "{}"}}
        ]

    report(outputs(1, 10, 0.7), outputs(2, 10, 0), calls(2, 4, tool_calls=called))
    assert [each["format"] for each in checked(sqlite)["versions"]] == [
        {"count": 10, "mean": 0.7},
        {"count": 4, "mean": 0.75},
    ]


def test_a_worker_checks_and_a_broken_format_rolls_back(sqlite, served, model):
    two_releases(sqlite, auto_rollback=True, **{"assert": [JSON]})
    report(outputs(1, 300, 1))
    report(outputs(2, 100, 0.5))
    wait_until(lambda: sqlite.live() == 1)
    assert alerts(sqlite, 0)[0]["kind"] == "format"
    assert "whose workers run" in sqlite.run("monitor", "support", "--check", code=2).err


def test_a_stricter_check_is_not_taken_for_a_worse_version(sqlite, model):
    two_releases(sqlite, auto_rollback=True, **{"assert": [{"type": "regex", "value": "."}]})
    report(outputs(1, 300, 0.5))
    checked(sqlite)
    sqlite.approve(monitor={"auto_rollback": True, "assert": [JSON]})
    report(outputs(2, 300, 0.5))
    assert (checked(sqlite)["alerts"], sqlite.live()) == ([], 2)


def test_an_assertion_that_cannot_run_leaves_the_output_unchecked(sqlite):
    sqlite.push(), sqlite.approve(monitor={"assert": [{"type": "contains", "value": "{{ order }}"}]})
    report(calls(1, 1, output="7", inputs={"order": "7"}), calls(1, 1, output="7"))
    result = checked(sqlite)
    assert result["versions"][0]["format"] == {"count": 1, "mean": 1}
    assert "lacks an input" in result["checking"]["format_problem"]


@pytest.mark.parametrize("assertion", [{"type": "finish-reason", "value": "stop"}, {"type": "latency", "threshold": 9}])
def test_a_measure_that_was_not_reported_neither_fails_nor_passes(sqlite, assertion):
    sqlite.push(), sqlite.approve(monitor={"assert": [assertion]})
    report(calls(1, 1, output="7", finish_reason="stop", latency_ms=5), calls(1, 1, output="7"))
    assert checked(sqlite)["versions"][0]["format"] == {"count": 1, "mean": 1}


@pytest.mark.parametrize(
    ("monitor", "words"),
    [
        ({"autorollback": True}, "Did you mean 'auto_rollback'?"),
        ({"auto_rollback": "yes"}, "valid boolean"),
        ({"max_cost_ratio": 0.5}, "1 or more"),
        ({"judge_budget": 1}, "needs a model under `judge:`"),
        ({"judge_sample": 0.1}, "needs a `judge_budget`"),
        ({"assert": [{"type": "is-jsn"}]}, "Did you mean 'is-json'?"),
        ({"assert": [judging.RUBRIC]}, "cannot use the judge"),
    ],
)
def test_wrong_settings_are_refused_with_their_line(sqlite, monitor, words):
    message = sqlite.run("suite", "push", sqlite.suite(monitor=monitor), code=2).err
    assert words in message and "support.yaml:" in message


@pytest.mark.on_a_database
def test_the_judge_reads_a_sample_and_keeps_nothing_of_it(project, model):
    judge_claims(model)
    project.push(), project.approve(judge=judging.JUDGE, monitor={"judge_budget": 5, "judge_sample": "25%"})
    report(calls(1, 120, output="true true true private-words", **GROUNDED), calls(1, 20, output="hello", **GROUNDED))
    result = checked(project)
    unsupported = result["versions"][0]["unsupported"]
    assert 15 < unsupported["count"] < 45 and unsupported["mean"] == 0.25
    assert result["checking"]["judged"] == len(model.calls) > unsupported["count"]
    assert result["checking"]["spent"] == pytest.approx(len(model.calls) * 0.00035)
    project.run("observations", "prune", "support", "--before", "2999-01-01")
    assert "private-words" not in project.run("export").out


def test_the_judge_is_not_sent_what_was_forgotten_while_it_waited(sqlite, model):
    sqlite.push(), sqlite.approve(judge=judging.JUDGE, monitor={"judge_budget": 5, "judge_sample": 1})
    ids = report(calls(1, 12, output=lambda number: f"true {number}", **GROUNDED))
    judge_claims(model)
    verdict = model.answer

    def forgetting(call):
        with Registry() as registry:
            for id_ in ids:
                registry.forget_content(id_)
        return verdict(call)

    model.answer = forgetting
    checked(sqlite)
    assert 1 <= len(model.calls) <= 4
    report(calls(1, 1, output="true", inputs={"context": None}))
    assert "needs each call's context" in checked(sqlite)["checking"]["judge_problem"]


def test_the_judge_keeps_to_its_daily_budget(sqlite, model):
    judge_claims(model)
    judge = {"model": judging.JUDGE, "params": {"max_tokens": 20}}
    sqlite.push(), sqlite.approve(judge=judge, monitor={"judge_budget": 0.02, "judge_sample": 1})
    for _ in range(2):
        report(calls(1, 100, output=lambda number: f"true {number}", **GROUNDED))
        checking = checked(sqlite)["checking"]
    assert 0.01 < len(model.calls) * 0.00035 == pytest.approx(checking["spent"]) and checking["spent"] <= 0.02
    assert "budget of $0.02" in checking["judge_problem"]


def test_no_judge_is_called_without_a_budget_or_a_price_and_its_outage_scores_nothing(sqlite, model):
    def after(**suite):
        sqlite.approve(**suite)
        report(calls(1, 2, output="true", **GROUNDED))
        result = checked(sqlite)
        assert (result["versions"][0]["unsupported"], result["checking"]["spent"]) == (None, 0)
        return result["checking"]["judge_problem"]

    sqlite.push()
    model.answer, monitor = lambda call: error(503), {"judge_budget": 1, "judge_sample": 1}
    assert after(judge=judging.JUDGE) is None
    assert "no known price" in after(judge="openai:our-own", monitor=monitor)
    assert model.calls == []
    assert "gave no verdict" in after(judge=judging.JUDGE, monitor=monitor)


def test_the_judges_estimate_alerts_and_moves_no_label(sqlite, model):
    two_releases(sqlite)
    judge_claims(model)
    sqlite.approve(judge=judging.JUDGE, monitor={"auto_rollback": True, "judge_budget": 9, "judge_sample": 1})
    report(calls(1, 60, output="true", **GROUNDED))
    checked(sqlite)
    report(calls(2, 25, output="false", **GROUNDED))
    [alert] = checked(sqlite, 1)["alerts"]
    assert (alert["kind"], alert["action"], sqlite.live()) == ("supported", "none", 2)
