import base64
import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from promptward import Prompt
from tests.conftest import KEY
from tests.evals.acting.agents import copy_example
from tests.evals.judge.judging import is_judge
from tests.fake_model import FakeModel, Raw, error

# Each sample starts a process.
pytestmark = pytest.mark.slow

APP = """
from promptward import Client
PROMPT = Client().get("support")
def reply(q):
    system = PROMPT.render(q=q).messages[0]["content"]
    return "wrong" if q in system.split() else "right"
"""
AS_A_COMMAND = "\nimport json, sys\nprint(reply(json.load(sys.stdin)['vars']['q']))"


@pytest.fixture
def service():
    server = FakeModel()
    yield server
    server.stop()


def with_body(project, body, parameters="q", **suite):
    project.write("app.py", f"{APP}\nimport json, os, pathlib\ndef answer({parameters}):\n    {body}")
    project.approve(**{"target": "app.py:answer", "cases": ["c0", "c1", "c2", "c3"]} | suite)


def samples(project, code=0):
    report = project.json("eval", "support", project.push(), "--repeat", 2, "--fresh", code=code)
    return project.json("show", report["run"]["id"])["samples"]


def test_the_retrieval_example(sqlite, model):
    def answer(call):
        if is_judge(call):
            passages = call.case.count("<passage-") or 1
            return json.dumps({"items": [{"text": "a claim", "yes": "Probably" not in call.case}] * passages})
        first_page = call.system.split("- ")[1].strip()
        return first_page if "alone" in call.system else f"{first_page} Probably."

    model.answer = answer
    copy_example(sqlite, "retrieval")
    sqlite.run("push", "prompts/handbook.yaml")
    sqlite.run("suite", "approve", "evals/handbook.yaml", "--yes")
    sqlite.run("promote", "handbook", "v1")
    assert 'retrieved: "Refunds are accepted' in sqlite.run("show", 1, "--case", "refunds").out
    prompt = sqlite.root / "prompts/handbook.yaml"
    prompt.write_text(prompt.read_text().replace(" alone", ""))
    assert (
        "context-faithfulness: the score 0 is under 0.8: not supported"
        in sqlite.run("eval", "prompts/handbook.yaml").out
    )


@pytest.mark.parametrize(
    "target", ["file://../app.py:reply", "shop.chain:reply", "shop/chain.py:reply", f"{sys.executable} run.py"]
)
def test_the_applications_own_client_gets_the_version_under_test(sqlite, target):
    sqlite.write("app.py", APP)
    sqlite.write("run.py", f"from app import reply{AS_A_COMMAND}")
    for name, source in {"__init__": "", "chain": "from .steps import reply", "steps": APP}.items():
        sqlite.write(f"shop/{name}.py", source)
    sqlite.approve(target=target, cases=["c0", "c1", "c2"], gate={"threshold": 0.3})
    sqlite.release("c0 c1")
    assert "worse than the baseline" not in sqlite.run("promote", "support", sqlite.push("c0 c1 x"), code=1).out
    assert "pass rate 100% (baseline 33%" in sqlite.run("promote", "support", sqlite.push()).out


def test_other_prompts_come_from_the_registry_and_their_moves_earn_new_samples(project):
    project.write("prompts/tone.yaml", {"template": "right"})
    project.run("push", "prompts/tone.yaml")
    project.run("label", "tone", "staging", "v1")
    with_body(project, "return Client().get('tone', label='staging').template", gate={"threshold": 1})
    project.write("prompts/tone.yaml", {"template": "wrong"})
    project.run("push", "prompts/tone.yaml")
    project.run("label", "tone", "staging", "v2")
    project.run("promote", "support", project.push(), code=1)
    project.run("label", "tone", "staging", "v1")
    project.run("promote", "support", "v1")


