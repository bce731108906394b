"""Puts labelled outputs to one or more judges, and measures how well each agrees with the labels."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from promptward.content.calibration import LABELS_REQUIRED, Calibration
from promptward.content.digest import digest_of
from promptward.content.judge import Judge, is_judged
from promptward.content.prompt import Request
from promptward.content.suite import Case, rubrics_of
from promptward.content.suite_changes import describe_assertion
from promptward.errors import InvalidField, InvalidInput, Unavailable
from promptward.files.documents import shown
from promptward.gate.evidence import Slot
from promptward.registry import Registry
from promptward.results.examples import Judged, Label
from promptward.results.samples import Attempt, Grade, Result, Transcript
from promptward.terminal import command, count
from promptward_evals.graders.assertions import compile_assertion
from promptward_evals.graders.expectation import Found
from promptward_evals.graders.grading import Grader, Judging
from promptward_evals.judge.calibration_file import calibration_of, write_calibration
from promptward_evals.judge.jurors import bare_prompt, open_jury
from promptward_evals.judge.labelling import JudgedSuite
from promptward_evals.judge.material import Material
from promptward_evals.judge.panel import Panel
from promptward_evals.judge.questions import Rubric
from promptward_evals.judge.setups import judge_in
from promptward_evals.running.blocking import blocking
from promptward_evals.running.caller import Caller
from promptward_evals.running.options import RunOptions
from promptward_evals.running.writer import Writer
from promptward_evals.scripts.runtime import Runtime
from promptward_evals.suites.formats import JudgeFormat

_ALWAYS_PASSES = {"type": "regex", "value": "^"}
_LABELS_A_RUBRIC, _AGREEMENT_A_RUBRIC = 5, 2 / 3


class _Trial(NamedTuple):
    label: Label
    case: Case


class _Result(NamedTuple):
    """`asked` has a digest for each assertion that was put to the judge."""

    label: Label
    case: Case
    grade: Grade
    asked: tuple[str, ...]


@dataclass(frozen=True)
class Measurement:
    """`cost` is that of all its votes on one output, whether they were paid for now or earlier. `calls` were now."""

    judge: Judge
    calibration: Calibration
    judged: list[Judged]
    cost: float | None
    latency_ms: float | None
    calls: int

    @property
    def disagreements(self) -> list[Judged]:
        return [each for each in self.judged if each.disagrees]


@dataclass(frozen=True)
class CalibrationReport:
    """The first measurement is of the suite's judge, and is in `file`. `unlabelled` rubrics lack agreeing labels."""

    name: str
    suite_file: str
    file: str
    measurements: list[Measurement]
    unlabelled: list[str]

    @property
    def calibrated(self) -> bool:
        return not self.measurements[0].calibration.shortfalls


async def calibrate_async(
    suite: str | Path,
    compare: Sequence[str | Mapping[str, Any]] = (),
    *,
    registry: Registry | None = None,
    options: RunOptions | None = None,
) -> CalibrationReport:
    """`suite` is a suite's file, or its prompt's name. Each of `compare` is a model, or changes to the suite's judge.

    Raises Unavailable, and writes nothing, if any grade is missing.
    """
    registry, options = registry or Registry(), options or RunOptions()
    own = await asyncio.to_thread(JudgedSuite, suite, registry)
    assert own.suite.judge
    judges = [own.suite.judge, *(_variant(own.suite.judge, each) for each in compare)]
    trials, left_out = _trials_for(own, await asyncio.to_thread(own.labels))
    if not (cases := [each.case for each in trials]):
        why = (
            f"None of the {len(left_out):,} labels applies: {left_out[0].reason}"
            if left_out
            else "No output is labelled yet"
        )
        raise InvalidInput(f"{why}. Run: {command('judge', 'label', suite)}")
    async with AsyncExitStack() as stack:
        runtime, caller = Runtime(own.suite.code), Caller(options)
        stack.push_async_callback(runtime.aclose)
        grader = Grader(cases, runtime, {})
        await grader.check()
        juries = [await open_jury(each, cases, own.suite.prices, stack) for each in judges]
        measurements = []
        for judge, jury in zip(judges, juries, strict=True):
            writer, before = Writer(registry, None, options.progress, None), caller.calls.made
            panel = Panel(jury, caller, registry, writer, None, recent=True)
            results, queue = list[_Result](), iter(trials)
            options.progress.begin(str(judge), len(cases))
            await writer.serve([_work(queue, grader, panel, results, options) for _ in cases[: options.concurrency]])
            _check_complete(judge, results, caller.stopped)
            coverage, unlabelled = _coverage(own, judged := [*_judged(results), *left_out])
            calibration = calibration_of(replace(own.suite, judge=judge).judge_setup, coverage, judged)
            spent = _spent(panel, sum(each.verdict is not None for each in judged) or 1)
            measurements.append(Measurement(judge, calibration, judged, *spent, caller.calls.made - before))
    write_calibration(own.calibration_file, own.suite, measurements[0].calibration, measurements[0].judged)
    return CalibrationReport(own.suite.prompt, shown(own.file), shown(own.calibration_file), measurements, unlabelled)


calibrate = blocking(calibrate_async)


def _variant(judge: Judge, changes: str | Mapping[str, Any]) -> Judge:
    changes = {"model": changes} if isinstance(changes, str) else changes
    # One model's parameters may mean nothing to another.
    kept: dict[str, Any] = asdict(judge) | ({"params": {}} if changes.get("model", judge.model) != judge.model else {})
    try:
        return judge_in(JudgeFormat.read(kept | dict(changes)))
    except InvalidField as error:
        raise InvalidInput(f"The judge to compare with: {error}") from error


