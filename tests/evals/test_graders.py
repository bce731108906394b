import json
from pathlib import Path

import pytest

from promptward.registry import Registry
from promptward_evals import evaluate
from promptward_evals.graders import patterns, python
from promptward_evals.graders.assertions import TYPES
from tests.fake_model import error

RECORDED = [
    json.loads(line) for line in (Path(__file__).parents[1] / "data/promptfoo-verdicts.jsonl").read_text().splitlines()
]


def grade(project, tests):
    """The samples of cases whose `output` variable is echoed, by id."""
    project.write("prompts/p.yaml", {"model": "echo", "template": "{{ output }}"})
    project.write("evals/p.json", json.dumps({"tests": tests}))
    report = evaluate("p", ["prompts/p.yaml"], repeats=1)
    return {sample.case: sample for sample in Registry().read_samples(report.run.id)}


def one(project, output, *assertions, **case):
    return grade(project, [{"id": "x", "vars": {"output": output}, "assert": assertions, **case}])["x"]


def is_comparable(row):
    """Leaves out other types, Nunjucks semantics, and two patterns that are errors here and literal text there."""
    test = row["test"]
    known = all(each["type"].removeprefix("not-") in TYPES and "transform" not in each for each in test["assert"])
    refused = "\\\\A" in json.dumps(test) or row["id"] == "regex-14"
    return known and "options" not in test and not row["id"].startswith("templated") and not refused


def test_verdicts_and_scores_agree_with_promptfoos(sqlite):
    rows = list(filter(is_comparable, RECORDED))
    samples = grade(sqlite, [{"id": row["id"], **row["test"]} for row in rows])
    assert len(rows) > 110
    ours = {case: (sample.status == "passed", pytest.approx(sample.score)) for case, sample in samples.items()}
    assert {row["id"]: (row["pass"], row["score"]) for row in rows} == ours


def test_values_are_filled_from_the_case(sqlite):
    variables = {"output": "Order 7 for {{ n }}", "n": 7}
    assertions = [{"type": "regex", "value": "^Order {{ n }}"}, {"type": "contains-all", "value": ["{{ output }}"]}]
    assert grade(sqlite, [{"id": "x", "vars": variables, "assert": assertions}])["x"].status == "passed"


@pytest.mark.parametrize(
    ("pattern", "output", "matches"),
    [
        (r"^a$", "a\n", False),
        (r"a\sb", "a\u00a0b", True),
        (r"[$.[]", "x", False),
        (r"(?i)HI", "hi", True),
        (r"(?<=\$\d+)x", "$12x", True),
    ],
)
def test_patterns_follow_javascript(pattern, output, matches):
    assert patterns.search_for(pattern)(output) is matches


@pytest.mark.parametrize("prefix", ["", "not-"])
@pytest.mark.parametrize(
    ("kind", "value", "status"),
    [
        ("python", "json.loads(output)", "failed"),
        ("python", "None", "failed"),
        ("python", "float('nan')", "failed"),
        ("python", "import sys\nreturn sys.exit(0)", "failed"),
        ("python", "eval(output[:5])", "failed"),
        ("python", "undefined_name", "missing"),
        ("python", "import os\nreturn os.environ['NEVER_SET']", "missing"),
        ("python", "import os\nreturn os._exit(1)", "missing"),
        ("python", "while True: pass\nreturn True", "missing"),
        ("regex", "^(a|aa)+$", "missing"),
    ],
)
def test_an_error_stays_an_error_under_not(sqlite, monkeypatch, prefix, kind, value, status):
    monkeypatch.setattr(patterns, "SECONDS", 0.05)
    if "while" in value:
        monkeypatch.setattr(python, "SECONDS", 0.5)
    assert one(sqlite, "a" * 60 + "!", {"type": prefix + kind, "value": value}).status == status


def test_a_python_file_gets_the_context_and_gives_a_reason(sqlite):
    sqlite.write("evals/words.py", "def count(text): return len(text.split())")
    grader = """
from words import count
async def brief(output, context):
    print("noise")
    short = count(output) <= context["config"]["most"]
    return {"pass": short, "score": 0.25, "reason": context["test"]["id"] + " rambles"}
"""
    sqlite.write("evals/grader.py", grader)
    sample = one(sqlite, "one two three", {"type": "python", "value": "file://grader.py:brief", "config": {"most": 2}})
    assert (sample.status, sample.score, sample.checks[0].reason) == ("failed", 0.25, "x rambles")


def test_a_score_under_the_cases_threshold_says_so(sqlite):
    assert (
        one(sqlite, "x", {"type": "python", "value": "0.4"}, threshold=0.5).checks[-1].reason
        == "the score 0.4 is under 0.5"
    )


@pytest.mark.parametrize("value", ["0.9", "{'pass': True}", "{'pass': True, 'score': 0.9}"])
def test_not_holds_under_a_cases_threshold(sqlite, value):
    assert one(sqlite, "x", {"type": "not-python", "value": value}, threshold=0.5).status == "failed"


@pytest.mark.parametrize("ending", ["raise ValueError(secrets)", "return {'pass': False, 'reason': secrets}"])
def test_a_grader_cannot_leak_the_environments_secrets(sqlite, monkeypatch, ending):
    monkeypatch.setenv("SEARCH_TOKEN", 'hidden"0123456789\\abcdef')
    monkeypatch.setenv("WAREHOUSE", "postgresql://app:hidden-password@db/orders")
    grader = f"import os\nsecrets = os.environ['SEARCH_TOKEN'] + ' ' + os.environ['WAREHOUSE']\n{ending}\nreturn 1"
    reason = one(sqlite, "x", {"type": "python", "value": grader}).checks[0].reason
    assert reason.endswith("[redacted] postgresql://app:[redacted]@db/orders")


def test_a_schema_failure_names_the_place(sqlite):
    schema = {"properties": {"pair": {"items": [{"type": "string"}]}}}
    assert (
        "at /pair/0: 1 is not of type"
        in one(sqlite, '{"pair": [1]}', {"type": "is-json", "value": schema}).checks[0].reason
    )


def test_a_case_may_expect_a_rejection_and_no_other_passes_one(sqlite, model):
    model.answer = lambda call: (
        "fine" if call.case == "short" else error(400, "too long", code="context_length_exceeded")
    )
    cases = {
        "expected": ("long", "is-rejected"),
        "answered": ("short", "is-rejected"),
        "negated": ("long", "not-is-json"),
    }
    tests = [{"id": name, "vars": {"q": q}, "assert": [{"type": kind}]} for name, (q, kind) in cases.items()]
    sqlite.push(), sqlite.suite(tests=tests, defaultTest=None)
    passes = {row.case: row.cells[0].passed for row in evaluate("support", repeats=1).rows}
    assert passes == {"expected": 1, "answered": 0, "negated": 0}
