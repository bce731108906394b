"""The judge, tool loops and targets on real models. They are far too small to be good at any of it."""

import json

import pytest

from promptward_evals.providers.answers import tool_call
from tests.evals.acting.agents import copy_example
from tests.evals.graders.samples import grade
from tests.evals.judge.judging import RUBRIC, labels

pytestmark = pytest.mark.slow

LOOKED_UP = tool_call("call_1", "lookup_order", {"number": "11111"})
JUDGE = {"model": "openai:judge", "structured": True, "votes": 1, "params": {"temperature": 0, "max_tokens": 200}}


@pytest.fixture
def served(sqlite, llama, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{llama}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    return sqlite


def test_a_model_that_cannot_judge_is_never_calibrated(served):
    served.suite(judge=JUDGE, defaultTest={"assert": [RUBRIC | {"type": "model-graded-closedqa"}]})
    labels(served, 4, 4)
    [measured] = served.json("judge", "calibrate", "support", "-j", 1, code=1)["measurements"]
    assert measured["passes"]["labels"] == measured["failures"]["labels"] == 4 and measured["kappa"] < 0.8


def test_the_retrieval_example(served):
    copy_example(served, "retrieval")
    served.run("push", "prompts/handbook.yaml")
    suite = served.root / "evals/handbook.yaml"
    suite.write_text(suite.read_text().replace("threshold: 0.6", "threshold: 0.6, repeats: 1"))
    served.run("suite", "approve", suite, "--yes")
    served.run("promote", "handbook", "v1", "--accept", "code", "--reason", "no judge here", "-j", 1)
    assert "30 days" in served.json("show", 1)["samples"][0]["attempt"]["transcript"]["context"][0]


def test_a_tool_loop_on_the_agent_example(served):
    """The model is shown what to do, and is made to call a tool on every turn."""
    copy_example(served, "agent")
    shown = [{"role": "user", "content": "Where is order 11111?"}, {"role": "assistant", "tool_calls": [LOOKED_UP]}]
    shown.append({"role": "tool", "tool_call_id": LOOKED_UP["id"], "content": "Shipped"})
    messages = [*shown, *shown, {"role": "user", "content": "{{ message }}"}]
    params = {"temperature": 0, "max_tokens": 48, "tool_choice": "required"}
    keys = {"model": "openai:smol", "params": params, "tools": ["lookup_order"], "messages": messages}
    prompt, suite = served.write("prompts/orders.yaml", json.dumps(keys)), served.root / "evals/orders.yaml"
    suite.write_text(suite.read_text().replace("max_turns: 5", "max_turns: 2"))
    served.run("eval", prompt, "--case", "status", "--repeat", 1)
    asked, result, *_ = served.json("show", 1)["samples"][0]["attempt"]["transcript"]["turns"]
    assert result["tool_call_id"] == asked["tool_calls"][0]["id"] and "48213" in result["content"]


def test_similar_on_local_embeddings(sqlite):
    similar = {"type": "similar", "value": "You can get a refund within 30 days."}
    outputs = {"near": "Refunds are possible for thirty days.", "far": "The warranty lasts 24 months."}
    tests = [{"id": name, "vars": {"output": text}, "assert": [similar]} for name, text in outputs.items()]
    samples = grade(sqlite, tests, judge={"embedding": "local:sentence-transformers/all-MiniLM-L6-v2"})
    assert (samples["near"].status, samples["far"].status) == ("passed", "failed")
