import json

from promptward.registry import Registry
from promptward_evals import evaluate


def grade(project, tests, **keys):
    """The samples of cases whose `output` variable is echoed, by id."""
    project.write("prompts/p.yaml", {"model": "echo", "template": "{{ output }}"})
    project.write("evals/p.json", json.dumps({"tests": tests, **keys}))
    report = evaluate("p", ["prompts/p.yaml"], repeats=1)
    return {sample.case: sample for sample in Registry().read_samples(report.run.id)}


def one(project, output, *assertions, **case):
    return grade(project, [{"id": "x", "vars": {"output": output}, "assert": assertions, **case}])["x"]
