"""Grades a reply against a case."""

from collections.abc import Iterable, Mapping
from typing import Any

from promptward.content.prompt import Request
from promptward.content.suite import Case
from promptward.errors import InvalidField, InvalidInput
from promptward.results.samples import Attempt, Check, Grade, Result
from promptward_evals.graders import patterns
from promptward_evals.graders.assertions import IS_REJECTED, PYTHON, Assertion, compile_assertion
from promptward_evals.graders.python import GraderBroke, OutputBrokeGrader, PythonGraders, Returned
from promptward_evals.graders.text import quoted


class Grader:
    def __init__(self, cases: Iterable[Case], code: Mapping[str, str]) -> None:
        self._python = PythonGraders(code)
        self._assertions: dict[str, list[Assertion]] = {}
        for case in cases:
            try:
                self._assertions[case.id] = [compile_assertion(written, case) for written in case.assertions]
            except InvalidField as error:
                raise InvalidInput(f"The case {case.id}: {error}") from error

    async def check(self) -> None:
        assertions = (each for assertions in self._assertions.values() for each in assertions)
        await self._python.check(each.written["value"] for each in assertions if each.kind == PYTHON)

    async def aclose(self) -> None:
        await self._python.aclose()

    async def grade(self, case: Case, request: Request, attempt: Attempt) -> Grade:
        assertions = self._assertions[case.id]
        if attempt.result == Result.REJECTED:
            expected = any(each.name == IS_REJECTED for each in assertions)
            check = Check(
                IS_REJECTED if expected else "request", expected, float(expected), str(attempt.transcript.error)
            )
            return Grade(attempt.run_id, attempt.number, expected, float(expected), [check])
        checks = [await self._check(each, case, request, attempt) for each in assertions]
        if broken := [check for check in checks if check.passed is None]:
            return Grade(attempt.run_id, attempt.number, None, None, broken)
        weights = [each.written.get("weight", 1) for each in assertions]
        total = sum(weight * check.score for weight, check in zip(weights, checks, strict=True))
        score = round(total / (sum(weights) or 1), 12) if checks else 1.0
        passed = all(check.passed for check in checks) if case.threshold is None else score >= case.threshold
        if not passed and all(check.passed for check in checks):
            checks.append(Check("threshold", False, score, f"the score {score:g} is under {case.threshold:g}"))
        return Grade(attempt.run_id, attempt.number, passed, score, checks)

    async def _check(self, assertion: Assertion, case: Case, request: Request, attempt: Attempt) -> Check:
        """Negation and errors are handled here alone, for every type."""
        try:
            if assertion.kind == PYTHON:
                context = _context(assertion, case, request, attempt)
                found = await self._python.grade(assertion.written, attempt.transcript.output or "", context)
            else:
                found = _test_text(assertion, attempt.transcript.output or "")
            passed = found.passed != assertion.negated
            score, reason, raised = float(passed) if found.score is None else found.score, found.reason, False
            if assertion.negated and found.score is not None and case.threshold is not None:
                # Here the scores decide, so one left as it is would undo the negation.
                score = max(0.0, 1 - score)
        except GraderBroke as error:
            return Check(assertion.name, None, 0, str(error))
        except OutputBrokeGrader as error:
            passed, score, reason, raised = False, 0, str(error), True
        return Check(assertion.name, passed or assertion.written.get("weight") == 0, score, reason, raised)


def _test_text(assertion: Assertion, output: str) -> Returned:
    if assertion.expectation is None:
        return Returned(False, None, "" if assertion.negated else f"the provider answered {quoted(output)}")
    try:
        result = assertion.expectation.test(output)
    except TimeoutError:
        raise GraderBroke(f"the pattern ran for more than {patterns.SECONDS:g} s; simplify it") from None
    except (ValueError, RecursionError) as error:
        raise OutputBrokeGrader(f"the output cannot be checked: {error}") from error
    if (result is True) != assertion.negated:
        return Returned(result is True, None, "")
    expected = f"expected the output {'not ' * assertion.negated}to {assertion.expectation.phrase}"
    detail = f" ({result})" if isinstance(result, str) else ""
    return Returned(result is True, None, f"{expected}{detail}, got {quoted(output)}")


def _context(assertion: Assertion, case: Case, request: Request, attempt: Attempt) -> dict[str, Any]:
    return {
        "vars": case.vars,
        "prompt": request.messages if request.text is None else request.text,
        "test": {"id": case.id, "vars": case.vars, "metadata": case.metadata},
        "config": assertion.written.get("config", {}),
        "providerResponse": vars(attempt.transcript),
    }
