"""How each version does in production, its alerts, and turning an observed call into a proposed case."""

from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime, timedelta
from itertools import groupby

from starlette.responses import Response

from promptward.errors import InvalidInput
from promptward.gate.verdict import percent
from promptward.monitoring.alerts import level_text
from promptward.monitoring.report import MonitorReport, Summary
from promptward.store.labels import LabelEvent
from promptward.terminal import count, dollars, milliseconds
from promptward_evals.production.proposing import PLAIN_TYPES, propose_case
from promptward_evals.production.suggesting import suggest_cases
from promptward_server.pages.charts import COLOURS, Chart, Dot, Line, Marker
from promptward_server.pages.drafts import is_as_given, values_in
from promptward_server.pages.visits import Page, Visit, go_to

_SPANS, _SCORES_SHOWN, _FEWEST_DAYS = (7, 30, 90, 365), 4, 7

Measure = Callable[[Summary], float | None]


def monitor(visit: Visit) -> Response:
    registry, name, days = visit.registry, visit.name, visit.number("days") or 30
    report = registry.read_monitor(name, days=days, tag=visit.text("tag"))
    watched = {*registry.list_protected(), *(each.label for each in report.releases)}
    moves = [each for each in registry.history(name) if each.label in watched and each.to_version]
    uses = {
        score: sum(each.scores[score].count for each in report.versions if score in each.scores)
        for row in report.versions
        for score in row.scores
    }
    scores = sorted(uses, key=lambda score: -uses[score])[:_SCORES_SHOWN]
    return visit.show(
        "monitor.html",
        name=name,
        report=report,
        days=days,
        spans=_SPANS,
        scores=scores,
        colours=_colours(report),
        charts=list(_charts(report, scores, moves)),
        level_text=level_text,
        worst=suggest_cases(name, days=days, registry=registry),
        latest=registry.list_observations(name, most=10),
    )


def _colours(report: MonitorReport) -> dict[int, str]:
    return {each.version: f"c{index % COLOURS}" for index, each in enumerate(reversed(report.versions))}


def _charts(report: MonitorReport, scores: list[str], moves: list[LabelEvent]) -> Iterator[Chart]:
    if not report.days:
        return
    seen, today = [date.fromisoformat(each.day or "") for each in report.days], datetime.now(UTC).date()
    first, colours = min(*seen, today - timedelta(_FEWEST_DAYS - 1)), _colours(report)
    days = [first + timedelta(each) for each in range((max(*seen, today) - first).days + 1)]
    # A day's dot stands at its noon.
    noon = datetime(first.year, first.month, first.day, 12, tzinfo=UTC)
    markers = [
        _marker(each, (each.at - noon) / timedelta(1)) for each in moves if days[0] <= each.at.date() <= days[-1]
    ]
    measures: list[tuple[str, Measure, Callable[[float], str]]] = [
        *((f"Score: {name}", _score(name), percent) for name in scores),
        ("Keeps the format", lambda row: row.format.mean if row.format else None, percent),
        (
            "Supported claims (the judge's estimate)",
            lambda row: 1 - row.unsupported.mean if row.unsupported else None,
            percent,
        ),
        ("Latency, p95", lambda row: row.latency_ms.p95 if row.latency_ms else None, milliseconds),
        ("Latency, p99", lambda row: row.latency_ms.p99 if row.latency_ms else None, milliseconds),
        ("Cost per request", lambda row: row.cost_per_request, dollars),
        ("Errors", lambda row: row.error_rate, lambda share: f"{round(100 * share, 2):g}%"),
    ]
    for title, measure, show in measures:
        lines = []
        for version, rows in groupby(sorted(report.days, key=lambda row: row.version), lambda row: row.version):
            dots = [
                Dot(
                    (date.fromisoformat(row.day or "") - first).days,
                    value,
                    f"v{version}, {row.day}: {show(value)}, {count(row.calls, 'call')}",
                )
                for row in rows
                if (value := measure(row)) is not None
            ]
            # A line across days without calls would claim figures for them.
            for _, run in groupby(enumerate(dots), lambda each: each[1].at - each[0]):
                lines.append(Line(f"v{version}", colours[version], [dot for _, dot in run]))
        if lines and (title != "Errors" or any(row.errors for row in report.days)):
            yield Chart(title, [f"{day:%b} {day.day}" for day in days], lines, show, show is percent, markers)


def _score(name: str) -> Measure:
    return lambda row: row.scores[name].mean if name in row.scores else None


def _marker(move: LabelEvent, at: float) -> Marker:
    version = f"v{move.canary_version or move.to_version}"
    label = {"rollback": f"↩ {version}", "abort": f"↩ {version}", "canary": f"{version} canary"}.get(
        move.action, version
    )
    return Marker(at, label, f"{move.at:%F %R} UTC: {move.action} {version} on {move.label}, by {move.actor}")


def dismiss(visit: Visit) -> Response:
    return go_to(
        "monitor", visit.registry.dismiss_alert(visit.number("alert"), visit.text("reason")).name, done="dismissed"
    )


def observation(visit: Visit, status: int = 200, error: str = "") -> Response:
    observed = visit.registry.read_observation(visit.text("id"))
    typed = [pair for pair in visit.fields.multi_items() if pair[0].startswith(("var:", "json:"))]
    return visit.show(
        "observation.html",
        status,
        name=observed.prompt,
        observed=observed,
        types=PLAIN_TYPES,
        typed=typed,
        tools=sorted({tool.name for each in visit.registry.versions_in_play(observed.prompt) for tool in each.tools}),
        error=error,
    )


def propose(visit: Visit) -> Response:
    inputs = visit.registry.read_observation(visit.text("id")).inputs or {}
    try:
        edited = {
            name: value for name, value in values_in(visit.fields).items() if not is_as_given({name: value}, inputs)
        }
        asked = visit.text("id"), visit.text("type"), visit.text("value")
        made = propose_case(
            visit.registry,
            *asked,
            tool=visit.fields.get("tool"),
            case_id=visit.text("case"),
            values=edited,
            required=bool(visit.text("required")),
        )
    except InvalidInput as error:
        return observation(visit, 422, str(error))
    return go_to(
        "suite", made.name, v=made.suite, done={True: "catches", False: "misses", None: "proposed"}[made.catches]
    )


PAGES = [
    Page("GET", "/monitor/{name:path}", monitor),
    Page("POST", "/alerts/{alert}/dismiss", dismiss),
    Page("GET", "/observation", observation),
    Page("POST", "/observation", propose),
]
