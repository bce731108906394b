"""Three attempts, the hand-off, and the stop hook."""

import io
import json
from pathlib import Path

from tests.conftest import KEY
from tests.fake_model import error, follows_instructions

TWO = ["c0", "c1"]


def attempt(repo, fails, *words, code=1):
    repo.prompt(fails)
    return repo.json("check", *words, code=code)


def count(report):
    return len(report["suites"][0]["rounds"])


def test_three_different_attempts_end_in_a_hand_off(repo, model):
    repo.start(cases=TWO)
    assert count(attempt(repo, "c0 first")) == 1
    repo.write("README.md", "Not an attempt.")
    assert count(attempt(repo, "c0 first")) == 1
    model.answer = lambda _: error(503)
    assert count(attempt(repo, "c0 during an outage", code=3)) == 1
    model.answer = follows_instructions
    attempt(repo, "c0 one case", "--case", "c0")
    attempt(repo, "c0 another case", "--case", "c1", code=0)
    assert attempt(repo, "c0 second")["hand_off"] is None
    report = attempt(repo, "c0 third")
    assert report["advice"][0].startswith("Stop here. 3 different attempts have failed")
    text = Path(report["hand_off"]).read_text()
    assert "### Failed case `c0`: passed 0/3, base 3/3" in text
    assert "The base's output:\n\n```text\nright\n```\n\nThe output now:\n\n```text\nwrong\n```" in text
    assert [line for line in text.splitlines() if line[:1] == "+"] == [
        f"+fail c0 {each}" for each in ("first", "second", "third")
    ]
    assert ".prompts" not in repo.git("status", "--porcelain")
    attempt(repo, "fixed", code=0)
    assert not Path(report["hand_off"]).exists()
    assert count(attempt(repo, "c0 third")) == 1


def test_the_count_belongs_to_one_branch_and_one_suite(repo, model):
    repo.prompt("", "sales", "prompts/sales.yaml")
    repo.suite(TWO, name="sales", file="evals/sales.yaml")
    repo.start(cases=TWO)
    attempt(repo, "c0 first")
    repo.run("check", "sales", "--all")
    assert count(attempt(repo, "c0 second")) == 2
    repo.git("switch", "--create", "team/other")
    assert count(attempt(repo, "c0 third")) == 1
    repo.git("restore", ".")
    repo.run("check")
    assert count(attempt(repo, "c0 fourth")) == 1


def test_the_hook_holds_an_agent_until_the_hand_off_is_written(repo, model, monkeypatch):
    def stop(code, again=True):
        monkeypatch.setattr("sys.stdin", io.StringIO(json.dumps({"stop_hook_active": again})))
        return repo.run("check", "--hook", code=code)

    repo.start(cases=TWO)
    assert stop(0, again=False).out == ""
    repo.write("prompts/support.yaml", "messages: [")
    assert "prompts/support.yaml" in stop(2, again=False).err
    assert "could not be checked" in stop(0).json["systemMessage"]
    repo.prompt("c0 first")
    model.answer = lambda _: error(503)
    assert "withheld" in stop(0, again=False).json["systemMessage"]
    model.answer = follows_instructions
    for fails in ("c0 first", "c0 first", "c0 second"):
        repo.prompt(fails)
        assert "change the prompt or the tool descriptions" in stop(2).err
    repo.prompt("c0 third")
    assert "hand-off" in stop(0).json["systemMessage"]
    repo.git("switch", "--create", "new-policy")
    stop(2)
    repo.run("check", "--hand-off", f"The policy changed. {KEY}", code=1)
    text = Path(stop(0).json["systemMessage"].split()[-1]).read_text()
    assert ("The policy changed." in text, KEY in text) == (True, False)