def test_watched_files_and_the_targets_code_enter_the_fingerprint(sqlite):
    sqlite.write("data/a.txt", "wrong")
    sqlite.write("helper.py", "")
    with_body(sqlite, "import helper; return pathlib.Path('data/a.txt').read_text()", watch="data/**/*.txt")
    sqlite.push()

    def calls(code=1):
        return sqlite.json("promote", "support", "v1", code=code)["effort"]["calls"]

    assert calls() > 0
    sqlite.write("data/unwatched.md", "x")
    assert calls() == 0
    for file in ("helper.py", "data/more/b.txt"):
        sqlite.write(file, "# edited")
        assert calls() > 0
    sqlite.write("data/a.txt", "right")
    assert calls(0) > 0


def test_an_edit_during_the_run_withholds(sqlite):
    sqlite.write("a.txt", "")
    with_body(sqlite, f"os.system('echo >> {sqlite.root}/a.txt'); return 'right'", watch=["a.txt"])
    assert "a.txt changed during the run" in sqlite.run("promote", "support", sqlite.push(), code=3).out


def test_each_run_of_a_target_starts_clean(sqlite):
    sqlite.write("notes.txt", "start")
    sqlite.write("kept.txt", "unchanged")
    body = "open('notes.txt', 'a').write('+'); S.append(q); return [len(S), session, os.getcwd() == workspace]\nS = []"
    on_file = {"assert": [{"type": "equals", "file": "notes.txt", "value": "start+"}]}
    with_body(sqlite, body, "q, session, workspace", watch=["*.txt"], defaultTest=on_file)
    made = samples(sqlite)
    transcripts = [sample["attempt"]["transcript"] for sample in made]
    seen, sessions, inside = zip(*(json.loads(each["output"]) for each in transcripts), strict=True)
    assert {sample["status"] for sample in made} == {"passed"} and Path("notes.txt").read_text() == "start"
    assert (set(seen), len(set(sessions)), set(inside), list(transcripts[0]["files"])) == (
        {1},
        8,
        {True},
        ["notes.txt"],
    )


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("return json.loads('Sure! Here is')", "failed"),
        ("return {'failed': 'no citation'}", "failed"),
        ("return {'error': 'maximum context length', 'status': 400}", "failed"),
        ("return json.loads('<html>502')", "missing"),
        ("raise RuntimeError('the index is down')", "missing"),
        ("return {}['choices']", "missing"),
        ("raise ValueError('x') from ConnectionError()", "missing"),
        ("return {'error': 'busy'}", "missing"),
        ("return None", "missing"),
        ("os._exit(0)", "missing"),
        ("return {'output': 'right', 'digest': 'another'}", "missing"),
    ],
)
def test_only_what_is_surely_the_versions_doing_fails(sqlite, body, status):
    with_body(sqlite, body, cases=["c0"])
    assert {sample["status"] for sample in samples(sqlite, code=3 * (status == "missing"))} == {status}


@pytest.mark.parametrize(
    ("reply", "status"), [(error(503), "missing"), (error(400, code="context_length_exceeded"), "failed")]
)
def test_the_sdks_errors_mean_what_they_would_without_a_target(sqlite, model, reply, status):
    model.answer = lambda call: reply
    body = "import openai; openai.OpenAI(max_retries=0).chat.completions.create(**prompt.render(vars).to_openai())"
    with_body(sqlite, body, "prompt, vars", cases=["c0"])
    assert {sample["status"] for sample in samples(sqlite, code=3 * (status == "missing"))} == {status}


@pytest.mark.parametrize("reply", [error(503), error(401), None])
def test_an_sdks_error_that_the_application_catches_is_still_an_outage(sqlite, model, reply):
    model.answer = lambda call: reply
    asking = "openai.OpenAI(max_retries=0).chat.completions.create(**prompt.render(vars).to_openai())"
    with_body(
        sqlite, f"import openai\n    try: {asking}\n    except Exception: return 'Sorry'", "prompt, vars", cases=["c0"]
    )
    assert {sample["status"] for sample in samples(sqlite, code=3)} == {"missing"}


