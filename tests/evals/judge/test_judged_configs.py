import json
import shutil
from pathlib import Path

import pytest

from tests.conftest import KEY
from tests.evals.judge.judging import RUBRIC, graded, is_judge, judge_calls, verdict
from tests.fake_model import error

COMMONEST = Path(__file__).parents[2] / "data/migration/judged"


def grounded(call):
    return verdict(True, score=0.85 if "grounded" in call.case else 0.95) if is_judge(call) else '{"answer": "30 days"}'


def test_the_commonest_config_runs_imports_and_promotes(project, model):
    shutil.copytree(COMMONEST, project.root, dirs_exist_ok=True)
    model.answer = grounded
    rows = project.rows()
    assert [[each["score"] for each in row["gradingResult"]["componentResults"]] for row in rows] == [
        [1, 1, 0.85, 1],
        [1, 1, 0.85, 0.95],
    ]
    assert "is not calibrated" in project.last.out and "Refunds are accepted" in judge_calls(model)[0].case
    calls = len(model.calls)
    project.rows()
    assert len(model.calls) == calls
    for line in project.run("import", "promptfoo").out.partition("Next:")[2].strip().splitlines():
        project.run(*line.split()[1:], *["--yes"] * ("approve" in line))
    assert project.live() == 1


def test_a_judge_outage_is_no_failure_in_a_config(sqlite, model):
    model.answer = lambda call: error(503)
    sqlite.config(tests=[{"vars": {"q": "a"}, "assert": [RUBRIC]}])
    assert [row["failureReason"] for row in sqlite.rows(code=3)] == [2]
    model.answer = lambda call: verdict(False)
    assert [row["error"] for row in sqlite.rows("--resume", code=100)] == ["llm-rubric: it is rude"]


def test_the_nearest_provider_judges(sqlite, model):
    model.answer = lambda call: verdict(True)
    own = {"id": "openai:own", "config": {"temperature": 0.3, "apiKey": KEY + "x"}}
    tests = [
        {"vars": {"q": "a"}, "assert": [RUBRIC | {"provider": own}], "options": {"provider": "openai:test"}},
        {"vars": {"q": "b"}, "assert": [RUBRIC], "options": {"provider": {"text": "openai:test"}}},
        {"vars": {"q": "c"}, "assert": [RUBRIC]},
    ]
    sqlite.config(tests=tests, defaultTest={"options": {"provider": "openai:default"}})
    for words, last in (([], "default"), (["--grader", "openai:flag"], "flag")):
        sqlite.rows(*words, "--no-cache")
        assert {graded(call): call.body["model"] for call in model.calls} == {"a": "own", "b": "test", "c": last}
    assert KEY not in json.dumps(sqlite.json("show", 1)) + (sqlite.root / "results.json").read_text()
    assert "a suite has one judge" in sqlite.run("import", "promptfoo", code=2).err


def test_a_script_can_judge(sqlite):
    sqlite.write("j.py", "def call_api(prompt, options, context):\n    return {'output': {'pass': 'good' in prompt}}")
    tests = [{"vars": {"q": each}, "assert": [RUBRIC | {"provider": "file://j.py"}]} for each in ("good", "bad")]
    sqlite.config(tests=tests)
    assert [row["success"] for row in sqlite.rows(code=100)] == [True, False]


@pytest.mark.parametrize("in_a_file", [False, True])
def test_a_rubric_prompt_means_the_same_after_an_import(sqlite, model, in_a_file):
    model.answer = lambda call: verdict(True)
    messages = [
        {"role": "system", "content": "For {{ q | upper }}"},
        {"role": "user", "content": "{{rubric}} {{output}}"},
    ]
    prompt = f"file://{sqlite.write('judge.json', json.dumps(messages))}" if in_a_file else json.dumps(messages)
    options = {"rubricPrompt": prompt, "provider": "openai:judge"}
    sqlite.config(defaultTest={"options": options}, tests=[{"vars": {"q": 'a "b"'}, "assert": [RUBRIC]}])
    sqlite.rows()
    assert model.calls[0].system.startswith('For A "B"\n')
    sqlite.run("import", "promptfoo", "--name", "p")
    assert sqlite.json("eval", "prompts/p.yaml")["columns"][0]["pass_rate"] == 1
    assert all(call.body == model.calls[0].body for call in model.calls)


def test_context_can_be_picked_from_the_output(sqlite, model):
    model.answer = lambda call: json.dumps({"items": [{"text": "x", "yes": "found it" in call.case}]})
    assertion = {"type": "context-faithfulness", "contextTransform": "JSON.parse(output).docs"}
    test = {"vars": {"q": '{"text": "so", "docs": ["found it"]}'}, "options": {"transform": "JSON.parse(output).text"}}
    sqlite.config(tests=[test | {"assert": [assertion]}])
    assert sqlite.rows()[0]["success"] and graded(model.calls[0]) == "so"
