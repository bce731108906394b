"""Reads a prompt's figures. It touches no single observation, so its time does not grow with the traffic."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa

from promptward.content.names import Kind, check_name, check_note, optional_version
from promptward.errors import InvalidInput
from promptward.monitoring.figures import Figures
from promptward.monitoring.report import MonitorReport, Summary
from promptward.store.monitoring.alerts import IS_OPEN, select_alerts
from promptward.store.monitoring.online_checks import checking_of
from promptward.store.monitoring.settings import approved_settings
from promptward.store.monitoring.traffic import ALL
from promptward.store.monitoring.watches import LabelWatch
from promptward.store.operation import Role, Session, operation
from promptward.store.tables import alerts, traffic
from promptward.store.versions import latest_number, read_prompt

DAYS, _MOST_DAYS = 30, 10_000
_CLOSED_ALERTS = 50


@operation(Role.EDITOR)
def read_monitor(
    session: Session, name: str, *, days: int = DAYS, version: int | str | None = None, tag: str | None = None
) -> MonitorReport:
    """The last `days`, today included. A `version` or a `tag` narrows the figures, and never the alerts."""
    latest_number(session, Kind.PROMPT, name := check_name(name))
    if not 1 <= days <= _MOST_DAYS:
        raise InvalidInput(f"The days should be from 1 to {_MOST_DAYS:,}.")
    since, settings = session.now.date() - timedelta(days - 1), approved_settings(session, name).monitor
    conditions, tag = [traffic.c.name == name], check_note(tag or "", "tag") or None
    if version is not None:
        conditions.append(traffic.c.version == read_prompt(session, name, optional_version(version)).version)
    if tag:
        conditions.append(traffic.c.tag == tag)
    query = traffic.select().where(*conditions, traffic.c.day >= since.isoformat())
    rows = session.connection.execute(query).all()
    whole = [row for row in rows if row.tag == (tag or ALL)]
    own = alerts.c.name == name
    recent = alerts.c.at >= datetime.combine(since, datetime.min.time(), UTC)
    found = select_alerts(session, own, IS_OPEN) + select_alerts(session, own, ~IS_OPEN, recent, limit=_CLOSED_ALERTS)
    return MonitorReport(
        name=name,
        since=since.isoformat(),
        last_day=session.connection.scalar(sa.select(sa.func.max(traffic.c.day)).where(*conditions)),
        auto_rollback=settings.auto_rollback,
        releases=[each for label in LabelWatch.all_of(session, name, settings) for each in label.releases()],
        versions=_summaries(((row.version, None, tag), row.figures) for row in whole),
        days=_summaries(((row.version, row.day, tag), row.figures) for row in whole),
        tags=_summaries(((row.version, None, row.tag), row.figures) for row in rows if row.tag != ALL),
        alerts=sorted(found, key=lambda each: -each.id),
        checking=checking_of(session, name, settings.judge_budget),
    )


def _summaries(rows: Iterable[tuple[tuple[int, str | None, str | None], Mapping[str, Any]]]) -> list[Summary]:
    """By day, tag and version. Each row is one day's."""
    groups = defaultdict[Any, list[Mapping[str, Any]]](list)
    for key, stored in rows:
        groups[key].append(stored)
    summaries = []
    for (version, day, tag), days in groups.items():
        figures = Figures()
        for stored in days:
            figures.include(stored)
        summaries.append(Summary.of(figures, version, day, tag, len(days)))
    return sorted(summaries, key=lambda each: (each.day or "", each.tag or "", each.version))
