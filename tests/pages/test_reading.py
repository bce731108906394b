"""What the pages show: the matrix, differences, and every page on a believable registry."""

import itertools
import random
from contextlib import closing

import pytest

from promptward.content.words import pieces_between
from promptward.registry import Registry
from tests.evals.judge import judging
from tests.fake_model import error, follows_instructions
from tests.pages import showcase
from tests.pages.visitor import Visitor
from tests.servers import serving


def grid(run, **options):
    with Registry() as registry:
        return registry.read_grid(run, **options)


def tallies(found):
    return {row.case: [(cell.passed, cell.graded, cell.missing) for cell in row.cells] for row in found.rows}


@pytest.mark.on_a_database
def test_every_page_opens_on_a_registry_with_a_history(project, model):
    model.answer = showcase.Model()
    showcase.build(project.url)
    with serving(project.url) as server, closing((admin := Visitor(server.url, server.token)).client):
        pages = {path: admin.get(path) for path in showcase.PAGES}
        found = [admin.get(f"/?q={words}") for words in ("STAGING", "outdoor+shop", "rewrite", "%25")]
    assert [("support v" in each, "ticket-summary" in each) for each in found] == [(True, False)] * 2 + [
        (False, True),
        (False, False),
    ]
    assert "support v4 staging v3 v4 passed v4" in pages["/"] and "1 open alert suite v2 to review" in pages["/"]
    for words in (
        "v3 was refused for production",
        "accepted code",
        "The judge is not calibrated yet",
        "v3: 76% on suite v1, refused",
    ):
        assert words in pages["/prompts/support"]
    assert "-12.1 points" in pages["/runs/3"] and "prompt-injection 1 0/48 (0%) 16/48 (33%)" in pages["/runs/3"]
    assert "Policy: Returns: 30 days" in pages["/runs/3/case?id=refund-late"]
    assert "gate.threshold: 0.55 -> 0.5" in pages["/suite/support"] and "Droppedrefund-gift" in pages["/suite/support"]
    assert "promote v4 on production" in pages["/monitor/support"] and "Latency, p99" in pages["/monitor/support"]
    assert "prompts suite push" in pages["/suite/search/query-rewrite"]
    assert "prompt.observe()" in pages["/monitor/search/query-rewrite"]


def test_the_matrix_puts_differing_rows_first_and_filters(project, model):
    project.approve()
    project.release("c8 c9")
    project.run("promote", "support", project.push("c3 c4 c5 c9"), code=1)
    whole = grid(2)
    assert [(row.case, row.marks) for row in whole.rows[:6]] == [
        *((case, ["regressed", "failing"]) for case in ("c3", "c4", "c5")),
        ("c8", ["fixed"]),
        ("c9", ["failing"]),
        ("c0", []),
    ]
    assert whole.counts == {"all": 10, "regressed": 3, "fixed": 1, "flaky": 0, "failing": 4, "missing": 0}
    assert [(cell.output, cell.failure and cell.failure.assertion) for cell in whole.rows[0].cells] == [
        ("right", None),
        ("wrong", "equals"),
    ]
    assert tallies(grid(2, mark="fixed")) == {"c8": [(0, 3, 0), (3, 3, 0)]}
    assert list(tallies(grid(2, search="C4"))) == ["c4"] and grid(2, tag="none").total == 0
    assert [row.case for row in grid(2, start=3, most=2).rows] == ["c8", "c9"]


def test_an_outage_is_missing_and_stays_so_in_that_run(sqlite, model):
    sqlite.approve()
    sqlite.release("c9")
    model.answer = lambda call: (
        error(503) if (call.case, call.system) == ("c1", "fail ") else follows_instructions(call)
    )
    sqlite.run("promote", "support", sqlite.push(), code=3)
    model.answer = follows_instructions
    sqlite.run("promote", "support", "v2")
    assert tallies(grid(2, mark="missing")) == {"c1": [(3, 3, 0), (0, 0, 3)]}
    assert grid(2).counts["regressed"] == grid(2).counts["failing"] == 0 and grid(3).counts["missing"] == 0
    assert "503" in grid(2, mark="missing").rows[0].cells[1].why_missing


def test_the_matrix_goes_by_the_grades_that_the_verdict_did(project, model):
    judging.serve(model)
    judging.approve(project)
    project.release("rude-c1")
    assert (grid(1).by_code, tallies(grid(1))["c1"]) == (True, [(3, 3, 0)])
    assert tallies(grid(1, by_code=False, mark="failing")) == {"c1": [(0, 3, 0)]}


def test_a_sample_tells_the_judges_advice_from_a_failure(served, model, visitor):
    judging.serve(model)
    judging.approve(served)
    served.release("rude-c1 c2")
    admin = visitor()
    assert "v1 passed by code the judge fails it" in admin.get("/runs/1/case?id=c1")
    assert "v1 failed" in admin.get("/runs/1/case?id=c2")