def test_retries_do_not_hide_a_candidate_that_crashes_the_target(sqlite):
    body = "import random; return 1 / 0 if PROMPT.version == 2 and random.random() < 0.7 else reply(q)"
    with_body(sqlite, body, cases=[f"c{n}" for n in range(10)])
    sqlite.release("c0 c1")
    assert "times out or crashes" in sqlite.run("promote", "support", sqlite.push(), code=1).out


def test_a_target_that_ignores_the_version_is_withheld(sqlite):
    sqlite.write("app.py", "def answer(q):\n    return 'right'")
    sqlite.approve(target="app.py:answer")
    assert "never took the version under test" in sqlite.run("promote", "support", sqlite.push(), code=3).out
    assert "never took v1" in sqlite.run("eval", "support").out


def test_calls_that_a_target_does_not_list_are_unknown(sqlite):
    forbids = {"assert": [{"type": "not-tool-called", "value": "refund"}]}
    listed = "{'c1': [], 'c2': [{'name': 'refund', 'args': {}}], 'c3': ['search']}[q]"
    with_body(sqlite, f"return {{'output': 'x', 'tool_calls': {listed}}} if q > 'c0' else 'x'", defaultTest=forbids)
    assert [sample["status"] for sample in samples(sqlite, code=3)[::2]] == ["missing", "passed", "failed", "passed"]


def test_an_http_target(project, service, monkeypatch):
    def answer(call, proof=True):
        prompt, case = Prompt.from_json(call.body["prompt"]), call.body["vars"]["q"]
        wrong = case in prompt.render(q=case).messages[0]["content"].split()
        return Raw(
            200,
            {"output": "wrong" if wrong else "right", "context": [KEY]} | ({"digest": prompt.digest} if proof else {}),
        )

    monkeypatch.setenv("APP_TOKEN", KEY)
    project.approve(target={"url": service.url, "headers": {"Authorization": "Bearer {{ env.APP_TOKEN }}"}})
    service.answer = lambda call: answer(call, proof=False)
    project.release()
    assert service.calls[0].headers["authorization"] == f"Bearer {KEY}" and KEY not in json.dumps(
        project.json("show", 1)
    )
    project.run("promote", "support", project.push("c0 c1 c2"), code=1)
    assert "nothing shows that the target used it" in project.run("promote", "support", project.push("x"), code=3).out
    for outage in (error(502), error(500), Raw(200, b"<html>")):
        service.answer = lambda call, outage=outage: outage
        project.run("promote", "support", "v3", code=3)
    service.answer = answer
    project.run("promote", "support", "v3")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"target": "absent.py:answer"}, "absent.py matches nothing"),
        ({"target": "app.py"}, "names a function"),
        ({"target": "python app.py | tee log"}, "without a shell"),
        ({"target": {"url": "http://127.0.0.1/", "headers": {"X-Api-Key": "abc"}}}, "would be stored"),
        ({"target": "http://127.0.0.1/?token=abc"}, "would be stored"),
        ({"target": "app.py:reply", "agent": {}}, "cannot go with a `target:`"),
        ({"watch": ["docs/*.md"]}, "matches nothing"),
        ({"defaultTest": {"assert": [{"type": "file-exists", "value": "a"}]}}, "has a workspace"),
        ({"target": "app.py:reply", "defaultTest": {"files": {"../a": ""}}}, "inside the workspace"),
    ],
)
def test_a_faulty_feature_is_refused_with_its_place(sqlite, keys, message):
    sqlite.write("app.py", APP)
    error = sqlite.run("suite", "push", sqlite.suite(**keys), code=2).err
    assert message in error and "evals/support.yaml:" in error


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def answer(question): pass", "needs 'question'"),
        ("open('index.db')", "only the files under `watch:`"),
        ("", "cannot be loaded"),
    ],
)
def test_a_target_that_cannot_run_stops_before_any_call(sqlite, source, message):
    sqlite.write("app.py", source)
    sqlite.approve(target="app.py:answer")
    assert message in sqlite.run("promote", "support", sqlite.push(), code=2).err
    assert sqlite.json("runs") == []


