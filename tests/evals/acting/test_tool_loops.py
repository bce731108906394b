import json
from pathlib import Path

import pytest

from tests.conftest import KEY
from tests.evals.acting.agents import calling, copy_example, results, shop_assistant
from tests.fake_model import Raw, error

LOOKUP, REFUND = (
    ("lookup_order", {"number": "1"}),
    ("refund_order", {"number": "1", "why": {"code": 7, "note": "Late"}}),
)


@pytest.fixture
def agent(sqlite, model):
    """Runs one case. `turns` are the model's replies, one for each of its earlier ones."""
    copy_example(sqlite, "agent")

    def run(turns, *assertions, code=0, repeat=1, suite=None, **case):
        def answer(call):
            return turns[min(len(turns) - 1, sum(each["role"] == "assistant" for each in call.body["messages"]))]

        model.answer = turns if callable(turns) else answer
        test = {"id": "x", "vars": {"message": "Hi"}, "assert": list(assertions or [{"type": "no-tool-calls"}]), **case}
        sqlite.write("evals/orders.yaml", {"tests": [test], **(suite or {})})
        report = sqlite.json("eval", "prompts/orders.yaml", "--repeat", repeat, "--fresh", code=code)
        samples = sqlite.json("show", report["run"]["id"])["samples"]
        return samples if repeat > 1 else samples[0] | {"effort": report["effort"]}

    return run


def test_the_example_promotes_and_a_worse_tool_description_alone_is_refused(project, model):
    copy_example(project, "agent")
    model.answer = shop_assistant
    project.run("push", "prompts/orders.yaml")
    project.run("suite", "approve", "evals/orders.yaml", "--yes")
    assert "pass rate 100%" in project.run("promote", "orders", "v1").out
    shown = project.run("show", 1, "--case", "refund").out
    assert 'called refund_order({"number": "77120"}) -> ' in shown and 'left refunds.log: "77120\\n"' in shown
    tool = project.root / "tools/lookup_order.yaml"
    tool.write_text(tool.read_text().replace("Finds an order's status by its number.", "Does things."))
    assert "orders v2" in project.run("push", "prompts/orders.yaml").out
    report = project.run("promote", "orders", "v2", code=1).out
    assert (
        "worse than the baseline" in report
        and "status: tool-called: expected the output to call lookup_order" in report
    )


@pytest.mark.parametrize(
    ("kind", "value", "passes"),
    [
        ("tool-called", "refund_order", True),
        ("not-tool-called", "refund_order", False),
        ("tool-called", {"name": "refund_order", "args": {"why": {"code": 7}}}, True),
        ("tool-called", {"name": "refund_order", "args": {"why": {"code": 8}}}, False),
        ("tool-called", {"name": "lookup_order", "args": {"number": "{{ n }}"}}, True),
        ("tool-called", {"name": "lookup_order", "args": {"number": True}}, False),
        ("tool-called", {"name": "lookup_order", "times": 2}, True),
        ("tool-called", {"name": "lookup_order", "times": {"max": 1}}, False),
        ("tool-called", {"containing": "late"}, True),
        ("tool-order", ["lookup_order", "refund_order"], True),
        ("tool-order", ["refund_order", "lookup_order"], False),
        ("tool-order", ["lookup_order", "refund_order", "lookup_order"], True),
        ("no-tool-calls", None, False),
        ("is-valid-tool-call", None, True),
    ],
)
def test_assertions_on_calls(agent, kind, value, passes):
    assertion = {"type": kind} | ({} if value is None else {"value": value})
    sample = agent([calling(LOOKUP, REFUND, LOOKUP)], assertion, vars={"message": "Hi", "n": 1})
    assert sample["status"] == ("passed" if passes else "failed")


@pytest.mark.parametrize(
    "reply",
    [
        json.dumps({"name": "lookup_order", "arguments": {"number": "1"}}),
        calling(("lookup_order", {"number": 1})),
        calling(("lookup_order", "{")),
    ],
)
def test_what_no_application_could_run_is_no_valid_call(agent, reply):
    assert agent([reply], {"type": "is-valid-tool-call"})["status"] == "failed"


def test_scripted_results_go_by_arguments_and_in_turn(agent, model):
    scripted = [
        {"tool": "lookup_order", "args": {"number": "1"}, "result": "busy"},
        {"tool": "lookup_order", "args": {"number": "1"}, "result": {"status": "sent"}},
        {"tool": "lookup_order", "result": "unknown"},
    ]
    turns = [
        calling(LOOKUP, text="Looking."),
        calling(LOOKUP, LOOKUP, ("lookup_order", {"number": "2"}), REFUND, ("x", {})),
        "Sent.",
    ]
    sample = agent(turns, {"type": "equals", "value": "Sent."}, toolResults=scripted)
    seen = results(model.calls[-1])
    assert seen[:4] == ["busy", '{"status":"sent"}', '{"status":"sent"}', "unknown"]
    assert "has no result" in seen[4] and "there is no tool 'x'" in seen[5]
    attempt = sample["attempt"]
    assert attempt["transcript"]["turns"] == model.calls[-1].body["messages"][2:]
    assert (sample["status"], attempt["input_tokens"], sample["effort"]["calls"]) == ("passed", 300, 3)
    assert sample["effort"]["cost"] == attempt["cost"] == pytest.approx(3 * 0.000021)


