import csv
import io
import json
import re
from datetime import UTC, datetime, timedelta

import pytest
import yaml

import promptward.registry
from promptward.content.calibration import Calibration, Comparison, Draw
from tests.evals.judge.judging import (
    CODE,
    JUDGE,
    RUBRIC,
    approve,
    fair,
    graded,
    is_judge,
    judge_calls,
    labels,
    serve,
    verdict,
)
from tests.fake_model import error

FILE = "evals/support.calibration.yaml"


@pytest.fixture(autouse=True)
def _served(model):
    serve(model)


def written(project):
    return yaml.safe_load((project.root / FILE).read_text())


def store_outputs(project, passes, failures):
    cases = [f"c{n}" for n in range(passes + failures)]
    approve(project, cases=cases)
    project.run("eval", "support", project.push(" ".join(f"rude-{case}" for case in cases[:failures])))


def type_in(monkeypatch, text):
    monkeypatch.setattr("sys.stdin", io.StringIO(text))


def measured(*groups):
    """Each group is a count, then a comparison's fields."""
    return Calibration.of("", [Comparison(*fields) for count, *fields in groups for _ in range(count)])


def test_the_bounds_and_kappa():
    assert measured((47, True, True), (3, True, False)).passes.lower_bound == pytest.approx(0.8591, abs=1e-4)
    for agreed, accepted in ((27, False), (28, True)):
        calibration = measured((30, True, True), (agreed, False, False), (30 - agreed, False, True))
        assert (not calibration.shortfalls) == accepted
    assert "29 of the 30" in measured((29, True, True), (30, False, False)).shortfalls[0]
    kappa = measured((20, True, True), (5, True, False), (15, False, False), (10, False, True)).kappa
    assert kappa == pytest.approx(0.4)


def test_drawing_by_the_judges_verdict_neither_flatters_nor_harms_it():
    draw = Draw(1000, 950, 50)
    caught, passed = (50, False, False, "failed", draw), (47, True, True, "passed", draw)
    assert measured(caught, passed, (3, False, True, "passed", draw)).failures.share == pytest.approx(50 / 107)
    assert "too few of the outputs that it passed" in measured(caught, passed).shortfalls[0]
    draw = Draw(1000, 860, 140)
    good = measured(
        (34, False, False, "failed", draw), (16, True, False, "failed", draw), (50, True, True, "passed", draw)
    )
    assert (good.passes.share, good.shortfalls) == (pytest.approx(0.95, abs=0.001), [])
    rest = (2, False, True, "passed", Draw(100, 70, 30)), (39, True, True, "passed", Draw(101, 39, 0))
    assert measured((30, False, False, "failed", Draw(100, 70, 30)), *rest).failures.share == 30 / 32
    whole = Draw(300, 115, 185)
    groups = (
        (35, False, False, "failed", whole),
        (150, False, None, "failed", whole),
        (15, False, True, "passed", whole),
    )
    assert measured(*groups, (100, True, True, "passed", whole)).failures.share == pytest.approx(0.7)


@pytest.mark.parametrize(("misses", "code"), [("", 0), ("02468", 1)])
def test_passes_that_were_labelled_earlier_do_not_stand_for_later_outputs(sqlite, model, misses, code):
    def label_all():
        sqlite.run("judge", "label", "support", "--export", file := f"{len(model.calls)}.jsonl")
        rows = list(map(json.loads, (sqlite.root / file).read_text().splitlines()))
        sqlite.write(file, "\n".join(json.dumps(row | {"label": "kind" in row["output"]}) for row in rows))
        sqlite.run("judge", "label", "support", "--import", file)

    serve(model, lambda call: verdict(True) if re.search(r"q: c\d*(\d)", call.case)[1] in misses else fair(call))
    store_outputs(sqlite, 80, 0)
    label_all()
    sqlite.run("eval", "support", sqlite.push("rude"))
    label_all()
    sqlite.run("judge", "calibrate", "support", code=code)


def test_a_calibration_shows_every_disagreement_and_is_written_beside_the_suite(project, model):
    approve(project)
    labels(project, 50, 50)
    serve(model, lambda call: verdict(True) if graded(call) in ("rude 3", "rude 14") else fair(call))
    report = project.run("judge", "calibrate", "support").out
    assert 'c3: labelled fail, judged pass\n  output "rude 3"\n  llm-rubric: it is polite' in report
    assert re.search(
        r"agrees on failures +48/50, 96% \(at least 89%\)\nkappa +0.96\ncost per output +\$0.00105", report
    )
    assert written(project)["summary"]["calibrated"] and written(project)["labels"][0]["output"].startswith("rude")
    before = (project.root / FILE).read_text()
    model.calls.clear()
    assert project.json("judge", "calibrate", "support")["measurements"][0]["cost"] == pytest.approx(0.00105)
    assert model.calls == [] and (project.root / FILE).read_text() == before


