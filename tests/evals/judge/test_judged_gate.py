import itertools

import pytest

from tests.evals.judge.judging import CODE, JUDGE, RUBRIC, approve, calibrate, fair, judge_calls, serve, verdict
from tests.fake_model import error


@pytest.fixture(autouse=True)
def _served(model):
    serve(model)


def promote(project, version, *accept, code=0):
    words = [word for each in accept for word in ("--accept", each, "--reason", "looked")]
    return project.run("promote", "support", version, *words, code=code).out


@pytest.mark.parametrize(
    "outage", [error(503), "???", verdict(True, score=0), error(400, code="context_length_exceeded")]
)
def test_a_judge_outage_withholds_and_the_replies_are_kept(project, model, outage):
    approve(project)
    project.release()
    serve(model, lambda call: outage)
    version = project.push("rude")
    report = promote(project, version, code=3)
    assert "Verdict withheld" in report and "llm-rubric: the judge" in report and "Failed" not in report
    assert project.live() == 1
    serve(model)
    model.calls.clear()
    assert "the judge would not" in promote(project, version, code=1)
    assert len(judge_calls(model)) == len(model.calls) > 0


def test_a_judge_only_drop_is_advice_before_calibration_and_a_refusal_after(project, model):
    approve(project)
    project.release()
    version = project.push("rude")
    before = promote(project, version, code=1)
    assert "Advice (only the judge fails them):\nc0: llm-rubric: it is rude" in before
    assert "pass rate 100% (baseline 100%, threshold 50%) by the code assertions" in before
    assert "are only advice" in before and "prompts judge label support" in before
    assert f"prompts promote support {version} --accept code --reason WHY" in before
    assert project.run("show", 2).out.endswith(before)
    assert "its grades decide" in calibrate(project).out
    model.calls.clear()
    after = promote(project, version, code=1)
    assert "Refused support v2: it is worse than the baseline" in after and "advice" not in after
    assert model.calls == []
    assert (
        "is calibrated" in project.run("promote", "support", version, "--accept", "code", "--reason", "x", code=2).err
    )


def test_a_reviewer_may_go_by_code_while_the_judge_is_down_or_has_no_key(sqlite, model):
    approve(sqlite, judge="anthropic:claude-sonnet-4-5")
    version = sqlite.push()
    assert "ANTHROPIC_API_KEY" in sqlite.run("promote", "support", version, code=2).err
    assert "Accepted: code" in promote(sqlite, version, "code")
    assert sqlite.json("history", "support")[0]["accepted"] == ["code"]


def test_a_gain_that_only_the_judge_sees_needs_a_reviewer(sqlite):
    approve(sqlite)
    sqlite.release("c9 rude-c0 rude-c1 rude-c2")
    version = sqlite.push("c9")
    assert "no better than the baseline; the judge would promote it" in promote(sqlite, version, code=1)
    promote(sqlite, version, "code", code=1)
    assert "Accepted: judge" in promote(sqlite, version, "judge")


def test_worse_on_code_costs_no_judge_call_and_cannot_be_overridden(sqlite, model):
    approve(sqlite)
    sqlite.push("rude")
    promote(sqlite, "v1", "code")
    version = sqlite.push("c0 c1 c2 c3")
    for accept in ([], ["judge"], ["code"]):
        assert "worse than the baseline" in promote(sqlite, version, *accept, code=1)
    assert judge_calls(model) == []


def test_a_judge_only_suite_never_promotes_as_a_tie_at_100_percent(project):
    approve(project, RUBRIC)
    project.push()
    assert "no case has a code assertion" in promote(project, "v1", code=1)
    assert (
        "no case has a code" in project.run("promote", "support", "v1", "--accept", "code", "--reason", "x", code=2).err
    )
    promote(project, "v1", "judge")
    for fails in ("nothing", "rude"):
        assert "no case has a code assertion" in promote(project, project.push(fails), code=1)
    assert "worse than the baseline" in promote(project, "v3", "judge", code=1)
    assert project.live() == 1


def test_code_that_cannot_fail_a_case_by_itself_is_no_code_assertion(sqlite):
    default = {"assert": [CODE, RUBRIC | {"weight": 3}], "threshold": 0.7}
    sqlite.approve(judge=JUDGE, defaultTest=default)
    assert "no case has a code assertion" in promote(sqlite, sqlite.push(), code=1)


def test_cases_without_code_do_not_pad_the_code_pass_rate_but_count_towards_limits(sqlite):
    tests = [{"id": f"c{n}", "vars": {"q": f"c{n}"}, "assert": [CODE if n < 2 else RUBRIC]} for n in range(10)]
    sqlite.approve(judge=JUDGE, defaultTest={}, tests=tests, gate={"threshold": 0.8})
    assert "pass rate 50% (threshold 80%) by the code" in promote(sqlite, sqlite.push("c0"), "code", code=1)
    samples = sqlite.json("show", 1)["samples"]
    assert {sample["case"] for sample in samples} == {f"c{n}" for n in range(10)}


