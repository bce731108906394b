"""Editing, trying, promoting, approving, labelling and proposing, through the pages' own forms."""

import re

import pytest

from promptward.registry import Registry
from tests.evals.judge import judging
from tests.fake_model import error, follows_instructions
from tests.monitoring.traffic import calls, report, two_releases

AWKWARD = {
    "a text": {"template": "\n\n  {{ q }}\t</textarea> &amp;\n\n"},
    "tool calls": {
        "messages": [
            {"role": "User", "content": "{{ q }}", "name": "a"},
            {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "f", "arguments": "{}"}}]},
            {"role": "assistant", "content": "", "tool_calls": [{"id": "2"}]},
            {"role": "tool", "tool_call_id": "1", "content": ""},
            {"placeholder": "history"},
        ],
        "params": {"stop": ["no", "\n", "007"], "temperature": 1, "logit_bias": {"50256": -100}},
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "r", "schema": {"title": "z", "type": "object"}},
        },
    },
    "older parts": {"template": "{% include 'tone' %} {%- include \"team/sign\" %}", "tools": ["lookup"]},
}


@pytest.mark.parametrize("document", AWKWARD.values(), ids=AWKWARD)
def test_saving_without_an_edit_is_the_same_version(sqlite, visitor, document):
    for edition in ("first", "second"):
        sqlite.write("tools/lookup.yaml", {"description": edition})
        sqlite.write("fragments/tone.md", edition)
        sqlite.write("fragments/team/sign.md", "Bye")
        sqlite.run("push", sqlite.write("prompts/support.yaml", document))
    (editor := visitor("editor")).get("/edit/support?v=1")
    assert "already has that content" in editor.submit("/edit", do="save") and "v=1" in editor.path


def test_the_editor_rearranges_and_keeps_what_was_typed_when_it_is_wrong(sqlite, visitor):
    sqlite.push()
    (editor := visitor("editor")).get("/edit/support")
    editor.submit("/edit", do="add")
    editor.submit("/edit", text=["a", "b", "{{ unclosed"], do="up 2")
    assert "messages[1].content" in editor.submit("/edit", 422, do="save")
    assert "temprature" in editor.submit("/edit", 422, settings="params: {temprature: 1}", do="save")
    assert editor.form("/edit")[1]["text"] == ["a", "{{ unclosed", "b"]
    editor.submit("/edit", settings="", do="remove 1")
    sqlite.push("c1")
    assert "may lack the changes of v2 by admin" in editor.submit("/edit", message="why", do="save")
    assert "prompts pull support v3" in editor.words(editor.page)
    saved = sqlite.json("list", "support")[0]
    assert (saved["author"], saved["message"], saved["edited_from"]) == ("an-editor", "why", 1)
    editor.get("/new")
    assert "already" in editor.submit("/new", 422, name="support", do="save")
    assert "Saved" in editor.submit("/new", name="équipe/edit", do="save") and "v1" in editor.get(
        "/prompts/équipe/edit"
    )


def test_a_try_out_runs_beside_the_live_version_and_stores_no_version(served, model, visitor):
    served.approve()
    served.release()
    editor, draft = visitor("editor"), {"text": ["fail c1 own", "{{ q }}"]}

    def tried(**fields):
        editor.get("/edit/support?case=c1")
        model.calls.clear()
        editor.submit("/edit", **draft | fields)
        return editor.until_the_run()

    assert "Regressed 1" in tried(do="try") and sorted(each.system for each in model.calls) == ["fail ", "fail c1 own"]
    assert "no assertion" in tried(do="try", **{"var:q": "own"}) and {each.case for each in model.calls} == {"own"}
    assert "100% 90%" in tried(do="try-all") and len(model.calls) == 60
    assert "names no model" in tried(do="try", model="")
    assert len(served.json("list", "support")) == 1 and "was a try-out" in served.run("follow", 2, code=2).err


