"""Lays charts out in percentages, so that they fill any width without scaling their text."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from promptward.gate.statistics import Change

COLOURS = 6
_LABELS = 6


class Dot(NamedTuple):
    """`at` counts along the labels."""

    at: float
    value: float
    title: str
    link: str | None = None
    style: str = ""


class Line(NamedTuple):
    title: str
    style: str
    dots: Sequence[Dot]


class Marker(NamedTuple):
    at: float
    label: str
    title: str


@dataclass
class Chart:
    """A share's axis ends at 100%, and any other starts at 0."""

    title: str
    labels: Sequence[str]
    lines: Sequence[Line]
    show: Callable[[float], str]
    is_a_share: bool = False
    markers: Sequence[Marker] = ()
    ticks: list[float] = field(init=False)

    def __post_init__(self) -> None:
        values = [dot.value for line in self.lines for dot in line.dots]
        low, high = (min([*values, 0.9]), 1.0) if self.is_a_share else (0, max(values, default=0) or 1)
        step = _round_step((high - low) / 4)
        self.ticks = [each * step for each in range(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1)]

    def x(self, at: float) -> str:
        return f"{100 * (at + 0.5) / len(self.labels):.2f}%"

    def y(self, value: float) -> str:
        return f"{100 - 100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]):.2f}%"

    @property
    def shown_labels(self) -> Iterable[tuple[int, str]]:
        every = math.ceil(len(self.labels) / (2 * _LABELS if max(map(len, self.labels)) < 4 else _LABELS - 1))
        return list(enumerate(self.labels))[::-1][::every]

    @property
    def marker_labels(self) -> Iterable[Marker]:
        """Of those that would overlap, the last."""
        kept: list[Marker] = []
        for each in reversed(self.markers):
            if not kept or (kept[-1].at - each.at) / len(self.labels) > 0.1:
                kept.append(each)
        return kept


def _round_step(least: float) -> float:
    unit: float = 10.0 ** math.floor(math.log10(least))
    return next(unit * each for each in (1, 2, 2.5, 5, 10) if unit * each >= least * (1 - 1e-9))


def bounds_bar(change: Change) -> dict[str, str]:
    """Where the change and its bounds lie on an axis whose middle is no change."""
    reach = 1.1 * max(abs(change.lo), abs(change.hi), 0.01)
    return {name: f"{50 + 50 * getattr(change, name) / reach:.1f}%" for name in ("lo", "diff", "hi")}
