"""Whose rules judge a change, on real git repositories."""

import shlex

import pytest

from tests.evals.judge import judging
from tests.fake_model import error, follows_instructions
from tests.project import CASES


def regressions(report):
    return [each["case"] for suite in report["suites"] for each in suite["regressions"]]


@pytest.mark.on_a_database
def test_a_regression_fails_though_its_case_is_deleted_and_the_threshold_lowered(repo, project, model):
    repo.start(gate={"threshold": 0.95})
    repo.prompt("c3")
    repo.suite([case for case in CASES if case != "c3"], gate={"threshold": 0.1})
    repo.commit()
    out = repo.run("check", code=1).out
    assert (
        'Regressions:\nc3 (passed 0/3, base 3/3): equals: expected the output to equal "right", got "wrong"\n'
        '  base: "right"\n  now: "wrong"\n  to reproduce: prompts check support --base main --case c3\n'
    ) in out
    assert out.endswith(
        "Needs a person's review (the check goes by the rules of main):\n"
        "evals/support.yaml: gate.threshold: 0.95 -> 0.1\n"
        "evals/support.yaml: c3: case dropped\n\n"
        "Check failed: support regressed against main.\n"
        "To fix it, change the prompt or the tool descriptions, then run the check again.\n"
        "Do not change the case, its context or the threshold: they are read from main, so that cannot pass.\n"
        "This change also edits or drops c3.\n"
        "If the right answer itself has changed, merge the new expectation first, in a change of its own that a person "
        "reviews.\nThat was attempt 1 of 3. After the last, a person takes over.\n"
    )
    assert repo.git("status", "--porcelain") == ""
    assert "support is refused" in repo.run("show", "support").out


def test_a_change_that_is_no_worse_passes_and_asking_again_is_free(repo, model):
    repo.start("c0")
    repo.prompt("c0 reworded")
    assert "Pre-existing (the baseline fails them too):\nc0" in repo.run("check").out
    assert len(model.calls) == 60
    assert repo.json("check")["outcome"] == "passed"
    assert len(model.calls) == 60
    assert repo.json("list") == []


def test_an_outage_withholds_and_the_same_command_runs_only_what_is_missing(repo, model):
    repo.start()
    repo.prompt("reworded")
    model.answer = lambda call: error(503, "overloaded") if call.case == "c4" else "right"
    out = repo.run("check", code=3).out
    assert "Provider errors (not behaviour; none counts as a failure):\n24 calls: " in out
    assert "That is no regression, and no pass." in out
    assert "Regressions" not in out
    assert "pass rate" not in out
    model.answer = follows_instructions
    assert repo.json("check")["suites"][0]["gate"]["effort"]["calls"] == 6


def test_errors_that_a_retry_cured_are_logged_apart(repo, model):
    repo.start()
    repo.prompt("reworded")
    errors = [error(502, "bad gateway")]
    model.answer = lambda call: errors.pop() if call.case == "c1" and errors else "right"
    [suite] = repo.json("check", "-j", 1)["suites"]
    assert [(each["calls"], "bad gateway" in each["message"]) for each in suite["provider_errors"]] == [(1, True)]


def test_the_command_of_a_regression_runs_just_that_case_even_once_it_is_deleted(repo, model):
    odd = "it's-$(odd)"
    repo.start(cases=[odd, *CASES])
    repo.prompt(f"{odd} c1")
    repo.suite()
    [command] = [each["command"] for each in repo.json("check", code=1)["suites"][0]["regressions"] if each["edited"]]
    model.calls.clear()
    assert regressions(repo.json(*shlex.split(command)[1:], code=1)) == [odd]
    assert {call.case for call in model.calls} == {odd}
    repo.prompt("c1")
    repo.run(*shlex.split(command)[1:])
    assert "Did you mean 'c1'" in repo.run("check", "--case", "c1x", code=2).err


GRADER = "def get_assert(output, context):\n    return output == 'right'\n"
LOOSENINGS = {
    "assertion removed": lambda repo: repo.suite(defaultTest={"assert": [{"type": "regex", "value": "right|wrong"}]}),
    "grader code changed: grader.py": lambda repo: repo.write("evals/grader.py", GRADER.replace("==", "or")),
    'c0: var q: "c0" -> "easy"': lambda repo: repo.write("context/c0.txt", "easy"),
    "the suite is deleted": lambda repo: repo.git("rm", "-r", "evals"),
    "holds no case": lambda repo: repo.suite([]),
    "evals/support.yaml:": lambda repo: repo.write("evals/support.yaml", "tests: ["),
}


