"""The list of prompts; one prompt with its timeline; a version; and the difference between two."""

from collections import Counter
from datetime import datetime
from itertools import groupby
from typing import Any, NamedTuple

from starlette.responses import Response

from promptward.content.diff import differences
from promptward.content.names import PRODUCTION, Kind
from promptward.gate.verdict import percent
from promptward.registry import Registry
from promptward.store.catalogue import APPROVED, VersionInfo
from promptward.store.labels import LabelEvent
from promptward.store.rollback import trail
from promptward_server.pages.charts import Chart, Dot, Line
from promptward_server.pages.diffs import word_diffs
from promptward_server.pages.rendering import url
from promptward_server.pages.visits import PAGE, Page, Paging, Visit

VERSIONS_OFFERED = 200


class Entry(NamedTuple):
    at: datetime
    kind: str
    item: Any


def index(visit: Visit) -> Response:
    registry = visit.registry
    shown, paging = visit.page_of(registry.find_prompts(visit.text("q")))
    suites = registry.list_names(Kind.SUITE)
    return visit.show(
        "prompts.html",
        prompts=shown,
        paging=paging,
        verdicts={run.name: run for run in registry.latest_verdicts([each.name for each in shown])},
        alerts=Counter(each.name for each in registry.open_alerts()),
        canaries={each.name: each for each in registry.list_canaries()},
        to_review={each.name: each.latest for each in suites if each.latest > each.labels.get(APPROVED, 0)},
    )


def live_labels(events: list[LabelEvent]) -> dict[str, LabelEvent]:
    last = {event.label: event for event in events}
    in_order = sorted(last.items(), key=lambda each: (each[0] != PRODUCTION, each[0]))
    return {label: event for label, event in in_order if event.to_version}


def way_back(events: list[LabelEvent], label: str) -> list[int]:
    """The versions that a rollback can return to, the usual one first."""
    own = [each for each in events if each.label == label]
    return list(dict.fromkeys(each for each in reversed(trail(own).held) if each != own[-1].to_version))


def prompt(visit: Visit) -> Response:
    registry, name, start = visit.registry, visit.name, visit.number("start")
    most, events = start + PAGE + 1, registry.history(name)
    versions = registry.list_versions(name, archived=True, most=max(most, VERSIONS_OFFERED))
    runs = registry.list_runs(name, most, kind="promote")
    entries = [Entry(each.at, "version", each) for each in versions] + [
        Entry(each.at, "move", each) for each in events[::-1]
    ]
    entries += [Entry(each.at, "verdict", each) for each in runs if each.outcome not in (None, "passed")]
    entries.sort(key=lambda each: each.at, reverse=True)
    labels, approval = live_labels(events), registry.current_approval(name)
    shown = labels[PRODUCTION].to_version if PRODUCTION in labels else versions[0].version
    return visit.show(
        "prompt.html",
        name=name,
        entries=(page := entries[start : start + PAGE]),
        paging=Paging(start, len(page), len(entries) > start + PAGE),
        versions=[each for each in versions[:VERSIONS_OFFERED] if not each.archived],
        labels=labels,
        arrivals={label: trail([each for each in events if each.label == label]).arrival for label in labels},
        can_go_back={label for label in labels if way_back(events, label)},
        prompt=registry.fetch(name, version=shown).prompt,
        approval=approval,
        protected=registry.list_protected(),
        alerts=registry.open_alerts(name),
        requests=[each for each in registry.list_requests() if each.name == name and not each.tryout],
        chart=_pass_rates(registry, name),
    )


def _pass_rates(registry: Registry, name: str) -> Chart | None:
    if not (rates := registry.read_pass_rates(name)):
        return None
    lines = []
    for suite, group in groupby(enumerate(rates), lambda each: each[1].suite):
        dots = [
            Dot(
                at,
                each.rate,
                f"v{each.version}: {percent(each.rate)} on suite v{suite}, {each.outcome}",
                url("runs", each.run_id),
                each.outcome,
            )
            for at, each in group
        ]
        lines.append(Line(f"suite v{suite}", "plain", dots))
    return Chart("Pass rate by version", [f"v{each.version}" for each in rates], lines, percent, True)


def _info(registry: Registry, name: str, version: int) -> VersionInfo:
    return registry.list_versions(name, archived=True, most=1, up_to=version)[0]


def version(visit: Visit) -> Response:
    registry, name = visit.registry, visit.name
    shown = registry.fetch(name, version=visit.version("v") or registry.read_content(Kind.PROMPT, name).version).prompt
    info, live = _info(registry, name, shown.version or 0), live_labels(registry.history(name)).get(PRODUCTION)
    before = (live.to_version if live and live.to_version != info.version else info.edited_from) or info.version - 1
    passed_over = registry.list_versions(name, most=5, up_to=info.version - 1) if info.edited_from else []
    return visit.show(
        "version.html",
        name=name,
        prompt=shown,
        info=info,
        live=live,
        before=before,
        diffs=word_diffs(differences(registry.fetch(name, version=before).prompt.body(), shown.body()))
        if before
        else [],
        passed_over=[each for each in passed_over if each.version > (info.edited_from or 0)],
        approval=registry.current_approval(name),
        protected=registry.list_protected(),
    )


def diff(visit: Visit) -> Response:
    registry, name = visit.registry, visit.name
    offered = [each.version for each in registry.list_versions(name, archived=True, most=VERSIONS_OFFERED)]
    new = visit.version("to") or offered[0]
    old = visit.version("from") or max(new - 1, 1)
    before, after = (registry.fetch(name, version=each).prompt.body() for each in (old, new))
    return visit.show(
        "diff.html",
        name=name,
        old=_info(registry, name, old),
        new=_info(registry, name, new),
        offered=sorted({*offered, old, new}, reverse=True),
        diffs=word_diffs(differences(before, after)),
    )


PAGES = [
    Page("GET", "/", index),
    Page("GET", "/prompts/{name:path}", prompt),
    Page("GET", "/version/{name:path}", version),
    Page("GET", "/diff/{name:path}", diff),
]
