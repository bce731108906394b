import shutil

import pytest

from promptward import InvalidInput
from promptward_evals.scripts import runtime
from tests.evals.graders.samples import grade, one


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


@pytest.mark.parametrize("ending", ["raise ValueError(secrets)", "return {'pass': False, 'reason': secrets}"])
def test_a_grader_cannot_leak_the_environments_secrets(sqlite, monkeypatch, ending):
    monkeypatch.setenv("SEARCH_TOKEN", 'hidden"0123456789\\abcdef')
    monkeypatch.setenv("WAREHOUSE", "postgresql://app:hidden-password@db/orders")
    grader = f"import os\nsecrets = os.environ['SEARCH_TOKEN'] + ' ' + os.environ['WAREHOUSE']\n{ending}\nreturn 1"
    reason = one(sqlite, "x", {"type": "python", "value": grader}).checks[0].reason
    assert reason.endswith("[redacted] postgresql://app:[redacted]@db/orders")


@pytest.mark.parametrize(
    "code",
    [
        "const n = output.length; const m = ';'; n === 3;",
        "for (const c of output) { if (c === 'x') return false; } return true",
        "output === 'a;b' // no more",
        "context.vars.output === output && context.test.id === 'x' && context.providerResponse.cost === 0",
        "console.log('noise');\nreturn {pass: true}",
    ],
)
def test_the_forms_of_inline_javascript(sqlite, code):
    assert one(sqlite, "a;b", {"type": "javascript", "value": code}).status == "passed"


def test_a_slow_script_finishes_off_the_event_loop(sqlite):
    code = "const end = Date.now() + 100;\nwhile (Date.now() < end) {}\nreturn true"
    assert one(sqlite, "x", {"type": "javascript", "value": code}).status == "passed"


@pytest.mark.node
def test_javascript_files_are_held_with_what_they_import(sqlite):
    sqlite.write("evals/lib/limit.js", "exports.most = 2;")
    sqlite.write(
        "evals/a.js",
        "const {most} = require('./lib/limit');\nmodule.exports = o => { console.log(1); return o.length <= most };",
    )
    sqlite.write(
        "evals/b.mjs", "export async function named(o, context) { return {pass: o === context.config.is, score: 0.5}; }"
    )
    sqlite.write("evals/c.js", "export default o => o.length / 4;")
    sample = one(
        sqlite,
        "ab",
        {"type": "javascript", "value": "file://a.js"},
        {"type": "javascript", "value": "file://b.mjs:named", "config": {"is": "ab"}},
        {"type": "javascript", "value": "file://c.js"},
        {"type": "javascript", "value": "Buffer.from(output).toString('hex') === '6162'"},
    )
    assert [(check.passed, check.score) for check in sample.checks] == [(True, 1), (True, 0.5), (True, 0.5), (True, 1)]


@pytest.mark.node
@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("throw new Error('bad output')", "failed"),
        ("return require('fs').readFileSync('absent.txt')", "missing"),
        ("return undefinedName", "missing"),
        ("process.exit(0)", "missing"),
        ("while (true) {}", "missing"),
    ],
)
def test_a_javascript_files_own_faults_are_missing(sqlite, monkeypatch, body, status):
    monkeypatch.setattr(runtime, "FILE_SECONDS", 2 if "while" in body else 60)
    sqlite.write("evals/a.cjs", f"module.exports = () => {{ {body} }}")
    assert one(sqlite, "x", {"type": "not-javascript", "value": "file://a.cjs"}).status == status


def test_what_needs_node_says_so_before_any_call(sqlite, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InvalidInput, match="uses `URL` needs Node"):
        one(sqlite, "x", {"type": "javascript", "value": "new URL(output).host === 'x'"})
    assert one(sqlite, "fetch(", {"type": "javascript", "value": "output.includes('fetch(')"}).status == "passed"


def test_transforms_apply_in_order_and_the_result_is_kept(sqlite):
    sqlite.write("evals/t.py", "def get_transform(output, context): return output['a']")
    check = {"type": "equals", "value": "B", "transform": "output[0].toUpperCase()"}
    sample = one(sqlite, '{"a": ["b"]}', check, options={"transform": ["JSON.parse(output)", "file://t.py"]})
    assert (sample.status, sample.transformed, sample.attempt.transcript.output) == ("passed", ["b"], '{"a": ["b"]}')
    broken = one(sqlite, "prose", {"type": "not-contains", "value": "x"}, options={"transform": "JSON.parse(output)"})
    assert (broken.status, broken.checks[0].assertion) == ("failed", "transform")


def test_a_script_can_supply_a_value(sqlite):
    sqlite.write("evals/v.py", "def get_assert(output, context): return [context['vars']['output'][:2], 'z']")
    assert one(sqlite, "abc", {"type": "contains-any", "value": "file://v.py"}).status == "passed"