def test_only_a_reviewer_accepts_and_only_what_the_verdict_was_about(served, model, visitor):
    served.approve()
    served.release("c7 c8 c9")
    served.push("c0")
    editor, reviewer = visitor("editor"), visitor("reviewer")
    editor.get("/version/support?v=2")
    editor.submit("/promote")
    assert "Only a reviewer can accept" in editor.until_the_run()
    assert "reviewer role" in editor.submit("/again", 403, reason="mine")
    reviewer.get("/runs/2")
    seen = reviewer.form("/again")
    assert "needs a reason" in reviewer.submit("/again", 422)
    reviewer.post(seen[0], **seen[1] | {"reason": "c0 is retired"})
    page = reviewer.until_the_run()
    assert "Accepted: case:c0" in page and "80 stored samples reused" in page
    last = served.json("history", "support")[-1]
    assert (last["actor"], last["accepted"], last["reason"]) == ("an-reviewer", ["case:c0"], "c0 is retired")
    served.run("rollback", "support")
    assert "Accept the" not in reviewer.get("/runs/2")
    assert "changed after run 2" in reviewer.post(seen[0], 409, **seen[1] | {"reason": "again"})


def test_a_withheld_verdict_runs_only_what_is_missing(served, model, visitor):
    served.approve(), served.push()
    model.answer = lambda call: error(503) if call.case == "c1" else follows_instructions(call)
    (editor := visitor("editor")).get("/prompts/support")
    editor.submit("/promote")
    page = editor.until_the_run()
    assert "says nothing about support v1" in page and "Pass rate" not in page
    model.answer, _ = follows_instructions, model.calls.clear()
    editor.submit("/again")
    assert "Promoted support v1" in editor.until_the_run() and {each.case for each in model.calls} == {"c1"}


def test_a_request_waits_for_a_worker_and_can_be_cancelled(sqlite, visitor):
    sqlite.approve(), sqlite.push()
    (editor := visitor("editor")).get("/prompts/support")
    assert "Waiting for a worker" in editor.submit("/promote")
    assert "No worker is running" in editor.get("/requests/1?pulse=0&quiet=20")
    assert "Cancelled by an-editor" in editor.submit("/cancel")


def test_two_responders_roll_back_once_and_a_canary_can_be_ended(served, model, visitor):
    served.approve(gate={"policy": "not_worse"})
    served.release("c0 c1"), served.release("c0"), served.release()
    first, second = visitor("editor"), visitor()
    assert "from v3 to v2" in first.get("/rollback/support") and "from v3 to v2" in second.get("/rollback/support")
    assert "Rolled back" in first.submit("/rollback", reason="complaints")
    assert "nothing was moved" in second.submit("/rollback") and served.live() == 2
    for ending, live in (("/rollback", 2), ("/finish-canary", 3)):
        first.get("/version/support?v=3")
        first.submit("/promote", canary="10")
        assert "Began a canary" in first.until_the_run()
        first.get("/rollback/support" if ending == "/rollback" else "/prompts/support")
        first.submit(ending)
        assert (served.live(), served.json("canary", "list")) == (live, [])


def test_approving_a_suite_takes_a_reviewer_who_saw_the_approved_one(sqlite, visitor):
    sqlite.push(), sqlite.approve()
    sqlite.run("suite", "push", sqlite.suite(cases=["c0", "new"], gate={"threshold": 0.1}))
    editor, reviewer = visitor("editor"), visitor("reviewer")
    assert "Adds1 case Drops9 cases Weakens, or may1 change" in editor.get("/suite/support")
    assert "reviewer role" in editor.submit("/suite", 403)
    reviewer.get("/suite/support?v=2")
    sqlite.approve(required=["c5"])
    assert "Review it again" in reviewer.submit("/suite", 409)
    reviewer.get("/suite/support?v=2")
    assert "approved by an-reviewer" in reviewer.submit("/suite")


def test_labels_are_blind_and_then_show_the_disagreements(sqlite, model, visitor):
    judging.serve(model)
    judging.approve(sqlite, cases=["c0", "c1"])
    sqlite.run("eval", "support", sqlite.push("rude-c1"))
    reviewer, editor = visitor("reviewer"), visitor("editor")
    assert "it is rude" not in reviewer.get("/judge/support") and "Only a reviewer" in editor.get("/judge/support")
    path, fields = reviewer.form("/judge")
    assert "reviewer role" in editor.post(path, 403, **fields | editor.form("/sign-out")[1] | {"label": "pass"})
    assert "not an output" in reviewer.post(path, 422, **fields | {"example": "{}", "label": "pass"})
    reviewer.get("/judge/support")
    reviewer.submit("/judge", label="pass")
    assert "Labelled: 2 pass" in reviewer.submit("/judge", label="pass")
    page = editor.get("/disagreements/support")
    assert "Labelled pass 1 1 0" in page and "llm-rubric: it is rude" in page
    with Registry() as registry:
        assert all(each.example.draw for each in registry.read_output_labels("support"))


