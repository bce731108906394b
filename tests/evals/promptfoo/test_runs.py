"""What a config's run sends, stores and replays."""

import itertools
import json

import pytest

from tests.conftest import KEY
from tests.fake_model import completion, error

MODEL = "openai:gpt-4o-mini"


@pytest.fixture
def counting(model):
    numbers = itertools.count(1)
    model.answer = lambda call: f"reply {next(numbers)}"
    return model


def test_a_run_is_stored_with_what_produced_it(project, model):
    project.write("chat.json", '[{"role": "system", "content": "s"}, {"role": "user", "content": "{{q}}"}]')
    provider = {"id": MODEL, "label": "mini", "config": {"temperature": 0.5}}
    tests = [{"description": "a", "vars": {"q": 'say "hi"\nnow'}, "options": {"max_tokens": 5}}]
    project.config([{"id": "file://chat.json", "label": "chat", "config": {"seed": 1}}], [provider], tests=tests)
    project.run("eval")
    messages = [{"role": "system", "content": "s"}, {"role": "user", "content": 'say "hi"\nnow'}]
    sent = {"model": "gpt-4o-mini", "messages": messages, "temperature": 0.5, "max_tokens": 5, "seed": 1}
    assert [call.body for call in model.calls] == [sent]
    shown = project.json("show", "promptfooconfig")
    [subject], [case], [sample] = shown["run"]["subjects"], shown["cases"], shown["samples"]
    assert (subject["label"], subject["model"], subject["endpoint"]) == ("[mini] chat", MODEL, model.url)
    assert subject["params"] == {"max_tokens": 1024, "seed": 1, "temperature": 0.5}
    assert case["options"]["config"] == {"1": {"seed": 1, "max_tokens": 5}}
    assert sample["attempt"]["transcript"]["model"] == "fake-2027"


def test_replies_are_replayed_by_request_and_repeat(project, counting):
    project.config(providers=[MODEL], tests=[{"vars": {"q": "a"}}])
    assert project.outputs("--repeat", 2, "-j", 1) == ["reply 1", "reply 2"]
    project.config(providers=[MODEL], tests=[{"vars": {"q": "a"}, "assert": [{"type": "contains", "value": "2"}]}])
    rows = project.rows("--repeat", 3, code=100)
    assert [(row["response"]["output"], row["response"]["cached"], row["success"]) for row in rows] == [
        ("reply 1", True, False),
        ("reply 2", True, True),
        ("reply 3", False, False),
    ]
    assert "1 model call, 2 replayed from the cache, cost $0.000021" in project.last.out


def test_what_is_never_replayed(sqlite, counting, monkeypatch):
    sqlite.config(["a"], [MODEL])
    assert [sqlite.outputs("--no-cache"), sqlite.outputs(), sqlite.outputs("--no-cache"), sqlite.outputs()] == [
        [f"reply {number}"] for number in (1, 2, 3, 2)
    ]
    sqlite.config(["a"], [{"id": MODEL, "config": {"temperature": 1}}])
    assert sqlite.outputs() == ["reply 4"]
    monkeypatch.setenv("OPENAI_BASE_URL", f"{counting.url}/other")
    assert sqlite.outputs() == ["reply 5"]
    monkeypatch.setenv("PROMPTFOO_CACHE_TTL", "0")
    assert sqlite.outputs() == ["reply 6"]


@pytest.mark.parametrize(
    ("reply", "code"), [(error(503), 3), (error(400, "too long", code="context_length_exceeded"), 100)]
)
def test_errors_are_not_cached_and_an_outage_is_no_verdict(sqlite, counting, monkeypatch, reply, code):
    monkeypatch.setenv("PROMPTFOO_PASS_RATE_THRESHOLD", "0" if code == 3 else "100")
    sqlite.config(providers=[MODEL], tests=[{"vars": {"q": ["a", "b"]}}])
    counting.answer = lambda call: "fine" if call.case == "a" else reply
    assert [row["failureReason"] for row in sqlite.rows(code=code)] == [0, 2 if code == 3 else 1]
    counting.answer = lambda call: "back"
    assert sqlite.outputs() == ["fine", "back"]


