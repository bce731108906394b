"""Checks one assertion against a reply."""

from collections.abc import Awaitable, Callable, Mapping
from functools import cache
from itertools import zip_longest
from typing import Any

from promptward import limits
from promptward.content.judge import JUDGED_TYPES
from promptward.content.suite import Case
from promptward.content.values import values_for
from promptward.errors import InvalidInput
from promptward.files.reading import is_too_deep
from promptward.results.samples import Check
from promptward_evals.acting.workspace import Workspace
from promptward_evals.graders import assertions as preparing
from promptward_evals.graders.assertions import FROM_CONFIG, Assertion
from promptward_evals.graders.catalogue import TYPES
from promptward_evals.graders.context import script_context
from promptward_evals.graders.expectation import Expectation, Found, Scored, quoted
from promptward_evals.graders.reads import reads_of
from promptward_evals.graders.replies import Answer, NoFile, ReplyExpectation, Unknown, file_as_answer
from promptward_evals.graders.scoring import combined, returned_by_script
from promptward_evals.judge.material import Material, material_of
from promptward_evals.scripts.runtime import Runtime
from promptward_evals.scripts.script import Script, ScriptBroke, ScriptFaulty, ScriptRaised
lazy from promptward_evals.scripts.engine import on_patient_thread

Assess = Callable[[Any, Mapping[str, Any], Case, Material], Awaitable[Found]]


class Checker:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.reads = cache(lambda script: reads_of(script, runtime.source_of(script)))

    async def check(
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
                answer = (await self.transformed(assertion.transform, case, answer))._replace(whole=answer.output)
            if assertion.members:
                own = assertion.written.get("threshold")
                deciding, before = threshold if own is None else own, (known and known.members) or ()
                members = [
                    await self.check(each, case, answer, deciding, assess, earlier)
                    for each, earlier in zip_longest(assertion.members, before)
                ]
                if broken := next((each for each in members if each.passed is None), None):
                    return broken
                found = combined(assertion.members, members, own)
            else:
                found = await self._find(assertion, case, answer, assess)
        except (ScriptBroke, ScriptRaised, Unknown, NoFile, TimeoutError) as error:
            check = failed(name, "the grader", error, case)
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
                    await self.transformed(assertion.picks_context, case, answer._replace(output=answer.given))
                ).output
            return await assess(expectation, written, case, material_of(case, answer, picked))
        try:
            return _test(expectation, answer, assertion.negated)
        except TimeoutError:
            return await on_patient_thread(_test, expectation, answer, assertion.negated)

    async def _call(self, script: Script, case: Case, answer: Answer, config: Any = None) -> Any:
        if not (reads := self.reads(script)).context:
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

    async def transformed(self, transform: Script, case: Case, answer: Answer) -> Answer:
        if (output := await self._call(transform, case, answer)) is None:
            raise ScriptRaised("got nothing from a transform")
        if is_too_deep(output):
            raise ScriptRaised(f"gave a value that is nested more than {limits.NESTING} deep")
        return answer._replace(output=output)


def _negated(kind: str, score: float | None, threshold: float | None) -> float | None:
    """Under a threshold the scores decide, so one that is kept as it is would undo the negation."""
    if score is None or TYPES[kind].negated == "drops":
        return None
    return score if TYPES[kind].negated == "keeps" and not threshold else max(0.0, 1 - score)


def failed(name: str, who: str, error: Exception, case: Case) -> Check:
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