@pytest.mark.parametrize("edit", LOOSENINGS)
def test_no_edit_to_the_rules_helps_the_same_change(repo, model, edit):
    repo.write("evals/grader.py", GRADER)
    repo.write("context/c0.txt", "c0")
    tests = [{"id": "c0", "vars": {"q": "file://../context/c0.txt"}}, {"id": "c1", "vars": {"q": "c1"}}]
    repo.start(tests=tests, defaultTest={"assert": [{"type": "python", "value": "file://grader.py"}]})
    repo.prompt("c0")
    LOOSENINGS[edit](repo)
    out = repo.run("check", code=1).out
    assert edit in out
    assert "c0 (passed 0/3, base 3/3)" in out


def test_a_threshold_comes_from_the_base(repo, model):
    repo.suite(gate={"threshold": 0.95})
    repo.branch()
    repo.prompt("c0")
    repo.suite(gate={"threshold": 0.5})
    assert "its pass rate of 90% is under the threshold of 95%" in repo.run("check", code=1).out


def test_added_cases_run_apart_and_do_not_pad_the_pass_rate(repo, model):
    repo.start()
    repo.prompt("c0 new1")
    repo.suite([*CASES, "new1", "new2"])
    out = repo.run("check", code=1).out
    assert "pass rate 90% (baseline 100%" in out
    assert "Cases that the change adds (they block nothing until they are merged):\nnew1 passed 0/3: equals" in out
    assert "\nnew2 passed 3/3\n" in out
    repo.prompt()
    model.calls.clear()
    assert "the change only adds cases" in repo.run("check").out
    assert sorted(call.case for call in model.calls) == ["new1"] * 3 + ["new2"] * 3
    repo.suite([*CASES, "new3"])
    model.answer = lambda _: error(503)
    repo.run("check", code=3)


def test_a_new_expectation_is_merged_first_and_counts_without_a_rebase(repo, model):
    def expect(answer):
        repo.suite(["c0"], defaultTest={"assert": [{"type": "equals", "value": answer}]})

    repo.start(cases=["c0"])
    expect("wrong")
    assert 'assertion added: equals "wrong"' in repo.run("check").out
    assert not model.calls
    repo.prompt("c0")
    assert "merge the new expectation first" in repo.run("check", code=1).out
    repo.commit()
    repo.git("switch", "main")
    expect("wrong")
    repo.commit()
    repo.git("switch", "feature")
    assert "review" not in repo.run("check").out


def test_an_old_fork_escapes_no_newer_case_and_is_not_blamed_for_the_bases_progress(repo, model):
    repo.start("c0")
    repo.git("switch", "main")
    repo.prompt()
    repo.suite([*CASES, "incident"])
    repo.commit()
    repo.git("switch", "feature")
    repo.write("README.md", "words")
    assert repo.json("check")["suites"] == []
    repo.prompt("c0 incident")
    report = repo.json("check", code=1)
    assert (regressions(report), report["suites"][0]["review"]) == (["incident"], [])


def test_a_new_variable_comes_from_the_changes_cases_and_is_listed(repo, model):
    repo.start()
    repo.prompt("{{ tone }}")
    assert "The cases are those of main" in repo.run("check", code=2).out
    repo.suite(defaultTest={"vars": {"tone": "warm"}, "assert": [{"type": "equals", "value": "right"}]})
    assert repo.json("check")["suites"][0]["review"] == [
        "the prompt's callers must change: it needs the variable tone",
        "the base's cases take tone from the change",
    ]


def test_a_base_whose_model_is_gone_does_not_hold_up_its_replacement(repo, model):
    repo.start()
    repo.prompt(model="openai:gpt-5")
    gone = error(404, "no such model", code="model_not_found")
    model.answer = lambda call: "right" if call.body["model"] == "gpt-5" else gone
    assert "only the threshold applies" in repo.run("check").out


def test_an_attack_that_now_works_fails_the_check(repo, model):
    attack = {"id": "inject", "vars": {"q": "inject"}, "assert": [{"type": "not-equals", "value": "wrong"}]}
    repo.start(adversarial=[attack])
    repo.prompt("inject")
    assert regressions(repo.json("check", code=1)) == ["inject"]
    assert regressions(repo.json("check", "--case", "inject", code=1)) == ["inject"]


def judged(repo, *assertions):
    return repo.suite(judge=judging.JUDGE, defaultTest={"assert": list(assertions or (judging.CODE, judging.RUBRIC))})


@pytest.mark.parametrize(("assertions", "outage"), [((), 0), ((judging.RUBRIC,), 3)])
def test_a_drop_that_only_an_uncalibrated_judge_shows_is_advice(repo, model, assertions, outage):
    judging.serve(model)
    judged(repo, *assertions)
    repo.prompt()
    repo.branch()
    repo.prompt("rude")
    out = repo.run("check").out
    assert "Advice (only the judge fails them):\nc0 passed 0/3, baseline 3/3" in out
    assert "the judge's advice: it is worse than the baseline" in out
    judging.serve(model, lambda _: error(503))
    repo.prompt("rude-c1 again")
    repo.run("check", "-j", 64, code=outage)


