"""The `monitor:` of a suite's file."""

from typing import Any

from promptward.content.judge import Judge, flattened, is_judged
from promptward.content.monitor import MonitorSettings
from promptward.content.suite import Case
from promptward.errors import InvalidField, under
from promptward_evals.graders.assertions import compile_assertion
from promptward_evals.graders.catalogue import type_of
from promptward_evals.suites.formats import MonitorFormat
from promptward_evals.suites.references import References


def monitor_in(written: MonitorFormat, files: References, judge: Judge | None) -> MonitorSettings:
    if written.judge_budget is not None and not (judge and judge.model):
        raise InvalidField("needs a model under `judge:`", ("judge_budget",))
    if written.judge_sample is not None and written.judge_budget is None:
        raise InvalidField("needs a `judge_budget`, in dollars a day", ("judge_sample",))
    settings = {key: value for key, value in written.given().items() if key != "assert"}
    assertions = None if written.assertions is None else files.assertions(written.assertions)
    for index, assertion in enumerate(assertions or ()):
        with under("assert", index):
            _check(assertion)
    return MonitorSettings(**settings, assertions=assertions)


def _check(assertion: dict[str, Any]) -> None:
    if any(is_judged(each["type"]) for each in flattened([assertion])):
        raise InvalidField("a check of the format runs on every output, so it cannot use the judge", ("type",))
    # An observation brings its own variables, so a value that uses them is checked only then.
    if "{{" in str(assertion) and not assertion["type"].endswith("json"):
        type_of(assertion["type"])
    else:
        compile_assertion(assertion, Case("", {}, []))