def test_an_observation_becomes_a_proposed_case_and_comes_back_into_the_file(served, model, visitor):
    two_releases(served)
    inputs = [{"q": "file://secret.txt"}, {"q": "mail me at a@b.c"}]
    first, second = report(calls(2, 2, 0, inputs=lambda number: inputs[number], output="wrong"))
    editor = visitor("editor")
    assert first in editor.get("/monitor/support")
    editor.get(f"/observation?id={first}")
    assert "plain text" in editor.submit("/observation", 422, type="python", value="True")
    assert "plain text" in editor.submit("/observation", 422, type="equals", value="file://grade.py")
    assert "needs a judge" in editor.submit("/observation", 422, type="llm-rubric", value="It is kind")
    assert "the observed output fails it" in editor.submit("/observation", type="equals", value="right")
    editor.get(f"/observation?id={second}")
    assert "passes it" in editor.submit("/observation", value="WRONG", case="mail", **{"var:q": "mail me"})
    assert "Adds2 cases Drops0" in editor.words(editor.page) and served.json("suite", "show", "support")["version"] == 1
    served.run("suite", "approve", "support", "v3", "--yes")
    assert served.json("cases", "pull", "support")["cases"] == [f"observed-{first}", "mail"]
    assert served.json("suite", "push", "evals/support.yaml")["version"] == 3
    assert served.json("cases", "pull", "support")["cases"] == []


def test_a_proposed_case_says_which_tool_it_expects(sqlite, visitor):
    sqlite.write("tools/lookup.yaml", {"description": "Finds it"})
    sqlite.push(tools=["lookup"])
    sqlite.approve(defaultTest={"assert": [{"type": "no-tool-calls"}]})
    [observation] = report(calls(1, 1, 0, inputs={"q": "Where is it?"}, output="No idea"))
    (reviewer := visitor("reviewer")).get(f"/observation?id={observation}")
    assert "which call" in reviewer.submit("/observation", 422, tool=[], value="x")
    assert "fails it" in reviewer.submit("/observation", tool="lookup", value="")
    assert "Approved" in reviewer.submit("/suite")


def test_an_alert_is_dismissed_with_a_reason(served, model, visitor):
    two_releases(served)
    report(calls(1, 200, 0.9)), report(calls(2, 40, 0))
    editor = visitor("editor")
    assert "Roll back" in editor.get("/monitor/support")
    assert "dismissed by an-editor, a test" in editor.submit("/dismiss", reason="a test")
    served.run("monitor", "support")


def test_a_verdict_says_what_accepting_skipped_and_that_it_begins_a_canary(served, model, visitor):
    judging.serve(model)
    judging.approve(served, required=["c5"])
    served.run("promote", "support", served.push("c7 c8 c9"), "--accept", "code", "--reason", "No labels yet")
    served.run("promote", "support", served.push("c0"), "--canary", 10, code=1)
    reviewer = visitor("reviewer")
    assert "judged assertions were skipped: c5" in reviewer.get("/runs/1")
    assert "on 10% of production" in (page := reviewer.get("/runs/2")) and "Accept and begin a 10% canary" in page


def test_each_live_version_links_to_its_own_verdict_and_only_a_gated_label_speaks_of_the_gate(served, model, visitor):
    served.approve()
    served.release("c7 c8 c9")
    served.run("promote", "support", served.push(), "--canary", 10)
    (editor := visitor("editor")).get("/prompts/support")
    assert re.findall(r'href="/runs/(\d)"', editor.page.partition("Timeline")[0]) == ["1", "2"]
    served.run("label", "support", "staging", "v1"), served.run("label", "support", "staging", "v2")
    assert "the gate" in editor.get("/rollback/support")
    assert "the gate" not in editor.get("/rollback/support?label=staging")