@pytest.mark.parametrize(
    ("failures", "why"), [(10, "10 of the 30 labelled failures"), (40, "on failures may be as low as 0%")]
)
def test_raw_agreement_does_not_calibrate(sqlite, model, failures, why):
    approve(sqlite)
    labels(sqlite, 400, failures)
    serve(model, lambda call: verdict(True))
    assert why in sqlite.run("judge", "calibrate", "support", code=1).out
    claimed = written(sqlite)
    claimed["summary"]["calibrated"] = True
    sqlite.write(FILE, claimed)
    assert "its grades stay advice" in sqlite.run("suite", "approve", "evals/support.yaml", "--yes").out


def test_an_outage_writes_nothing(sqlite, model):
    approve(sqlite)
    labels(sqlite)
    serve(model, lambda call: error(503) if graded(call) == "rude 3" else fair(call))
    assert "no grade for 1 of 80 outputs" in sqlite.run("judge", "calibrate", "support", code=3).err
    assert not (sqlite.root / FILE).exists()
    serve(model)
    model.calls.clear()
    sqlite.run("judge", "calibrate", "support")
    assert len(model.calls) == 3


def test_set_ups_are_compared_on_the_same_labels(sqlite, model):
    approve(sqlite)
    labels(sqlite)
    serve(model, lambda call: fair(call) if "reasoning_effort" in call.body else verdict(True))
    words = ["judge", "calibrate", "support", "--compare", "thinking", "--compare", "{model: openai:gpt-4.1, votes: 1}"]
    assert "Put a set-up that is calibrated under `judge:`" in sqlite.run(*words, code=1).out
    measured = sqlite.json(*words, code=1)["measurements"]
    assert [(each["calibrated"], len(each["disagreements"])) for each in measured] == [
        (False, 40),
        (True, 0),
        (False, 40),
    ]
    assert [each["cost"] for each in measured] == pytest.approx([0.00105, 0.00105, 0.00028])
    assert not written(sqlite)["summary"]["calibrated"]


def test_labelling_is_blind_and_rich_in_failures(project, monkeypatch):
    store_outputs(project, 90, 10)
    type_in(monkeypatch, "s\n" * 20)
    shown = project.run("judge", "label", "support", "-n", 20).err
    assert (shown.count("right and rude"), shown.count("right and kind")) == (10, 10)
    assert "llm-rubric: It is polite" in shown and not re.search("it is (rude|polite)|failed|v1", shown)


def test_each_label_is_kept_as_it_is_given(sqlite, monkeypatch):
    store_outputs(sqlite, 3, 1)
    type_in(monkeypatch, "p\nwhat\nb\nF\npass\n")
    assert "Labelled: 1 pass, 1 fail" in sqlite.run("judge", "label", "support").out
    type_in(monkeypatch, "p\np\n")
    assert "1 of 2" in sqlite.run("judge", "label", "support").err
    assert "No stored output is left" in sqlite.run("judge", "label", "support", code=2).err


def test_outputs_go_to_a_spreadsheet_as_text_and_come_back_labelled(sqlite, model):
    nasty = '=1+1 "rude"\r\n\ttwo \x00\x1b\x85\u2028 \ud83d {{ x }}: #no\n '
    model.answer = lambda call: fair(call) if is_judge(call) else nasty
    approve(sqlite, RUBRIC)
    sqlite.run("eval", "support", sqlite.push())
    sqlite.run("judge", "label", "support", "--export", "todo.csv")
    assert "exists" in sqlite.run("judge", "label", "support", "--export", "todo.csv", code=2).err
    with (sqlite.root / "todo.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 10 and rows[0]["output"].startswith("'=1+1")
    sqlite.write("done.csv", "Key;Output;Label\n" + "".join(f"{row['key']};mangled;Fail\n" for row in rows))
    sqlite.run("judge", "label", "support", "--import", "done.csv")
    for _ in range(2):
        assert sqlite.json("judge", "calibrate", "support", code=1)["measurements"][0]["failures"]["agreed"] == 10
    assert written(sqlite)["labels"][0]["output"] == nasty.replace("\ud83d", "\ufffd")


def test_the_file_carries_the_labels_to_another_registry(sqlite, monkeypatch):
    approve(sqlite)
    labels(sqlite)
    sqlite.run("judge", "calibrate", "support")
    monkeypatch.setenv("PROMPTS_URL", f"sqlite:///{sqlite.root}/other.db")
    assert sqlite.json("judge", "calibrate", "support")["calibrated"]
    sqlite.run("judge", "label", "support", "--import", sqlite.write("l.csv", "case,output,label\nc0,kind 0,skip\n"))
    assert sqlite.json("judge", "calibrate", "support")["measurements"][0]["passes"]["labels"] == 39


def test_labels_may_give_vars_in_place_of_a_case(sqlite, model):
    approve(sqlite)
    rows = [{"q": "c1", "output": "kind", "pass": True}, {"vars": {"q": "new"}, "output": "rude", "label": 0}]
    sqlite.run("judge", "label", "support", "--import", sqlite.write("l.jsonl", "\n".join(map(json.dumps, rows))))
    sqlite.run("judge", "calibrate", "support", code=1)
    assert [(each.get("case"), each["vars"]) for each in written(sqlite)["labels"]] == [
        (None, {"q": "new"}),
        ("c1", {"q": "c1"}),
    ]
    assert any("q: new" in call.case for call in judge_calls(model))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("case,output,label\nc1,a,pass\nc1,b,maybe", "l.csv:3: the label 'maybe'"),
        ("case,output,label\nc1,a,pass\nc1,a ,fail", "line 2 gives the same output another label"),
        ("case,output,label\nc11,a,pass", "no case 'c11'"),
        ("case,answer,label\nc1,a,pass", "needs `output` and `label`"),
        ("output,label\na,pass", "needs `case`, or the vars"),
        ("case,output,label\nc1,a,b,pass", "under no column name"),
        ("case,output,label\nc1,a,", "holds no label"),
    ],
)
def test_a_faulty_file_of_labels_is_refused_whole(sqlite, rows, message):
    approve(sqlite)
    assert message in sqlite.run("judge", "label", "support", "--import", sqlite.write("l.csv", rows), code=2).err
    assert "No output is labelled" in sqlite.run("judge", "calibrate", "support", code=2).err