@pytest.mark.parametrize(
    "change",
    [
        {"judge": "openai:gpt-4.1"},
        {"judge": {"model": JUDGE, "params": {"temperature": 0}}},
        {"judge": {"model": JUDGE, "instructions": "Be strict."}},
        {"judge": {"model": JUDGE, "thinking": True}},
        {"defaultTest": {"assert": [CODE, RUBRIC | {"value": "It is kind"}]}},
        {"defaultTest": {"assert": [CODE, RUBRIC | {"threshold": 0.9}]}},
        {"defaultTest": {"assert": [CODE, RUBRIC], "threshold": 0.9}},
        {"defaultTest": {"assert": [CODE, RUBRIC], "options": {"transform": "output.trim()"}}},
    ],
)
def test_changing_the_judge_lapses_its_calibration(sqlite, change):
    approve(sqlite)
    sqlite.release()
    calibrate(sqlite)
    review = sqlite.approve(**{"judge": JUDGE, "defaultTest": {"assert": [CODE, RUBRIC]}} | change).out
    assert "the judge's grades no longer decide" in review.partition("Weaker")[2]
    report = promote(sqlite, sqlite.push("rude"), code=1)
    assert "its calibration has lapsed" in report and "--accept code" in report


def test_new_cases_and_code_assertions_keep_the_calibration(sqlite):
    approve(sqlite)
    calibrate(sqlite)
    review = approve(sqlite, CODE, RUBRIC, {"type": "not-contains", "value": "x"}, cases=["c1", "new"])
    assert "calibrated" in review.out and "advice" not in review.out + review.err


def test_another_judge_grades_the_same_replies(sqlite, model):
    approve(sqlite, RUBRIC)
    promote(sqlite, sqlite.push(), code=1)
    approve(sqlite, RUBRIC, judge="openai:gpt-4.1")
    serve(model, lambda call: verdict(False))
    model.calls.clear()
    report = sqlite.json("promote", "support", "v1", code=1)
    assert report["verdict"]["rates"]["candidate"] == 0 and report["effort"]["judge_calls"] >= 90
    assert not any(
        sample["attempt"]["run_id"] == 2 and sample["repeat"] < 3 for sample in sqlite.json("show", 2)["samples"]
    )


def test_in_a_gate_code_failures_are_not_judged_and_repeats_are_independent(sqlite, model):
    approve(sqlite)
    calibrate(sqlite)
    model.calls.clear()
    sqlite.release("c0")
    assert len(judge_calls(model)) == 9 * 3 * 3
    assert not any("wrong" in call.case for call in judge_calls(model))


def test_one_misgrade_of_a_repeated_output_counts_once(sqlite, model):
    approve(sqlite)
    calibrate(sqlite)
    numbers = itertools.count()
    serve(model, lambda call: verdict(False) if next(numbers) < 3 else fair(call))
    report = sqlite.json("promote", "support", sqlite.push(), "-j", 1)
    assert [each["candidate"] for each in report["flaky"]] == [{"passed": 2, "graded": 3}]


@pytest.mark.parametrize(
    "own", ["openai:gpt-4o-mini", "openai:responses:gpt-4o-mini-2024-07-18", "openrouter:openai/gpt-4o-mini"]
)
def test_approval_refuses_the_features_own_model_as_judge(sqlite, own):
    sqlite.push()
    file = sqlite.suite(judge=own, defaultTest={"assert": [RUBRIC]})
    assert "favour its own writing" in sqlite.run("suite", "approve", file, "--yes", code=1).err


def test_the_gate_refuses_a_candidate_that_switches_to_the_judges_model(project, model):
    approve(project)
    project.release()
    model.calls.clear()
    version = project.push(model=JUDGE)
    for accept in ([], ["code"], ["judge"]):
        assert "also the suite's judge" in promote(project, version, *accept, code=1)
    assert model.calls == []
    approve(project, cases=["c1"])


def test_judge_calls_count_towards_the_cap(sqlite, model):
    approve(sqlite)
    assert "--max-calls" in sqlite.run("promote", "support", sqlite.push(), "--max-calls", 40, code=3).out
    assert len(model.calls) == 40


def test_a_scoring_function_does_not_hide_a_case_that_code_shows_broken(sqlite):
    sqlite.write(
        "evals/s.py", "def get_score(scores, context):\n    return all(e['pass'] for e in context['componentResults'])"
    )
    sqlite.approve(judge=JUDGE, defaultTest={"assert": [CODE, RUBRIC], "assertScoringFunction": "file://s.py"})
    sqlite.release("rude-c0 rude-c1 rude-c2 rude-c3")
    assert "breaks the case c0" in promote(sqlite, sqlite.push("c0"), "judge", code=1)


def test_going_by_code_names_the_required_cases_that_it_cannot_check(sqlite):
    tests = [
        {"id": f"c{n}", "vars": {"q": "x"}, "assert": [each], "required": True} for n, each in enumerate((CODE, RUBRIC))
    ]
    sqlite.approve(judge=JUDGE, defaultTest={}, tests=tests)
    assert "their judged assertions were skipped:\nc1\n" in promote(sqlite, sqlite.push(), "code")