def test_a_secret_is_graded_as_it_is_and_stored_nowhere(sqlite, monkeypatch):
    keys = [f"sk-live-{name}-0123456789" for name in ("inherited", "loaded", "filed")]
    monkeypatch.setenv("SUPPORT_API_KEY", keys[0])
    sqlite.write(".env", f"SEARCH_TOKEN={keys[2]}")
    body = f"os.environ['MY_KEY'] = {keys[1]!r}; return {keys!r}[int(q[1])]"
    forbids = {"assert": [{"type": "not-contains", "value": "sk-live-"}]}
    with_body(sqlite, body, cases=["c0", "c1", "c2"], defaultTest=forbids)
    made = samples(sqlite)
    assert {sample["status"] for sample in made} == {"failed"} and "0123456789" not in json.dumps(made)


def test_an_installed_module_that_fetches_on_import_is_not_loaded_ahead(sqlite, monkeypatch):
    sqlite.write("lib/site-packages/acme.py", APP)
    monkeypatch.setenv("PYTHONPATH", str(sqlite.root / "lib/site-packages"))
    sqlite.write("app.py", "def answer(q):\n    import acme\n    return acme.reply(q)")
    sqlite.approve(target="app.py:answer")
    sqlite.release()
    assert "pass rate 60% (baseline 100%" in sqlite.run("promote", "support", sqlite.push("c0 c1 c2 c3"), code=1).out


@pytest.mark.parametrize(
    ("target", "edited"),
    [
        ("evals/t.py:reply", "backend/chain.py"),
        ({"python": "chain:reply", "cwd": "backend"}, "backend/chain.py"),
        ({"command": [sys.executable, "cli.py"], "cwd": "backend"}, "backend/chain.py"),
        ({"command": [sys.executable, "-m", "cli"], "cwd": "backend"}, "backend/cli.py"),
        pytest.param("node cli.js", "lib.js", marks=pytest.mark.node),
    ],
)
def test_code_is_watched_wherever_it_is_imported_from(sqlite, target, edited):
    sqlite.write(
        "evals/t.py", f"import sys\nsys.path.insert(0, {str(sqlite.root / 'backend')!r})\nfrom chain import reply"
    )
    sqlite.write("backend/chain.py", APP)
    sqlite.write("backend/cli.py", f"from chain import reply{AS_A_COMMAND}")
    sqlite.write("cli.js", "console.log(require('./lib'))")
    sqlite.write("lib.js", "module.exports = 'right'")
    sqlite.approve(target=target, cases=["c0"])

    def watched():
        report = sqlite.json("eval", "support", sqlite.push(), "--repeat", 1)
        assert report["columns"][0]["pass_rate"] == 1
        return report["run"]["terms"]["watched"]

    before = watched()
    assert watched() == before
    sqlite.write(edited, Path(edited).read_text() + "\n")
    assert watched() != before


@pytest.mark.parametrize(
    ("action", "status"),
    [
        ("(here / 'app.log').write_text('x')", "passed"),
        ("sqlite3.connect(here / 'kept.db').execute('SELECT * FROM t')", "passed"),
        ("sqlite3.connect('own.db').execute('CREATE TABLE t (a)')", "passed"),
        ("sqlite3.connect(here / 'kept.db').execute('INSERT INTO t VALUES (1)').connection.commit()", "passed"),
        ("(here / 'index/.cache').write_text('x')", "missing"),
        ("shutil.rmtree(here / 'index')", "missing"),
    ],
)
def test_a_run_cannot_leave_state_in_the_project_even_if_it_catches_the_error(sqlite, action, status):
    sqlite.write("index/a", "")
    with closing(sqlite3.connect("kept.db")) as database:
        database.execute("CREATE TABLE t (a)")
    before = Path("kept.db").read_bytes()
    start = "import shutil, sqlite3; here = pathlib.Path(__file__).parent"
    with_body(
        sqlite, f"{start}\n    try: {action}\n    except Exception: return 'Sorry'\n    return 'right'", cases=["c0"]
    )
    sample = samples(sqlite, code=3 * (status == "missing"))[0]
    assert (sample["status"], [path.name for path in Path("index").iterdir()]) == (status, ["a"])
    assert Path("kept.db").read_bytes() == before
    assert status == "passed" or "PROMPTS_WORKSPACE" in sample["attempt"]["transcript"]["error"]


