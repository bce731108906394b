import json

import pytest

from promptward import InvalidInput
from promptward.registry import Registry
from promptward_evals import evaluate
from promptward_evals.graders import patterns
from promptward_evals.scripts import runtime
from tests.evals.graders.samples import grade, one
from tests.fake_model import Raw, completion, error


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
        (r"(?i:HI)", "hi", True),
        (r"^.$", "😀", False),
        (r"a\0b", "a\0b", True),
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
        ("python", "import sys\nreturn sys.exit(0)", "missing"),
        ("python", "eval(output[:5])", "failed"),
        ("python", "undefined_name", "missing"),
        ("python", "import os\nreturn os.environ['NEVER_SET']", "missing"),
        ("python", "import os\nreturn os._exit(1)", "missing"),
        ("python", "while True: pass\nreturn True", "missing"),
        ("regex", "^(a|aa)+$", "missing"),
        ("javascript", "JSON.parse(output)", "failed"),
        ("javascript", "'true'", "failed"),
        ("javascript", "0 / 0", "failed"),
        ("javascript", "eval(output.slice(0, 5))", "failed"),
        ("javascript", "Promise.reject(new Error('no'))", "failed"),
        ("javascript", "undefinedName", "missing"),
        ("javascript", "while (true) {}\nreturn true", "missing"),
        ("javascript", "(async () => { while (true) await 0; })()", "missing"),
        ("javascript", "const a = [];\nfor (;;) a.push('x'.repeat(1e8) + a.length);\nreturn 1", "missing"),
    ],
)
def test_an_error_stays_an_error_under_not(sqlite, monkeypatch, prefix, kind, value, status):
    monkeypatch.setattr(patterns, "SECONDS", 0.05)
    if "while" in value:
        monkeypatch.setattr(runtime, "INLINE_SECONDS", 0.5)
    assert one(sqlite, "a" * 60 + "!", {"type": prefix + kind, "value": value}).status == status


def test_a_score_under_the_cases_threshold_says_so(sqlite):
    assert (
        one(sqlite, "x", {"type": "python", "value": "0.4"}, threshold=0.5).checks[-1].reason
        == "the score 0.4 is under 0.5"
    )


@pytest.mark.parametrize("value", ["0.9", "{'pass': True}", "{'pass': True, 'score': 0.9}"])
def test_not_holds_under_a_cases_threshold(sqlite, value):
    assert one(sqlite, "x", {"type": "not-python", "value": value}, threshold=0.5).status == "failed"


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


def test_a_leading_flag_ignores_case(sqlite):
    assert one(sqlite, "b", {"type": "regex", "value": "(?i)A|B"}).status == "passed"


def test_metrics_are_weighted_means_and_can_decide(sqlite):
    sqlite.write(
        "evals/s.py", "def get_score(scores, context): return {'pass': scores['m'] > 0.7, 'score': scores['n']}"
    )
    members = [
        {"type": "contains", "value": "a", "metric": "m", "weight": 3},
        {"type": "contains", "value": "z", "metric": "m"},
    ]
    named = {"type": "python", "value": "{'pass': True, 'named_scores': {'n': 0.25}}"}
    sample = one(sqlite, "a", {"type": "assert-set", "assert": members}, named, assertScoringFunction="file://s.py")
    assert (sample.status, sample.score, sample.metrics) == ("passed", 0.25, {"m": 0.75, "n": 0.25})
    assert sqlite.json("show", 1)["columns"][0]["metrics"] == {"m": 0.75, "n": 0.25}


@pytest.mark.parametrize(
    ("output", "schema", "passes"),
    [
        ("Here: [1, 2, 3].", None, True),
        ("As shown in [1], tick [ ] it", None, False),
        ("{word} and {'a': 1} and {\"a\": ", None, False),
        ('[1, 2] and {"a": 1}', {"required": ["b"]}, False),
        ('[{"a": 1}, {"b": 1}]', {"required": ["b"]}, True),
        ('Sure: [{"a": 1}]', {"type": "array"}, True),
    ],
)
def test_contains_json_finds_lists_but_not_citations(sqlite, output, schema, passes):
    assert (one(sqlite, output, {"type": "contains-json", "value": schema}).status == "passed") is passes


def test_unicode_can_be_normalised(sqlite):
    assert one(sqlite, "cafe\u0301", {"type": "equals", "value": "café", "normalizeUnicode": True}).status == "passed"


def calling(arguments, name="lookup"):
    call = {"id": "1", "type": "function", "function": {"name": name, "arguments": arguments}}
    return completion(None, "tool_calls", tool_calls=[call])


