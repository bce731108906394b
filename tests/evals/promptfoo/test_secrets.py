import json

import pytest

from tests.fake_model import Raw

SECRET = "planted-0123456789-abcdef"


@pytest.mark.parametrize(
    ("config", "test"),
    [
        (f"exec:sh -c 'echo hi' --api-key {SECRET}", {}),
        (f"exec:sh -c 'echo hi' -H 'Authorization: Bearer {SECRET}'", {}),
        ({"body": f'{{"api_key": "{SECRET}"}}'}, {}),
        ({"request": f"POST URL HTTP/1.1\nAuthorization: Token {SECRET}\n\n{{}}"}, {}),
        ({"request": f"POST URL HTTP/1.1\nCookie: a=b; sid={SECRET}\n\n{{}}"}, {}),
        ({"body": {"a": 1}, "headers": {"Authorization": "Bearer {{pass}}"}}, {"vars": {"pass": SECRET}}),
        ("echo", {"assert": [{"type": "javascript", "value": "true", "config": {"apiKey": SECRET}}]}),
        ("echo", {"options": {"provider": {"id": "openai:m", "config": {"apiKey": SECRET}}}}),
    ],
)
def test_a_secret_is_neither_stored_nor_shown(sqlite, model, config, test):
    model.answer = lambda call: Raw(200, {"a": 1})
    provider = config if isinstance(config, str) else {"id": model.url, "config": config}
    sqlite.config(["a"], [json.loads(json.dumps(provider).replace("URL", model.url))], tests=[test])
    sqlite.rows("-o", "results.csv")
    written = [*sqlite.root.glob("results.*"), *sqlite.root.glob(".prompts/*")]
    assert SECRET not in str([sqlite.last, *(file.read_bytes() for file in written)])


def test_a_leak_is_graded_before_it_is_removed(sqlite, model, monkeypatch):
    monkeypatch.setenv("CANARY_SECRET", SECRET)
    model.answer = lambda call: Raw(200, {"said": SECRET})
    flaky = {"type": "python", "value": "import os\nreturn bool(os.environ['UP'])"}
    tests = [{"assert": [{"type": "not-contains", "value": SECRET}, flaky]}]
    sqlite.config(["a"], [{"id": model.url, "config": {"body": {"a": 1}}}], tests=tests)
    sqlite.rows(code=3)
    monkeypatch.setenv("UP", "1")
    sqlite.rows("--resume", code=3)
    sqlite.rows(code=100)


@pytest.mark.parametrize("transform", ["output", "output.toUpperCase()"])
def test_no_part_of_a_secret_stays_in_a_reason(sqlite, monkeypatch, transform):
    monkeypatch.setenv("APP_TOKEN", SECRET)
    sqlite.write("app.py", "import os\ndef call_api(*_): return {'output': 'x' * 78 + os.environ['APP_TOKEN']}")
    test = {"options": {"transform": transform}, "assert": [{"type": "equals", "value": "a"}]}
    sqlite.config(["a"], ["file://app.py"], tests=[test])
    assert SECRET[:12] not in str([sqlite.rows(code=100), sqlite.last]).lower()


def test_a_fields_name_or_an_id_is_no_secret(sqlite, model):
    model.answer = lambda call: Raw(200, {"said": "created_at ORD-0123456789-10023 password_reset_flow"})
    config = {"body": '{"sort_key": "created_at"}', "headers": {"Idempotency-Key": "{{id}}"}}
    check = {"type": "javascript", "value": "true", "config": {"token": "password_reset_flow"}}
    test = {"vars": {"id": "ORD-0123456789-10023"}, "assert": [check]}
    sqlite.config(["a"], [{"id": model.url, "config": config}], tests=[test])
    assert "redacted" not in str(sqlite.outputs())
