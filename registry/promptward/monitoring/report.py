"""What `prompts monitor` shows."""

from dataclasses import dataclass
from typing import Literal

from promptward.monitoring.alerts import Alert
from promptward.monitoring.figures import Figures, Percentiles
from promptward.monitoring.signals import kind_of


@dataclass(frozen=True)
class Mean:
    count: int
    mean: float


@dataclass(frozen=True)
class Summary:
    """One version's calls: all, or those of a day in UTC, or those with a tag. What is not known is None.

    `format` is the share of outputs that keep it, and `unsupported` the judge's share of claims without support.
    `cost` and `cost_per_request` are in dollars, over the `priced` calls. `cost_per_day` is over the days with calls.
    """

    version: int
    day: str | None
    tag: str | None
    calls: int
    errors: int
    error_rate: float
    scores: dict[str, Mean]
    format: Mean | None
    unsupported: Mean | None
    latency_ms: Percentiles | None
    first_token_ms: Percentiles | None
    input_tokens: int
    output_tokens: int
    priced: int
    cost: float | None
    cost_per_request: float | None
    cost_per_day: float | None

    @classmethod
    def of(cls, figures: Figures, version: int, day: str | None, tag: str | None, days: int) -> Summary:
        def mean(*sums: list[float]) -> Mean | None:
            count, total = (sum(each[index] for each in sums) for index in (0, 1))
            return Mean(int(count), round(total / count, 9)) if count else None

        def checked(kind: str) -> Mean | None:
            return mean(*(sums for name, sums in figures.scores.items() if kind_of(name) == kind))

        def per(count: int) -> float | None:
            return round(figures.cost / count, 12) if figures.priced else None

        scores = {name: mean(sums) for name, sums in sorted(figures.scores.items()) if kind_of(name) == "score"}
        supported = checked("supported")
        return cls(
            version=version,
            day=day,
            tag=tag,
            calls=figures.calls,
            errors=figures.errors,
            error_rate=figures.errors / (figures.calls or 1),
            scores={name: each for name, each in scores.items() if each},
            format=checked("format"),
            unsupported=supported and Mean(supported.count, round(1 - supported.mean, 9)),
            latency_ms=figures.latency.percentiles(),
            first_token_ms=figures.first_token.percentiles(),
            input_tokens=figures.input_tokens,
            output_tokens=figures.output_tokens,
            priced=figures.priced,
            cost=per(1),
            cost_per_request=per(figures.priced),
            cost_per_day=per(days),
        )


@dataclass(frozen=True)
class Watched:
    """What one signal is set against, and on how many values. A `learning` one has only that many of its own."""

    signal: str
    against: Literal["previous", "own", "canary", "learning"]
    version: int
    count: int


@dataclass(frozen=True)
class Release:
    """A version that holds a label, or with a `canary_percent` a share of its calls."""

    label: str
    version: int
    canary_percent: float | None
    watched: list[Watched]


@dataclass(frozen=True)
class Checking:
    """Today's online checks. `waiting` outputs are still to be checked. Each problem is the last that came up."""

    waiting: int = 0
    judged: int = 0
    spent: float = 0
    budget: float | None = None
    format_problem: str | None = None
    judge_problem: str | None = None


@dataclass(frozen=True)
class MonitorReport:
    """It covers the days from `since`, in UTC. `alerts` are those that are open or began in that time, newest first."""

    name: str
    since: str
    last_day: str | None
    auto_rollback: bool
    releases: list[Release]
    versions: list[Summary]
    days: list[Summary]
    tags: list[Summary]
    alerts: list[Alert]
    checking: Checking

    @property
    def open_alerts(self) -> list[Alert]:
        return [alert for alert in self.alerts if not alert.closing]
