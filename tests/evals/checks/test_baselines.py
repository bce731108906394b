import yaml

from tests.evals.judge import judging
from tests.fake_model import error
from tests.project import CASES

FILE = "evals/support.baseline.yaml"


def with_a_baseline(repo, model, fails="base", **keys):
    repo.prompt(fails)
    repo.suite(**keys)
    repo.run("baseline", "update")
    repo.branch()
    model.calls.clear()


def of_the_base(model):
    return sum(call.system.endswith("base") for call in model.calls)


def test_it_is_a_reviewable_file_and_spares_the_bases_calls(repo, model):
    with_a_baseline(repo, model, "c1 base")
    stored = yaml.safe_load((repo.root / FILE).read_text())
    assert stored["cases"] == dict.fromkeys(CASES, "12/12") | {"c1": "0/12"}
    assert list(stored["fingerprint"]) == ["prompt", "endpoint", "cases"]
    assert "evals/support.yaml: 0 errors" in repo.run("lint").out
    repo.prompt("c1 reworded")
    assert "c1 passed 0/3, baseline 0/12" in repo.run("check").out
    assert (len(model.calls), of_the_base(model)) == (30, 0)


def test_a_refusal_is_decided_again_on_fresh_runs_so_drift_blocks_nothing(repo, model):
    with_a_baseline(repo, model)
    repo.prompt("reworded")
    model.answer = lambda call: "wrong" if call.case in CASES[:5] else "right"
    assert "the baseline ran afresh" in repo.run("check").out
    assert of_the_base(model) == 30


def test_the_changes_own_baseline_is_ignored_and_listed(repo, model):
    with_a_baseline(repo, model)
    repo.prompt("c2")
    assert "Far from the old baseline:\nc2: 12/12 -> 0/12" in repo.run("baseline", "update").out
    model.calls.clear()
    out = repo.run("check", code=1).out
    assert f"{FILE} changed, with lower counts for c2" in out
    assert 'base: "right"' in out
    assert "c2 (passed 0/3, base 3/3)" in out


def test_the_base_runs_when_its_baseline_no_longer_matches(repo, model):
    with_a_baseline(repo, model, cases=["c0"])
    edits = {
        "its fingerprint differs in: prompt": lambda: repo.prompt("newer base"),
        "its fingerprint differs in: prompt, cases": lambda: repo.suite(["c1"]),
        f"it cannot be read: main:{FILE}:": lambda: repo.write(FILE, "<<<<<<< HEAD\nruns: 12"),
    }
    for number, (why, edit) in enumerate(edits.items()):
        repo.git("switch", "--discard-changes", "main")
        edit()
        repo.branch(f"branch{number}")
        repo.prompt(f"reworded {number}")
        model.calls.clear()
        assert why in repo.run("check").out
        assert of_the_base(model) == 3


def test_an_outage_or_a_wall_of_failures_writes_nothing(repo, model):
    with_a_baseline(repo, model, cases=["c0", "c1"])
    model.answer = lambda call: error(500) if call.case == "c1" else "wrong"
    assert "Samples are missing" in repo.run("baseline", "update", code=3).out
    model.answer = lambda _: "wrong"
    assert "Not one run passed" in repo.run("baseline", "update", code=3).out
    assert repo.git("status", "--porcelain") == ""


def test_retries_do_not_hide_a_slow_change_behind_a_stored_baseline(repo, model):
    with_a_baseline(repo, model, cases=CASES[:3])
    repo.prompt("slow")
    model.answer = lambda call: model.hang() if "slow" in call.system else "right"
    assert "it times out or crashes" in repo.run("check", "--timeout", 0.8, "-j", 64, code=1).out


def test_an_uncalibrated_judge_lowers_no_stored_count_that_decides(repo, model):
    judging.serve(model)
    default = {"assert": [judging.CODE, judging.RUBRIC]}
    with_a_baseline(repo, model, "rude base", cases=["c0", "c1"], judge=judging.JUDGE, defaultTest=default)
    stored = yaml.safe_load((repo.root / FILE).read_text())
    assert (stored["cases"]["c0"], stored["by_code"]["c0"]) == ("0/12", "12/12")
    repo.prompt("rude reworded")
    repo.run("check")
    assert of_the_base(model) == 0
    repo.prompt("rude c0")
    repo.run("check", code=1)
