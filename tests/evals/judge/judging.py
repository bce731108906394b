"""A fake judge behind the fake model's server."""

import json
import re

from tests.project import CASES

JUDGE = "openai:gpt-4o"
RUBRIC = {"type": "llm-rubric", "value": "It is polite"}
CODE = {"type": "starts-with", "value": "right"}


def is_judge(call):
    return call.body.get("model") != "gpt-4o-mini"


def graded(call):
    """The output that the judge is shown."""
    return re.search(r"<output-(\w{16})>\n(.*)\n</output-\1>", call.case, re.DOTALL)[2]


def verdict(passed, **more):
    return json.dumps({"reason": "it is polite" if passed else "it is rude", "pass": passed, **more})


def fair(call):
    return verdict("rude" not in graded(call))


def serve(model, judge=fair):
    """A version is wrong on the cases that it names as `c1`, and rude on those that it names as `rude-c1`."""

    def answer(call):
        if is_judge(call):
            return judge(call)
        words = call.system.split()
        rude = f"rude-{call.case}" in words or "rude" in words
        return f"{'wrong' if call.case in words else 'right'} and {'rude' if rude else 'kind'}"

    model.answer = answer


def judge_calls(model):
    return [call for call in model.calls if is_judge(call)]


def approve(project, *assertions, judge=JUDGE, **keys):
    return project.approve(judge=judge, defaultTest={"assert": list(assertions or (CODE, RUBRIC))}, **keys)


def labels(project, passes=40, failures=40):
    rows = [(n, f"kind {n}", "pass") for n in range(passes)] + [(n, f"rude {n}", "fail") for n in range(failures)]
    text = "".join(f"{CASES[n % 10]},{output},{label}\n" for n, output, label in rows)
    return project.run(
        "judge", "label", "support", "--import", project.write("labels.csv", f"case,output,label\n{text}")
    )


def calibrate(project):
    labels(project)
    project.run("judge", "calibrate", "support")
    return project.run("suite", "approve", "evals/support.yaml", "--yes")
