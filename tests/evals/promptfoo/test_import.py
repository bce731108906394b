import json

import pytest
import yaml

from promptward import Client
from tests.conftest import KEY
from tests.fake_model import completion

MODEL = "openai:gpt-4o-mini"


def imported(project, *words):
    """Imports and releases the first prompt, and returns its name."""
    result = project.json("import", "promptfoo", *words)
    prompt, suite = result["files"][:2]
    project.run("push", prompt), project.run("suite", "approve", suite, "--yes")
    project.run("promote", result["names"][0], "v1")
    return result["names"][0]


def suite_file(project, name):
    return yaml.safe_load((project.root / f"evals/{name}.yaml").read_text())


def test_a_typical_config_imports_and_promotes_on_the_same_requests(project, model):
    model.answer = lambda call: call.case.upper()
    project.write("old/support.txt", "{% if vip %}VIP {% elseif topic === 'x' %}X {% endif %}{{ question | trim }}\n")
    project.write(
        "old/cases.csv", "question,topic,vip,__expected\nhi 007,x,,contains: 007\nbye,y,yes,fn: output.length == 7\n"
    )
    project.write("old/check.py", "def get_assert(output, context): return output.isupper()")
    checks = [{"type": "javascript", "value": "output.length < 50"}, {"type": "python", "value": "file://check.py"}]
    checks += [{"type": "icontains", "value": "{{question}}", "threshold": 1}]
    config = {"prompts": ["file://support.txt"], "providers": [MODEL], "defaultTest": {"assert": checks}}
    project.write("old/c.yaml", config | {"tests": "file://cases.csv"})
    project.run("eval", "-c", "old/c.yaml")
    sent = {json.dumps(call.body, sort_keys=True) for call in model.calls}
    model.calls.clear()
    assert imported(project, "old/c.yaml") == "support"
    assert {json.dumps(call.body, sort_keys=True) for call in model.calls} == sent
    suite = suite_file(project, "support")
    assert (suite["tests"], suite["gate"]) == (["file://../old/cases.csv"], {"threshold": 1})
    assert Client().get("support").render(question=" q ", topic="x").text == "X q"


def test_what_a_suite_cannot_say_is_spelt_out(sqlite):
    checks = [{"type": "contains", "value": "!"}, {"type": "javascript", "value": "output.length > {{n}}"}]
    tests = [
        {"description": "twice", "vars": {"q": "1e3 {{n}}"}, "assert": [{"type": "contains", "value": "1e3 "}]},
        {"description": "twice", "vars": {"q": "{{ x }}"}, "assert": [{"type": "contains", "value": "{{q}}"}]},
        {},
    ]
    scenarios = [{"config": [{"vars": {"n": 0}}, {"vars": {"n": -1}}], "tests": tests}]
    sqlite.config(defaultTest={"assert": checks, "options": {"suffix": "!"}}, scenarios=scenarios)
    imported(sqlite, "--name", "team/p", "--threshold", 0.9)
    suite = suite_file(sqlite, "team/p")
    assert (suite["defaultTest"], len(suite["tests"])) == ({"assert": checks[:1]}, 6)


def test_chat_tools_and_transforms_come_along(sqlite, model):
    calls = [{"id": "1", "type": "function", "function": {"name": "find", "arguments": '{"n": 1}'}}]
    model.answer = lambda call: completion(None, "tool_calls", tool_calls=calls)
    sqlite.write(
        "prompts/chat.yaml", [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "{{q}}"}]
    )
    tool = {"type": "function", "function": {"name": "find", "description": "Finds.", "parameters": {"type": "object"}}}
    provider = {"id": MODEL, "config": {"tools": [tool], "apiKey": KEY}, "transform": "output[0].function"}
    test = {
        "vars": {"q": "a"},
        "options": {"transform": "output.name"},
        "assert": [{"type": "equals", "value": "find"}],
    }
    sqlite.config(["file://prompts/chat.yaml"], [provider], tests=[test])
    sqlite.run("eval")
    assert imported(sqlite) == "chat-imported"
    assert model.calls[0].body == model.calls[-1].body
    assert KEY not in (sqlite.root / "prompts/chat-imported.yaml").read_text()


