"""The rule for a canary: each of its values is set against one of the stable version's from the same time.

Whatever hits both, such as an outage, then counts against neither.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean

from promptward.monitoring.series import Finding
from promptward.monitoring.signals import COST, LATENCY, REFERENCE, Reference, is_operational, level_of

_BETS = (0.1, 0.2, 0.4, 0.7)
_LIMIT, _OPERATIONAL_LIMIT = 100, 2_000
_APART_SECONDS = 24 * 3600
# An outage begins and ends at once. The few values that wait across its edge cannot reach the limit.
_OPERATIONAL_WAITING = 5


@dataclass
class Pairing:
    """`waiting` holds times and values of one side, the canary's if `canary_waits`. `pairs` are the latest.

    Once `answered` by the other side, they wait only until their own side has a newer value.
    """

    signal: str
    products: list[float] = field(default_factory=lambda: [1.0] * len(_BETS))
    waiting: list[list[float]] = field(default_factory=list)
    canary_waits: bool = False
    answered: bool = False
    count: int = 0
    since: float = 0
    pairs: list[list[float]] = field(default_factory=list)
    alerting: bool = False

    def watch(self, readings: Iterable[tuple[float, float, bool]], scale: Reference | None) -> Finding | None:
        """Each reading says whether it is the canary's. Latency and cost need the stable version's `scale`."""
        if self.signal not in (LATENCY, COST):
            scale = Reference(self.signal, 1, 0, 0)
        if self.alerting or not scale:
            return None
        limit, room = (_OPERATIONAL_LIMIT, _OPERATIONAL_WAITING) if is_operational(self.signal) else (_LIMIT, REFERENCE)
        for at, value, is_canary in readings:
            if (partner := self._partner(at, value, is_canary, room)) is None:
                continue
            canary, control = (value, partner) if is_canary else (partner, value)
            lead = scale.usual(control) - scale.score(canary)
            self.products = [product * (1 + bet * lead) for product, bet in zip(self.products, _BETS, strict=True)]
            self.since, self.count = min(self.since or at, at), self.count + 1
            self.pairs.append([canary, control])
            if (statistic := fmean(self.products)) >= limit:
                self.alerting = True
                own, other = (level_of(self.signal, side) for side in zip(*self.pairs[-REFERENCE:], strict=True))
                return Finding("canary", self.since, self.count, own, self.count, other, statistic, limit)
        del self.pairs[:-REFERENCE]
        return None

    def _partner(self, at: float, value: float, is_canary: bool, room: int) -> float | None:
        """The other side's newest value. Without one, this value waits."""
        if self.waiting and self.canary_waits != is_canary:
            then, partner = self.waiting.pop()
            if abs(at - then) <= _APART_SECONDS:
                self.answered = True
                return partner
            self.waiting = []
        if self.answered:
            # At even shares leftovers pile up, and would meet values from after a fall that hit both sides.
            self.waiting = []
        self.canary_waits, self.answered = is_canary, False
        self.waiting.append([at, value])
        del self.waiting[:-room]
        return None