def test_what_is_measured_is_what_the_grades_do_to_a_case(sqlite, model):
    serve(model, lambda call: verdict(False, score=0.4) if "rude" in graded(call) else verdict(True))
    sqlite.approve(judge=JUDGE, defaultTest={"assert": [CODE, RUBRIC], "threshold": 0.7})
    labels(sqlite)
    assert "scoring passes it all the same" in sqlite.run("judge", "calibrate", "support", code=1).out


def test_labels_must_cover_the_rubrics_of_most_cases(sqlite):
    own = [[RUBRIC if n == 0 else RUBRIC | {"value": "It gives no medical advice"}] for n in range(10)]
    sqlite.approve(judge=JUDGE, defaultTest={}, tests=[{"id": f"c{n}", "assert": each} for n, each in enumerate(own)])
    rows = "".join(f"c0,kind {n},pass\nc0,rude {n},fail\n" for n in range(30))
    sqlite.run("judge", "label", "support", "--import", sqlite.write("l.csv", f"case,output,label\n{rows}"))
    assert (
        "90% of the judged cases have a rubric with too few" in sqlite.run("judge", "calibrate", "support", code=1).out
    )
    assert "stay advice" in sqlite.run("suite", "approve", "evals/support.yaml", "--yes").out


def test_only_the_judges_own_distinct_decisions_count(sqlite, model):
    serve(model, lambda call: '{"items": [{"text": "x", "yes": true}]}')
    default = {"vars": {"context": "Facts"}, "assert": [{"type": "context-faithfulness"}]}
    tests = [{"id": f"c{n}", "vars": {"q": "same"}} for n in range(30)]
    sqlite.approve(judge=JUDGE, defaultTest=default, tests=tests)
    rows = "".join(f"c{n},kind,pass\nc{n},,fail\n" for n in range(30))
    sqlite.run("judge", "label", "support", "--import", sqlite.write("l.csv", f"case,output,label\n{rows}"))
    [measured] = sqlite.json("judge", "calibrate", "support", code=1)["measurements"]
    assert (measured["passes"]["labels"], measured["failures"]["labels"]) == (1, 0)


def test_labels_follow_a_renamed_case_and_never_become_its_vars(sqlite, model):
    def suite(case_id):
        sqlite.suite(
            judge=JUDGE, defaultTest={"assert": [RUBRIC]}, tests=[{"id": case_id, "vars": {"label": "billing"}}]
        )

    suite("old")
    sqlite.run("judge", "label", "support", "--import", sqlite.write("l.csv", "case,output,label\nold,rude,fail"))
    suite("new")
    assert sqlite.json("judge", "calibrate", "support", code=1)["measurements"][0]["failures"]["agreed"] == 1
    assert "label: billing" in model.calls[0].case


def test_calibrating_again_a_week_later_sees_a_judge_that_has_drifted(sqlite, model, monkeypatch):
    class NextWeek(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(UTC) + timedelta(days=7, minutes=1)

    approve(sqlite)
    labels(sqlite)
    sqlite.run("judge", "calibrate", "support")
    serve(model, lambda call: verdict(True))
    assert sqlite.json("judge", "calibrate", "support")["measurements"][0]["calls"] == 0
    monkeypatch.setattr(promptward.registry, "datetime", NextWeek)
    sqlite.run("judge", "calibrate", "support", code=1)
    assert written(sqlite)["summary"]["failures"]["agreed"] == 0
