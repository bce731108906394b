import json
from pathlib import Path

import pytest

from tests.fake_model import completion

RECORDED = Path(__file__).parents[2] / "data/promptfoo-verdicts.jsonl"


def contains(value, **keys):
    return {"type": "contains", "value": value, **keys}


def test_verdicts_and_scores_agree_with_promptfoos(sqlite):
    recorded = [json.loads(line) for line in RECORDED.read_text().splitlines()]
    tests = [{"description": row["id"], **row["test"]} for row in recorded]
    sqlite.write("c.json", json.dumps({"prompts": ["{{output}}"], "providers": ["echo"], "tests": tests}))
    rows = sqlite.rows("-c", "c.json", code=100)
    ours = {row["testCase"]["description"]: (row["success"], pytest.approx(row["score"], abs=1e-9)) for row in rows}
    assert {row["id"]: (row["pass"], row["score"]) for row in recorded} == ours


def test_every_source_of_prompts(sqlite):
    sqlite.write("c/p/two.txt", "\ufeffOne {{q}}\r\n --- \r\n\r\nTwo {{q}}\r\n---\r\n")
    sqlite.write("c/p/a.md", "# {{q}}\n---\nwhole\n")
    sqlite.write("c/p/b.md", "b")
    sqlite.write("c/system.txt", "Be {{q}}\n")
    sqlite.write("c/chat.yaml", [{"role": "system", "content": "file://system.txt"}])
    sqlite.write("c/lines.jsonl", '"l1"\n\n[{"role": "user", "content": "l2"}]\n')
    sqlite.write("c/rows.csv", 'Our prompts;\nPrompt;Label\n"r; {{q}}";first\n;\n')
    sqlite.write("c/f.py", "def make(context): return {'prompt': '{{q}} for ' + context['provider']['id']}")
    sqlite.write("c/whole.py", "import json, sys; print(json.loads(sys.argv[1])['vars']['q'] * 2)")
    prompts = ["Write to example.com", "Explain Node.js", "file://p/two.txt", "p/*.md", {"id": "file://chat.yaml"}]
    prompts += ["lines.jsonl", "rows.csv", "file://f.py:make", "whole.py"]
    sqlite.write("c/c.yaml", {"prompts": prompts, "providers": "echo", "tests": [{"vars": {"q": 'a"'}}]})
    assert sqlite.outputs("-c", "c/c.yaml") == [
        "Write to example.com",
        "Explain Node.js",
        'One a"',
        'Two a"',
        '# a"\n---\nwhole\n',
        "b",
        json.dumps([{"role": "system", "content": 'Be a"\n'}], indent=2),
        '"l1"',
        json.dumps([{"role": "user", "content": "l2"}], indent=2),
        'r; a"',
        'a" for echo',
        'a"a"',
    ]
    assert sqlite.json("show", 1)["cases"][0]["options"]["prompts"] == {"11": 'a" for echo', "12": 'a"a"'}


def test_every_source_of_tests(sqlite):
    sqlite.write("t/a.yaml", [{"vars": "vars.yml"}])
    sqlite.write("t/vars.yml", {"q": "yaml"})
    sqlite.write("t/b.yaml", {"vars": {"q": "alone"}})
    sqlite.write("t.jsonl", '{"vars": {"q": "jsonl"}}')
    sqlite.write("t.csv", "Q;__prefix;__suffix;__metadata:k[];__metric;__expected\n007;<;>;a\\,b, c;m;contains: 007\n")
    sqlite.write("gen.py", "def make(config): return [{'vars': {'q': config['word']}}]")
    sqlite.config(tests=["t/*.yaml", "file://t.jsonl", "t.csv", {"path": "gen.py:make", "config": {"word": "made"}}])
    rows = sqlite.rows()
    assert [row["response"]["output"] for row in rows] == ["yaml", "alone", "jsonl", "<007>", "made"]
    assert (rows[3]["metadata"], rows[3]["namedScores"]) == ({"k": ["a,b", "c"]}, {"m": 1})


def test_vars_expand_load_and_refer_to_each_other(sqlite, monkeypatch):
    monkeypatch.setenv("PLACE", "Oslo")
    sqlite.write("d/1.txt", "one\n"), sqlite.write("d/2.txt", "two"), sqlite.write("o.yaml", {"a": [1]})
    sqlite.write("i.png", b"\x89PNG")
    sqlite.write("v.py", "def get_var(name, prompt, vars): return {'output': f'{name}:{prompt}:{vars[\"x\"]} '}")
    values = [["a", "b"], "file://d/*.txt", "file://o.yaml", "file://i.png", [1, 2], "file://v.py", "end\n"]
    values += ["{{ y | upper }}", "{{ env.PLACE }}", "{{ x }} {{ unknown }}", "{% broken {{"]
    sqlite.config(tests=[{"vars": {"q": each, "y": "<{{x}}>", "x": "x"}} for each in values])
    assert sqlite.outputs() == [
        *("a", "b", "one", "two", '{"a":[1]}', "data:image/png;base64,iVBORw==", "1,2", "q:{{ q }}:x", "end"),
        *("<X>", "Oslo", "x {{ unknown }}", "{% broken {{"),
    ]


