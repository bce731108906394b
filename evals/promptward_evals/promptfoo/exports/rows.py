"""A run's stored samples as promptfoo's rows, which every format starts from."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from promptward.content.digest import digest_of
from promptward.content.suite import Case
from promptward.registry import Registry
from promptward.results.reports import EvalReport
from promptward.results.samples import Sample
from promptward_evals.graders.context import described_checks, described_response, described_test
from promptward_evals.graders.expectation import compact_json
from promptward_evals.graders.json_values import parsed
from promptward_evals.promptfoo.config import Config
from promptward_evals.promptfoo.plan import Plan
from promptward_evals.promptfoo.prompts import structure_of

Row = dict[str, Any]
PASSED, FAILED, MISSING = 0, 1, 2


class Results(NamedTuple):
    """`rows` are in the order of their `testIdx`, then of their `promptIdx`, which counts `columns`."""

    report: EvalReport
    config: dict[str, Any]
    columns: list[dict[str, Any]]
    rows: list[Row]

    def by_test(self) -> Iterator[list[Row]]:
        return (list(rows) for _, rows in groupby(self.rows, lambda row: row["testIdx"]))

    def of_column(self, index: int) -> list[Row]:
        return [row for row in self.rows if row["promptIdx"] == index]

    def count(self, outcome: int) -> int:
        return sum(row["failureReason"] == outcome for row in self.rows)


def results_of(config: Config, plan: Plan, report: EvalReport, registry: Registry) -> Results:
    run, hidden, secrets = report.run, config.secrets.learn, config.secrets.remover()
    samples = {(each.side, each.case, each.repeat): each for each in registry.read_samples(run.id)}
    stored = registry.read_run_suite(run.id).by_id
    ids = {column.side: digest_of(column.prompt.raw) for column in plan.columns}
    names = {cell.provider: hidden(cell.provider.id) for cells in plan.cells.values() for cell in cells.values()}
    rows = []
    for index, (case, repeat) in enumerate(_in_order(plan, stored, run.terms.repeats)):
        for side, cell in plan.cells[case.id].items():
            row = {
                "id": f"{run.id}-{index}-{side}",
                "testIdx": index,
                "promptIdx": int(side) - 1,
                "repeatIndex": repeat,
                "promptId": ids[side],
                "prompt": secrets.removed_from({"raw": _compact(cell.text), "label": cell.column.prompt.label}),
                "provider": secrets.removed_from({"id": names[cell.provider], "label": cell.provider.label}),
                "vars": case.vars,
                "testCase": described_test(case),
                "metadata": case.metadata,
            }
            rows.append(row | _outcome(case, samples.get((side, case.id, repeat)), report))
    columns = [
        {"id": ids[side], "raw": prompt.raw, "label": prompt.label, "provider": provider.label or hidden(provider.id)}
        for side, prompt, provider in plan.columns
    ]
    written = config.top | {key: hidden(config.top[key]) for key in config.top.keys() - {"tests", "prompts"}}
    return Results(report, secrets.removed_from(written), secrets.removed_from(columns), rows)


def _compact(prompt: str) -> str:
    """promptfoo's files hold a prompt that is JSON without its spaces."""
    return prompt if isinstance(structure := structure_of(prompt), str) else compact_json(structure)


def _in_order(plan: Plan, stored: dict[str, Case], repeats: int) -> Iterator[tuple[Case, int]]:
    for _, group in groupby(plan.cases, lambda each: each.test):
        cases = [stored[each.case.id] for each in group]
        yield from ((case, repeat) for repeat in range(cases[0].options.get("repeat", repeats)) for case in cases)


def _outcome(case: Case, sample: Sample | None, report: EvalReport) -> Row:
    row: Row = {"success": False, "score": 0, "failureReason": MISSING, "namedScores": {}, "gradingResult": None}
    if sample is None:
        return row | {"latencyMs": 0, "error": f"The run stopped because {report.effort.stopped}."}
    attempt, transcript = sample.attempt, sample.attempt.transcript
    output = parsed(transcript.output or "") if transcript.parsed else transcript.output
    output = transcript.output if isinstance(output, Exception) else output
    response = described_response(attempt, output if sample.transformed is None else sample.transformed)
    row |= {"response": response, "tokenUsage": response["tokenUsage"]}
    row |= {"latencyMs": round(attempt.latency_ms), "cost": attempt.cost}
    reasons = [f"{check.assertion}: {check.reason}" for check in sample.checks if not check.passed]
    if sample.status == "missing":
        return row | {"error": reasons[0] if reasons else transcript.error or "The reply was not graded."}
    passed, scores = sample.status == "passed", sample.metrics or {}
    reason = "All assertions passed" if sample.checks else "No assertions"
    if reasons:
        reason = f"The score {sample.score:g} is enough" if passed else reasons[0]
    components = described_checks(case.assertions, sample.checks)
    grading = {"pass": passed, "score": sample.score, "reason": reason, "namedScores": scores}
    row |= {"success": passed, "score": sample.score, "namedScores": scores}
    row |= {"gradingResult": grading | {"componentResults": components}}
    return row | ({"failureReason": PASSED} if passed else {"failureReason": FAILED, "error": reason})