def test_each_column_is_a_prompt_and_nothing_is_overwritten(sqlite):
    prompts = [{"raw": "a", "label": "Short one"}, "b", "c"]
    sqlite.config(
        prompts, ["echo", "anthropic:claude-x"], description="My bot", tests=[{"assert": [{"type": "is-json"}]}]
    )
    names = sqlite.json("import", "promptfoo")["names"]
    assert names[:4] == ["short-one-echo", "my-bot-echo-1", "my-bot-echo-2", "short-one-claude-x"]
    sqlite.run("push", "prompts"), sqlite.run("import", "promptfoo")
    sqlite.write("evals/my-bot-echo-1.yaml", "edited")
    (sqlite.root / "prompts/short-one-echo.yaml").unlink()
    assert "exists, and differs" in sqlite.run("import", "promptfoo", code=2).err
    assert not (sqlite.root / "prompts/short-one-echo.yaml").exists()


def test_a_model_can_stand_in_for_a_program(sqlite):
    sqlite.config(["a"], ["exec:true"], tests=[{"assert": [{"type": "equals", "value": "a"}]}])
    assert "--provider" in sqlite.run("import", "promptfoo", code=2).err
    assert Client().get(imported(sqlite, "--provider", "echo")).model == "echo"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"prompts": ["file://f.py:make"]}, "runs no code"),
        ({"prompts": ["{{ q | urlencode }}"]}, "urlencode"),
        ({"prompts": ["{{ env.OPENAI_API_KEY }}"]}, "would hold a secret"),
        ({"tests": [{"vars": {"q": {"a": 1}}}]}, "tests[0]: cannot be imported: its prompt would have"),
        ({"tests": [{}, {"options": {"prefix": "x"}}]}, "tests[1].options: cannot be imported"),
        ({"tests": [{"providerOutput": "x"}]}, "providerOutput: cannot be imported"),
        ({"tests": [{"assert": [{"type": "regex", "value": "/a/i"}]}]}, "slashes"),
    ],
)
def test_what_would_not_be_equivalent_is_refused(sqlite, model, keys, message):
    sqlite.write("f.py", "def make(context): return 'a'")
    sqlite.config(**{"tests": [{"vars": {"q": "a"}}]} | keys)
    error = sqlite.run("import", "promptfoo", code=2).err
    assert (message in error, KEY in error) == (True, False), error
    assert not [name for name in ("prompts", "evals") if (sqlite.root / name).exists()]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("chat.txt", "{{ history | dump }}"),
        (
            "chat.json",
            '[{% for m in history %}{"role": "{{m.role}}", "content": {{ m.content | dump }}},{% endfor %}'
            '{"role": "user", "content": {{ q | dump }}}]',
        ),
        (
            "chat.yaml",
            "- role: system\n  content: VIP {{vip}} {{ids}}\n{% for m in history %}\n- role: {{m.role}}\n"
            "  content: {{m.content | dump}}\n{% endfor %}\n- role: user\n  content: {{q | dump}}\n",
        ),
    ],
)
def test_a_history_becomes_a_placeholder(sqlite, model, name, text):
    model.answer = lambda call: completion("a", reasoning_content="why")
    sqlite.write(name, text)
    values = {"q": 'a "b"', "vip": True, "ids": [1, 2], "history": [{"role": "user", "content": "earlier"}]}
    checks = [{"type": "python", "value": "'earlier' in context['prompt']"}, {"type": "contains", "value": "why"}]
    provider = {"id": MODEL, "config": {"showThinking": True}}
    sqlite.config([f"file://{name}"], [provider], tests=[{"vars": values, "assert": checks}])
    sqlite.run("eval")
    assert Client().get(imported(sqlite)).placeholders == ("history",)
    assert model.calls[-1].body == model.calls[0].body
