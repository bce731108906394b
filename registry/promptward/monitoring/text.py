"""The monitor's report: the alerts, then the figures by version, day and tag, then what is being watched."""

from collections.abc import Callable, Sequence

from promptward.monitoring.alerts import Alert, level_text
from promptward.monitoring.figures import Percentiles
from promptward.monitoring.report import Mean, MonitorReport, Release, Summary, Watched
from promptward.monitoring.signals import FEWEST, kind_of
from promptward.terminal import command, count, dollars, one_line, table

_DAYS_SHOWN, _TAGS_SHOWN, _SCORES_SHOWN, _CLOSED_SHOWN = 14, 12, 4, 5


def alert_lines(alert: Alert) -> list[str]:
    state = f"closed, {alert.closing}" if alert.closing else "OPEN"
    lines = [f"Alert {alert.id} ({state}): {alert.summary}"]
    if tags := alert.evidence.tags:
        worst = (f"{each.tag} ({level_text(alert.signal, each.level)} over {each.count:,})" for each in tags)
        lines.append(f"  Worst on: {', '.join(worst)}")
    if not alert.closing:
        lines.append(f"  To roll back: {alert.command}")
        lines.append(f"  If it is expected: {command('dismiss', alert.id, '--reason', 'WHY')}")
    return list(map(one_line, lines))


def monitor_text(report: MonitorReport, *, all_rows: bool = False, has_workers: bool = False) -> str:
    live = ", ".join(map(_release, report.releases)) or "no version is live"
    closed = [each for each in report.alerts if each.closing][: None if all_rows else _CLOSED_SHOWN]
    alerts = [line for each in (*report.open_alerts, *closed) for line in alert_lines(each)]
    parts = [[f"{report.name}: {live}"], [*alerts, *["No alert is open."] * (not report.open_alerts)]]
    parts += _figures(report, all_rows) if report.versions else [[_nothing(report)]]
    parts += [[line for each in report.releases for line in _watch_lines(each)], _check_lines(report, has_workers)]
    if any(mean.mean < 1 for each in report.versions for mean in (*each.scores.values(), *filter(None, [each.format]))):
        parts.append([f"To see the worst calls: {command('cases', 'suggest', report.name)}"])
    return "\n\n".join("\n".join(part) for part in parts if part)


def _release(release: Release) -> str:
    share = f" as a canary for {release.canary_percent:g}%" if release.canary_percent else ""
    return f"v{release.version} on {release.label}{share}"


def _nothing(report: MonitorReport) -> str:
    if report.last_day:
        return f"No calls since {report.since}. The last were on {report.last_day}; --days looks further back."
    return "No such calls are reported. In the application: with prompt.observe() as call: ..."


def _figures(report: MonitorReport, all_rows: bool) -> list[list[str]]:
    by_use = sorted(
        {name for each in report.versions for name in each.scores}, key=lambda name: (-_uses(report, name), name)
    )
    scores = by_use[: None if all_rows else _SCORES_SHOWN]
    days = sorted({each.day or "" for each in report.days})[0 if all_rows else -_DAYS_SHOWN :]
    calls: dict[str | None, int] = {}
    for each in report.tags:
        calls[each.tag] = calls.get(each.tag, 0) + each.calls
    tags = sorted(calls, key=lambda tag: -calls[tag])[: None if all_rows else _TAGS_SHOWN]
    tag = report.versions[0].tag
    tables = {
        f"By version, since {report.since} (UTC){f', tagged {tag}' * bool(tag)}:": report.versions,
        "By day:": [each for each in report.days if each.day in days],
        "By tag:": [each for each in report.tags if each.tag in tags and not tag],
    }
    parts = [[one_line(title), _table(rows, scores, rows is report.versions)] for title, rows in tables.items() if rows]
    shown = sum(map(len, tables.values())) + bool(tag) * len(report.tags)
    if len(scores) < len(by_use) or shown < len(report.versions + report.days + report.tags):
        parts.append(["Some days, tags or scores are left out. --all shows them."])
    return parts


def _uses(report: MonitorReport, score: str) -> int:
    return sum(each.scores[score].count for each in report.versions if score in each.scores)


def _table(rows: Sequence[Summary], scores: Sequence[str], is_by_version: bool) -> str:
    """A column in which nothing is known is left out."""
    columns: list[tuple[str, Callable[[Summary], object]]] = [
        ("day", lambda row: row.day),
        ("tag", lambda row: None if row.day or is_by_version else row.tag),
        ("version", lambda row: f"v{row.version}"),
        ("calls", lambda row: f"{row.calls:,}"),
        *((name, _score(name)) for name in scores),
        ("format", lambda row: _mean(row.format)),
        ("unsupported", lambda row: _mean(row.unsupported)),
        ("errors", lambda row: f"{row.error_rate:.1%}"),
        ("latency p50/95/99", lambda row: _times(row.latency_ms)),
        ("first token", lambda row: _times(row.first_token_ms)),
        ("per request", _cost_per_request),
        ("per day", lambda row: None if row.cost_per_day is None else dollars(row.cost_per_day)),
    ]
    filled = [(name, cells) for name, cell in columns if any(cells := list(map(cell, rows)))]
    return table(
        [name for name, _ in filled], zip(*([each or "-" for each in cells] for _, cells in filled), strict=True)
    )


def _score(name: str) -> Callable[[Summary], object]:
    return lambda row: _mean(row.scores.get(name))


def _mean(mean: Mean | None) -> str | None:
    return f"{mean.mean:.1%} of {mean.count:,}" if mean else None


def _times(times: Percentiles | None) -> str | None:
    return (
        "/".join(f"{each:.0f}" if each >= 10 else f"{each:.2g}" for each in (times.p50, times.p95, times.p99)) + " ms"
        if times
        else None
    )


def _cost_per_request(row: Summary) -> str | None:
    if row.cost_per_request is None:
        return None
    return dollars(row.cost_per_request) + f" of {row.priced:,}" * (row.priced < row.calls - row.errors)


def _watch_lines(release: Release) -> list[str]:
    groups: dict[str, list[str]] = {}
    for each in release.watched:
        name = each.signal if kind_of(each.signal) == "score" else kind_of(each.signal)
        groups.setdefault(_against(each), []).append(f"{name} ({each.count:,})")
    lines = [one_line(f"  {against}: {', '.join(names)}") for against, names in groups.items()]
    return [f"Watching {_release(release)}:", *lines] if lines else []


def _against(watched: Watched) -> str:
    if watched.against == "learning":
        return f"not yet, with under {FEWEST} healthy values" if watched.count < FEWEST else "too low to fall"
    if watched.against == "canary":
        return f"in pairs with v{watched.version}"
    return (
        "against its own healthy calls" if watched.against == "own" else f"against v{watched.version}'s healthy calls"
    )


def _check_lines(report: MonitorReport, has_workers: bool) -> list[str]:
    checking, lines = report.checking, []
    if report.releases:
        lines.append(f"Automatic rollback is {'on' if report.auto_rollback else 'off'}.")
    if checking.budget:
        spent = f"{dollars(checking.spent)} of {dollars(checking.budget)}"
        lines.append(f"The judge read {count(checking.judged, 'output')} today, for {spent}.")
    if checking.waiting:
        who = "a worker" if has_workers else f"a worker, or for {command('monitor', report.name, '--check')}"
        lines.append(f"Outputs to check: {checking.waiting:,}. They wait for {who}.")
    return [*lines, *map(one_line, filter(None, (checking.format_problem, checking.judge_problem)))]
