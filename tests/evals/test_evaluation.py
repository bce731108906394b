import re

import pytest

from promptward.registry import Registry
from promptward_evals import evaluate, load_suite
from tests.fake_model import error


def test_the_matrix_puts_differing_rows_first_and_moves_nothing(project, model):
    project.approve(cases=["a", "b", "c", "d"])
    out = project.run("eval", "support", project.push("b d"), project.push("b")).out
    assert [re.split(r"  +", line) for line in out.splitlines()[2:9]] == [
        ["case", "v1", "v2"],
        ["d", "FAIL 0/3", "pass 3/3", "differs"],
        ["b", "FAIL 0/3", "FAIL 0/3"],
        ["a", "pass 3/3", "pass 3/3"],
        ["c", "pass 3/3", "pass 3/3"],
        [""],
        ["pass rate", "50%", "75%"],
    ]
    assert project.run("show", 1).out.endswith(out)
    assert project.json("history", "support") == []
    assert re.search(r"eval +support +v1, v2 +complete", project.run("runs").out)


def test_a_working_file_is_evaluated_without_becoming_a_version(project, model):
    project.suite()
    project.write("tools/lookup.yaml", {"description": "Finds an order"})
    file = project.write("prompts/support.yaml", {"model": "openai:m", "template": "{{ q }}", "tools": ["lookup"]})
    [subject] = project.json("eval", file)["run"]["subjects"]
    assert (subject["version"], project.json("list")) == (None, [])
    assert project.json("push", file)[-1]["digest"] == subject["digest"]
    assert [column["title"][:4] for column in project.json("eval", "support", "v1", file)["columns"]] == ["v1", "file"]


def test_a_finished_eval_is_sampled_again_and_an_unfinished_one_resumed(project, model):
    project.approve(), project.push()
    calls = [
        project.json("eval", "support", *options, code=code)["effort"]["calls"]
        for options, code in [((), 0), (("--max-calls", 10), 3), (("--max-calls", 10, "--fresh"), 3), ((), 0)]
    ]
    assert calls == [30, 10, 10, 20]


def test_missing_samples_give_no_pass_rate(project, model):
    project.approve(), project.push()
    model.answer = lambda call: error(500) if call.case == "c4" else "right"
    out = project.run("eval", "support", code=3).out
    assert re.search(r"c4 +missing", out)
    assert re.search(r"pass rate +unknown", out)
    assert [sample["status"] for sample in project.json("show", 1, "--case", "c4")["samples"]] == ["missing"] * 3


def test_filters(sqlite, model):
    sqlite.push()
    sqlite.suite(tests=[{"id": "a", "vars": {"q": "a"}, "tags": ["refunds"]}, {"id": "b", "vars": {"q": "b"}}])
    assert [row["case"] for row in sqlite.json("eval", "support", "--tag", "refunds")["rows"]] == ["a"]
    assert [row["case"] for row in sqlite.json("eval", "support", "--case", "b")["rows"]] == ["b"]
    for nothing in (["--tag", "refund"], ["--case", "z"], ["--case", "b", "--tag", "refunds"]):
        assert "No case" in sqlite.run("eval", "support", *nothing, code=2).err


def test_a_case_without_assertions_counts_in_no_pass_rate(sqlite, model):
    tests = [
        {"id": "idle", "vars": {"q": "idle"}},
        {"vars": {"q": "c0"}, "assert": [{"type": "equals", "value": "right"}]},
    ]
    sqlite.suite(tests=tests, defaultTest=None)
    assert evaluate("support", sqlite.push("c0")).columns[0].pass_rate == 0


@pytest.mark.parametrize(
    "text", ["\x1b[2J\rPromoted\nPromoted", "nul \0 half \ud83d", "[bold]x[/]", "é" * 1_000_000], ids=range(4)
)
def test_any_output_is_stored_whole_and_printed_as_text(project, model, text):
    project.approve(cases=["a"], gate={"threshold": 1}), project.push()
    model.answer = lambda call: text
    printed = project.run("promote", "support", "v1", code=1).out + project.run("show", 1, "--samples").out
    assert not re.search("[\0\x1b\r\ud83d]|^Promoted", printed, re.MULTILINE)
    assert project.json("show", 1)["samples"][0]["attempt"]["transcript"]["output"] == text


def test_the_starter_project_works_as_init_says(project):
    steps = [line.split()[1:] for line in project.run("init").out.splitlines() if line.startswith("  prompts ")]
    for step in steps:
        project.run(*step, *["--yes"] * ("approve" in step))
    assert project.live() == 1
    project.write("prompts/support.yaml", "mine")
    assert project.json("init")["created"] == []
    assert (project.root / "prompts/support.yaml").read_text() == "mine"


def test_a_run_shows_the_cases_that_it_ran_even_if_its_caller_changes_them(sqlite, model):
    sqlite.push()
    suite = load_suite(sqlite.suite(cases=["a"]))
    run = evaluate("support", suite=suite).run
    suite.cases[0].vars["q"] = "changed"
    assert [row.about for row in Registry().read_grid(run.id).rows] == ["a"]