def test_a_loop_that_never_ends_fails_at_its_limit(agent, model):
    sample = agent([calling(LOOKUP)], {"type": "not-contains", "value": "zzz"}, suite={"agent": {"max_turns": 3}})
    assert (sample["status"], sample["checks"][0]["assertion"], len(model.calls)) == ("failed", "max_turns", 3)


def test_an_outage_in_a_later_turn_is_retried_there_and_then_missing(agent, model):
    sample = agent([calling(LOOKUP), error(503)], toolResults={"lookup_order": "ok"}, code=3)
    assert (sample["status"], len(model.calls)) == ("missing", 5)
    assert "503" in sample["attempt"]["transcript"]["error"]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("{}[arguments['number']]", "passed"),
        ("raise RuntimeError('db is down')", "missing"),
        ("import os; os._exit(1)", "missing"),
        ("import os; os.environ['UNSET']", "missing"),
    ],
)
def test_a_tool_function_that_raises(agent, sqlite, model, body, status):
    sqlite.write("evals/t.py", f"def call_tool(name, arguments, context):\n    {body}")
    suite = {"agent": {"tools": "file://t.py"}}
    sample = agent(
        [calling(LOOKUP), "Sorry"], {"type": "equals", "value": "Sorry"}, suite=suite, code=3 * (status == "missing")
    )
    assert sample["status"] == status
    assert results(model.calls[-1]) == (['{"error":"KeyError: \'1\'"}'] if status == "passed" else [])


def test_one_runs_files_and_state_never_reach_the_next(agent, sqlite):
    sqlite.write("secret.txt", "the project's own")
    source = f"""
import os, pathlib
CALLS = []
def call_tool(name, arguments, context):
    CALLS.append(name)
    with open("log.txt", "a") as log:
        print(len(CALLS), file=log)
    pathlib.Path("seed.txt").write_text(pathlib.Path("seed.txt").read_text() + "!")
    pathlib.Path("blob").write_bytes(b"\\xff")
    os.path.lexists("link") or os.symlink({str(sqlite.root / "secret.txt")!r}, "link")
    return [context["session"], context["workspace"], os.environ["OPENAI_API_KEY"]]
"""
    sqlite.write("evals/t.py", source)
    on_disk = "open(context['workspace'] + '/blob', 'rb').read() == b'\\xff' and context['files']['seed.txt'] == 'a!!'"
    assertions = {"type": "equals", "file": "log.txt", "value": "1\n2\n"}, {"type": "python", "value": on_disk}
    keys = {"suite": {"agent": {"tools": "t.py"}}, "files": {"seed.txt": "a"}, "repeat": 20}
    samples = agent([calling(LOOKUP), calling(LOOKUP), "Done"], *assertions, **keys)
    transcripts = [sample["attempt"]["transcript"] for sample in samples]
    assert {sample["status"] for sample in samples} == {"passed"}
    assert {" ".join(each["files"]) for each in transcripts} == {"blob log.txt seed.txt"}
    sessions, folders, keys = zip(*(json.loads(each["turns"][1]["content"]) for each in transcripts), strict=True)
    assert len(set(sessions)) == len(set(folders)) == 20 and set(keys) == {"[redacted]"}
    assert not any(Path(folder).parent.exists() for folder in folders) and not (sqlite.root / "log.txt").exists()


def test_an_assertion_on_a_file_that_was_not_left_fails_even_when_negated(agent):
    sample = agent(
        ["Hi"], {"type": "not-contains", "file": "a.txt", "value": "x"}, suite={"agent": {"tools": "shop.py"}}
    )
    assert (sample["status"], sample["checks"][0]["reason"]) == ("failed", "no file a.txt was left, only []")


def test_claudes_signed_thoughts_go_back_with_its_call(agent, sqlite, model, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    prompt = sqlite.root / "prompts/orders.yaml"
    prompt.write_text(prompt.read_text().replace("openai:gpt-4o-mini", "anthropic:claude-sonnet-4-5"))
    blocks = [
        {"type": "thinking", "thinking": "Hm", "signature": "s"},
        {"type": "tool_use", "id": "t", "name": LOOKUP[0], "input": LOOKUP[1]},
    ]
    turns = [
        Raw(200, {"content": blocks, "stop_reason": "tool_use"}),
        Raw(200, {"content": [], "stop_reason": "end_turn"}),
    ]
    assert (
        agent(turns, {"type": "tool-called", "value": LOOKUP[0]}, toolResults={LOOKUP[0]: "ok"})["status"] == "passed"
    )
    assert [each["content"] for each in model.calls[1].body["messages"][1:]] == [
        blocks,
        [{"type": "tool_result", "tool_use_id": "t", "content": "ok"}],
    ]


def test_a_tool_function_may_use_the_projects_code_which_is_then_watched(agent, sqlite):
    sqlite.write("evals/t.py", "from store import STATUS\ndef call_tool(name, arguments, context):\n    return STATUS")
    for status in ("sent", "delivered"):
        sqlite.write("store.py", f"STATUS = {status!r}")
        sample = agent([calling(LOOKUP), "Done"], suite={"agent": {"tools": "t.py"}})
        assert sample["attempt"]["transcript"]["turns"][1]["content"] == status
    assert len({run["terms"]["watched"] for run in sqlite.json("runs")}) == 2