@pytest.mark.parametrize(
    "call",
    [
        "httpx.post(url, json={}).text",
        "http.client.HTTPConnection(url.split('/')[2]); c.request('POST', '/', '{}'); c.getresponse()",
    ],
)
@pytest.mark.parametrize(
    ("code", "then", "status"),
    [(503, "json.loads('no')", "missing"), (503, "'Sorry'", "missing"), (404, "json.loads('<a>')", "failed")],
)
def test_an_outage_that_the_application_hides_is_still_missing(sqlite, model, call, code, then, status):
    model.answer = lambda call: Raw(code, b"no healthy upstream")
    with_body(
        sqlite,
        f"import http.client, httpx; url = os.environ['OPENAI_BASE_URL']; c = {call}; return {then}",
        cases=["c0"],
    )
    assert {sample["status"] for sample in samples(sqlite, code=3 * (status == "missing"))} == {status}


def test_code_that_is_found_only_as_it_runs_must_be_watched(sqlite):
    sqlite.write("plugins/late.py", "WORD = 'right'")
    body = f"import sys; sys.path.append({str(sqlite.root / 'plugins')!r}); return __import__('late').WORD"
    with_body(sqlite, body)
    assert "imports plugins/late.py as it runs" in sqlite.run("promote", "support", sqlite.push(), code=3).out
    with_body(sqlite, body, watch="plugins")
    sqlite.run("promote", "support", "v1")


def test_files_are_flushed_and_lose_their_secrets_even_if_binary(sqlite, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", KEY)
    body = f"OUT.write(q); open('b', 'wb').write(b'\\xff{KEY}'); return 'x'\nOUT = open('out.txt', 'w')"
    with_body(sqlite, body, cases=["c0"])
    files = samples(sqlite)[0]["attempt"]["transcript"]["files"]
    assert (files["out.txt"], base64.b64decode(files["b"]["base64"])) == ("c0", b"\xff[redacted]")


def test_what_applications_really_return(sqlite):
    source = """
import dataclasses, datetime, decimal, enum, pydantic
class Line(pydantic.BaseModel):
    item: str
@dataclasses.dataclass(slots=True)
class Slim:
    kind: object
async def pieces():
    yield "a"
    yield "b"
def answer(q, prompt):
    return {
        "c0": [Line(item="x"), Slim(enum.Enum("K", {"A": "a"}).A), datetime.date(2027, 1, 2), decimal.Decimal("1.50")],
        "c1": pieces(),
        "c2": {"output": "hi", "tool_calls": None},
        "c3": {"output": None, "tool_calls": ["refund"]},
    }[q]
"""
    sqlite.write("app.py", source)
    sqlite.approve(target="app.py:answer", cases=["c0", "c1", "c2", "c3"])
    transcripts = [sample["attempt"]["transcript"] for sample in samples(sqlite)[::2]]
    assert [each["output"] for each in transcripts] == [
        '[{"item":"x"},{"kind":"a"},"2027-01-02","1.50"]',
        "ab",
        "hi",
        "",
    ]
    assert [len(each["tool_calls"]) for each in transcripts[2:]] == [0, 1]


def test_a_command_ends_when_it_exits_and_a_watched_file_can_be_asserted_on(sqlite):
    sqlite.write("kb/a.md", "")
    target = {"command": ["sh", "-c", "grep -q drop && rm kb/a.md; sleep 600 & echo right"]}
    kept = {"assert": [{"type": "file-exists", "value": "kb/a.md"}]}
    sqlite.approve(target=target, watch="kb", cases=["keep", "drop"], defaultTest=kept)
    assert [sample["status"] for sample in samples(sqlite)[::2]] == ["failed", "passed"]
