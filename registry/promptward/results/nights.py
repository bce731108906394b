"""One nightly run of a suite, as a history keeps it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from promptward.gate.evidence import Tally
from promptward.gate.stability import Drift, drift

NIGHTS_KEPT = timedelta(days=30)


@dataclass(frozen=True)
class Night:
    """`results` leaves out the cases that lack a sample. `models` are the ids that the provider says answered.

    Nights with one `fingerprint` asked the same questions of the same endpoint.
    """

    at: datetime
    commit: str
    fingerprint: str
    models: tuple[str, ...]
    complete: bool
    results: dict[str, Tally]

    @property
    def pass_rate(self) -> float:
        return sum(each.passed for each in self.results.values()) / sum(each.graded for each in self.results.values())


def recent(nights: Sequence[Night], now: datetime) -> list[Night]:
    return sorted((night for night in nights if now - night.at <= NIGHTS_KEPT), key=lambda night: night.at)


def latest_drift(nights: Sequence[Night]) -> Drift | None:
    """Of the last complete night, against those before it that asked the same."""
    if not (complete := [night for night in nights if night.complete]):
        return None
    *earlier, last = complete
    return drift(results_like(last.fingerprint, earlier), last.results)


def results_like(fingerprint: str, nights: Sequence[Night]) -> list[dict[str, Tally]]:
    return [night.results for night in nights if night.complete and night.fingerprint == fingerprint]
