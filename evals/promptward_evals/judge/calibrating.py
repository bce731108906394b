"""Puts labelled outputs to one or more judges, and measures how well each agrees with the labels."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from promptward.content.calibration import Calibration
from promptward.content.digest import digest_of
from promptward.content.judge import Judge, is_judged
from promptward.content.prompt import Request
from promptward.content.suite import Case, Suite, rubrics_of
from promptward.content.suite_changes import describe_assertion
from promptward.errors import InvalidField, InvalidInput, Unavailable
from promptward.files.documents import shown
from promptward.gate.evidence import Slot
from promptward.registry import Registry
from promptward.results.examples import Label
from promptward.results.samples import Attempt, Check, Grade, Result, Transcript
from promptward.terminal import command, count
from promptward_evals.graders.assertions import compile_assertion
from promptward_evals.graders.grading import Grader, Judging
from promptward_evals.judge.calibration_file import Judged, calibration_of, write_calibration
from promptward_evals.judge.jurors import bare_prompt, open_jury
from promptward_evals.judge.labelling import JudgedSuite
from promptward_evals.judge.panel import Panel
from promptward_evals.judge.setups import judge_in
from promptward_evals.running.blocking import blocking
from promptward_evals.running.caller import Caller
from promptward_evals.running.options import RunOptions
from promptward_evals.running.writer import Writer
from promptward_evals.scripts.runtime import Runtime
from promptward_evals.suites.formats import JudgeFormat


@dataclass(frozen=True)
class Measurement:
    """`cost` is that of all its votes on one output, whether they were paid for now or earlier. `calls` were now."""

    judge: Judge
    calibration: Calibration
    judged: list[Judged]
    cost: float | None
    latency_ms: float | None
    calls: int


@dataclass(frozen=True)
class CalibrationReport:
    """The first measurement is of the suite's own judge, and `file` records it. `unlabelled` rubrics have no label."""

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
    cases, left_out = _cases_for(own, await asyncio.to_thread(own.labels))
    if not cases:
        raise InvalidInput(f"No output is labelled yet. Run: {command('judge', 'label', own.suite.prompt)}")
    async with AsyncExitStack() as stack:
        runtime, caller = Runtime(own.suite.code), Caller(options)
        stack.push_async_callback(runtime.aclose)
        grader = Grader((case for case, _ in cases), runtime, {})
        await grader.check()
        juries = [await open_jury(each, (case for case, _ in cases), own.suite.prices, stack) for each in judges]
        measurements = []
        for judge, jury in zip(judges, juries, strict=True):
            writer, before = Writer(registry, None, options.progress, None), caller.calls
            panel, judged, queue = Panel(jury, caller, registry, writer, None), list[Judged](), iter(cases)
            options.progress.begin(str(judge), len(cases))
            await writer.serve([_work(queue, grader, panel, judged, options) for _ in cases[: options.concurrency]])
            _check_complete(judge, judged, caller.stopped)
            calibration = calibration_of(replace(own.suite, judge=judge).judge_setup, judged)
            measures = *_spent(panel, len(cases)), caller.calls - before
            measurements.append(Measurement(judge, calibration, judged + left_out, *measures))
    write_calibration(own.calibration_file, own.suite, measurements[0].calibration, measurements[0].judged)
    unlabelled = _unlabelled(own.suite, [case for case, _ in cases])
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


def _cases_for(own: JudgedSuite, labels: Sequence[Label]) -> tuple[list[tuple[Case, Label]], list[Judged]]:
    """For each label, a case that passes if all its judged assertions do. Then the labels that have none."""
    cases, left_out = [], []
    for label in labels:
        if not (original := own.case_of(label.example)):
            left_out.append(Judged(label, None, "its case is gone, or is no longer judged"))
            continue
        options = {key: each for key, each in original.options.items() if key == "transform"}
        case = Case(label.example.key, label.example.vars, _only_judged(original.assertions), options=options)
        try:
            for assertion in case.assertions:
                compile_assertion(assertion, case)
        except InvalidField as error:
            left_out.append(Judged(label, None, f"its vars no longer suit the rubric: {error.problem}"))
        else:
            cases.append((case, label))
    return cases, left_out


def _only_judged(assertions: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    kept = []
    for each in (each for each in assertions if each.get("weight") != 0):
        if members := _only_judged(each.get("assert", ())):
            kept.append({key: each[key] for key in each.keys() - {"threshold"}} | {"assert": members})
        elif is_judged(each["type"]):
            kept.append(each)
    return kept


async def _work(
    queue: Iterator[tuple[Case, Label]], grader: Grader, panel: Panel, judged: list[Judged], options: RunOptions
) -> None:
    request, judging = Request(bare_prompt(None), [], None), Judging(partial(panel.assess, ""), "judge")
    for case, label in queue:
        transcript = Transcript(label.example.output, **label.example.details)
        attempt = Attempt(
            0, 0, Slot("", "", "", 0), Result.ANSWERED, 0, None, None, None, datetime.now(UTC), transcript
        )
        *_, grade = await grader.grade(case, request, attempt, None, judging)
        judged.append(Judged(label, *_verdict(grade)))
        options.progress.advance()


_MISSING = "missing: "


def _verdict(grade: Grade) -> tuple[bool | None, str]:
    checks: list[Check] = [each for each in grade.checks if not each.passed] or grade.checks
    reason = "; ".join(f"{each.assertion}: {each.reason}" for each in checks)
    if grade.passed is None:
        return None, _MISSING + reason
    # It would count as a failure that the judge caught.
    return (None, f"the judge would not be asked: {reason}") if grade.raised else (grade.passed, reason)


def _check_complete(judge: Judge, judged: Sequence[Judged], stopped: str | None) -> None:
    if missing := [each.reason for each in judged if each.verdict is None and each.reason.startswith(_MISSING)]:
        why = f"The run stopped because {stopped}" if stopped else missing[0].removeprefix(_MISSING)
        raise Unavailable(
            f"{judge} gave no grade for {len(missing):,} of {count(len(judged), 'output')}, so nothing is written. "
            f"{why}. The same command asks only for what is missing."
        )


def _spent(panel: Panel, outputs: int) -> tuple[float | None, float | None]:
    votes = panel.used.values()
    costs = [vote.cost for vote in votes if vote.cost is not None]
    latency = fmean(vote.latency_ms for vote in votes) if votes else None
    return sum(costs) / outputs if len(costs) == len(votes) else None, latency


def _unlabelled(suite: Suite, labelled: Sequence[Case]) -> list[str]:
    measured = {digest_of(each) for case in labelled for each in rubrics_of(case)}
    every = (each for case in suite.judged_cases for each in rubrics_of(case))
    return list({describe_assertion(each): None for each in every if digest_of(each) not in measured})
