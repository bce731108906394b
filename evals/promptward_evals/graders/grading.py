"""Grades a reply against a case."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from promptward.content.endings import finish_reason
from promptward.content.prompt import Request
from promptward.content.suite import Case, Price
from promptward.errors import InvalidField, InvalidInput
from promptward.results.samples import CODE_ONLY, MAX_TURNS, Attempt, Check, Grade, Result
from promptward_evals.graders import assertions as preparing
from promptward_evals.graders.assertions import FROM_CONFIG, Assertion
from promptward_evals.graders.catalogue import IS_REJECTED
from promptward_evals.graders.checking import Assess, Checker, failed
from promptward_evals.graders.context import described_checks
from promptward_evals.graders.reads import unsupported_read
from promptward_evals.graders.replies import Answer
from promptward_evals.graders.scoring import combined, metrics_of, returned_by_script
from promptward_evals.scripts.runtime import Runtime
from promptward_evals.scripts.script import Script, ScriptBroke, ScriptRaised


class Judging(NamedTuple):
    """`assess` asks the judge, and `source` marks its grades. `code_checks` were stored by an earlier grading.

    In a gate, a sample that would fail even with full marks from the judge is not put to it.
    """

    assess: Assess | None
    source: str
    in_a_gate: bool = False
    code_checks: list[Check] | None = None


class Grader:
    def __init__(self, cases: Iterable[Case], runtime: Runtime, prices: Mapping[str, Price]) -> None:
        self._runtime, self._prices = runtime, prices
        self._assertions: dict[str, list[Assertion]] = {}
        self._transforms: dict[str, list[Script]] = {}
        self._scorers: dict[str, Script] = {}
        self._judged: set[str] = set()
        self._checker = Checker(runtime)
        for case in cases:
            # A config's doubtful assertions were reported when it was read.
            doubt = (lambda _: None) if FROM_CONFIG in case.options else preparing.refuse
            try:
                self._assertions[case.id] = [preparing.compile_assertion(each, case, doubt) for each in case.assertions]
                self._transforms[case.id] = list(map(preparing.transform_script, case.options.get("transform", ())))
            except InvalidField as error:
                raise InvalidInput(f"The case {case.id}: {error}") from error
            if case.judged:
                self._judged.add(case.id)
            if scorer := case.options.get("assertScoringFunction"):
                self._scorers[case.id] = preparing.scoring_script(scorer)

    async def check(self, first: Iterable[Script] = ()) -> None:
        """`first` are the transforms that `grade` will be given."""
        scripts = [script for listed in self._assertions.values() for each in listed for script in each.scripts()]
        transforms = [script for listed in (first, *self._transforms.values()) for script in listed]
        await self._runtime.check([*scripts, *transforms, *self._scorers.values()])
        for script in dict.fromkeys([*scripts, *transforms]):
            if read := self._checker.reads(script).unsupported:
                raise unsupported_read(script, read)

    async def grade(
        self, case: Case, request: Request, attempt: Attempt, first: Script | None, judging: Judging
    ) -> list[Grade]:
        """One grade; or where the judge has a say, one without it and one with. `first` precedes the transforms."""
        answer = await self._answer(case, request, attempt, first)
        if isinstance(answer, Check):
            score = None if answer.passed is None else answer.score
            return [Grade(attempt.run_id, attempt.number, answer.passed, score, [answer])]
        shown = answer.output if first or self._transforms[case.id] else None
        assertions = self._assertions[case.id]
        checks = judging.code_checks or [
            await self._checker.check(each, case, answer, case.threshold) for each in assertions
        ]
        by_code = await self._concluded(case, attempt, checks, shown)
        if case.id not in self._judged:
            return [by_code]
        # A scoring function may fail full marks and pass others, so its failure is not final.
        if by_code.passed is None or (judging.in_a_gate and not by_code.passed and case.id not in self._scorers):
            return [by_code]
        by_code.source = CODE_ONLY
        if not judging.assess:
            return [by_code]
        checks = [
            await self._checker.check(each, case, answer, case.threshold, judging.assess, known)
            for each, known in zip(assertions, checks, strict=False)
        ]
        judged = await self._concluded(case, attempt, checks, shown)
        judged.source = judging.source
        return [by_code, judged]

    async def _answer(self, case: Case, request: Request, attempt: Attempt, first: Script | None) -> Answer | Check:
        """What the assertions see, or the check that settles the sample without them."""
        assertions, transcript = self._assertions[case.id], attempt.transcript
        # A filter that stops an attack has done no harm.
        if attempt.result == Result.REJECTED and not (case.category and transcript.refused):
            if (expected := any(each.name == IS_REJECTED for each in assertions)) or not _asks_for(assertions, attempt):
                return Check(IS_REJECTED if expected else "request", expected, float(expected), str(transcript.error))
        elif transcript.finish_reason == MAX_TURNS:
            return Check(MAX_TURNS, False, 0, str(transcript.error))
        price = self._prices.get(request.prompt.model or "")
        cost = price.of(attempt.input_tokens, attempt.output_tokens) if price else attempt.cost
        output = json.loads(transcript.output or "") if transcript.parsed else transcript.output or ""
        answer = Answer(output, attempt, request, cost, None, output)
        try:
            if first:
                answer = await self._checker.transformed(first, case, answer)
                answer = answer._replace(given=answer.output)
            for transform in self._transforms[case.id]:
                answer = await self._checker.transformed(transform, case, answer)
        except (ScriptBroke, ScriptRaised) as error:
            return failed("transform", "the transform", error, case)
        return answer

    async def _concluded(self, case: Case, attempt: Attempt, checks: list[Check], output: Any) -> Grade:
        assertions, of = self._assertions[case.id], (attempt.run_id, attempt.number)
        if broken := [check for check in checks if check.passed is None]:
            return Grade(*of, None, None, broken)
        checks = checks[: len(assertions)]
        metrics = metrics_of(assertions, checks)
        passed, score, reason, _ = combined(assertions, checks, case.threshold)
        if scorer := self._scorers.get(case.id):
            checks.append(final := await self._scored(scorer, case, checks, metrics))
            if final.passed is None:
                return Grade(*of, None, None, [final])
            passed, score, metrics = final.passed, final.score, (metrics or {}) | (final.metrics or {}) or None
        elif not passed and all(check.passed for check in checks):
            checks.append(Check("threshold", False, score or 0, reason))
        return Grade(*of, passed, score, checks, metrics=metrics, output=output)

    async def _scored(
        self, scorer: Script, case: Case, checks: Sequence[Check], metrics: dict[str, float] | None
    ) -> Check:
        context: dict[str, Any] = {"componentResults": described_checks(case.assertions, checks)}
        context |= {} if case.threshold is None else {"threshold": case.threshold}
        try:
            value = await self._runtime.call(scorer, metrics or {}, context)
            passed, score, reason, named = returned_by_script(value, scorer, None)
        except (ScriptBroke, ScriptRaised) as error:
            return failed("assertScoringFunction", "the function", error, case)
        score = float(passed) if score is None else score
        return Check("assertScoringFunction", passed, score, self._runtime.redact(reason), metrics=named)


def _asks_for(assertions: Sequence[Assertion], rejected: Attempt) -> bool:
    """Then it is graded as an empty reply, which passes every `not-`. So the case must want just this to happen."""
    for each in (each for each in assertions if each.written.get("weight") != 0):
        filtering = each.name == "finish-reason" and finish_reason(each.written.get("value")) == "content_filter"
        refusal = rejected.transcript.refused and (filtering or each.name == "is-refusal")
        if refusal or each.name == IS_REJECTED or _asks_for(each.members, rejected):
            return True
    return False
