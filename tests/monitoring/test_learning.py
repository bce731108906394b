"""Cases from observed calls."""

import pytest

from promptward_evals import load_suite
from tests.monitoring.traffic import calls, report


def observed(inputs, output="wrong", **fields):
    return report(calls(1, 1, **{"good": 0} | fields, inputs=inputs, output=output))[0]


def add(project, id_, *words, code=0):
    return project.run("cases", "add", "support", "--from", id_, *words, code=code)


def test_the_case_has_the_inputs_the_origin_and_the_assertion(project, model):
    project.push(), project.approve()
    id_ = observed({"q": "refund"}, tags=["eu"], trace_id="abc")
    assert (
        "fails it"
        in add(
            project, id_, "--assert", "icontains: RIGHT", "--assert", "{type: not-regex, value: x+}", "--required"
        ).out
    )
    case = load_suite("evals/support.yaml").by_id[f"observed-{id_}"]
    assert (case.vars, case.tags, case.required) == ({"q": "refund"}, ["production", "eu"], True)
    assert case.metadata["origin"] | {"at": ""} == {"observation": id_, "version": 1, "at": "", "trace_id": "abc"}
    assert [each["type"] for each in case.assertions] == ["equals", "icontains", "not-regex"]
    assert "already" in add(project, id_, "--assert", "contains: x", code=2).err
    project.run("promote", "support", project.push("refund"))
    project.run("suite", "approve", "evals/support.yaml", "--yes")
    assert "required" in project.run("promote", "support", project.push("refund again"), code=1).out


@pytest.mark.parametrize(
    "text",
    [
        "file://secret.txt",
        "file://*.txt",
        "{{ q }} {% x",
        "007",
        "no",
        "a: b # c\r\n\t- d ",
        "nul \0 \x1b \u2028 \U0001f600",
        ["a", "b"],
        {"n": 1.50},
    ],
    ids=repr,
)
def test_what_a_user_typed_stays_as_it_was(sqlite, text):
    sqlite.push(), sqlite.suite(), sqlite.write("evals/secret.txt", "private-words")
    add(sqlite, observed({"q": text}), "--id", "new")
    assert load_suite("evals/support.yaml").cases[-1].vars == {"q": text}


def test_an_assertion_stays_as_typed_and_half_an_emoji_is_replaced(sqlite):
    sqlite.push(), sqlite.suite(defaultTest={})
    id_ = observed({"q": "price \ud83d"}, output="19.95")
    assert "fails it" in add(sqlite, id_, "--assert", "{type: contains, value: 19.90}").out
    case = load_suite("evals/support.yaml").cases[-1]
    assert (case.vars, case.assertions[0]["value"]) == ({"q": "price \ufffd"}, "19.90")


CASE = "  - id: a\n    vars: {q: é😀}\n    assert: [{type: contains, value: x}]\n"


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("tests: [{id: a, vars: {q: a}, assert: [{type: contains, value: 007}]}]\n", "value: 007"),
        ("tests: [\n  {id: a,\n vars: {q: a}},\n  {id: b, vars: {q: b}}\n]  # kept\n", "# kept"),
        (f"tests:\n{CASE}".replace("id: a", "id:\ta\t# kept"), "id:\ta\t# kept"),
        (f"tests:\n{CASE}{CASE.replace('id: a', 'id: b')}".replace("vars:", "vars: &same"), "&same"),
        (f"tests: &all\n{CASE}", "&all"),
        (f"---\ntests:\n{CASE}---\n", "---\ntests"),
        (f"---\ntests:\n{CASE}...\n", "...\n"),
        ("tests:\n  - id: a\n    vars:\n      q: |\n        no line end", "no line end"),
        (f"tests:\n{CASE}    # required: true\n  # - id: b\n", "x}]\n    # required: true\n"),
        (f"\ufefftests:\n{CASE}monitor: {{}}\n".replace("\n", "\r\n"), "\ufefftests:\r\n"),
        ('{\n\t"tests": [{"id": "a", "vars": {"q": "\x7f"}}]\n}', '\n\t"tests"'),
    ],
)
def test_a_file_as_people_save_it_keeps_its_cases(sqlite, text, kept):
    sqlite.push()
    before = load_suite(file := sqlite.write(f"evals/support.{'json' if text[0] == '{' else 'yaml'}", text))
    sqlite.run("cases", "add", file, "--from", observed({"q": "refund"}), "--assert", "contains: right")
    *old, new = load_suite(file).cases
    assert (tuple(old), new.vars) == (before.cases, {"q": "refund"})
    assert kept.encode() in (sqlite.root / file).read_bytes()


def test_what_cannot_become_a_case_leaves_the_file_alone(sqlite):
    sqlite.push(), sqlite.push(name="other")
    before = (sqlite.root / sqlite.suite(defaultTest={}, cases=["c0"])).read_bytes()
    good, check = observed({"q": "refund"}), ("--assert", "contains: right")
    for id_, words, why in [
        ("nothing", check, "There is no observation"),
        (report(calls(1, 1))[0], check, "has no inputs"),
        (observed({"q": "x"}, prompt="other"), check, "is of other"),
        (observed({"question": "x"}), check, "lacks the variable q"),
        (good, (), "needs an assertion"),
        (good, ("--assert", "the refund window"), "names no assertion"),
        (good, ("--assert", "contians: x"), "Did you mean 'contains'?"),
        (good, (*check, "--id", "c0"), "also called 'c0'"),
    ]:
        assert why in add(sqlite, id_, *words, code=2).err
    assert (sqlite.root / "evals/support.yaml").read_bytes() == before
    assert "PASSES it" in add(sqlite, good, "--assert", "contains: wro", "--var", "q=scrubbed").out
    assert load_suite("evals/support.yaml").cases[-1].vars == {"q": "scrubbed"}


def test_suggestions_are_the_worst_without_near_duplicates(project):
    project.push(), project.suite(cases=["Can I pay by card?"])
    passage = "Our policy. " * 200
    for number, text in enumerate(["Where is order 1234?", "where is my order 98", "WHERE IS ORDER 7!!"]):
        observed({"q": text, "context": f"passage {'abc'[number] * 50}"})
    observed({"q": "Do you ship to Norway?", "policy": passage})
    observed({"q": "How do I cancel?", "policy": passage}, good=None, scores={"quality": 0.5})
    observed({"q": "can i pay by card"})
    observed({"q": "A good answer"}, good=1)
    observed({"q": "During an outage"}, error="APITimeoutError")
    observed({"q": "Long ago"}, at="2020-01-01T00:00Z", keep_days=3650)
    found = [
        (each["observation"]["inputs"]["q"], each["alike"]) for each in project.json("cases", "suggest", "support")
    ]
    assert found == [("WHERE IS ORDER 7!!", 2), ("Do you ship to Norway?", 0), ("How do I cancel?", 0)]
    assert "prompts cases add support --from" in project.run("cases", "suggest", "support", "--limit", 1).out