def _trials_for(own: JudgedSuite, labels: Sequence[Label]) -> tuple[list[_Trial], list[Judged]]:
    """Then the labels that no case would judge any more."""
    trials, left_out = [], []
    for label in labels:
        if not (original := own.case_of(label.example)):
            left_out.append(Judged(label, None, "its case is gone, or is no longer judged"))
            continue
        values, assertions = original.vars | label.example.vars, list(map(_with_code_passing, original.assertions))
        case = replace(original, id=label.example.key, vars=values, assertions=assertions)
        try:
            for assertion in case.assertions:
                compile_assertion(assertion, case)
        except InvalidField as error:
            left_out.append(Judged(label, None, f"its vars no longer suit the rubric: {error.problem}"))
        else:
            trials.append(_Trial(label, case))
    return trials, left_out


def _with_code_passing(assertion: dict[str, Any]) -> dict[str, Any]:
    """Weights and thresholds stay, so that what is measured is what the judge's grades do to a case in the gate."""
    if "assert" in assertion:
        return assertion | {"assert": list(map(_with_code_passing, assertion["assert"]))}
    kept = {key: assertion[key] for key in assertion.keys() & {"weight", "metric"}}
    return assertion if is_judged(assertion["type"]) else _ALWAYS_PASSES | kept


async def _work(
    queue: Iterator[_Trial], grader: Grader, panel: Panel, results: list[_Result], options: RunOptions
) -> None:
    request, asked = Request(bare_prompt(None), [], None), list[str]()

    async def assess(rubric: Rubric, written: Mapping[str, Any], case: Case, seen: Material) -> Found:
        return await panel.assess("", rubric, written, case, seen, asked)

    for label, case in queue:
        transcript = Transcript(label.example.output, **label.example.details)
        attempt = Attempt(
            0, 0, Slot("", "", "", 0), Result.ANSWERED, 0, None, None, None, datetime.now(UTC), transcript
        )
        *_, grade = await grader.grade(case, request, attempt, None, Judging(assess, "judge"))
        results.append(_Result(label, case, grade, tuple(asked)))
        asked.clear()
        options.progress.advance()


def _reason(grade: Grade) -> str:
    checks = [member for check in grade.checks for member in check.members or [check]]
    telling = [each for each in checks if not each.passed] or [each for each in checks if is_judged(each.assertion)]
    outweighed = " (the case's scoring passes it all the same)" * bool(grade.passed and not telling[0].passed)
    return "; ".join(f"{each.assertion}: {each.reason}" for each in telling) + outweighed


def _judged(results: Sequence[_Result]) -> Iterator[Judged]:
    """Only what the judge itself decided counts, and each of its decisions only once."""
    seen = set()
    for label, case, grade, asked in sorted(results, key=lambda each: each.case.id):
        if len(asked) < len(case.judged):
            yield Judged(label, None, f"it is settled without the judge: {_reason(grade)}")
        elif (asked, label.passed) in seen:
            yield Judged(label, None, "the judge is asked the same about another labelled output")
        else:
            yield Judged(label, grade.passed, _reason(grade))
        seen.add((asked, label.passed))


def _check_complete(judge: Judge, results: Sequence[_Result], stopped: str | None) -> None:
    if missing := [each.grade for each in results if each.grade.passed is None]:
        why = f"The run stopped because {stopped}" if stopped else _reason(missing[0])
        raise Unavailable(
            f"{judge} gave no grade for {len(missing):,} of {count(len(results), 'output')}, so nothing is written. "
            f"{why}. The same command asks only for what is missing."
        )


def _spent(panel: Panel, outputs: int) -> tuple[float | None, float | None]:
    votes = panel.used.values()
    costs = [vote.cost for vote in votes if vote.cost is not None]
    latency = fmean(vote.latency_ms for vote in votes) if votes else None
    return sum(costs) / outputs if len(costs) == len(votes) else None, latency


def _coverage(own: JudgedSuite, judged: Sequence[Judged]) -> tuple[float, list[str]]:
    """The share of cases that the labels stand for, and the rubrics that they do not.

    A rubric needs some labels of its own that mostly agree. Where each case has its own, many stand for the rest.
    """
    by_case = {case.id: {digest_of(each): each for each in rubrics_of(case)} for case in own.suite.judged_cases}
    uses, agreed = Counter(digest for rubrics in by_case.values() for digest in rubrics), defaultdict(list)
    for each in judged:
        if each.verdict is not None and (case := own.case_of(each.label.example)):
            for digest in by_case.get(case.id) or map(digest_of, rubrics_of(case)):
                agreed[digest].append(not each.disagrees)
    covered = {
        digest
        for digest, results in agreed.items()
        if len(results) >= min(uses[digest], _LABELS_A_RUBRIC) and fmean(results) >= _AGREEMENT_A_RUBRIC
    }
    lacking = [[each for digest, each in rubrics.items() if digest not in covered] for rubrics in by_case.values()]
    are_many = len(covered) >= LABELS_REQUIRED and all(
        uses[digest] < _LABELS_A_RUBRIC for digest in uses.keys() - covered
    )
    share = 1 if are_many else round(lacking.count([]) / len(lacking), 6)
    return share, list({describe_assertion(each): None for rubrics in lacking for each in rubrics})
