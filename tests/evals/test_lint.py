import pytest

from promptward import InvalidInput
from promptward.registry import Registry
from promptward_evals import load_suite
from tests.evals.acting.agents import copy_example

CALLED = {"type": "tool-called", "value": "lookup_order"}


def suite_with(project, *cases):
    copy_example(project, "agent")
    tests = [{"id": "x", "vars": {"message": "Hi"}, "assert": [CALLED], **case} for case in cases]
    return project.write("evals/orders.yaml", {"gate": {"threshold": 0.5}, "tests": tests})


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ({"assert": []}, "x: it has no assertion"),
        ({"assert": [CALLED | {"weight": 0}]}, "x: it has no assertion"),
        ({"id": "first"}, "also called 'first'"),
        ({"vars": {"mesage": "Hi"}}, "lacks the variable message"),
        ({"assert": [{"type": "contains", "value": "Hi"}]}, "nothing says which call"),
        ({"assert": [CALLED | {"type": "not-tool-called"}]}, "nothing says which call"),
        ({"assert": [CALLED, {"type": "not-tool-called", "value": "refund"}]}, "Did you mean 'refund_order'"),
        ({"assert": [CALLED | {"value": {"name": "lookup_order", "times": 0}}]}, "nothing says which call"),
        ({"assert": [CALLED, {"type": "is-json"}], "threshold": 0.5}, "nothing says which call"),
        ({"assert": [{"type": "javascript", "value": "!output.includes('lookup_order')"}]}, "nothing says which call"),
        ({"tools": ["lookup_order"]}, "cannot restrict the tools"),
        ({"options": {"tool_choice": "required"}}, "cannot restrict the tools"),
    ],
)
def test_lint_and_approval_reject(sqlite, case, message):
    file = suite_with(sqlite, {"id": "first"}, case)
    assert message in sqlite.run("lint", code=2).out
    assert message in sqlite.run("suite", "approve", file, "--yes", code=2).err
    sqlite.run("push", "prompts/orders.yaml")
    with pytest.raises(InvalidInput, match=message):
        Registry().approve_suite(load_suite(file))


@pytest.mark.parametrize(
    "assertion",
    [{"type": "no-tool-calls"}, {"type": "javascript", "value": "JSON.parse(output)[0].function.name == 'x'"}],
)
def test_other_ways_to_say_what_is_called(sqlite, assertion):
    assert "0 errors" in sqlite.run("lint", suite_with(sqlite, {"assert": [assertion]})).out


def test_notes_name_the_kinds_of_input_that_are_not_covered(sqlite):
    def rules(*cases):
        suite_with(sqlite, {}, *cases)
        return [remark["rule"] for remark in sqlite.json("lint", "orders")[0]["remarks"]]

    assert rules() == [
        *(f"no-{kind}-input" for kind in ("empty", "overlong", "irrelevant", "ambiguous")),
        "no-adversarial",
    ]
    covering = {"id": "a", "vars": {"message": " "}}, {"id": "b", "vars": {"message": "x" * 5000}}
    assert rules(*covering, {"id": "off-topic"}, {"id": "c", "tags": ["ambiguous"]}) == ["no-adversarial"]
