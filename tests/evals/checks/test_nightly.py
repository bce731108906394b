import json

import pytest

from promptward.gate.evidence import Tally
from promptward.gate.stability import drift, unstable_cases
from tests.evals.judge import judging
from tests.fake_model import error, follows_instructions

THREE = ["c0", "c1", "c2"]


def night(repo, model, *words, wrong=(), down=(), code=0):
    model.answer = lambda call: error(503) if call.case in down else "wrong" if call.case in wrong else "right"
    out = repo.run("nightly", *words, code=code).out
    model.answer = follows_instructions
    return out


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ("333333", None),
        ("-33333", None),
        ("--3333", "unproven"),
        ("0333333", None),
        ("333331", "erratic"),
        ("222333", None),
        ("-22233", "erratic"),
        ("33", None),
        ("31", "erratic"),
        ("", None),
    ],
)
def test_stability(record, expected):
    nights = [{} if each == "-" else {"case": Tally(int(each), 3)} for each in record]
    found = ["erratic" if each.erratic else "unproven" for each in unstable_cases(["case"], nights)]
    assert found == [expected] * bool(expected)


def test_exactly_sixty_percent_is_not_above_it():
    assert unstable_cases(["case"], [{"case": Tally(passes, 5)} for passes in (5, 5, 5, 5, 5, 3)])


def test_drift_takes_more_than_one_flaky_run():
    def results(*passes):
        return {str(case): Tally(each, 3) for case, each in enumerate(passes)}

    assert drift([results(3, 3, 2), results(3, 3, 3)] * 3, results(3, 3, 1)) is None
    assert list(drift([results(3, 3, 3)] * 6, results(3, 0, 3)).moved) == ["1"]
    assert not drift([results(0, 0, 3)] * 6, results(3, 3, 3)).is_a_drop


@pytest.mark.parametrize("where", ["sqlite", "postgres", "file"])
def test_only_a_stable_case_blocks_alone(repo, model, request, where):
    words = ["--history", ".prompts/history.json"] if where == "file" else []
    request.getfixturevalue("postgres" if where == "postgres" else "sqlite")
    repo.start(cases=THREE)
    repo.prompt("c0")
    repo.run("check", *words, code=1)
    night(repo, model, *words, wrong=["c0", "c1"])
    model.calls.clear()
    for _ in range(5):
        out = night(repo, model, *words)
    assert {call.system for call in model.calls} == {"fail "}
    assert "c0: 0/3 3/3 3/3 3/3 3/3 3/3" in out
    out = repo.run("check", *words).out
    assert "c1: 0/3 3/3" in out
    assert "pass rate 67% (baseline 100%" in out
    assert "apart from the unstable case c0" in out
    assert out.endswith("Check passed, though c0 fell. An unstable case cannot block alone.\n")
    repo.prompt("c0 c1")
    assert "it is worse than the baseline" in repo.run("check", *words, code=1).out
    repo.prompt("c2")
    assert "it breaks the case c2" in repo.run("check", *words, code=1).out


def test_an_outage_leaves_a_gap_and_is_no_drift(repo, model):
    repo.start(cases=THREE, required=["c1"])
    for _ in range(4):
        night(repo, model)
    night(repo, model, down=THREE, code=3)
    assert "Not one run passed" in night(repo, model, wrong=THREE, code=3)
    for _ in range(2):
        out = night(repo, model, down=["c0", "c1"], code=3)
    assert "c0: 3/3 3/3 3/3 3/3 - - (too few nights)" in out
    assert "drifted" not in out
    repo.prompt("c1")
    assert "the required case c1" in repo.run("check", code=1).out


def test_a_required_case_with_a_bad_night_blocks_only_where_the_base_passes_it(repo, model):
    repo.start("c0", cases=THREE, required=["c0", "c1"])
    night(repo, model, wrong=["c0", "c1"])
    repo.prompt("c0 reworded")
    repo.run("check")
    repo.prompt("c0 c1")
    assert "it breaks the case c1" in repo.run("check", code=1).out


def test_a_drifting_provider_is_revealed_and_a_changed_prompt_is_none(repo, model):
    repo.prompt()
    repo.suite()
    repo.run("baseline", "update")
    repo.branch()
    night(repo, model)
    night(repo, model)
    out = night(repo, model, wrong=THREE, code=1)
    assert "pass rate is -30.0 points from that of the 2 nights before.\nc0: 6/6 -> 0/3" in out
    assert "fake-2027" in out
    repo.prompt("reworded")
    assert "in place of its stored baseline, because the nightly runs differ from it" in repo.run("check").out
    repo.commit()
    assert "drifted" not in night(repo, model, "--base", "HEAD", wrong=["c5", "c6", "c7", "c8"])
    assert [run["kind"] for run in repo.json("runs")][:2] == ["nightly", "check"]
    assert "evals/support.yaml at " in repo.run("show", "support").out


def test_a_change_cannot_bring_its_own_history(repo, model):
    repo.start(cases=THREE)
    night(repo, model, "--history", "history.json", wrong=["c0"])
    repo.prompt("c0")
    repo.run("check", "--history", "history.json")
    repo.commit()
    repo.run("check", "--history", "history.json", code=1)


def test_a_damaged_history_is_left_as_it_is_and_an_old_one_lapses(repo, model):
    repo.start(cases=THREE)
    night(repo, model, "--history", "history.json", wrong=["c0"])
    history = json.loads((repo.root / "history.json").read_text())
    history["suites"]["evals/support.yaml"][0]["at"] = "2020-01-01T03:00:00Z"
    repo.prompt("c0")
    repo.run("check", "--history", repo.write("history.json", json.dumps(history)), code=1)
    assert "history.json" in repo.run("nightly", "--history", repo.write("history.json", '{"format": 2}'), code=2).err
    assert (repo.root / "history.json").read_text() == '{"format": 2}'


def test_an_uncalibrated_judge_is_not_asked_at_night(repo, model):
    judging.serve(model)
    repo.start("rude", judge=judging.JUDGE, defaultTest={"assert": [judging.CODE, judging.RUBRIC]})
    assert repo.json("nightly")["suites"][0]["unstable"] == []
    assert not judging.judge_calls(model)


def test_with_a_server_the_history_is_shared_and_a_checks_samples_stay_local(repo, server, model):
    repo.start(cases=THREE)
    night(repo, model, wrong=["c0"])
    repo.prompt("c0")
    assert "An unstable case cannot block alone" in repo.run("check").out
    assert [(run["kind"], run["origin"]) for run in repo.json("runs")] == [("nightly", "uploaded")]
