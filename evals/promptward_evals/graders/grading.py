"""Grades a reply against a case."""

import json
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import zip_longest
from typing import Any, NamedTuple

from promptward import limits
from promptward.content.judge import JUDGED_TYPES
from promptward.content.prompt import Request
from promptward.content.suite import Case, Price
from promptward.content.values import values_for
from promptward.errors import InvalidField, InvalidInput
from promptward.files.reading import is_too_deep
from promptward.results.samples import CODE_ONLY, MAX_TURNS, Attempt, Check, Grade, Result
from promptward_evals.acting.workspace import Workspace
from promptward_evals.graders import assertions as preparing
from promptward_evals.graders.assertions import FROM_CONFIG, Assertion
from promptward_evals.graders.catalogue import IS_REJECTED, TYPES
from promptward_evals.graders.context import described_checks, script_context
from promptward_evals.graders.expectation import Expectation, Found, Scored, quoted
from promptward_evals.graders.reads import reads_of, unsupported_read
from promptward_evals.graders.replies import Answer, NoFile, ReplyExpectation, Unknown, file_as_answer
from promptward_evals.graders.scoring import combined, metrics_of, returned_by_script
from promptward_evals.judge.material import Material, material_of
from promptward_evals.providers.answers import finish_reason
from promptward_evals.scripts.runtime import Runtime
from promptward_evals.scripts.script import Script, ScriptBroke, ScriptFaulty, ScriptRaised

Assess = Callable[[Any, Mapping[str, Any], Case, Material], Awaitable[Found]]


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
        self._reads = cache(lambda script: reads_of(script, runtime.source_of(script)))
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
            if read := self._reads(script).unsupported:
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
        checks = judging.code_checks or [await self._check(each, case, answer, case.threshold) for each in assertions]
        if case.id not in self._judged:
            return [await self._concluded(case, attempt, checks, shown, self._scorers.get(case.id))]
        by_code = await self._concluded(case, attempt, checks, shown, None)
        if by_code.passed is False and case.id in self._scorers:
            by_code.passed = True
        if by_code.passed is None or (judging.in_a_gate and not by_code.passed):
            return [by_code]
        by_code.source = CODE_ONLY
        if not judging.assess:
            return [by_code]
        checks = [
            await self._check(each, case, answer, case.threshold, judging.assess, known)
            for each, known in zip(assertions, checks, strict=False)
        ]
        judged = await self._concluded(case, attempt, checks, shown, self._scorers.get(case.id))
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
                answer = await self._transformed(first, case, answer)
                answer = answer._replace(given=answer.output)
            for transform in self._transforms[case.id]:
                answer = await self._transformed(transform, case, answer)
        except (ScriptBroke, ScriptRaised) as error:
            return _failed("transform", "the transform", error, case)
        return answer

    async def _concluded(
        self, case: Case, attempt: Attempt, checks: list[Check], output: Any, scorer: Script | None
    ) -> Grade:
        assertions, of = self._assertions[case.id], (attempt.run_id, attempt.number)
        if broken := [check for check in checks if check.passed is None]:
            return Grade(*of, None, None, broken)
        checks = checks[: len(assertions)]
        metrics = metrics_of(assertions, checks)
        passed, score, reason, _ = combined(assertions, checks, case.threshold)
        if scorer:
            checks.append(final := await self._scored(scorer, case, checks, metrics))
            if final.passed is None:
                return Grade(*of, None, None, [final])
            passed, score, metrics = final.passed, final.score, (metrics or {}) | (final.metrics or {}) or None
        elif not passed and all(check.passed for check in checks):
            checks.append(Check("threshold", False, score or 0, reason))
        return Grade(*of, passed, score, checks, metrics=metrics, output=output)

    async def _check(
        self,
        assertion: Assertion,
        case: Case,
        answer: Answer,
        threshold: float | None,
        assess: Assess | None = None,
        known: Check | None = None,
    ) -> Check:
        """Negation and errors are handled here alone, for every type. `threshold` is that of its case or set.

        Without `assess`, the judge is taken to give full marks. `known` is the check as it came out that way.
        """
        name, members = assertion.name, None
        if known and not (assertion.is_judged and (known.members or not assertion.members)):
            return known
        if not assess and assertion.kind in JUDGED_TYPES:
            return Check(name, True, 1, "not judged")
        try:
            if "file" in assertion.written:
                answer = file_as_answer(assertion.written["file"], answer)
            if assertion.transform:
                answer = (await self._transformed(assertion.transform, case, answer))._replace(whole=answer.output)
            if assertion.members:
                own = assertion.written.get("threshold")
                deciding, before = threshold if own is None else own, (known and known.members) or ()
                members = [
                    await self._check(each, case, answer, deciding, assess, earlier)
                    for each, earlier in zip_longest(assertion.members, before)
                ]
                if broken := next((each for each in members if each.passed is None), None):
                    return broken
                found = combined(assertion.members, members, own)
            else:
                found = await self._find(assertion, case, answer, assess)
        except (ScriptBroke, ScriptRaised, Unknown, NoFile, TimeoutError) as error:
            check = _failed(name, "the grader", error, case)
        else:
            passed = found.passed != assertion.negated
            score = _negated(assertion.kind, found.score, threshold) if assertion.negated else found.score
            score = float(passed) if score is None else score
            raised = not passed and any(each.raised for each in members or ())
            check = Check(name, passed, score, found.reason, raised, found.metrics, members)
        if check.passed is False and assertion.written.get("weight") == 0:
            check.passed = True
        return check

    async def _find(self, assertion: Assertion, case: Case, answer: Answer, assess: Assess | None) -> Found:
        if assertion.fault:
            raise ScriptRaised(f"cannot run: {assertion.fault}")
        expectation, script, written = assertion.expectation, assertion.script, assertion.written
        if script:
            value = await self._call(script, case, answer, written.get("config"))
            if TYPES[assertion.kind].build is None:
                found = returned_by_script(value, script, written.get("threshold"))
                return found._replace(reason=self._runtime.redact(found.reason))
            try:
                expectation = preparing.expectation_for(assertion.kind, value, written)
            except InvalidInput as error:
                raise ScriptFaulty(f"gave {quoted(value)}, which is no use: {error}") from error
        if assess and assertion.kind in JUDGED_TYPES:
            picked = None
            if assertion.picks_context:
                picked = (
                    await self._transformed(assertion.picks_context, case, answer._replace(output=answer.given))
                ).output
            return await assess(expectation, written, case, material_of(case, answer, picked))
        try:
            return _test(expectation, answer, assertion.negated)
        except TimeoutError:
            from promptward_evals.scripts.engine import on_patient_thread

            return await on_patient_thread(_test, expectation, answer, assertion.negated)

    async def _call(self, script: Script, case: Case, answer: Answer, config: Any = None) -> Any:
        if not (reads := self._reads(script)).context:
            return await self._runtime.call(script, answer.output, None)
        # The rest is most of the cost of a call, and most inline code reads only the vars.
        context = script_context(case, answer, config) if reads.beyond_vars else {"vars": case.vars}
        if lacking := reads.var_names - case.vars.keys():
            context["vars"] = case.vars | values_for(case.vars, lacking)
        if not (reads.workspace and "files" in context):
            return await self._runtime.call(script, answer.output, context)
        # The run's own workspace is gone by now, and grading may be done again much later.
        with Workspace(context["files"]) as copy:
            return await self._runtime.call(script, answer.output, context | {"workspace": str(copy.folder)})

    async def _transformed(self, transform: Script, case: Case, answer: Answer) -> Answer:
        if (output := await self._call(transform, case, answer)) is None:
            raise ScriptRaised("got nothing from a transform")
        if is_too_deep(output):
            raise ScriptRaised(f"gave a value that is nested more than {limits.NESTING} deep")
        return answer._replace(output=output)

    async def _scored(
        self, scorer: Script, case: Case, checks: Sequence[Check], metrics: dict[str, float] | None
    ) -> Check:
        context: dict[str, Any] = {"componentResults": described_checks(case.assertions, checks)}
        context |= {} if case.threshold is None else {"threshold": case.threshold}
        try:
            value = await self._runtime.call(scorer, metrics or {}, context)
            passed, score, reason, named = returned_by_script(value, scorer, None)
        except (ScriptBroke, ScriptRaised) as error:
            return _failed("assertScoringFunction", "the function", error, case)
        score = float(passed) if score is None else score
        return Check("assertScoringFunction", passed, score, self._runtime.redact(reason), metrics=named)


