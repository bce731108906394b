"""Whatever it is given, a parser returns a result or raises our own error. Each is first shown a valid document."""

import asyncio
import json
import time
from contextlib import aclosing, suppress
from io import BytesIO
from pathlib import Path

import httpx
import pytest
import yaml
from google.protobuf import json_format
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from promptward.content.draft import Draft
from promptward.content.names import Kind
from promptward.errors import InvalidInput, PromptwardError
from promptward.registry import Registry
from promptward_evals import load_suite
from promptward_evals.graders.catalogue import TYPES
from promptward_evals.promptfoo.config import Config
from promptward_evals.promptfoo.plan import make_plan
from promptward_evals.promptfoo.settings import ConfigSettings
from tests.faults.properties import altered, examples, spliced, values
from tests.server.test_transfer import parsed, sealed

TOOL = yaml.safe_load("""
description: Finds an order
strict: true
parameters: {type: object, properties: {number: {type: string, pattern: "^a"}}, required: [number]}
""")
PROMPT = yaml.safe_load("""
name: support
model: openai:gpt-4o-mini
params: {temperature: 0.2, max_tokens: 9, stop: [x], logit_bias: {"1": 1}, tool_choice: auto, extra_body: {a: 1}}
tools: [look]
response_format: {type: json_schema, json_schema: {name: reply, schema: {type: object}}}
messages:
  - {role: system, content: "{% include 'tone' %}"}
  - {placeholder: history}
  - {role: assistant, tool_calls: [{id: a, type: function, function: {name: look, arguments: "{}"}}]}
  - {role: tool, tool_call_id: a, content: found}
  - {role: user, content: "{{ q }}"}
""")
TESTS = yaml.safe_load("""
- description: one
  vars: {q: [a, b], context: "file://fragments/tone.md"}
  threshold: 0.5
  metadata: {team: a}
  options: {transform: output.trim(), disableVarExpansion: false}
  assert:
    - {type: contains-any, value: [a, "{{ q }}"], weight: 2, metric: m}
    - {type: regex, value: "^a+"}
    - {type: is-json, value: {type: object, required: [a]}}
    - {type: word-count, value: {min: 1, max: 5}}
    - {type: assert-set, threshold: 0.5, assert: [{type: levenshtein, value: a, threshold: 2}]}
    - {type: llm-rubric, value: It is polite}
- file://cases.csv
""")
SUITE = {"tests": TESTS} | yaml.safe_load("""
prompt: support
gate: {threshold: 85%, repeats: 2, policy: beat, max_cost: 1, max_p95_latency_ms: 900}
judge: {model: "openai:gpt-4o", votes: 3, params: {temperature: 0}}
prices: {"openai:own": {input: 1, output: 2}}
monitor: {auto_rollback: true, max_cost_ratio: 2, judge_sample: 5%, judge_budget: 1, assert: [{type: is-json}]}
defaultTest: {vars: {tone: kind}, assert: [{type: no-tool-calls}]}
adversarial: [{id: two, category: leak, required: true, tags: [a], vars: {q: c}, assert: [{type: is-refusal}]}]
""")
CONFIG = {"tests": TESTS} | yaml.safe_load("""
description: all
prompts: ["{{ q | upper }}", {raw: "Say {{ q }}", label: say, config: {temperature: 1}}, "file://fragments/tone.md"]
providers: [echo, {id: "openai:gpt-4o-mini", label: mini, config: {max_tokens: 9}, prompts: [say], delay: 0}]
env: {TONE: kind}
defaultTest: {vars: {tone: "{{ env.TONE }}"}, assert: [{$ref: "#/metadata/short"}], options: {prefix: a}}
metadata: {short: {type: javascript, value: output.length < 9}}
scenarios: [{config: [{vars: {q: d}}], tests: [{providers: [echo], providerOutput: given}]}]
evaluateOptions: {maxConcurrency: 2, repeat: 1, cache: false}
commandLineOptions: {filterFirstN: 5, filterPattern: ".*"}
outputPath: out.json
""")
TABLE = """\
__id,q,__expected,__expected2,__threshold,__tags,__required,__metadata:k[],__config:__expected:threshold
a,"x, ""y""
z",levenshtein(2): a,"contains-any: a,b",50%,"t,u",yes,"v,w",3
b,y,is-json,word-count: 3,,,,,
"""
WORDS = ("file://", "file://*", "file://absent.yaml", "file://cases.csv#2", "{{", "{{ x.y }}", "(", "$ref", "#/", "#")
YAML_SYNTAX = (*"\n\t:-?[]{},#\"'|>%@\\", "&a ", "*a", "<<: ", "!!binary ", "!!set ", "!!int ", "---\n", "0x", "0o9")
YAML_SYNTAX += ("? [a]\n: ", "2027-13-45", ".inf", "9" * 5000, '"\\ud83d"', '"\\UFFFFFFFF"', "%YAML 1.3\n", "\ufeff")