def test_defaults_scenarios_and_references_merge(sqlite):
    sqlite.write("shared.yaml", {"checks": {"b": contains("b")}})
    sqlite.write("default.yaml", {"vars": {"a": "d", "b": "d", "c": "d"}, "assert": [contains(",")]})
    scenario = {
        "config": [
            {"vars": {"b": "b1", "c": "no"}, "assert": [{"$ref": "shared.yaml#/checks/b"}]},
            {"vars": {"b": "2"}},
        ],
        "tests": [{"vars": {"c": "t"}, "assert": [{"$ref": "#/templates/t", "weight": 2}]}],
    }
    keys = {"templates": {"t": contains("{{c}}")}, "defaultTest": "file://default.yaml", "scenarios": [scenario]}
    sqlite.config(["{{a}},{{b}},{{c}}"], **keys, tests=[{"options": {"transformVars": "{c: vars.a + '!'}"}}])
    rows = sqlite.rows("--var", "a=given")
    assert [row["response"]["output"] for row in rows] == ["given,d,given!", "given,b1,t", "given,2,t"]
    assert rows[1]["testCase"]["assert"] == [contains(","), contains("b"), contains("t", weight=2)]


def test_a_schemas_own_references_are_left_alone(sqlite):
    schema = {"definitions": {"n": {"type": "integer"}}, "items": {"$ref": "#/definitions/n"}}
    sqlite.config(
        tests=[{"vars": {"q": q}, "assert": [{"type": "is-json", "value": schema}]} for q in ("[1]", '["a"]')]
    )
    assert [row["success"] for row in sqlite.rows(code=100)] == [True, False]


def test_cells_can_be_left_out_repeated_or_given(sqlite):
    prompts = [{"raw": "A", "label": "short:a"}, {"raw": "B", "label": "long"}]
    providers = [
        {"id": "echo", "label": "one", "prompts": ["short"]},
        {"echo": {"label": "two", "transform": "output + 2"}},
    ]
    tests = [
        {"providers": ["one"], "options": {"repeat": 2}},
        {"prompts": ["lo*"], "providerOutput": "given"},
        {"prompts": ["long"], "provider": {"id": "echo", "transform": "'own'"}},
    ]
    sqlite.config(prompts, providers, tests=tests)
    cells = [(row["testIdx"], row["promptIdx"], row["response"]["output"]) for row in sqlite.rows()]
    assert cells == [(0, 0, "A"), (1, 0, "A"), (2, 2, "given2"), (3, 2, "own")]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["-n", 2], "ab"),
        (["--filter-pattern", "^(b|d)$"], "bd"),
        (["--filter-metadata", "kind=odd,none"], "bd"),
        (["--filter-range", "1:3"], "bc"),
        (["--filter-failing", "earlier.json"], "bd"),
        (["--filter-failing-only", 1, "--filter-range", ":2"], "b"),
        (["--case", "c"], "c"),
        (["--tag", "build=7", "--no-table", "--no-progress-bar", "--no-share", "--grader", "openai:x"], "abcd"),
        (["-p", "{{q}}!", "-r", "echo", "-t", "other.csv"], "z!"),
    ],
)
def test_filters_and_replacements(sqlite, flags, expected):
    tests = [{"description": q, "vars": {"q": q}, "metadata": {"kind": ["odd"] if q in "bd" else 1}} for q in "abcd"]
    sqlite.config(tests=tests, defaultTest={"assert": [{"type": "regex", "value": "[acz]"}]})
    sqlite.write("other.csv", "q\nz\n")
    sqlite.run("eval", "-o", "earlier.json", code=100)
    assert "".join(sqlite.outputs(*flags, code=100 if "b" in expected else 0)) == expected


def test_a_sample_is_repeatable_with_a_seed(sqlite):
    sqlite.config(tests=[{"vars": {"q": str(q)}} for q in range(50)])
    first, second = (sqlite.outputs("--filter-sample", 5, "--filter-sample-seed", 1) for _ in range(2))
    assert (first, len(set(first))) == (second, 5)