def test_an_unfinished_run_resumes_only_when_asked(sqlite, counting):
    sqlite.config(providers=[MODEL], tests=[{"vars": {"q": ["a", "b"]}}])
    flags = "--no-cache", "-j", 1
    assert "cap of 1" in sqlite.rows(*flags, "--max-calls", 1, code=3)[1]["error"]
    sqlite.run("eval", *flags, "--max-calls", 1, code=3)
    assert sqlite.outputs(*flags, "--resume") == ["reply 2", "reply 3"]


def test_scripts_get_structured_replies_as_objects(sqlite, model):
    calls = [{"id": "1", "type": "function", "function": {"name": "f", "arguments": "{}"}}]
    model.answer = lambda call: completion(None, "tool_calls", tool_calls=calls) if "tools" in call.body else '{"n": 1}'
    schema = {"type": "json_schema", "json_schema": {"name": "s", "schema": {"type": "object"}}}
    tools = sqlite.write(
        "tools.yaml", [{"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}]
    )
    providers = [{"id": MODEL, "config": each} for each in ({"response_format": schema}, {"tools": f"file://{tools}"})]
    check = {"type": "javascript", "value": "output.n === 1 || output[0].function.name === 'f'"}
    sqlite.config(["a"], providers, defaultTest={"assert": [check]})
    assert sqlite.outputs() == sqlite.outputs() == [{"n": 1}, calls]


def test_no_secret_is_stored_printed_or_exported(sqlite, model, monkeypatch):
    secrets = ["sk-literal-0123456789", "tenant-42-token", "env-secret-0123456789", "in-query-0123", KEY]
    monkeypatch.setenv("SUPPORT_SECRET", secrets[2])
    model.answer = lambda call: error(500, str(call.headers)) if "ask" in call.body else f"It is {call.case}"
    providers = [
        {"id": MODEL, "config": {"apiKey": secrets[0], "headers": {"X-Auth-Token": secrets[1]}}},
        {
            "id": f"{model.url}?key={secrets[3]}",
            "config": {"body": {"ask": 1}, "headers": {"Authorization": f"Bearer {KEY}"}, "maxRetries": 0},
        },
    ]
    leak = {"type": "not-contains", "value": "{{ env.SUPPORT_SECRET }}"}
    sqlite.config(providers=providers, tests=[{"vars": {"q": "{{ env.SUPPORT_SECRET }}"}, "assert": [leak]}])
    outputs = [f"out/r.{ending}" for ending in ("json", "jsonl", "yaml", "csv", "html", "txt", "junit.xml")]
    for _ in range(2):
        result = sqlite.run("eval", "-o", *outputs, code=3)
        # The second time too, so the changed reply was not replayed.
        assert "0 passed, 1 failed, 1 missing" in result.out
    kept = [
        path.read_bytes().decode(errors="replace")
        for folder in ("out", ".prompts")
        for path in (sqlite.root / folder).iterdir()
    ]
    assert [secret for secret in secrets if secret in "".join([*kept, result.out, result.err])] == []
    assert secrets[0] in json.dumps([call.headers for call in model.calls])


def test_resume_keeps_nothing_from_another_request(sqlite, model, monkeypatch):
    sqlite.config(["{{q}} {{env.WORD}}"], ["openai:m"], tests=[{"vars": {"q": ["a", "b"]}}])
    model.answer = lambda call: call.case
    monkeypatch.setenv("WORD", "old")
    sqlite.run("eval", "--no-cache", "--max-calls", 1, code=3)
    monkeypatch.setenv("WORD", "new")
    assert sqlite.outputs("--no-cache", "--resume") == ["a new", "b new"]


def test_failing_rows_of_promptfoos_file_are_matched_as_written(sqlite):
    sqlite.write("d.txt", "text")
    sqlite.config(tests=[{"vars": {"q": "file://d.txt"}}, {"vars": {"q": "other"}}])
    rows = [{"success": False, "failureReason": 1, "testCase": {}, "vars": {"q": q}} for q in ("file://d.txt", "gone")]
    sqlite.write("theirs.json", json.dumps({"results": {"results": rows}}))
    assert sqlite.outputs("--filter-failing", "theirs.json") == ["text"]
    assert 'match no test, such as {"q":"gone"}' in sqlite.last.err
