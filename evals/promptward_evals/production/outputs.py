"""Puts an observed output to a suite's graders, as if an eval had produced it."""

from collections.abc import Mapping
from contextlib import suppress

from promptward.content.judge import flattened
from promptward.content.prompt import Prompt, Request
from promptward.content.suite import Case, Price
from promptward.errors import InvalidInput
from promptward.gate.evidence import Slot
from promptward.results.samples import Attempt, Check, Grade, Result
from promptward.store.monitoring.reading import Observed
from promptward_evals.graders.checking import Assess
from promptward_evals.graders.grading import Grader, Judging
from promptward_evals.providers.answers import answer
from promptward_evals.running.targets import request_for
from promptward_evals.scripts.runtime import Runtime


async def grade_observed(
    observed: Observed,
    case: Case,
    prompt: Prompt,
    runtime: Runtime,
    prices: Mapping[str, Price],
    assess: Assess | None = None,
) -> Grade:
    """Without `assess`, the judge is taken to give full marks. Raises InvalidInput if an assertion lacks a variable."""
    # An eval always has these. Here, an unknown time would pass and an unknown finish reason would fail.
    reported = {"latency": observed.latency_ms, "finish-reason": observed.finish_reason}
    for each in flattened(case.assertions):
        if reported.get(each["type"].removeprefix("not-"), True) is None:
            return Grade(0, 0, None, None, [Check(each["type"], None, 0, "the call did not report it")])
    request = Request(prompt, [], None)
    # The application may have sent only some of its inputs.
    with suppress(InvalidInput):
        request = request_for(prompt, case)
    transcript = answer(observed.output or "", observed.tool_calls, None, observed.model, None).transcript
    transcript.finish_reason, transcript.context = observed.finish_reason, observed.context
    measures = observed.latency_ms or 0, observed.input_tokens, observed.output_tokens, observed.cost, observed.at
    attempt = Attempt(0, 0, Slot("", "", "", 0), Result.ANSWERED, *measures, transcript, observed.first_token_ms)
    return (await Grader([case], runtime, prices).grade(case, request, attempt, None, Judging(assess, "judge")))[-1]


def fault_of(grade: Grade) -> str:
    """Why it failed or is missing, or else the judge's reason."""
    telling = [each for each in grade.checks if not each.passed] or grade.checks
    return "; ".join(f"{each.assertion}: {each.reason}" for each in telling)
