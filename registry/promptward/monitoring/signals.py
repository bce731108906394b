"""What is watched. Each kind of value is turned into a score from 0 to 1, so that one rule serves them all."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal, cast

from promptward.content.monitor import MonitorSettings

Kind = Literal["score", "format", "supported", "errors", "latency", "cost"]

# No name that an application gives a score has a colon. An online check adds a digest of its set-up to its own.
FORMAT, SUPPORTED, ERRORS, LATENCY, COST = "format:", "supported:", "errors:", "latency:", "cost:"

FEWEST, REFERENCE = 30, 1_000
# A call that took 4 ms and now takes 8 is not slow.
_NOTICEABLE_MS = 50
# One call counts for at most this many usual ones.
_COST_CAP = 10
_TOLERANCE, _DROP = 0.02, 0.08


def kind_of(signal: str) -> Kind:
    return cast(Kind, signal.partition(":")[0]) if ":" in signal else "score"


def is_operational(signal: str) -> bool:
    """These change with the provider's health, or by design. Their rules ask for more evidence."""
    return signal in (ERRORS, LATENCY, COST)


def level_of(signal: str, values: Sequence[float]) -> float:
    return sorted(values)[math.ceil(0.95 * len(values)) - 1] if signal == LATENCY else fmean(values)


def allowance(signal: str, settings: MonitorSettings) -> float:
    return {LATENCY: settings.max_latency_ratio, COST: settings.max_cost_ratio}.get(signal, 1)


@dataclass
class Reference:
    """A healthy period of `count` values: their `level`, and their `mean` as scores. `ratio` is the allowance."""

    signal: str
    ratio: float
    count: int
    level: float
    mean: float = 0

    @classmethod
    def of(cls, signal: str, values: Sequence[float], ratio: float) -> Reference | None:
        if len(values := values[-REFERENCE:]) < FEWEST:
            return None
        made = cls(signal, ratio, len(values), level_of(signal, values))
        if signal == COST and not made.level:
            return None
        made.mean = fmean(map(made.usual if signal == COST else made.score, values))
        return made

    def score(self, value: float) -> float:
        """For the version under watch, which has the allowance."""
        if self.signal == LATENCY:
            return value <= max(self.ratio * self.level, self.level + _NOTICEABLE_MS)
        return self.usual(value / self.ratio)

    def usual(self, value: float) -> float:
        if self.signal == LATENCY:
            return value <= self.level
        if self.signal == COST:
            return 1 - min(1, value / (_COST_CAP * self.level))
        return 1 - value if self.signal == ERRORS else value

    @property
    def floor(self) -> float:
        """The mean below which the version is worse. A short period may have been lucky, so its bound is wider."""
        count, mean = self.count, self.mean
        z = 2 + 0.6 * math.sqrt(math.log10(REFERENCE / count))
        spread = z * math.sqrt(mean * (1 - mean) / count + z * z / (4 * count * count))
        return min(mean - _TOLERANCE, (mean + z * z / (2 * count) - spread) / (1 + z * z / count))

    @property
    def bet(self) -> float | None:
        """None where the scores are too low to fall."""
        return _DROP / (floor * (1 - floor)) if (floor := self.floor) > _DROP else None
