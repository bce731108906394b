"""The state of the alert rules, for each version that holds or has held a watched label."""

from dataclasses import dataclass, field, replace
from typing import Any

from promptward.content.monitor import MonitorSettings
from promptward.errors import InvalidInput
from promptward.monitoring.alerts import Alert
from promptward.monitoring.pairing import Pairing
from promptward.monitoring.report import Release, Watched
from promptward.monitoring.series import Series
from promptward.monitoring.signals import Reference, allowance
from promptward.store.inserts import put
from promptward.store.labels import LabelEvent, list_protected
from promptward.store.monitoring.alerts import close_alert, open_alerts, read_alert
from promptward.store.operation import Role, Session, operation
from promptward.store.rollback import trail
from promptward.store.tables import label_events, watches

# A version that was replaced quickly has too few values, so the one before it is asked.
_PREDECESSORS = 3


@dataclass
class Watch:
    """`turn` is the event that gave the version its place."""

    turn: int = 0
    series: dict[str, Series] = field(default_factory=dict)
    pairings: dict[str, Pairing] = field(default_factory=dict)

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Watch:
        series = {signal: Series.from_stored(each) for signal, each in stored["series"].items()}
        return cls(stored["turn"], series, {signal: Pairing(**each) for signal, each in stored["pairings"].items()})

    def series_of(self, signal: str) -> Series:
        return self.series.get(signal) or self.series.setdefault(signal, Series(signal))


class LabelWatch:
    """One label's versions: the `stable` one, any `canary`, and the `earlier` ones, newest first."""

    def __init__(self, session: Session, events: list[LabelEvent], settings: MonitorSettings) -> None:
        self._session, self.last, self.settings = session, events[-1], settings
        way_back = trail(events)
        assert way_back.arrival
        self.arrival, self.stable, self.canary = way_back.arrival, way_back.held[-1], self.last.canary_version
        self.earlier = list(dict.fromkeys(each for each in reversed(way_back.held) if each != self.stable))
        self._turns = {self.stable: self.arrival.id}
        if self.canary:
            self._turns[self.canary] = next(each.id for each in reversed(events) if each.canary_version != self.canary)
        self._watches: dict[int, Watch] = {}

    @classmethod
    def all_of(cls, session: Session, name: str, settings: MonitorSettings) -> list[LabelWatch]:
        """A label is watched if it is protected or has a canary, and until its alerts have closed."""
        by_label: dict[str, list[LabelEvent]] = {}
        for row in session.connection.execute(
            label_events.select().where(label_events.c.name == name).order_by(label_events.c.id)
        ):
            by_label.setdefault(row.label, []).append(LabelEvent(*row))
        watched = set(list_protected.run(session))
        if by_label.keys() - watched:
            watched |= {alert.label for alert in open_alerts.run(session, name)}
        return [
            cls(session, events, settings)
            for label, events in sorted(by_label.items())
            if events[-1].to_version and (label in watched or events[-1].canary_version)
        ]

    def place(self, version: int) -> tuple[str, str, int]:
        return self.last.name, self.last.label, version

    def of(self, version: int) -> Watch:
        if version not in self._watches:
            key = (watches.c[column] == value for column, value in zip(_KEY, self.place(version), strict=True))
            row = self._session.connection.execute(watches.select().where(*key)).first()
            watch = Watch.from_stored(row.state) if row else Watch()
            if (turn := self._turns.get(version, watch.turn)) != watch.turn:
                # A version that a rollback brought back is set against its own earlier period.
                returned = version == self.stable and self.arrival.action == "rollback"
                kept = {signal: Series(signal, each.healthy) for signal, each in watch.series.items() if returned}
                # An earlier version that is the canary stays the stable one's reference.
                watch = Watch(turn, watch.series if version == self.canary else kept)
            self._watches[version] = watch
        return self._watches[version]

    def reference(self, version: int, signal: str) -> Reference | None:
        series = self.of(version).series.get(signal)
        return Reference.of(signal, series.healthy, allowance(signal, self.settings)) if series else None

    def previous(self, signal: str) -> tuple[int, Reference] | tuple[None, None]:
        for version in self.earlier[:_PREDECESSORS] if self.arrival.action != "rollback" else ():
            if found := self.reference(version, signal):
                return version, found
        return None, None

    def save(self, *versions: int) -> None:
        rows = [dict(zip(_KEY, self.place(each), strict=True), state=self.of(each)) for each in versions]
        put(self._session.connection, watches, _KEY, rows)

    def releases(self) -> list[Release]:
        watched = []
        for signal, series in sorted(self.of(self.stable).series.items()):
            version, previous = self.previous(signal)
            # Its own reference is made with the next value.
            if tests := replace(series, own=series.own or self.reference(self.stable, signal)).tests(previous):
                against = version if version and tests[0].rule == "previous" else self.stable
                watched.append(Watched(signal, tests[0].rule, against, tests[0].reference.count))
            else:
                watched.append(Watched(signal, "learning", self.stable, len(series.healthy)))
        releases = [Release(self.last.label, self.stable, None, watched)]
        if self.canary:
            pairings = sorted(self.of(self.canary).pairings.items())
            paired = [Watched(signal, "canary", self.stable, each.count) for signal, each in pairings]
            releases.append(Release(self.last.label, self.canary, self.last.canary_percent, paired))
        return releases


_KEY = ("name", "label", "version")


@operation(Role.EDITOR, writes=True)
def dismiss_alert(session: Session, alert_id: int, reason: str) -> Alert:
    """Takes the new level as the usual one: the signal is set against the version's own calls from here on."""
    if not reason.strip():
        raise InvalidInput("Dismissing an alert needs --reason, which is recorded.")
    if (alert := read_alert(session, alert_id)).closing:
        return alert
    for label in LabelWatch.all_of(session, alert.name, MonitorSettings()):
        if label.last.label == alert.label and alert.version == label.stable:
            label.of(alert.version).series[alert.signal] = Series(alert.signal, dismissed=True)
            label.save(alert.version)
    for each in open_alerts.run(session, alert.name):
        if (each.label, each.version, each.signal) == (alert.label, alert.version, alert.signal):
            close_alert(session, each, "dismissed", reason)
    return read_alert(session, alert_id)