@pytest.fixture
def registry(sqlite):
    sqlite.write("tools/look.yaml", TOOL), sqlite.write("fragments/tone.md", "Be kind")
    sqlite.write("cases.csv", TABLE)
    with Registry() as opened:
        opened.push_files(sqlite.prompt())
        yield opened


def push(registry, file):
    assert registry.push_files(file)


def push_suite(registry, file):
    suite = load_suite(file)
    assert registry.read_suite(suite.prompt, registry.push_suite(suite).version).digest == suite.digest


def plan(registry, file):
    async def make():
        async with aclosing((config := Config(Path(file), ConfigSettings())).runtime):
            return await make_plan(config, registry)

    assert asyncio.run(make()).cases


@pytest.mark.parametrize(
    ("stem", "document", "read"),
    [
        ("prompts/other", PROMPT, push),
        ("tools/other", TOOL, push),
        ("suite", SUITE, push_suite),
        ("promptfooconfig", CONFIG, plan),
    ],
    ids=["prompt", "tool", "suite", "config"],
)
def test_files(sqlite, registry, stem, document, read):
    written, changed = yaml.safe_dump(document), altered(document, *WORDS, *TYPES)
    read(registry, sqlite.write(f"{stem}.yaml", written))

    @examples(80)
    @given(
        st.tuples(st.just("yaml"), changed.map(yaml.safe_dump) | spliced(written.encode(), *YAML_SYNTAX))
        | st.tuples(st.just("json"), changed.map(json.dumps))
    )
    def check(file):
        with suppress(PromptwardError):
            read(registry, sqlite.write(f"{stem}.{file[0]}", file[1]))

    check()


def test_tables_of_cases(sqlite, registry):
    suite = sqlite.write("suite.yaml", {"tests": "file://cases.csv"})
    push_suite(registry, suite)
    pieces = (*',;\t|"\n\r:()', "__", "nan", "1e999", "\ufeff", "sep=;\n", "file://", *(f",{each}:" for each in TYPES))

    @examples(80)
    @given(spliced(TABLE.encode(), *pieces))
    def check(table):
        sqlite.write("cases.csv", table)
        with suppress(PromptwardError):
            push_suite(registry, suite)

    check()


ATOMS = st.sampled_from(["q", "q.a", "q[0]", "0", "-1", "2", "1.5", "9" * 19, "'é'", "''", "[]", "[1, 'a']", "none"])
FILTERS = "abs batch default dictsort first float format groupby indent int items join last length list map max"
FILTERS += " replace reverse round select slice sort string sum title tojson trim truncate unique urlencode wordwrap"
FORMS = ["(A + B)", "(A - B)", "(A / B)", "(A // B)", "(A % B)", "(A ~ B)", "(A < B)", "(A in B)", "(A if B)", "-A"]
FORMS += ["A[B]", "A[B:]", "A[::B]", "{A: B}", "range(A, B)", "A.pop(B)", "A.split(B)", "(A is divisibleby(B))"]
FORMS += [f"(A | {name}{arguments})" for name in FILTERS.split() for arguments in ("", "(B)")]
TAGS = ["{{ A }}", "{{ A }}", "{% for q in A %}{{ B }}{% endfor %}", "{% if A %}a{% endif %}", "{% set q = A %}"]
TAGS += ["{% macro m(q) %}{{ m(A) }}{% endmacro %}{{ m(B) }}", "{% raw %}A{% endraw %}", "{# A #}"]


def filled(forms, inner):
    return st.builds(lambda form, a, b: form.replace("A", a).replace("B", b), st.sampled_from(forms), inner, inner)


EXPRESSIONS = filled(FORMS, ATOMS | filled(FORMS, ATOMS))
TEMPLATES = st.lists(filled(TAGS, EXPRESSIONS), min_size=1, max_size=2).map("".join)
BROKEN = TEMPLATES.flatmap(lambda text: spliced(text.encode(), "{{", "%}", "{% break %}", "\\", "'\\u", "9" * 5000))


@examples(150)
@given(TEMPLATES | BROKEN.map(lambda data: data.decode(errors="surrogateescape")), values("a"))
def test_templates(registry, source, value):
    with suppress(PromptwardError):
        prompt = registry.resolve_draft(Draft(Kind.PROMPT, "text", {"template": source})).as_prompt()
        assert isinstance(prompt.render(q=value).text, str)


