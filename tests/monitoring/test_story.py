"""From a passed gate to a case that would have stopped it, over HTTP."""

import json
from concurrent.futures import ThreadPoolExecutor

import openai

from promptward import Client
from tests.fake_model import follows_instructions
from tests.project import wait_until
from tests.server.test_webhooks import SECRET, receiver  # noqa: F401

SUITE = """\
# What support must get right.
gate: {threshold: 0.5}
monitor: {auto_rollback: true}
defaultTest:
  assert: [{type: not-equals, value: wrong}]
tests:
  - {id: c0, vars: {q: c0}}   # the first complaint
  - {id: c1, vars: {q: c1}}
  - {id: c2, vars: {q: c2}}
  - {id: c3, vars: {q: c3}}
"""


def test_a_version_that_degrades_is_rolled_back_and_then_refused(sqlite, server, model, receiver, monkeypatch, request):  # noqa: F811
    monkeypatch.setenv("PROMPTS_WEBHOOK_CHAT_SECRET", SECRET)
    request.getfixturevalue("served")
    sqlite.run("webhook", "add", "chat", receiver.url, "--event", "alert.opened")
    sqlite.run("suite", "approve", sqlite.write("evals/support.yaml", SUITE), "--yes")
    model.answer = lambda call: (
        "sorry" if call.case == "refund" and "refund" in call.system else follows_instructions(call)
    )
    sqlite.release("c0 c1")

    with Client(token=server.token_for("app"), capture=True) as client, openai.OpenAI() as llm:

        def serve(number):
            question, prompt = "refund" if number % 3 == 0 else f"question {number}", client.get("support")
            with prompt.observe(tags=[question.split()[0]]) as call:
                reply = call.record(llm.chat.completions.create(**call.render(q=question).to_openai()))
            client.rate(call.id, helpful=reply.choices[0].message.content == "right")

        def traffic(count):
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(serve, range(count)))
            assert client.flush()

        traffic(150)
        assert sqlite.release("refund") == "v2"
        wait_until(lambda: client.get("support").version == 2)
        traffic(90)
        wait_until(lambda: client.get("support").version == 1)
        assert client.reported().dropped == 0

    [alert] = sqlite.json("monitor", "support")["alerts"]
    assert (alert["version"], alert["signal"], alert["action"], alert["open"]) == (2, "helpful", "rolled_back", False)
    assert (alert["evidence"]["reference_version"], alert["evidence"]["reference_level"]) == (1, 1)
    assert [(each["tag"], each["level"]) for each in alert["evidence"]["tags"]] == [("refund", 0)]
    moved = sqlite.json("history", "support")[-1]
    assert (moved["action"], moved["actor"]) == ("rollback", "monitor")
    assert moved["reason"].startswith("alert 1: the score helpful is ")
    wait_until(lambda: receiver.calls)
    told = json.loads(receiver.calls[0].body)
    assert told["data"]["command"] == "prompts rollback support --from v2"
    assert "It was rolled back to v1." in told["text"]

    [worst] = sqlite.json("cases", "suggest", "support")
    assert worst["observation"]["inputs"] == {"q": "refund"}
    assert worst["alike"] >= 5
    added = sqlite.run(
        "cases", "add", "support", "--from", worst["observation"]["id"], "--assert", "equals: right", "--id", "refund"
    )
    assert "The observed output fails it." in added.out
    assert (sqlite.root / "evals/support.yaml").read_text().startswith(SUITE)
    assert sqlite.json("cases", "suggest", "support") == []
    sqlite.run("suite", "approve", "evals/support.yaml", "--yes")

    refusal = sqlite.json("promote", "support", "v2", code=1)
    assert refusal["verdict"]["broken"] == ["refund"]
    assert sqlite.live() == 1