@pytest.mark.parametrize(
    ("variables", "code"),
    [
        ({}, 100),
        ({"PROMPTFOO_PASS_RATE_THRESHOLD": "75"}, 0),
        ({"PROMPTFOO_PASS_RATE_THRESHOLD": "75.1"}, 100),
        ({"PROMPTFOO_PASS_RATE_THRESHOLD": "most"}, 2),
        ({"PROMPTFOO_FAILED_TEST_EXIT_CODE": "7"}, 7),
    ],
)
def test_the_exit_code(sqlite, variables, code):
    sqlite.config(tests=[{"vars": {"q": ["a", "a!", "aa", "b"]}, "assert": [contains("a")]}])
    sqlite.write("ci.env", "".join(f"{name}={value}\n" for name, value in variables.items()))
    assert ("3 passed, 1 failed" in sqlite.run("eval", "--env-file", "ci.env", code=code).out) is (code != 2)


def test_the_configs_own_options_apply_under_the_flags(sqlite):
    sqlite.write(".env", "WORD=dotenv\n")
    keys = {"evaluateOptions": {"repeat": 2}, "commandLineOptions": {"var": {"q": "v"}}, "outputPath": "out/a.jsonl"}
    sqlite.config(["{{q}} {{env.WORD}} {{env.OWN}}"], env={"OWN": 1}, **keys)
    sqlite.run("eval")
    assert len((sqlite.root / "out/a.jsonl").read_text().splitlines()) == 2
    assert sqlite.outputs("--repeat", 1) == ["v dotenv 1"]


def test_nothing_is_stored_with_no_write(sqlite):
    sqlite.config()
    assert len(sqlite.rows("--no-write")) == 1
    assert not (sqlite.root / ".prompts").exists()


@pytest.mark.parametrize(
    ("tests", "warning", "output"),
    [
        ("- vars: {q: 007}", "c.yaml:4: tests[0].vars.q: a number with a leading 0", "007"),
        ("- vars: {q: 19.90}", "YAML reads 19.90 as the number 19.9", "19.9"),
        ("- vars: {q: Hello, you}", "c.yaml:4: 'you' reads as a key", "Hello"),
        ("- vars: {qq: a}", "the variable q is not set, so it is empty. Did you mean 'qq'?", ""),
        ("- vars: {q: {a: 1}}", "Write `| dump`", "[object Object]"),
        ("- {vars: {q: a}, asserts: []}", "Did you mean 'assert'?", "a"),
        ("- {vars: {q: a}, assert: [{type: not-regex, value: /a/}]}", "slashes", "a"),
        ("- {vars: {q: a}, assert: [{type: contains, value: a, threshold: 1}]}", "has no meaning", "a"),
    ],
)
def test_a_likely_mistake_runs_with_a_warning(sqlite, tests, warning, output):
    sqlite.write("c.yaml", f"prompts: ['{{{{q}}}}']\nproviders: [echo]\ntests:\n{tests}\n")
    assert sqlite.outputs("-c", "c.yaml") == [output]
    assert warning in sqlite.last.err


