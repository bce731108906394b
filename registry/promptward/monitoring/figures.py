"""Sums over calls that can be added to each other, so that a report reads a row for each day and not for each call."""

import math
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Any

# Times are rounded to this grid, by at most 1.25%. Whole milliseconds up to 100, and round numbers, stay as they are.
_STEPS = (*range(100, 200, 2), *range(200, 500, 5), *range(500, 1000, 10))
_GRID = (0.0, *(step * 10**power / 1000 for power in range(10) for step in _STEPS), 1e9)
_BOUNDS = tuple((low + high) / 2 for low, high in pairwise(_GRID))
_COUNTS = ("calls", "errors", "priced", "cost", "input_tokens", "output_tokens")


def has_reply(call: Mapping[str, Any]) -> bool:
    """A call without one is missing: its scores and its time say nothing about the version."""
    return not call["error"] or bool(call["finish_reason"])


@dataclass(frozen=True)
class Percentiles:
    count: int
    p50: float
    p95: float
    p99: float


class Times(dict[int, int]):
    """How many fell on each point of the grid."""

    def add(self, milliseconds: float) -> None:
        point = bisect_left(_BOUNDS, milliseconds)
        self[point] = self.get(point, 0) + 1

    def include(self, points: list[int], counts: list[int]) -> None:
        if not self:
            return self.update(zip(points, counts, strict=True))
        known = self.get
        for point, count in zip(points, counts, strict=True):
            self[point] = known(point, 0) + count
        return None

    def percentiles(self) -> Percentiles | None:
        if not (points := sorted(self)):
            return None
        ranks = list(accumulate(map(self.__getitem__, points)))
        found = (points[bisect_left(ranks, math.ceil(ranks[-1] * percent / 100))] for percent in (50, 95, 99))
        return Percentiles(ranks[-1], *(_GRID[point] for point in found))


@dataclass
class Figures:
    """`cost` is that of the `priced` calls. `scores` has a count and a sum for each name."""

    calls: int = 0
    errors: int = 0
    priced: int = 0
    cost: float = 0
    input_tokens: int = 0
    output_tokens: int = 0
    latency: Times = field(default_factory=Times)
    first_token: Times = field(default_factory=Times)
    scores: dict[str, list[float]] = field(default_factory=dict)

    def add(self, call: Mapping[str, Any]) -> None:
        self.calls += 1
        self.errors += bool(call["error"])
        self.input_tokens += call["input_tokens"] or 0
        self.output_tokens += call["output_tokens"] or 0
        if call["cost"] is not None:
            self.priced, self.cost = self.priced + 1, self.cost + call["cost"]
        if has_reply(call):
            if call["latency_ms"] is not None:
                self.latency.add(call["latency_ms"])
            if call["first_token_ms"] is not None:
                self.first_token.add(call["first_token_ms"])

    def add_scores(self, name: str, count: float, total: float) -> None:
        sums = self.scores.setdefault(name, [0, 0])
        sums[0] += count
        sums[1] += total

    def include(self, stored: Mapping[str, Any]) -> Figures:
        for name in _COUNTS:
            setattr(self, name, getattr(self, name) + stored[name])
        self.latency.include(*stored["latency"])
        self.first_token.include(*stored["first_token"])
        for name, sums in stored["scores"].items():
            self.add_scores(name, *sums)
        return self

    def stored(self) -> dict[str, Any]:
        times = {"latency": self.latency, "first_token": self.first_token}
        return vars(self) | {name: [list(each), list(each.values())] for name, each in times.items()}
