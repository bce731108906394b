import json
import sys
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from tests.fake_model import Raw, error
from tests.project import wait_until

TRICKY = 'a "b" & c=d #e\n$(touch hacked) {x}'


def test_a_program_gets_the_prompt_as_one_argument(sqlite):
    sqlite.write("c/app.py", "import json, sys\nprint(json.dumps([sys.argv[1:3], *map(json.loads, sys.argv[3:])]))")
    provider = {"id": f"exec:{sys.executable} app.py 'two words'", "config": {"k": 1}}
    sqlite.write("c/c.yaml", {"prompts": "{{q}}", "providers": [provider], "tests": [{"vars": {"q": TRICKY}}]})
    arguments, options, context = json.loads(sqlite.outputs("-c", "c/c.yaml")[0])
    assert (arguments, options["config"]["k"], context["vars"]) == (["two words", TRICKY], 1, {"q": TRICKY})


@pytest.mark.parametrize(
    ("script", "problem"),
    [
        ("echo half; exit 2", "exited with code 2"),
        ("echo oops >&2", "only to stderr: oops"),
        ("sleep 30", "no reply within"),
    ],
)
def test_a_failing_program_is_missing_and_not_retried(sqlite, script, problem):
    sqlite.write("app.sh", f"echo $$ >> ran\n{script}")
    sqlite.config(["a"], ["exec:sh app.sh"])
    assert problem in sqlite.rows("--timeout", 1, code=3)[0]["error"]
    [process] = (sqlite.root / "ran").read_text().split()
    wait_until(lambda: not Path("/proc", process).exists(), 10)


def test_a_python_provider_is_cached_until_its_code_changes(sqlite):
    sqlite.write("helper.py", "WORD = 'one'")
    source = """
import helper, os
async def ask(prompt, options, context):
    print("noise")
    open("calls", "a").write("x")
    if prompt == "bad": return {"error": "no luck"}
    if prompt == "worse": raise KeyError("k")
    output = {"word": helper.WORD, "k": options["config"]["k"], "q": context["vars"]["q"]}
    return {"output": output, "tokenUsage": {"prompt": 3, "completion": 4}, "cost": 0.5, "metadata": {"m": 1}}
"""
    sqlite.write("app.py", source)
    check = {"type": "python", "value": "output['k'] == context['providerResponse']['metadata']['m']"}
    tests = [{"vars": {"q": ["ok", "bad", "worse"]}, "assert": [check]}]
    sqlite.config(providers=[{"id": "file://app.py:ask", "config": {"k": 1}}], tests=tests)
    good, bad, worse = sqlite.rows(code=3)
    assert (good["success"], good["cost"], good["tokenUsage"]["total"]) == (True, 0.5, 7)
    assert (bad["error"], worse["error"]) == ("no luck", "app.py:ask raised KeyError: 'k'")
    assert sqlite.rows(code=3)[0]["response"]["cached"]
    sqlite.write("helper.py", "WORD = 'second'")
    assert sqlite.rows(code=3)[0]["response"]["output"] == {"word": "second", "k": 1, "q": "ok"}
    assert len((sqlite.root / "calls").read_text()) == 3 + 2 + 3


@pytest.mark.node
def test_javascript_providers_and_prompt_functions(sqlite):
    source = """module.exports = class {
      constructor(options) { this.k = options.config.k }
      async callApi(prompt, context) { return {output: prompt + this.k + context.vars.q} }
    }"""
    sqlite.write("app.js", source)
    sqlite.write("prompt.mjs", "export default ({vars}) => `${vars.q}-{{q}}-`")
    sqlite.config(["file://prompt.mjs"], [{"id": "file://app.js", "config": {"k": 1}}], tests=[{"vars": {"q": "a"}}])
    assert sqlite.outputs() == ["a-a-1a"]


@pytest.fixture
def service(sqlite, model):
    """Runs one case against an HTTP provider, and returns its row."""

    def run(reply, code=0, prompt="{{q}}", **config):
        model.answer = lambda call: reply if isinstance(reply, Raw) else Raw(200, reply)
        provider = {"id": "http", "config": {"url": model.url, "body": {"ask": "{{prompt}}"}} | config}
        sqlite.config([prompt], [provider], tests=[{"vars": {"q": TRICKY, "n": 7}}])
        return sqlite.rows("--no-cache", code=code)[0]

    return run


@pytest.mark.parametrize(
    ("config", "sent"),
    [
        ({}, {"ask": TRICKY}),
        ({"body": '{"ask": "{{prompt}}"}'}, {"ask": TRICKY}),
        (
            {"body": '{"ask": "<{{prompt}}>", "n": {{n}}, "q": {{ q | dump }}}'},
            {"ask": f"<{TRICKY}>", "n": 7, "q": TRICKY},
        ),
        ({"body": {"messages": "{{prompt}}"}, "prompt": '[{"role": "user"}]'}, {"messages": [{"role": "user"}]}),
        (
            {"body": {"k": 1}, "transformRequest": "{text: prompt.length, n: vars.n}"},
            {"k": 1, "text": len(TRICKY), "n": 7},
        ),
    ],
)
def test_a_cases_text_stays_text_in_a_json_body(service, model, config, sent):
    service({}, **config)
    assert (model.calls[0].body, model.calls[0].headers["content-type"]) == (sent, "application/json")


