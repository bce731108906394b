"""Puts new values to the alert rules, and acts on what they find, in the transaction that stores the values."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from hashlib import sha256
from operator import itemgetter
from typing import Any, NamedTuple

import sqlalchemy as sa

from promptward import limits
from promptward.monitoring.alerts import Action, AlertEvidence, TagLevel, finding_text
from promptward.monitoring.figures import has_reply
from promptward.monitoring.pairing import Pairing
from promptward.monitoring.series import Finding, Recovery
from promptward.monitoring.signals import COST, ERRORS, LATENCY, allowance, is_operational, kind_of, level_of
from promptward.store.monitoring.alerts import add_alert, close_alert, open_alerts
from promptward.store.monitoring.settings import approved_settings
from promptward.store.monitoring.watches import LabelWatch
from promptward.store.operation import Actor, Role, Session
from promptward.store.rollback import last_undoing, rollback
from promptward.store.tables import observations
from promptward.store.versions import read_prompt

Call = Mapping[str, Any]
# For each signal: the Unix time of a call, its value, and the call.
Values = defaultdict[str, list[tuple[float, float, Call]]]

MONITOR = Actor("monitor", Role.EDITOR)
_CALLS_FOR_TAGS, _FEWEST_FOR_A_TAG, _TAGS_NAMED = 5_000, 5, 3
_NOTHING: tuple[Action, str] = "none", ""
# A version that left under an alert of these kinds is nothing to go back to, however good its healthy period was.
_UNFIT = ("score", "format", "errors")
_MAY_BE_AN_OUTAGE = "This may be the provider's doing and not the version's."


class _Raised(NamedTuple):
    version: int
    reference_version: int
    signal: str
    event: Finding | Recovery


def operational_values(call: Call) -> Iterator[tuple[str, float]]:
    yield ERRORS, int(bool(call["error"]))
    if has_reply(call):
        if call["latency_ms"] is not None:
            yield LATENCY, round(call["latency_ms"], 1)
        if call["cost"] is not None:
            yield COST, round(call["cost"], 10)


def watch_values(session: Session, name: str, values: Values) -> None:
    session = replace(session, actor=MONITOR)
    for label in LabelWatch.all_of(session, name, approved_settings(session, name).monitor):
        raised, changed = list[_Raised](), set[int]()
        for signal, arrived in values.items():
            own = [each for each in arrived if each[2]["label"] in (None, label.last.label)]
            raised += _watch_signal(label, signal, sorted(own, key=itemgetter(0)), changed)
        label.save(*changed)
        _respond(session, label, raised)


def _watch_signal(
    label: LabelWatch, signal: str, values: list[tuple[float, float, Call]], changed: set[int]
) -> Iterator[_Raised]:
    by_version = defaultdict(list)
    for at, value, call in values:
        by_version[call["version"]].append((at, value))
    for version in by_version.keys() & {*label.earlier} - {label.canary}:
        if _has_room(label.of(version).series, signal):
            label.of(version).series_of(signal).complete(value for _, value in by_version[version])
            changed.add(version)
    stable, canary = label.stable, label.canary
    if stable in by_version and _has_room(label.of(stable).series, signal):
        earlier, previous = label.previous(signal)
        changed.add(stable)
        for event in (
            label.of(stable).series_of(signal).watch(by_version[stable], previous, allowance(signal, label.settings))
        ):
            yield _Raised(stable, earlier if earlier and event.rule == "previous" else stable, signal, event)
    if canary and by_version.keys() & {stable, canary} and _has_room(pairings := label.of(canary).pairings, signal):
        # Calls without a key could not have got the canary, and may be another kind of traffic.
        sides = [each for each in values if each[2]["version"] in (stable, canary) and each[2]["keyed"] is not False]
        if is_operational(signal):
            # Few of these wait for a partner, and calls that give no time may come sorted by version.
            sides.sort(key=lambda each: (each[0], sha256(each[2]["key"].encode()).digest()))
        readings = ((at, value, call["version"] == canary) for at, value, call in sides)
        changed.add(canary)
        if finding := pairings.setdefault(signal, Pairing(signal)).watch(readings, label.reference(stable, signal)):
            yield _Raised(canary, stable, signal, finding)


def _has_room(signals: Mapping[str, object], signal: str) -> bool:
    return signal in signals or ":" in signal or len(signals) < 2 * limits.SCORE_NAMES


def _respond(session: Session, label: LabelWatch, raised: list[_Raised]) -> None:
    """Every alert is recorded before the label moves, which closes it. One move settles them all."""
    moves: dict[Action, tuple[int, str]] = {}
    for position, (version, reference_version, signal, event) in enumerate(raised):
        name, label_name, _ = place = label.place(version)
        if isinstance(event, Recovery):
            for alert in open_alerts.run(session, name):
                if (alert.label, alert.version, alert.signal, alert.evidence.rule) == (
                    label_name,
                    version,
                    signal,
                    event.rule,
                ):
                    close_alert(session, alert, "recovered")
            continue
        evidence = _evidence(session, place, signal, event, reference_version)
        is_over = _Raised(version, reference_version, signal, Recovery(event.rule)) in raised[position:]
        action, note = _NOTHING if is_over else _decide(session, label, signal, evidence)
        alert = add_alert(session, place, signal, evidence, action, note)
        moves.setdefault(action, (version, f"alert {alert.id}: {finding_text(signal, evidence)}"))
    if chosen := moves.get("rolled_back") or moves.get("aborted"):
        rollback.run(session, label.last.name, label=label.last.label, from_version=chosen[0], reason=chosen[1])


def _decide(session: Session, label: LabelWatch, signal: str, evidence: AlertEvidence) -> tuple[Action, str]:
    """A label moves back by itself only on evidence that the version, and not its provider, is to blame."""
    if kind_of(signal) == "supported":
        return "none", "The judge's estimate is advice, and moves no label."
    if evidence.rule == "canary":
        return "aborted", "The canary was aborted."
    doubt = _MAY_BE_AN_OUTAGE if signal in (ERRORS, LATENCY) else ""
    if not label.settings.auto_rollback:
        return "none", doubt
    if why_not := _why_not(session, label, signal, evidence):
        return "none", f"{doubt} It was not rolled back, because {why_not}.".strip()
    return "rolled_back", f"It was rolled back to v{label.earlier[0]}."


def _why_not(session: Session, label: LabelWatch, signal: str, evidence: AlertEvidence) -> str | None:
    if is_operational(signal):
        return "only a fall in quality does that"
    if label.arrival.action == "rollback":
        return "a rollback brought this version back"
    if not label.earlier:
        return "no version came before it"
    if evidence.reference_version != (target := label.earlier[0]):
        return f"nothing shows that v{target} did better"
    if any(each.alerting and kind_of(each.signal) in _UNFIT for each in label.of(target).series.values()):
        return f"v{target} had an alert open when it left"
    if last_undoing(session, label.last.name, target, label.last.label) > label.arrival.id:
        return f"v{target} has since been rolled back or aborted itself"
    if "baseline" in label.arrival.accepted:
        return f"the model of v{target} was accepted as gone"
    older, live = (read_prompt(session, label.last.name, each) for each in (target, label.stable))
    breaks = older.breaks_callers_of(live)
    return f"v{older.version} would not suit today's callers: {'; '.join(breaks)}" if breaks else None


def _evidence(
    session: Session, place: tuple[str, str, int], signal: str, finding: Finding, reference_version: int
) -> AlertEvidence:
    since = datetime.fromtimestamp(finding.since, UTC)
    measured: dict[str, Any] = vars(finding) | {"since": since, "reference_version": reference_version}
    return AlertEvidence(**measured, tags=_worst_tags(session, place, signal, since))


def _worst_tags(session: Session, place: tuple[str, str, int], signal: str, since: datetime) -> list[TagLevel]:
    """Those that did worse than the version's calls as a whole, among the latest."""
    (name, label, version), columns = place, observations.c
    query = observations.select().where(columns.name == name, columns.version == version, columns.at >= since)
    query = query.where(sa.func.coalesce(columns.label, label) == label).order_by(columns.at.desc())
    by_tag = defaultdict[Any, list[float]](list)
    for call in (row._asdict() for row in session.connection.execute(query.limit(_CALLS_FOR_TAGS))):
        known = dict(operational_values(call)) | ((call["scores"] or {}) if has_reply(call) else {})
        for tag in (None, *(call["tags"] or ())) if signal in known else ():
            by_tag[tag].append(known[signal])
    if not by_tag:
        return []
    worse, whole = 1 if is_operational(signal) else -1, level_of(signal, by_tag.pop(None))
    levels = [TagLevel(tag, len(each), level_of(signal, each)) for tag, each in by_tag.items()]
    found = [each for each in levels if each.count >= _FEWEST_FOR_A_TAG and worse * (each.level - whole) > 0.1 * whole]
    return sorted(found, key=lambda each: -worse * each.level)[:_TAGS_NAMED]
