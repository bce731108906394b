"""The list of runs; a run's verdict and matrix; and one case's samples side by side."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from starlette.responses import Response

from promptward.content.prompt import Prompt
from promptward.content.suite import Case
from promptward.errors import InvalidInput, NotFound
from promptward.registry import Registry
from promptward.results.examples import steps_in
from promptward.results.grid import MARKS
from promptward.results.reports import EvalReport, GateReport
from promptward.results.runs import Run
from promptward.results.samples import Sample
from promptward_evals.graders.tool_calls import calls_in
from promptward_evals.reports.gate import acceptances_offered, advice_lines, verdict_sentence
from promptward_evals.reports.parts import effort_line, standing_lines, suite_title
from promptward_evals.running.targets import request_for
from promptward_server.pages.charts import bounds_bar
from promptward_server.pages.releases import is_current
from promptward_server.pages.visits import PAGE, Page, Paging, Visit


def _prompt_of(registry: Registry, run: Run) -> str | None:
    """A config, a check or a try-out can be of a prompt that has no version, and so no pages."""
    try:
        registry.list_versions(run.name, most=0)
    except NotFound:
        return None
    return None if run.from_config else run.name


def runs(visit: Visit) -> Response:
    name = visit.name if "name" in visit.request.path_params else None
    if name:
        visit.registry.list_versions(name, most=0)
    found = visit.registry.list_runs(name, PAGE + 1, before=visit.number("before") or None)
    return visit.show("runs.html", name=name, runs=found[:PAGE], more=len(found) > PAGE, suite_title=suite_title)


def run(visit: Visit) -> Response:
    registry, start = visit.registry, visit.number("start")
    record, mark = (
        registry.read_run(visit.number("run")),
        next((each for each in MARKS if each == visit.text("only")), None),
    )
    by_code = {"code": True, "judge": False}.get(visit.text("grades"))
    report = registry.read_report(record.id)
    grid = registry.read_grid(
        record.id, mark=mark, tag=visit.text("tag"), search=visit.text("q"), by_code=by_code, start=start, most=PAGE
    )
    return visit.show(
        "run.html",
        name=_prompt_of(registry, record),
        run=record,
        suite=suite_title(record),
        report=report,
        gate=_gate(visit, report) if isinstance(report, GateReport) else None,
        remarks=[effort_line(record, report.effort), *standing_lines(record, report.judge)] if report else [],
        grid=grid,
        mark=mark,
        paging=Paging(start, len(grid.rows), start + PAGE < grid.total, grid.total),
    )


def _gate(visit: Visit, report: GateReport) -> dict[str, Any]:
    verdict, run = report.verdict, report.run
    return {
        "sentence": verdict_sentence(report),
        "advice": advice_lines(verdict),
        "bar": verdict.change and bounds_bar(verdict.change),
        "accept": acceptances_offered(report),
        "is_current": run.kind == "promote" and is_current(visit.registry, run),
    }


def summary(visit: Visit) -> Response:
    """Of a try-out on every case, for the editor."""
    if not isinstance(report := visit.registry.read_report(visit.number("run")), EvalReport):
        raise NotFound("That run is no finished eval.")
    return visit.show(
        "parts/summary.html", run=report.run, report=report, grid=visit.registry.read_grid(report.run.id, most=0)
    )


def case(visit: Visit) -> Response:
    registry = visit.registry
    record, suite = registry.read_run(run_id := visit.number("run")), registry.read_run_suite(run_id)
    samples = registry.read_samples(run_id, case_id := visit.text("id") or (record.terms.cases or list(suite.by_id))[0])
    repeats = defaultdict[tuple[str, int], dict[str, Sample]](dict)
    for sample in sorted(samples, key=lambda each: (each.phase != "main", each.phase, each.repeat)):
        repeats[sample.phase, sample.repeat][sample.side] = sample
    return visit.show(
        "parts/case.html" if visit.wants_a_part else "case.html",
        name=_prompt_of(registry, record),
        run=record,
        case=suite.by_id[case_id],
        has_target=bool(suite.target),
        judge_only_advises=bool(suite.standing and not suite.standing.decides and not record.from_config),
        requests=[_request(each, suite.by_id[case_id]) for each in registry.read_run_prompts(run_id)],
        repeats=repeats,
        calls_of=_calls,
    )


def _request(prompt: Prompt, case: Case) -> dict[str, Any]:
    """Requests are not stored, since a version and a case always render to the same."""
    try:
        return {"prompt": prompt, "messages": request_for(prompt, case).messages, "error": None}
    except InvalidInput as error:
        return {"prompt": prompt, "messages": [], "error": str(error)}


def _calls(sample: Sample) -> Iterator[dict[str, Any]]:
    transcript = sample.attempt.transcript
    if transcript.turns:
        yield from (
            {"call": f"{each['name']}({each['arguments']})", "result": each.get("result")}
            for each in steps_in(transcript.turns)
        )
    else:
        yield from ({"call": str(each), "result": None} for each in calls_in(transcript.tool_calls))


PAGES = [
    Page("GET", "/runs", runs),
    Page("GET", "/runs-of/{name:path}", runs),
    Page("GET", "/runs/{run}", run),
    Page("GET", "/runs/{run}/summary", summary),
    Page("GET", "/runs/{run}/case", case),
]
