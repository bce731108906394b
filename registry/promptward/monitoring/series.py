"""The rule for a live version: a cumulative sum of the evidence that its values are worse than a healthy period's."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from promptward.monitoring.signals import (
    COST,
    FEWEST,
    LATENCY,
    REFERENCE,
    Reference,
    is_operational,
    level_of,
)

Rule = Literal["previous", "own", "canary"]
# A value, after the Unix time of its call.
Reading = tuple[float, float]

_LIMIT, _OPERATIONAL_LIMIT = 8, 12
# More than a reference takes, since the values that lead up to an alert are taken out again.
_KEPT = REFERENCE + 300
_GROWTH = 1.5
_CLEARLY_HIGHER = 0.02


@dataclass(frozen=True)
class Finding:
    """`count` values since a Unix time had this `level`. Their `statistic` reached the rule's `limit`."""

    rule: Rule
    since: float
    count: int
    level: float
    reference_count: int
    reference_level: float
    statistic: float
    limit: float


class Recovery(NamedTuple):
    rule: Rule


@dataclass
class Sum:
    """`values` are the last of the `count` since the `total` left zero."""

    total: float = 0
    since: float = 0
    count: int = 0
    values: list[float] = field(default_factory=list)
    alerting: bool = False

    def add(self, gain: float, at: float, value: float, limit: float) -> bool:
        """Returns whether an alert begins or ends. The total stops at the limit, so a long fault ends as soon."""
        total = self.total + gain
        if total <= 0:
            if not self.count:
                return False
            ended, self.total, self.count, self.values, self.alerting = self.alerting, 0, 0, [], False
            return ended
        if self.alerting:
            self.total = min(total, limit)
            return False
        self.since = min(self.since, at) if self.count else at
        self.total, self.count, self.alerting = total, self.count + 1, total >= limit
        self.values.append(value)
        if len(self.values) > _KEPT:
            del self.values[:-REFERENCE]
        return self.alerting


class _Test(NamedTuple):
    rule: Rule
    sum: Sum
    reference: Reference
    floor: float
    bet: float


@dataclass
class Series:
    """One signal of one version. `healthy` holds its latest values outside alerts, as its successor's reference.

    Its `own` reference serves where the previous version gives none, or a much lower one.
    """

    signal: str
    healthy: list[float] = field(default_factory=list)
    own: Reference | None = None
    sums: dict[str, Sum] = field(default_factory=lambda: {"previous": Sum(), "own": Sum()})
    dismissed: bool = False
    since_own: int = 0

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Series:
        sums = {rule: Sum(**each) for rule, each in stored["sums"].items()}
        return replace(cls(**stored), own=stored["own"] and Reference(**stored["own"]), sums=sums)

    @property
    def alerting(self) -> bool:
        return self.sums["previous"].alerting or self.sums["own"].alerting

    def complete(self, values: Iterable[float]) -> None:
        """Ratings go on arriving after the version has left."""
        if not self.alerting and (room := REFERENCE - len(self.healthy)) > 0:
            self.healthy += list(values)[:room]

    def watch(
        self, readings: Iterable[Reading], previous: Reference | None, ratio: float
    ) -> Iterator[Finding | Recovery]:
        limit, log = _OPERATIONAL_LIMIT if is_operational(self.signal) else _LIMIT, math.log
        if self.own and self.own.ratio != ratio:
            self.own = Reference.of(self.signal, self.healthy, ratio)
        tests, alerting = self.tests(previous), self.alerting
        for at, value in readings:
            if not alerting:
                if self._renew_own(ratio):
                    tests = self.tests(previous)
                self.healthy.append(value)
                self.since_own += 1
            for rule, sum_, reference, floor, bet in tests:
                # One fault, one alert.
                if rule == "own" and self.sums["previous"].alerting and not sum_.alerting:
                    sum_.add(-math.inf, at, value, limit)
                elif sum_.add(log(1 + bet * (floor - reference.score(value))), at, value, limit):
                    if sum_.alerting and not alerting:
                        del self.healthy[-sum_.count :]
                    alerting = self.alerting
                    yield self._finding(rule, sum_, reference, limit) if sum_.alerting else Recovery(rule)
        del self.healthy[:-_KEPT]

    def tests(self, previous: Reference | None) -> list[_Test]:
        previous, own = None if self.dismissed else previous, self.own
        if previous and own and not (self.sums["own"].alerting or _adds_to(own, previous)):
            own = None
        references: dict[Rule, Reference | None] = {"previous": previous, "own": own}
        return [
            _Test(rule, self.sums[rule], each, each.floor, bet)
            for rule, each in references.items()
            if each and (bet := each.bet)
        ]

    def _renew_own(self, ratio: float) -> bool:
        """It grows until it is whole, and is then replaced only by a clearly better period. Never during a fall."""
        own, count = self.own, len(self.healthy)
        is_whole = own is not None and own.count >= REFERENCE
        if is_whole:
            due = self.since_own >= REFERENCE and self.signal not in (LATENCY, COST)
        elif own:
            due = count >= min(REFERENCE, _GROWTH * own.count)
        else:
            # Calls that cost nothing give no reference, however many there are.
            due = count >= FEWEST and (self.signal != COST or self.healthy[-1] > 0)
        if not due or self.sums["own"].count:
            return False
        new, self.since_own = Reference.of(self.signal, self.healthy, ratio), 0
        if own and new and is_whole and new.floor <= own.mean + _CLEARLY_HIGHER:
            return False
        self.own = new
        return True

    def _finding(self, rule: Rule, sum_: Sum, reference: Reference, limit: float) -> Finding:
        level = level_of(self.signal, sum_.values)
        return Finding(rule, sum_.since, sum_.count, level, reference.count, reference.level, sum_.total, limit)


def _adds_to(own: Reference, previous: Reference) -> bool:
    """Two tests of about the same thing would only double the false alarms."""
    if own.signal in (LATENCY, COST):
        return own.level * own.ratio < previous.level or own.count > 4 * previous.count
    return own.floor > previous.mean + _CLEARLY_HIGHER or (
        own.floor > previous.floor and own.count > 4 * previous.count
    )