def _negated(kind: str, score: float | None, threshold: float | None) -> float | None:
    """Under a threshold the scores decide, so one that is kept as it is would undo the negation."""
    if score is None or TYPES[kind].negated == "drops":
        return None
    return score if TYPES[kind].negated == "keeps" and not threshold else max(0.0, 1 - score)


def _asks_for(assertions: Sequence[Assertion], rejected: Attempt) -> bool:
    """Then it is graded as an empty reply, which passes every `not-`. So the case must want just this to happen."""
    for each in (each for each in assertions if each.written.get("weight") != 0):
        filtering = each.name == "finish-reason" and finish_reason(each.written.get("value")) == "content_filter"
        refusal = rejected.transcript.refused and (filtering or each.name == "is-refusal")
        if refusal or each.name == IS_REJECTED or _asks_for(each.members, rejected):
            return True
    return False


def _failed(name: str, who: str, error: Exception, case: Case) -> Check:
    """Only the output's own fault fails a sample. In a config, as in promptfoo, so does faulty code."""
    if isinstance(error, Unknown | TimeoutError):
        return Check(name, None, 0, str(error))
    if isinstance(error, NoFile):
        return Check(name, False, 0, str(error))
    fails = isinstance(error, ScriptRaised) or (isinstance(error, ScriptFaulty) and FROM_CONFIG in case.options)
    return Check(name, False if fails else None, 0, f"{who} {error}", fails)


def _test(expectation: Expectation | ReplyExpectation, answer: Answer, negated: bool) -> Found:
    try:
        result = expectation.test(answer.text) if isinstance(expectation, Expectation) else expectation.test(answer)
    except (ValueError, RecursionError) as error:
        raise ScriptRaised(f"cannot check the output: {error}") from error
    passed, score = result if isinstance(result, Scored) else (result is True, None)
    if passed != negated:
        return Found(passed, score, "")
    detail = f" ({result})" if isinstance(result, str) else "" if score is None else f" (score {score:.3g})"
    found = quoted(answer.text) if isinstance(expectation, Expectation) else expectation.found(answer)
    return Found(passed, score, f"expected the output {'not ' * negated}to {expectation.phrase}{detail}, got {found}")
