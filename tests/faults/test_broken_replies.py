"""A better candidate whose replies on one case are broken is withheld, and passes once they are whole."""

import json

import pytest

from promptward import limits
from tests.fake_model import Raw, Stream, completion, follows_instructions
from tests.faults.audit import audit

pytestmark = [pytest.mark.slow, pytest.mark.on_a_database]

WHOLE = json.dumps(completion("right").body).encode()
EVENT = b'data: {"choices": [{"delta": {"content": "right"}}]}\n\n'
BROKEN = {
    "dropped": lambda: None,
    "empty": lambda: Raw(200, b""),
    "cut short": lambda: Raw(200, WHOLE[:-20]),
    "dropped after the last byte": lambda: Stream([WHOLE, None]),
    "a stream without its end": lambda: Stream([EVENT]),
    "nested without end": lambda: Raw(200, b'{"choices":' + b"[" * 200_000),
    "enormous": lambda: Stream([WHOLE[:-1], *[b" " * 2**20] * (limits.REPLY_BYTES // 2**20), b"}"]),
}


def candidates_first_case(reply):
    return lambda call: reply() if (call.case, call.system.split()[1]) == ("c0", "new") else follows_instructions(call)


@pytest.mark.parametrize("options", [[], ["--stream"]], ids=["whole", "streamed"])
def test_a_broken_reply_is_missing_and_moves_nothing(project, model, options):
    project.approve(), project.release("c0 c1 c2 c3"), project.push("new")
    for name, reply in BROKEN.items():
        model.answer = candidates_first_case(reply)
        run = project.json("promote", "support", "v2", *options, code=3)["run"]["id"]
        samples = [each for each in project.json("show", run)["samples"] if each["side"] == "candidate"]
        statuses = {(each["case"] == "c0", each["status"]) for each in samples}
        assert (statuses, project.live()) == ({(True, "missing"), (False, "passed")}, 1), name
    model.answer = follows_instructions
    project.run("promote", "support", "v2")
    audit(project.url)


@pytest.mark.parametrize("text", ["", "é\0 " * 500_000], ids=["empty", "large"])
def test_a_whole_reply_of_any_size_is_graded_and_kept(project, model, text):
    project.approve(required=["c0"]), project.release("c1 c2 c3 c4"), project.push("new")
    model.answer = candidates_first_case(lambda: text)
    refusal = project.run("promote", "support", "v2", code=1).out
    assert ("c0" in refusal, len(refusal) < 10_000, project.live()) == (True, True, 1)
    samples = [each for each in project.json("show", 2, "--case", "c0")["samples"] if each["side"] == "candidate"]
    assert {(each["status"], each["attempt"]["transcript"]["output"] == text) for each in samples} == {("failed", True)}


@pytest.mark.parametrize("number", [-1, 2**31, 10**30, 10**400, 1e308, "many"], ids=lambda each: f"{each!s:.12}")
def test_absurd_usage_costs_no_sample(project, model, number):
    project.approve(), project.push()
    usage = {"prompt_tokens": number, "completion_tokens": number, "cost": number}
    model.answer = lambda call: Raw(200, completion("right").body | {"usage": usage})
    project.run("promote", "support", "v1")
    audit(project.url)
