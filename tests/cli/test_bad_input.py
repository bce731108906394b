"""Each gets one message and exit 2, before any model call, with nothing written."""

import pytest

from promptward import limits

SHORT = {"ids": lambda value: str(value)[:30]}


def refused(project, *words):
    result = project.run(*words, code=2)
    assert (result.out, result.err.count("\n")) == ("", 1), result
    return result.err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("template: [a", "p.yaml:2: not valid YAML"),
        ("", "should be a mapping"),
        ("template: x\nmodle: echo", "p.yaml:2: modle: unknown key 'modle'. Did you mean 'model'?"),
        (
            "template: x\nparams:\n  temprature: 1",
            "p.yaml:3: params.temprature: unknown key 'temprature'. Did you mean 'temperature'?",
        ),
        ("messages:\n- role: user\n  content: a\n- role: user\n  contnet: b", "p.yaml:5: messages[1].contnet"),
        ("messages: [{role: robot, content: a}]", "'system', 'developer', 'user'"),
        ("messages: [{role: user, content: 5}]", "put it in quotes"),
        ("template: x\ntemperature: 1", "It goes under `params`"),
        ("model: echo\ndescription: x\nmessage: hi", "unknown key 'description'"),
        ("template: file://x.txt", "fragments/"),
        ("template: '{{ q | truncate(20) }}'", "truncate(length=20)"),
        ("description: x\nparameters: {number: {type: string}}", "type: object"),
        ("model: echo", "either messages or a template"),
        ("template: x\nname: ../up", "not a valid name"),
        ('template: |\n  one\n  {{ "some": "thing" }}', "p.yaml:3: template: line 2 of the template"),
        ('template: \'{{ "some": "thing" }}\'', "{% raw %}"),
        ("template: 'a {# b'", "line 1 of the template"),
        ("template: '{% if a %}{{ a | shout }}{% endif %}'", "no filter 'shout'"),
        ("template: '{% if a %}{{ lipsum() }}{% endif %}'", "no function 'lipsum'"),
        ("template: '{% include name %}'", 'only as {% include "name" %}'),
        ("template: '{% include \"nowhere\" %}'", "no fragment 'nowhere'"),
        ("template: '{% include \"../../secret\" %}'", "not a valid name"),
        ("template: '{% include \"loop\" %}'", "circle"),
        ("template: x\ntools: [lookup@v3]", "p.yaml:2: tools[0]"),
        ("template: x\ntools: [brokn]", "Did you mean 'broken'?"),
        ("template: x\ntools: [broken]", "tools/broken.yaml:2: parameters: is not a valid JSON Schema"),
        ("template: x\nresponse_format: {type: yaml}", "json_object"),
        ("template: x\nmodel: gpt-4o", "not a built-in provider"),
        ("template: x\nmodel: 'exec:ls'", "not a built-in provider"),
        ("template: x\nparams: {base_url: 'http://127.0.0.1'}", "unknown key 'base_url'"),
        ("template: x\nparams: {extra_headers: {a: b}}", "unknown key 'extra_headers'"),
        ("template: x\nparams: {extra_body: {api_base: x}}", "come from the environment"),
        ("tests: []", "prompts suite approve"),
        ("template: '{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}'", "too much work"),
        ("template: '{{ 1" + "+1" * 5000 + " }}'", "nested more than"),
        ("template: '{{ a" + "~a" * 5000 + " }}'", "nested more than"),
        ("template: '{{ 1" + "+1" * 100_000 + " }}'", "a tag is longer"),
        ("template: '{{ " + "(" * 3000 + "1" + ")" * 3000 + " }}'", "nested more than"),
        ("template: '" + "{{a}}" * 10_001 + "'", "10,000 tags"),
        ("template: " + "a" * 1_000_001, "1,000,000 characters"),
    ],
    **SHORT,
)
def test_a_bad_prompt_file(sqlite, text, message):
    sqlite.write("fragments/loop.md", '{% include "loop" %}')
    sqlite.write("tools/broken.yaml", "description: x\nparameters: {type: objet}")
    assert message in refused(sqlite, "push", sqlite.write("prompts/p.yaml", text))
    assert not (sqlite.root / ".prompts").exists()


def test_fragments_that_multiply_are_refused(sqlite):
    sqlite.write("fragments/f0.md", "x" * 1000)
    for level in range(1, 12):
        sqlite.write(f"fragments/f{level}.md", f'{{% include "f{level - 1}" %}}' * 10)
    assert "1,000,000 characters" in refused(sqlite, "push", "fragments/f11.md")


def test_files_that_would_be_stored_as_something_else(sqlite):
    assert "front matter" in refused(sqlite, "push", sqlite.write("p.md", "---\ntitle: x\nmodel: echo\n---\nHi"))
    files = [sqlite.write(f"prompts/{team}/greet.yaml", {"template": team}) for team in ("sales", "care")]
    assert "Add `name: sales/greet`" in refused(sqlite, "push", files[0])
    sqlite.write(files[0], {"template": "sales", "name": "sales/greet"})
    sqlite.write("prompts/.checkpoints/old.yaml", {"template": "old"})
    assert sqlite.run("push", "prompts").out == "greet v1\nsales/greet v1\n"


def test_a_huge_or_absent_file(sqlite):
    with (sqlite.root / "huge.yaml").open("wb") as file:
        file.truncate(limits.FILE_BYTES + 1)
    assert "larger than the limit of 64 MB" in refused(sqlite, "push", "huge.yaml")
    assert "No such file" in refused(sqlite, "push", "absent.yaml")