def test_replies_that_the_judge_never_saw_are_missing_from_its_matrix(sqlite, model):
    judging.serve(model)
    judging.approve(sqlite)
    sqlite.run("promote", "support", sqlite.push("c0"), "--accept", "code", "--reason", "No labels yet")
    unjudged = grid(1, by_code=False, mark="missing")
    assert tallies(unjudged)["c9"] == [(0, 0, 3)] and unjudged.rows[0].cells[0].why_missing == "not graded"


def test_a_withheld_matrix_goes_by_code_and_says_why_samples_are_missing(sqlite, model):
    turns = itertools.count()
    model.answer = lambda call: error(503, "overloaded") if call.case == "c1" and next(turns) else "right"
    judging.approve(sqlite)
    sqlite.run("promote", "support", sqlite.push(), code=3)
    assert tallies(grid(1))["c0"] == [(3, 3, 0)] and tallies(grid(1, mark="missing")) == {"c1": [(1, 1, 2)]}
    assert "overloaded" in grid(1).rows[0].cells[0].why_missing


def test_nights_and_checks_show_the_counts_that_they_report(repo, model):
    judging.serve(model)
    tests = [{"id": f"c{n}", "vars": {"q": f"c{n}"}, "assert": [judging.CODE] * (n < 4)} for n in range(5)]
    repo.prompt("c3")
    repo.suite(judge=judging.JUDGE, defaultTest={"assert": [judging.RUBRIC]}, tests=tests)
    repo.run("baseline", "update")
    repo.branch()
    repo.run("nightly")
    assert tallies(grid(2))["c0"] == [(3, 3, 0)]
    repo.prompt("c0 c1")
    repo.run("check", code=1)
    assert tallies(grid(3, mark="regressed")) == {case: [(12, 12, 0), (0, 3, 0)] for case in ("c0", "c1")}
    assert [row.case for row in grid(3).rows if not row.asserted] == ["c4"]
    judging.serve(model, lambda call: error(503))
    repo.prompt("c3 rude-c1")
    assert "advice is incomplete" in repo.run("check").out
    assert grid(4).counts["missing"] == 0 < grid(4, by_code=False).counts["missing"]


def test_runs_of_a_config_and_of_a_working_file_open(sqlite, model, visitor):
    tests = [{"vars": {"q": "one"}, "assert": [{"type": "equals", "value": "two"}]}, {"vars": {"q": "x"}}]
    sqlite.config(["What's <b> & {{ q }}?"], tests=tests)
    sqlite.run("eval", code=100)
    sqlite.run("eval", "support", sqlite.prompt("c2"), "--suite", sqlite.suite())
    admin = visitor()
    assert "no assertion" in admin.get("/runs/1") and "expected" in admin.get("/runs/1/case")
    assert "Case #1 [echo] What's <b> & {{ q }}?" in admin.get("/runs/1")
    assert "draft" in admin.get("/runs/2") and "fail c2" in admin.get("/runs/2/case?id=c2")
    assert "/prompts/support" not in admin.page


@pytest.mark.parametrize(
    ("before", "after", "changed"),
    [
        ("Be very brief today.", "Be warm and kind today.", [("very brief", "warm and kind")]),
        ("One.\nThree.", "One!.\nTwo.\nThree.", [("", "!.\nTwo")]),
        ("a b.\n\nEnd", "c b.\nNew line.\n\nEnd", [("a", "c"), ("", "New line.\n")]),
        ("请简短回答", "请详细回答", [("简短", "详细")]),
        ("same", "same", []),
    ],
)
def test_word_differences(before, after, changed):
    assert [each for each in pieces_between(before, after) if each.before != each.after] == changed


def test_the_pieces_always_add_up_to_both_texts():
    rng = random.Random(8)
    for _ in range(2_000):
        texts = ["".join(rng.choices(["a", "b", " ", "\n", ".", ".\n", "\r"], k=rng.randrange(25))) for _ in "12"]
        pieces = pieces_between(*texts)
        assert ["".join(each[side] for each in pieces) for side in (0, 1)] == texts


def test_a_nul_or_half_a_character_in_a_prompt_and_a_reply_hides_nothing(project, model):
    model.answer = lambda call: "a\0b \ud83d \\u0000" if call.case == "c0" else "right"
    project.approve()
    project.release("\0 \U0001f600")
    project.run("eval", "support", project.push("again \0"))
    with Registry() as registry:
        assert [(each.version, each.rate) for each in registry.read_pass_rates("support")] == [(1, 0.9), (2, 0.9)]
        assert [each.edited_from for each in registry.list_versions("support")] == [None, None]
    assert [grid(run).rows[0].cells[0].output[:3] for run in (1, 2)] == ["a\0b"] * 2