@pytest.mark.parametrize("prefix", ["", "not-"])
@pytest.mark.parametrize(
    ("kind", "value"),
    [("regex", "(?i)a"), ("javascript", "output.("), ("javascript", "nothing"), ("python", "nothing")],
)
def test_a_faulty_assertion_fails_as_in_promptfoo(sqlite, prefix, kind, value):
    sqlite.config(["a"], tests=[{"assert": [{"type": prefix + kind, "value": value}]}])
    assert sqlite.rows(code=100)[0]["failureReason"] == 1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"prompts": ["a\n{# open"]}, "prompts[0]: line 2"),
        ({"prompts": ["file://bad.txt"]}, "bad.txt:4"),
        ({"prompts": ["{{ q.upper() }}"]}, "for the case"),
        ({"prompts": ["{{ _conversation }}"]}, "_conversation is not supported"),
        ({"prompts": ["absent.txt"]}, "absent.txt cannot be read"),
        ({"prompts": ["file://p/*.txt"]}, "no file matches"),
        ({"prompts": ['[{"role": "user", "content": {{ q }}}]']}, "not valid JSON"),
        ({"prompts": []}, "holds no prompt"),
        ({"prompts": ["system: a\nuser: b"], "providers": ["anthropic:claude-x"]}, "start with a role"),
        ({"providers": ["openai:m", "bedrock:x"]}, "providers[1]: the provider 'bedrock' is not supported"),
        ({"providers": ["openai:m", "exec:absent-program"]}, "not an executable"),
        ({"providers": ["openai:m", "file://broken.py"]}, "cannot be loaded"),
        ({"providers": [{"id": "http://127.0.0.1:1", "config": {"auth": {}}}]}, "config.auth: is not supported"),
        ({"providers": [{"id": "openai:m", "prompts": ["nope"]}]}, "nothing is called 'nope'"),
        ({"extensions": ["file://hooks.py:run"]}, "extensions: is not supported"),
        ({"evaluateOptions": {"repeat": 0}}, "evaluateOptions.repeat: should be a whole number"),
        ({"defaultTest": {"options": {"storeOutputAs": "x"}}}, "storeOutputAs: is not supported"),
        ({"defaultTest": {"options": {"transform": "output.("}}}, "not valid JavaScript"),
        (
            {"tests": [{}, {"assert": [{"type": "select-best", "value": "x"}]}]},
            "tests[1].assert[0].type: the assertion",
        ),
        ({"tests": [{"assert": [{"type": "webhook"}]}]}, "'webhook' is not supported"),
        ({"tests": [{"assert": [contains("")]}]}, "is empty"),
        ({"tests": [{"assert": [{"$ref": "#/absent"}]}]}, "points at nothing"),
        ({"tests": [{"vars": {"q": "file://a.pdf"}}]}, ".pdf files are not supported"),
        ({"tests": "https://docs.google.com/spreadsheets/d/x"}, "from the network"),
        ({"tests": "titled.csv"}, "remove any title"),
        ({"a": {"$ref": "#/b"}, "b": [{"$ref": "#/a"}]}, "in a circle"),
        ({"outputPath": "results.pdf"}, "should end in one of"),
        ({"outputPath": "titled.csv", "tests": "titled.csv", "prompts": ["a"]}, "would overwrite"),
    ],
)
def test_what_cannot_run_is_named_before_any_call(sqlite, model, keys, message):
    sqlite.write("bad.txt", "fine\n---\nalso fine\n{% include 'x' %}")
    sqlite.write("broken.py", "import absent_module\ndef call_api(a, b, c): pass")
    sqlite.write("titled.csv", "Cases\nq\nhello\n")
    sqlite.config(**{"providers": ["openai:m"], "tests": [{"vars": {"q": "a"}}]} | keys)
    assert message in sqlite.run("eval", code=2).err
    assert (model.calls, (sqlite.root / ".prompts").exists()) == ([], False)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--filter-pattern", "zzz"], "Nothing matches"),
        (["--filter-metadata", "a=b"], "No case matches"),
        (["--filter-providers", "("], "not a valid pattern"),
        (["-c", "a.yaml", "b.yaml"], "Several configs"),
        (["-c", "a.js"], "YAML or JSON"),
        (["--var", "x"], "NAME=VALUE"),
        (["support", "--no-cache"], "is for a promptfoo config"),
    ],
)
def test_bad_flags(sqlite, words, message):
    sqlite.config()
    assert message in sqlite.run("eval", *words, code=2).err


@pytest.mark.parametrize("name", ["chat.json", "chat.yaml"])
def test_a_chat_file_in_a_fence_is_not_sent_as_text(sqlite, name):
    sqlite.write(name, '```\n[{"role": "user", "content": "{{ q }}"}]\n```')
    sqlite.config(prompts=[f"file://{name}"])
    assert "not valid" in sqlite.run("eval", code=2).err


def test_a_chat_file_gets_its_files_and_vars_as_written(sqlite, model, monkeypatch):
    monkeypatch.setenv("HEAT", "0.5")
    sqlite.write("system.txt", "Be brief.\n")
    sqlite.write(
        "chat.yaml", [{"role": "system", "content": "file://system.txt"}, {"role": "user", "content": "{{q}}"}]
    )
    provider = {"id": "openai:m", "config": {"temperature": "{{ env.HEAT }}"}}
    sqlite.config(["file://chat.yaml"], [provider], tests=[{"vars": {"q": "{{n}} {# kept #}", "n": 1}}])
    sqlite.rows()
    [call] = model.calls
    assert (call.system, call.case, call.body["temperature"]) == ("Be brief.\n", "1 {# kept #}", 0.5)


def test_a_call_is_checked_against_legacy_functions(sqlite, model):
    model.answer = lambda call: completion(None, function_call={"name": "w", "arguments": call.case})
    provider = {"id": "openai:m", "config": {"functions": [{"name": "w", "parameters": {"required": ["city"]}}]}}
    check = {"assert": [{"type": "is-valid-openai-function-call"}]}
    sqlite.config(providers=[provider], defaultTest=check, tests=[{"vars": {"q": ['{"city": 1}', "{}"]}}])
    assert [row["success"] for row in sqlite.rows(code=100)] == [True, False]


@pytest.mark.parametrize(
    ("test", "message"), [({"question": "a"}, "under `vars`"), ({"vars": {"q": "package:mine:v"}}, "not supported")]
)
def test_a_test_that_would_run_on_nothing_is_an_error(sqlite, test, message):
    sqlite.config(tests=[test])
    assert message in sqlite.run("eval", code=2).err


def test_a_providers_transform_is_checked_like_a_tests(sqlite):
    sqlite.config(["a"], [{"id": "echo", "transform": "output + context.prompt.label"}])
    assert "reads `context.prompt.label`" in sqlite.run("eval", code=2).err