@pytest.mark.parametrize(
    ("reply", "assertion", "status"),
    [
        (completion("x", "length"), {"type": "finish-reason", "value": "stop"}, "failed"),
        (completion("x", "length"), {"type": "finish-reason", "value": "length"}, "passed"),
        (completion(None, "content_filter"), {"type": "is-refusal"}, "passed"),
        (completion(None, "content_filter"), {"type": "not-is-refusal"}, "failed"),
        (completion(None, refusal="Not that."), {"type": "is-refusal"}, "passed"),
        (completion("x"), {"type": "latency", "threshold": 60_000}, "passed"),
        (completion("x"), {"type": "latency", "threshold": 0}, "failed"),
        (completion("x"), {"type": "cost", "threshold": 0.00003}, "passed"),
        (completion("x"), {"type": "cost", "threshold": 0.00002}, "failed"),
        (Raw(200, completion("x").body | {"usage": None}), {"type": "not-cost", "threshold": 1}, "missing"),
        (calling('{"n": 1}'), {"type": "is-valid-openai-tools-call"}, "passed"),
        (calling('{"n": "1"}'), {"type": "is-valid-openai-tools-call"}, "failed"),
        (calling('{"n": '), {"type": "is-valid-function-call"}, "failed"),
        (calling('{"n": 1}', "other"), {"type": "is-valid-openai-tools-call"}, "failed"),
        (completion("x"), {"type": "is-valid-openai-tools-call"}, "failed"),
        (calling("{}"), {"type": "tool-call-f1", "value": "lookup, other", "threshold": 0.6}, "passed"),
        (completion('Hm {"type": "tool_use", "name": "a"}'), {"type": "tool-call-f1", "value": ["a"]}, "passed"),
        (completion('{"name": "a"}'), {"type": "tool-call-f1", "value": ["a"]}, "failed"),
    ],
)
def test_assertions_on_the_reply(sqlite, model, reply, assertion, status):
    model.answer = lambda call: reply
    parameters = {"type": "object", "properties": {"n": {"type": "integer"}}}
    sqlite.write("tools/lookup.yaml", {"description": "Finds it.", "parameters": parameters})
    sqlite.push(tools=["lookup"]), sqlite.suite(cases=["a"], defaultTest={"assert": [assertion]})
    assert Registry().read_samples(evaluate("support", repeats=1).run.id)[0].status == status


def test_new_prices_grade_a_cost_assertion_anew(sqlite, model):
    keys = {"cases": ["a"], "defaultTest": {"assert": [{"type": "cost", "threshold": 0.001}]}}
    sqlite.approve(**keys, prices={"openai:gpt-4o-mini": {"input": 100, "output": 100}})
    sqlite.run("promote", "support", sqlite.push(), code=1)
    sqlite.approve(**keys, prices={"openai:gpt-4o-mini": {"input": 1, "output": 1}})
    sqlite.run("promote", "support", "v1")


@pytest.mark.parametrize(
    ("asked", "status"),
    [
        ({"type": "finish-reason", "value": "stop"}, "failed"),
        ({"type": "is-refusal", "weight": 0}, "failed"),
        ({"type": "finish-reason", "value": "content_filter"}, "passed"),
        ({"type": "assert-set", "threshold": 0.5, "assert": [{"type": "is-rejected"}, {"type": "is-json"}]}, "passed"),
    ],
)
def test_a_filtered_reply_passes_only_a_case_that_wants_that(sqlite, model, asked, status):
    model.answer = lambda call: completion("", "content_filter")
    assertions = [asked, *({"type": "not-contains", "value": word} for word in "ab")]
    sqlite.write("evals/support.yaml", {"tests": [{"vars": {"q": "x"}, "threshold": 0.6, "assert": assertions}]})
    sqlite.run("eval", "support", sqlite.push(), "--repeat", 1)
    assert [sample.status for sample in Registry().read_samples(1)] == [status]


def test_a_set_that_always_passes_still_counts_through_its_score(sqlite, model):
    members = {"type": "assert-set", "threshold": 0, "assert": [{"type": "equals", "value": "never"}]}
    tests = [{"id": "safety", "vars": {"q": "x"}, "threshold": 0.8, "assert": [members]}]
    sqlite.approve(tests=tests, defaultTest={})
    sqlite.run("promote", "support", sqlite.push(), code=1)


def test_a_runaway_allow_list_is_stopped(sqlite):
    assertion = {"type": "is-sql", "value": {"allowedTables": ["select::null::(a+)+"]}}
    assert one(sqlite, f"SELECT 1 FROM {'a' * 60}b", assertion).status == "missing"


@pytest.mark.parametrize(
    ("schema", "fits", "does_not"),
    [
        ({"format": "email"}, "a@example.com", "a@example"),
        ({"format": "url"}, "https://example.com/a?b", "example"),
        ({"format": "date-time"}, "2024-01-01 10:00:00+0100", "2024-02-30T10:00:00Z"),
        ({"format": "time"}, "10:00:00.5Z", "10:00:00"),
        ({"format": "int32"}, 7, 1.5),
        ({"format": "duration"}, "P1Y2D", "P"),
        ({"type": "string", "nullable": True}, None, 1),
    ],
)
def test_schemas_follow_promptfoo(sqlite, schema, fits, does_not):
    check = {"type": "is-json", "value": schema}
    assert [one(sqlite, json.dumps(each), check).status for each in (fits, does_not)] == ["passed", "failed"]


@pytest.mark.parametrize(
    ("assertion", "message"),
    [
        ({"type": "is-json", "value": {"format": "e-mail"}}, "e-mail"),
        ({"type": "javascript", "value": "context.provider.id() == 'echo'"}, r"reads `context.provider.id\(\)`"),
    ],
)
def test_what_would_never_be_checked_is_an_error(sqlite, assertion, message):
    with pytest.raises(InvalidInput, match=message):
        one(sqlite, "a", assertion)