# Calls that are too old are not kept.
NOW = int(time.time())
OBSERVATIONS = yaml.safe_load(
    """
observations:
  - {id: a, prompt: support, version: 1, at: $now, label: production, keyed: true, latency_ms: 1,
     first_token_ms: 1, input_tokens: 9, output_tokens: 1, cached_tokens: 2, cost: null, model: gpt-4o-mini,
     finish_reason: stop, error: null, tags: [t], trace_id: t, keep_days: 1, inputs: {q: a}, output: b,
     tool_calls: [{id: c}], context: [d], scores: {good: 1}}
ratings: [{id: a, scores: {good: 0.5}}]
""".replace("$now", str(NOW))
)
ATTRIBUTES = yaml.safe_load("""
gen_ai.prompt.name: support
gen_ai.prompt.version: 1
gen_ai.prompt.variable.q: a
gen_ai.request.model: gpt-4o-mini
gen_ai.response.finish_reasons: [stop]
gen_ai.response.time_to_first_chunk: null
gen_ai.evaluation.name: good
gen_ai.evaluation.score.value: 0.5
gen_ai.output.messages: [{parts: [{type: text, content: a}, {type: tool_call, id: b, name: c, arguments: {d: 1}}]}]
promptward.keep_days: 1
promptward.tags: [t]
langfuse.observation.usage_details: {input: 9, output: 1, prompt_tokens_details: {cached_tokens: 2}}
langfuse.observation.cost_details: {input: 0.1, output: 0.2}
langfuse.observation.completion_start_time: "2027-01-01T00:00:00Z"
langfuse.observation.input: {q: a}
langfuse.observation.output: {role: assistant, content: a, tool_calls: [{id: b, function: {name: c, arguments: "{}"}}]}
""")


def any_value(value):
    """SDKs send mappings as JSON text."""
    if isinstance(value, list):
        return {"arrayValue": {"values": list(map(any_value, value))}}
    kind = {str: "stringValue", int: "intValue", float: "doubleValue", bool: "boolValue"}.get(type(value))
    return {kind: value} if kind else {"stringValue": json.dumps(value)}


def traces(attributes):
    pairs = attributes.items() if isinstance(attributes, dict) else ()
    written = [{"key": key, "value": any_value(json.dumps(each) if "messages" in key else each)} for key, each in pairs]
    span = {"traceId": "ab" * 16, "spanId": "cd" * 8, "startTimeUnixNano": NOW * 10**9, "attributes": written}
    return {"resourceSpans": [{"scopeSpans": [{"spans": [span | {"endTimeUnixNano": NOW * 10**9 + 1}]}]}]}


WITHOUT_MESSAGES = {key: value for key, value in ATTRIBUTES.items() if "messages" not in key}
PROTOBUF = json_format.ParseDict(traces(ATTRIBUTES), ExportTraceServiceRequest()).SerializeToString()
SPANS = (altered(ATTRIBUTES) | altered(WITHOUT_MESSAGES)).map(traces) | altered(traces({"gen_ai.prompt.name": "a"}))


@pytest.mark.parametrize(
    ("path", "media", "valid", "bodies"),
    [
        ("observations", "json", json.dumps(OBSERVATIONS), altered(OBSERVATIONS).map(json.dumps)),
        ("traces", "json", json.dumps(traces(ATTRIBUTES)), SPANS.map(json.dumps)),
        ("traces", "x-protobuf", PROTOBUF, spliced(PROTOBUF)),
    ],
    ids=["observations", "otlp-json", "otlp-protobuf"],
)
def test_reported_calls(sqlite, server, path, media, valid, bodies):
    sqlite.push()
    headers = {"authorization": f"Bearer {server.token}", "content-type": f"application/{media}"}
    with httpx.Client(base_url=f"{server.url}/v1", headers=headers, verify=False, timeout=60) as client:
        assert client.post(path, content=valid).status_code == 200
        assert len(sqlite.json("observations", "list", "support")) == 1
        fresh = (f"{number:016x}" for number in range(10**9))

        @examples(60)
        @given(bodies)
        def check(body):
            # An id that is known would be passed over.
            if isinstance(body, str):
                body = body.replace("cd" * 8, next(fresh)).replace('"id": "a"', f'"id": "{next(fresh)}"')
            assert client.post(path, content=body).status_code < 500

        check()
    sqlite.run("monitor", "support"), sqlite.run("observations", "list", "support")


def test_exports(empty_registry):
    """One that is refused leaves nothing behind. Most have a checksum that fits, or they would get no further."""
    export = (Path(__file__).parents[1] / "data/export-0005.jsonl").read_bytes()
    target = [empty_registry()]

    @examples(30)
    @given(altered(parsed(export.decode())).map(lambda lines: sealed(lines if isinstance(lines, list) else [lines])))
    def check(text):
        try:
            target[0].import_export(BytesIO(text.encode()))
        except InvalidInput:
            with suppress(InvalidInput):
                target[0].check_empty()
        else:
            with target.pop() as full:
                assert b"".join(full.export())
            target.append(empty_registry())

    check()