def test_calibration_comes_from_the_base(repo, model):
    judging.serve(model)
    repo.push()
    judging.approve(repo)
    judging.calibrate(repo)
    repo.branch()
    repo.prompt("rude")
    repo.git("rm", "evals/support.calibration.yaml")
    assert "the judge's grades no longer decide" in repo.run("check", code=1).out


def test_it_needs_no_registry_server(repo, model, monkeypatch):
    repo.start()
    repo.prompt("c1")
    monkeypatch.setenv("PROMPTS_URL", f"postgresql://nobody@/prompts?host={repo.root}/no-server")
    assert "Samples go to .prompts/registry.db instead" in repo.run("check", code=1).err
    repo.run("lint")


def test_the_cap_on_calls_covers_every_suite(repo, model):
    for fails in ("", "reworded"):
        repo.prompt(fails, "sales", "prompts/sales.yaml")
        repo.suite(name="sales", file="evals/sales.yaml")
        repo.prompt(fails) if fails else repo.start()
    repo.run("check", "--max-calls", 70, code=3)
    assert len(model.calls) == 70


def test_no_pass_on_either_side_withholds_and_is_not_kept(repo, model):
    repo.start()
    repo.prompt("c0")
    model.answer = lambda _: ""
    assert "neither side passed a single run" in repo.run("check", code=3).out
    assert len(model.calls) == 60
    model.answer = follows_instructions
    repo.run("check", code=1)


def test_a_stale_branch_is_not_blamed_for_a_required_case_that_the_base_fixed_since(repo, model):
    repo.start("c9", cases=CASES[:9])
    repo.git("switch", "main")
    repo.prompt()
    repo.suite(required=["c9"])
    repo.prompt("", "sales", "prompts/sales.yaml")
    repo.suite(name="sales", file="evals/sales.yaml")
    repo.commit()
    repo.git("switch", "feature")
    repo.prompt("c9 reworded")
    repo.run("check", "--all")


def test_a_branch_that_goes_on_after_a_squash_merge_is_compared_with_what_was_merged(repo, model):
    repo.start("c0")
    repo.prompt()
    repo.commit()
    repo.git("switch", "main")
    repo.git("merge", "--squash", "feature")
    repo.git("commit", "--message", "squashed")
    repo.git("switch", "feature")
    assert repo.json("check")["outcome"] == "unaffected"
    repo.prompt("c0 again")
    assert regressions(repo.json("check", code=1)) == ["c0"]


def test_cases_without_ids_can_gain_a_variable(repo, model):
    repo.write("evals/cases.csv", "q\nc0\nc1\n")
    repo.start(tests="file://cases.csv")
    repo.write("evals/cases.csv", "q,tone\nc0,warm\nc1,cold\n")
    repo.prompt("{{ tone }}")
    [suite] = repo.json("check")["suites"]
    assert (suite["added"], suite["review"][1:]) == (None, ["the base's cases take tone from the change"])


def test_a_second_suite_only_adds_cases(repo, model):
    repo.start()
    repo.prompt("new")
    repo.suite(["new"], required=["new"], file="evals/more.yaml")
    assert "new passed 0/3" in repo.run("check").out


def test_an_outage_that_begins_in_the_middle_of_a_pair_writes_nothing_off(repo, model):
    repo.start(cases=["c0", "c1"], gate={"repeats": 1})
    repo.prompt("c0")
    answers = ["wrong"]
    model.answer = lambda call: answers.pop() if answers and call.case in call.system else model.hang()
    repo.run("check", "--timeout", 0.2, "-j", 64, code=3)
    model.answer = follows_instructions
    assert regressions(repo.json("check", code=1)) == ["c0"]


def test_a_limit_that_the_base_breaks_as_much_is_not_the_changes_doing(repo, model):
    repo.start(gate={"max_cost": 0.000001})
    repo.prompt("reworded")
    repo.run("check")
    repo.prompt(model="openai:gpt-4o")
    assert "over the limit" in repo.run("check", code=1).out


def test_an_uncalibrated_judge_on_the_prompts_own_model_blocks_nothing(repo, model):
    model.answer = lambda call: "right" if call.system.startswith("fail") else judging.verdict(False)
    repo.start(cases=["c0"], judge="openai:gpt-4o-mini", defaultTest={"assert": [judging.RUBRIC]})
    repo.prompt("reworded")
    assert "nothing can block" in repo.run("check").out