def case(assertion):
    return f"gate: {{threshold: 0.5}}\ntests:\n  - vars: {{q: a}}\n    assert:\n      - {assertion}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            case("{type: contians, value: a}"),
            "s.yaml:5: tests[0].assert[0].type: unknown assertion 'contians'. Did you mean 'contains'?",
        ),
        (case("{type: llm-rubric, value: a}"), "needs a judge"),
        (case("{type: zzz, value: a}"), "The types are equals"),
        (case("{type: contains, vaule: a}"), "Did you mean 'value'?"),
        (case("{type: contains}"), "needs a value"),
        (case("{type: contains, value: ''}"), "every output would match"),
        (case("{type: contains, value: '{{ nope }}'}"), "lacks the variable nope"),
        (case("{type: contains, value: a, threshold: 0.5}"), "has no meaning"),
        (case("{type: not-not-contains, value: a}"), "unknown assertion"),
        (case("{type: not_contains, value: a}"), "Did you mean 'not-contains'?"),
        (case(r'{type: not-regex, value: "\b30\b"}'), "single quotes"),
        (case("{type: not-regex, value: /abc/i}"), "slashes around it"),
        ("tests:\n- vars: {order: {zip: 02134}}", "s.yaml:2: tests[0].vars.order.zip: YAML reads 02134 as the number"),
        ("defaultTest: {vars: {<<: {price: 19.90}}}\ntests: [{}]", 'Write "19.90" in quotes'),
        ("tests:\n- vars:\n    q:", 'Write "" for empty text'),
        ("tests: [{threshold: 80}]", "like 0.8 for 80%"),
        (case("{type: regex, value: '('}"), "not a valid pattern"),
        (case(r"{type: not-regex, value: '\Aa'}"), "follow JavaScript"),
        (case("{type: is-json, value: {requird: [a]}}"), "Did you mean 'required'?"),
        (case("{type: is-json, value: {$ref: 'http://127.0.0.1:1/s.json'}}"), "not a valid JSON Schema"),
        (case("{type: python, value: 'output =='}"), "not valid Python"),
        (case("{type: python, value: 'x = 1'}"), "end in `return`"),
        (case("{type: python, value: \"'{{ q }}' in output\"}"), "never pasted into code"),
        (case("{type: python, value: 'file://absent.py'}"), "absent.py cannot be read"),
        (case("{type: python, value: 'file://g.py:chek'}"), "Did you mean 'check'?"),
        ("gate: {threshold: 85}\ntests: [{}]", "s.yaml:1: gate.threshold: should be a share from 0 to 1"),
        ("gate: {treshold: 0.5}\ntests: [{}]", "Did you mean 'threshold'?"),
        ("gate: {repeats: 0}\ntests: [{}]", "gate.repeats"),
        ("tests:\n- {id: a}\n- {id: a}", "s.yaml:3: tests[1]: the case at s.yaml:2 is also called 'a'"),
        ("tests: [{id: a, required: true}]", "needs an assertion"),
        ("tests: []", "holds no case"),
        ("tests: file://absent.csv", "absent.csv cannot be read"),
        ("tests: [{vars: {" + ", ".join(f"{name}: [a, b, c, d, e]" for name in "abcdefghij") + "}}]", "200,000 cases"),
    ],
    **SHORT,
)
def test_a_bad_suite_file(sqlite, text, message):
    sqlite.write("g.py", "def check(output, context): return True")
    assert message in refused(sqlite, "suite", "approve", sqlite.write("s.yaml", text), "--yes")
    assert not (sqlite.root / ".prompts").exists()


@pytest.mark.parametrize("command", ["eval", "promote"])
def test_a_run_is_checked_before_any_call(project, model, monkeypatch, command):
    project.approve(), project.push(), project.push("{{ context }}"), project.push(model=None)
    assert "Did you mean 'support'?" in refused(project, command, "suport", "v1")
    assert "has no v9. Its latest is v3" in refused(project, command, "support", "v9")
    assert "not a version" in refused(project, command, "support", "v" + "9" * 30)
    assert "The case c0 lacks the variable context" in refused(project, command, "support", "v2")
    assert "names no model" in refused(project, command, "support", "v3")
    for option in ("--timeout=0", "--timeout=nan", "--concurrency=0", "--max-calls=-1"):
        refused(project, command, "support", "v1", option)
    with monkeypatch.context() as patch:
        patch.setenv("OPENAI_BASE_URL", "127.0.0.1:1")
        assert "OPENAI_BASE_URL" in refused(project, command, "support", "v1")
        patch.delenv("OPENAI_API_KEY")
        assert "needs OPENAI_API_KEY" in refused(project, command, "support", "v1")
    for source in ("import not_installed\ndef get_assert(a, b): pass", "def get_assert(output): return True"):
        project.write("evals/g.py", source)
        project.approve(defaultTest={"assert": [{"type": "python", "value": "file://g.py"}]})
        assert "cannot be loaded" in refused(project, command, "support", "v1")
    assert (model.calls, project.json("runs")) == ([], [])


def test_other_arguments(project):
    project.push()
    assert "no approved suite" in refused(project, "promote", "support", "v1")
    assert "missing the variable q" in refused(project, "render", "support", "v1")
    assert "NAME=TEXT" in refused(project, "render", "support", "v1", "--var", "q")
    assert "not a time" in refused(project, "history", "support", "--at", "01/02/2027")
    assert "no run" in refused(project, "show", "9" * 30)
    assert "not text" in refused(project, "label", "support", "staging", "v1", "--reason", "\udcff")
