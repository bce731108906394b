import asyncio
import itertools
import re
import shlex
import threading
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

import promptward.registry
from promptward.registry import Registry
from promptward_evals import promote
from tests.conftest import KEY
from tests.fake_model import completion, error, follows_instructions
from tests.project import CASES


@pytest.fixture
def live(project, model):
    """v1 is on production, and fails c0 and c1."""
    project.approve()
    project.release("c0 c1")
    model.calls.clear()
    return project


def faults(report):
    return [objection["fault"] for objection in report["verdict"]["objections"]]


def test_a_first_version_must_meet_the_threshold(project, model):
    project.approve(gate={"threshold": 0.95})
    assert "under the threshold of 95%" in project.run("promote", "support", project.push("c0 c1 c2"), code=1).out
    project.run("get", "support", code=2)
    assert "Promoted support v2" in project.run("promote", "support", project.push()).out
    assert "Nothing to do" in project.run("promote", "support", "v2").out


def test_the_report_of_a_refusal(live, model):
    turns = itertools.count()
    model.answer = lambda call: (
        "wrong" if (call.case, "c5" in call.system) == ("c9", True) and next(turns) == 0 else follows_instructions(call)
    )
    result = live.run("promote", "support", live.push("c0 c2 c3 c4 c5 c6"), code=1)
    assert "60 model calls first, at most 1,220 in all" in result.err
    wrong = 'equals: expected the output to equal "right", got "wrong"'
    assert re.sub(r"p95 latency .*", "p95 latency", result.out).splitlines() == [
        "support v2 against v1 on production, suite v1, 3 runs of each case",
        "",
        "Failed:",
        *(f"c{number}: {wrong}" for number in range(2, 7)),
        "",
        "Flaky:",
        f"c9 passed 2/3, baseline 3/3 ({wrong})",
        "",
        "Pre-existing (the baseline fails them too):",
        f"c0 passed 0/3, baseline 0/3 ({wrong})",
        "",
        "pass rate 37% (baseline 80%, threshold 50%)",
        "the threshold leaves out 1 pre-existing case: 41% (baseline 89%)",
        "change -43.3 points (bounds -69.6 to -9.1)",
        "cost per call $0.000021 (baseline $0.000021)",
        "p95 latency",
        "1 candidate tried against this baseline",
        "run 2: 60 model calls, cost $0.00126",
        "",
        "Refused support v2: it is worse than the baseline; its pass rate of 41% is under the threshold of 50%. "
        "The production label stays at v1.",
        "To see the outputs: prompts show 2 --case c2",
    ]
    assert live.run("show", 2).out.endswith(result.out)
    assert "| wrong" in live.run("show", 2, "--case", "c2").out
    assert live.live() == 1