@pytest.mark.parametrize(
    ("kind", "code"),
    [
        ("javascript", "output === context.vars.order_id"),
        ("javascript", "const {other, order_id} = context.vars; output === order_id"),
        ("python", "output == context['vars']['order_id']"),
        ("python", "file://grader.py"),
    ],
)
def test_a_script_finds_a_var_under_the_name_that_a_header_spells_otherwise(sqlite, kind, code):
    sqlite.write("evals/grader.py", "def get_assert(output, context): return output == context['vars'].get('order_id')")
    test = {"id": "x", "vars": {"output": "007", "Order ID": "007"}, "assert": [{"type": kind, "value": code}]}
    assert grade(sqlite, [test])["x"].status == "passed"


@pytest.mark.parametrize("where", ["", pytest.param("require('os');", marks=pytest.mark.node)])
def test_a_forgotten_let_does_not_carry_over_to_the_next_sample(sqlite, where):
    code = where + "try { parsed = JSON.parse(output) } catch {}\nreturn typeof parsed == 'object' && !!btoa('a')"
    outputs = ["{}"] * 8 + ["not JSON"] * 8
    check = [{"type": "javascript", "value": code}]
    samples = grade(sqlite, [{"id": n, "vars": {"output": each}, "assert": check} for n, each in enumerate(outputs)])
    assert [samples[str(n)].status for n in range(16)] == ["passed"] * 8 + ["failed"] * 8


@pytest.mark.parametrize(
    "assertion",
    [
        {"type": "javascript", "value": "n = output.length; n < 3"},
        {"type": "not-contains", "value": "LEAK", "transform": "output = output.trim(); output.toUpperCase()"},
        {"type": "not-contains", "value": "leak", "transform": "new Set([output])"},
        {"type": "is-json", "transform": "JSON.parse('['.repeat(1500) + ']'.repeat(1500))"},
        {"type": "is-json", "transform": "JSON.parse('['.repeat(100) + ']'.repeat(100))"},
    ],
)
def test_javascript_that_must_fail(sqlite, assertion):
    assert one(sqlite, "leak", assertion).status == "failed"


@pytest.mark.parametrize(
    ("kind", "code", "status"),
    [
        ("python", "import httpx\nraise httpx.RemoteProtocolError('closed')", "missing"),
        ("python", "import aiohttp\nraise aiohttp.ServerDisconnectedError()", "missing"),
        ("python", "raise type('E', (Exception,), {'status': 503})()", "missing"),
        ("python", "class TimeoutException(Exception): pass\nraise TimeoutException", "failed"),
        ("python", "raise ExceptionGroup('all', [ConnectionRefusedError()])", "missing"),
        ("python", "import sqlite3\nsqlite3.connect('/no/such/file')", "missing"),
        ("python", "import sqlite3\nsqlite3.connect(':memory:').execute(output)", "failed"),
        ("javascript", "require('os'); throw Object.assign(new Error(), {statusCode: 503})", "missing"),
        ("javascript", "require('os'); AbortSignal.abort().throwIfAborted()", "missing"),
    ],
)
def test_a_graders_own_outage_is_missing(sqlite, kind, code, status):
    if kind == "javascript" and not shutil.which("node"):
        pytest.skip("needs Node.js")
    assert one(sqlite, "not SQL", {"type": kind, "value": f"{code}\nreturn 1"}).status == status


@pytest.mark.node
def test_a_held_script_finds_its_module_in_a_sibling_folder(sqlite):
    sqlite.write("lib/helper.cjs", "module.exports = 'yes'")
    sqlite.write("evals/grader.cjs", "module.exports = output => output === require('../lib/helper.cjs')")
    assert one(sqlite, "yes", {"type": "javascript", "value": "file://grader.cjs"}).status == "passed"


@pytest.mark.node
@pytest.mark.parametrize(
    "body",
    [
        "if (!ready) { global.words = ['darn']; ready = true }; return !(global.words || []).includes(output)",
        "if (output == 'fine') ok = true; return typeof ok == 'boolean'",
    ],
)
def test_a_file_that_sets_a_global_grades_every_sample_alike(sqlite, body):
    sqlite.write("evals/g.cjs", f"let ready = false; module.exports = output => {{ {body} }}")
    check = [{"type": "javascript", "value": "file://g.cjs"}]
    outputs = ["fine"] * 8 + ["darn"] * 8
    samples = grade(sqlite, [{"id": n, "vars": {"output": each}, "assert": check} for n, each in enumerate(outputs)])
    assert [samples[str(n)].status for n in range(16)] == ["passed"] * 8 + ["failed"] * 8


def test_a_name_beside_the_prompt_is_not_taken_for_a_read_of_it(sqlite):
    code = "label = 1\nreturn len((context['prompt'], label)) == 2"
    assert one(sqlite, "a", {"type": "python", "value": code}).status == "passed"


@pytest.mark.slow
def test_a_script_that_fills_the_memory_costs_only_its_own_sample(sqlite):
    hoarding = "parts = [];\nwhile (true) parts.push(output.padEnd(4000) + parts.length);\nreturn true"
    assertions = [{"type": "javascript", "value": hoarding}, {"type": "regex", "value": ".*zzz|d$"}]
    sqlite.config(tests=[{"vars": {"q": "word " * 400 + "end"}, "assert": [each]} for each in assertions])
    assert "1 passed, 0 failed, 1 missing" in sqlite.run("eval", "-j", 1, code=3).out