def test_a_cases_text_stays_text_in_a_url_or_a_form(service, model):
    service({}, url=f"{model.url}/{{{{q}}}}?a={{{{q}}}}", queryParams={"b": "{{q}}"}, body="c={{prompt}}&d=1")
    url = urlsplit(model.calls[0].path)
    assert (unquote(url.path), parse_qs(url.query)) == (f"/v1/{TRICKY}", {"a": [TRICKY], "b": [TRICKY]})
    assert parse_qs(model.calls[0].body) == {"c": [TRICKY], "d": ["1"]}


def test_a_line_break_cannot_add_a_header(sqlite, model):
    provider = {"id": model.url, "config": {"headers": {"X-Q": "{{q}}"}}}
    sqlite.config(providers=[provider], tests=[{"vars": {"q": "a\nX-Admin: 1"}}])
    assert "headers.X-Q: for the case" in sqlite.run("eval", code=2).err


def test_a_raw_request(service, model):
    raw = 'POST /ask?n={{n}} HTTP/1.1\nHost: 127.0.0.1:PORT\nX-N: {{n}}\n\n{"ask": "{{prompt}}"}'
    service({}, request=raw.replace("PORT", str(model.server_port)))
    [call] = model.calls
    assert (call.path, call.headers["x-n"], call.body) == ("/ask?n=7", "7", {"ask": TRICKY})


@pytest.mark.parametrize(
    ("reply", "config", "output"),
    [
        ({"a": 1}, {}, {"a": 1}),
        (Raw(200, b"plain"), {}, "plain"),
        ({"a": ["x"]}, {"transformResponse": "json.a[0]"}, "x"),
        (
            Raw(201, b"t"),
            {"responseParser": "(json, text, context) => text + context.response.status + json"},
            "t201null",
        ),
        ({"a": 1}, {"transformResponse": "const n = json.a;\nreturn {output: `${n}`, cost: 1}"}, "1"),
        (Raw(422, {"a": "no"}), {"validateStatus": "status < 500", "transformResponse": "json.a"}, "no"),
    ],
)
def test_the_output_of_a_service(service, reply, config, output):
    assert service(reply, **config)["response"]["output"] == output


@pytest.mark.parametrize(
    ("reply", "config"),
    [
        (error(500), {}),
        (error(404), {}),
        ({"error": {"message": "overloaded"}}, {}),
        (Raw(200, b'{"answer": "cut sh', {"content-type": "application/json"}), {}),
        (Raw(200, b"\x1f\x8b", {"content-encoding": "gzip"}), {}),
        (error(429), {"validateStatus": "() => true"}),
        ({"error": "busy"}, {"transformResponse": "json.choices[0]"}),
        ({"error": "busy"}, {"transformResponse": "json.text"}),
    ],
)
def test_a_services_fault_is_never_graded(service, reply, config):
    assert service(reply, code=3, **config)["failureReason"] == 2


def test_an_accepted_error_status_is_not_cached(sqlite, model):
    model.answer = lambda call: error(503)
    sqlite.config(["a"], [{"id": model.url, "config": {"body": {"a": 1}, "validateStatus": "true"}}])
    sqlite.rows()
    assert not sqlite.rows()[0]["response"]["cached"]


@pytest.mark.parametrize("provider", ["file://app.py", "exec:python app.py", "exec:python -m app"])
def test_a_variable_that_the_code_reads_is_part_of_the_request(sqlite, monkeypatch, provider):
    source = "import os\nMODE = os.environ['MODE']\nprint(MODE)\ndef call_api(*_): return {'output': MODE}"
    sqlite.write("app.py", source)
    sqlite.config(["a"], [provider])
    for mode in ("one", "two"):
        monkeypatch.setenv("MODE", mode)
        assert sqlite.outputs() == [mode]


def test_a_gateways_header_is_part_of_the_request(sqlite, model, monkeypatch):
    sqlite.config(["a"], ["openai:m"])
    for route in ("a", "b", "b"):
        monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"x-portkey-provider: {route}")
        sqlite.rows()
    assert len(model.calls) == 2


def test_graders_see_all_that_a_script_returned(sqlite):
    returned = {"output": "ab", "latencyMs": 5000, "sources": [1], "tokenUsage": {"total": 10, "other": {}}}
    sqlite.write("app.py", f"def call_api(*_): return {returned}")
    sqlite.write("score.py", "def get_score(scores, context): return scores['seen'] >= context.get('threshold', 1)")
    code = "const r = context.providerResponse; r.sources[0] + r.tokenUsage.total + r.output + output == '11aba'"
    checks = [{"type": "javascript", "value": code, "transform": "output[0]", "metric": "seen"}]
    tests = [{"assert": checks, "assertScoringFunction": "file://score.py"}]
    sqlite.config(["a"], ["file://app.py"], tests=[*tests, {"assert": [{"type": "latency", "threshold": 1000}]}])
    assert [row["success"] for row in sqlite.rows(code=100)] == [True, False]


def test_a_services_whole_response_is_kept_for_a_script_that_reads_it(sqlite, model):
    model.answer = lambda call: Raw(201, {"a": "x", "private": 1})
    code = "context.providerResponse.metadata.http.status == 201 && context.providerResponse.raw.includes('private')"
    provider = {"id": model.url, "config": {"body": {"a": 1}, "transformResponse": "json.a"}}
    sqlite.config(["a"], [provider], tests=[{"assert": [{"type": "javascript", "value": code}]}, {}])
    assert ["private" in str(row["response"]) for row in sqlite.rows()] == [True, False]


def test_a_value_that_was_escaped_by_hand_is_not_escaped_again(service, model):
    service({}, prompt='a "b"', body=r"""{"ask": "{{ prompt | replace("\"", "\\\"") }}"}""")
    assert model.calls[0].body == {"ask": 'a "b"'}