def test_asking_again_decides_on_the_same_samples_for_a_week(live, model, monkeypatch):
    version = live.push("c0 c1 reworded")
    assert faults(live.json("promote", "support", version, code=1)) == ["no_better"]
    model.answer = lambda call: "right" if "reworded" in call.system else "wrong"
    live.approve(cases=CASES[::-1], gate={"threshold": 0.1})
    again = live.json("promote", "support", version, code=1)
    assert (again["effort"]["calls"], again["effort"]["reused"], again["threshold"]) == (0, 60, 0.1)

    class NextWeek(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(UTC) + timedelta(days=7, minutes=1)

    monkeypatch.setattr(promptward.registry, "datetime", NextWeek)
    assert live.json("promote", "support", version)["effort"]["calls"] == 60


def test_other_cases_or_another_endpoint_mean_new_samples(live, model, monkeypatch):
    version = live.push("c0 c1 reworded")
    live.run("promote", "support", version, code=1)
    live.approve(cases=[*CASES, "new"])
    assert live.json("promote", "support", version, code=1)["effort"]["reused"] == 0
    monkeypatch.setenv("OPENAI_BASE_URL", f"{model.url}/other")
    assert live.json("promote", "support", version, code=1)["effort"]["reused"] == 0
    assert live.json("promote", "support", live.push("c0 c1 again"), code=1)["candidates_tried"] == 2


@pytest.mark.parametrize(("fails", "accept"), [("c9", "case:c9"), ("c0 c1 typo", "loss:4")])
def test_the_offered_acceptance_works_and_is_recorded(project, model, fails, accept):
    project.approve()
    project.release("c0 c1" if accept.startswith("loss") else "c0 c1 c2 c3 c4")
    offered = project.json("promote", "support", project.push(fails), code=1)["next"][-1]
    model.calls.clear()
    assert "needs --reason" in project.run("promote", "support", "v2", "--accept", accept, code=2).err
    project.run(*shlex.split(offered.replace("WHY", "'worth it'"))[1:])
    event = project.json("history", "support")[-1]
    assert (event["to_version"], event["accepted"], event["reason"], model.calls) == (2, [accept], "worth it", [])


@pytest.mark.parametrize("what", ["threshold", "all", "case:nope", "loss:0", "loss:nan", "loss:100", "judge"])
def test_what_cannot_be_accepted(sqlite, model, what):
    sqlite.approve()
    sqlite.run("promote", "support", sqlite.push(), "--accept", what, "--reason", "please", code=2)
    assert model.calls == []


def test_a_new_variable_or_dropped_placeholder_is_refused_before_any_call(project, model):
    user = {"role": "user", "content": "{{ q }}"}
    project.approve(tests=[{"id": case, "vars": {"q": case, "tone": "calm"}} for case in CASES])
    project.release(messages=[{"role": "system", "content": "c0 c1 c2"}, {"placeholder": "history"}, user])
    model.calls.clear()
    out = project.run("promote", "support", project.push("{{ tone }}"), code=1).out
    assert "it needs the variable tone; it drops the placeholder history" in out
    assert model.calls == []
    report = project.json("promote", "support", "v2", "--accept", "variables", "--reason", "apps are ready")
    assert report["verdict"]["accepted"] == ["variables"]


def test_an_outage_withholds_and_asking_again_runs_only_what_is_missing(live, model):
    model.answer = lambda call: (
        error(503) if call.case == "c7" and "c0" not in call.system else follows_instructions(call)
    )
    out = live.run("promote", "support", live.push("fixed"), code=3).out
    assert "c7 (3 of v2): HTTP 503: it broke" in out
    assert "Verdict withheld: 3 of 60 samples are missing" in out
    assert not re.search("pass rate|Failed|Refused", out)
    assert (len(model.calls), live.live()) == (57 + 3 * 4, 1)
    model.calls.clear()
    model.answer = follows_instructions
    live.run("promote", "support", "v2")
    assert [call.case for call in model.calls] == ["c7"] * 3


def test_a_baseline_outage_does_not_make_the_candidate_look_better(live, model):
    model.answer = lambda call: follows_instructions(call) if "same" in call.system else error(400, "try later")
    version = live.push("c0 c1 same", model="openai:other")
    live.run("promote", "support", version, code=3)
    live.run("promote", "support", version, "--accept", "baseline", "--reason", "impatient", code=3)
    assert live.live() == 1


def test_a_baseline_whose_model_is_gone_needs_a_reviewer(live, model):
    version = live.push("c0 c1 c2", model="openai:successor")
    accept = ("--accept", "baseline", "--reason", "retired")
    assert faults(live.json("promote", "support", version, *accept, code=1)) == ["case_broken"]
    gone = error(404, "The model does not exist", code="model_not_found")
    model.answer = lambda call: gone if call.body["model"] == "gpt-4o-mini" else follows_instructions(call)
    version = live.push("c3", model="openai:successor")
    assert "--accept baseline" in live.run("promote", "support", version, code=3).out
    weak = live.push(" ".join(CASES), model="openai:successor")
    assert faults(live.json("promote", "support", weak, *accept, code=1)) == ["threshold"]
    assert live.json("promote", "support", version, *accept)["verdict"]["ground"] == "first_version"


def test_the_candidates_own_rejections_are_failures(live, model):
    too_long = error(400, "This model's maximum context length is 8 tokens", code="context_length_exceeded")
    model.answer = lambda call: too_long if "long" in call.system else follows_instructions(call)
    out = live.run("promote", "support", live.push("long"), code=1).out
    assert "c5: request: HTTP 400: This model's maximum context length" in out
    assert len(model.calls) == 60


FILTERED = error(400, "Blocked", code="content_filter")


def test_a_baseline_that_is_always_rejected_is_not_an_easy_one_to_beat(live, model):
    model.answer = lambda call: follows_instructions(call) if "new" in call.system else FILTERED
    weak, good = live.push("new c0 c1 c2 c3 c4 c5"), live.push("new c0 c1")
    accept = ("--accept", "baseline", "--reason", "it is filtered for good")
    assert "--accept baseline" in live.run("promote", "support", weak, code=3).out
    assert faults(live.json("promote", "support", weak, *accept, code=1)) == ["threshold"]
    live.run("promote", "support", weak, code=3)
    assert live.json("promote", "support", weak, *accept, code=1)["effort"]["calls"] == 0
    live.run("promote", "support", good, code=3)
    model.answer = follows_instructions
    assert faults(live.json("promote", "support", good, code=1)) == ["no_better"]


def test_a_provider_that_rejects_everything_decides_nothing(live, model):
    live.approve(gate={"policy": "not_worse"})
    model.answer = lambda call: FILTERED
    assert faults(live.json("promote", "support", live.push(), code=3)) == ["only_errors"]
    model.answer = follows_instructions
    live.run("promote", "support", "v2")


def test_a_grader_that_raises_on_everything_leaves_no_lasting_refusal(project, model, monkeypatch):
    grader = "import os\nassert not os.environ.get('GRADER_DOWN')\nreturn output == 'right'"
    project.approve(defaultTest={"assert": [{"type": "python", "value": grader}]})
    for fails, code in (("c0 c1", 1), ("", 3)):
        version = project.push(fails)
        monkeypatch.setenv("GRADER_DOWN", "1")
        assert project.json("promote", "support", version, code=code)["effort"]["calls"] <= 60
        monkeypatch.delenv("GRADER_DOWN")
        project.run("promote", "support", version)


def test_a_baseline_without_a_key_is_passed_over_only_when_accepted(live, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    live.approve(defaultTest={"assert": [{"type": "contains", "value": "fail"}]})
    version = live.push(model="echo")
    assert "needs OPENAI_API_KEY" in live.run("promote", "support", version, code=2).err
    live.run("promote", "support", version, "--accept", "baseline", "--reason", "The account is closed")


def test_a_rollback_voids_a_versions_samples_for_every_label(live):
    live.run("label", "support", "europe", "v1"), live.run("protect", "europe")
    live.release(), live.run("rollback", "support")
    assert live.json("promote", "support", "v2", "--label", "europe")["effort"]["reused"] == 0
    assert "never passed its gate" in live.run("rollback", "support", "--label", "europe").out


def hanging_at_first(model, hangs):
    """Every other try of the `slow` version hangs while `hangs()`, so that a retry always gets through."""
    owed, lock = set(), threading.Lock()

    def answer(call):
        with lock:
            hang = "slow" in call.system and call.case not in owed and hangs()
            (owed.add if hang else owed.discard)(call.case if "slow" in call.system else None)
        return model.hang() if hang else follows_instructions(call)

    return answer


def test_retries_do_not_hide_a_candidate_that_times_out(sqlite, model):
    sqlite.approve(), sqlite.release("c0 c1 c2")
    model.answer = hanging_at_first(model, lambda: True)
    version = sqlite.push("slow")
    assert faults(sqlite.json("promote", "support", version, "--timeout", 1, "-j", 20, code=1)) == ["timeouts"]
    assert faults(sqlite.json("promote", "support", version, "--timeout", 1.5, "-j", 20, code=1)) == ["timeouts"]
    model.answer = follows_instructions
    assert sqlite.json("promote", "support", version, "--timeout", 1.5, code=1)["effort"]["calls"] == 0
    assert sqlite.json("promote", "support", version, "--timeout", 30)["effort"]["calls"] == 60


def test_a_short_timeout_cannot_throw_away_the_baselines_good_replies(sqlite, model):
    sqlite.approve(), sqlite.release("live")
    tries = Counter()

    def answer(call):
        if "live" not in call.system:
            return follows_instructions(call)
        tries[call.case] += 1
        return model.hang() if tries[call.case] <= 3 else "wrong"

    model.answer = answer
    version = sqlite.push("c0 c1")
    assert faults(sqlite.json("promote", "support", version, "--timeout", 1, "-j", 60, code=3)) == ["baseline_timeouts"]
    model.answer = follows_instructions
    assert faults(sqlite.json("promote", "support", version, code=1)) == ["case_broken"] * 2


def test_a_short_timeout_does_not_hide_slow_calls_from_the_latency_limit(sqlite, model):
    sqlite.approve(gate={"max_p95_latency_ms": 900})
    model.answer = hanging_at_first(model, lambda: True)
    version = sqlite.push("slow")
    assert "latency limit of 900 ms" in sqlite.run("promote", "support", version, "--timeout", 0.5, code=2).err
    assert faults(sqlite.json("promote", "support", version, "--timeout", 1, "-j", 10, code=3)) == ["unknown_latency"]
    model.answer = follows_instructions
    sqlite.run("promote", "support", version)


def test_a_bad_minute_is_not_held_against_the_candidate(sqlite, model):
    sqlite.approve(), sqlite.release("c0 c1 c2")
    turns = itertools.count()
    model.answer = hanging_at_first(model, lambda: next(turns) < 10)
    sqlite.run("promote", "support", sqlite.push("slow"), "--timeout", 1, "-j", 20)
    assert sqlite.sql("SELECT count(*) FROM attempts WHERE phase = 'timeouts'")[0][0] >= 48


def test_a_hanging_second_model_is_an_outage(sqlite, model):
    sqlite.approve(), sqlite.release("c0 c1 c2")
    model.answer = lambda call: model.hang() if call.body["model"] == "down" else follows_instructions(call)
    report = sqlite.json("promote", "support", sqlite.push(model="openai:down"), "--timeout", 0.3, "-j", 60, code=3)
    assert faults(report) == ["missing"]


def test_max_calls_caps_the_spending_and_withholds(live, model):
    result = live.run("promote", "support", live.push(), "--max-calls", 25, code=3)
    assert "at most 25 in all" in result.err
    assert "the cap of 25 calls" in result.out
    assert len(model.calls) == 25
    live.run("promote", "support", "v2", "--max-calls", 35)
    assert len(model.calls) == 60


def test_an_unknown_cost_under_a_limit_withholds_until_it_has_a_price(project, model):
    project.approve(gate={"max_cost": 0.001})
    report = project.json("promote", "support", project.push(model="openai:in-house"), code=3)
    assert (faults(report), report["spending"]["candidate"]["cost"]) == (["unknown_cost"], None)
    project.approve(gate={"max_cost": 0.001}, prices={"openai:in-house": {"input": 10, "output": 30}})
    assert "$0.001300 on average" in project.run("promote", "support", "v1", code=1).out
    assert len(model.calls) == 30


@pytest.mark.parametrize(("gate", "calls"), [({"max_cost": 1}, 30), ({}, 0)])
def test_a_reply_without_token_counts_is_not_free(sqlite, model, gate, calls):
    sqlite.approve(gate={"max_cost": 1}, prices={"openai:gpt-4o-mini": {"input": 10, "output": 30}})
    uncounted, turns = completion("right"), itertools.count()
    uncounted.body["usage"] = {"prompt_tokens": 0, "completion_tokens": 0}
    model.answer = lambda call: "right" if next(turns) else uncounted
    assert "1 of 30 replies came without token counts" in sqlite.run("promote", "support", sqlite.push(), code=3).out
    sqlite.approve(gate=gate, prices={"openai:gpt-4o-mini": {"input": 10, "output": 30}})
    assert sqlite.json("promote", "support", "v1")["effort"]["calls"] == calls


def test_the_gate_reads_only_the_approved_suite(live, model):
    live.run("suite", "push", live.suite(cases=CASES[:9], gate={"threshold": 0}))
    result = live.run("promote", "support", live.push("c9"), code=1)
    assert "breaks the case c9" in result.out
    assert "differs from the approved suite v1" in result.err


@pytest.mark.parametrize("change", ["label", "suite", "archive"])
def test_a_change_during_the_run_withholds(live, model, change):
    live.push("c0 c1 other"), live.push()
    live.run("label", "support", "staging", "v1")
    live.run("suite", "push", live.suite(gate={"threshold": 0.6}))
    registry, turns = Registry(), itertools.count()
    meddle = {
        "label": lambda: [registry.set_label("support", "staging", version) for version in (2, 1)],
        "suite": lambda: registry.approve_suite(registry.read_suite("support", 2), replacing=1),
        "archive": lambda: registry.archive("support", 3),
    }[change]
    model.answer = lambda call: (next(turns) or meddle()) and follows_instructions(call)
    assert faults(live.json("promote", "support", "v3", "--label", "staging", code=3)) == ["changed_meanwhile"]
    assert live.json("get", "support", "--label", "staging")["version"] == 1


def test_every_sample_names_what_produced_it_and_no_secret_is_kept(project, model, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{model.url}?token=hidden-token")
    project.write("tools/lookup.yaml", {"description": "Finds an order"})
    project.approve()
    turns = itertools.count()
    model.answer = lambda call: error(500, f"bad {KEY} hidden-token") if next(turns) < 2 else f"you sent {KEY}"
    version = project.push(tools=["lookup"], params={"temperature": 0.5})
    result = project.run("promote", "support", version, code=1)
    shown = project.json("show", "support", "--case", "c3")
    digest = project.json("get", "support", "v1")["digest"]
    subject = {
        "side": "candidate",
        "digest": digest,
        "version": 1,
        "model": "openai:gpt-4o-mini",
        "endpoint": model.url,
    }
    assert shown["run"]["subjects"] == [
        subject | {"params": {"temperature": 0.5}, "tools": {"lookup": 1}, "label": None}
    ]
    assert shown["cases"][0]["assertions"] == [{"type": "equals", "value": "right"}]
    sample = shown["samples"][2]
    assert (sample["side"], sample["case"], sample["repeat"], sample["status"]) == ("candidate", "c3", 2, "failed")
    assert sample["attempt"].items() >= {"input_tokens": 100, "output_tokens": 10, "cost": 0.000021}.items()
    assert sample["attempt"]["transcript"].items() >= {"model": "fake-2027", "output": "you sent [redacted]"}.items()
    everything = str(
        [result, [project.sql(f"SELECT * FROM {table}") for table in ("attempts", "grades", "subjects", "verdicts")]]
    )
    assert KEY not in everything
    assert "hidden-token" not in everything


def test_promotion_from_python_even_inside_an_event_loop(live):
    async def notebook():
        return promote("support", live.push())

    report = asyncio.run(notebook())
    assert (report.promoted, report.verdict.rates.candidate, live.live()) == (True, 1.0, 2)
    assert Registry().read_report(report.run.id) == report
