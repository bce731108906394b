"""What nightly runs of an unchanged version say about its cases, and about its provider."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from promptward.gate.evidence import Tally
from promptward.gate.statistics import Change, change_between

NIGHTS, NIGHTS_NEEDED = 6, 5
_EACH_NIGHT, _OVERALL = 0.6, 0.8

Results = Mapping[str, Tally]


@dataclass(frozen=True)
class Unstable:
    """`nights` are its results, oldest first. Unless it is `erratic`, it only has too few of them."""

    case: str
    nights: tuple[Tally | None, ...]
    erratic: bool


def unstable_cases(cases: Iterable[str], nights: Sequence[Results]) -> list[Unstable]:
    """While the whole history is too short to prove any case, only a bad record counts.

    Otherwise its first nights would leave no case that can block.
    """
    nights, unstable = nights[-NIGHTS:], []
    for case in cases:
        results = [night[case] for night in nights if case in night]
        overall = Tally(sum(each.passed for each in results), sum(each.graded for each in results))
        erratic = any(each.share <= _EACH_NIGHT for each in results) or (bool(results) and overall.share <= _OVERALL)
        if erratic or len(results) < NIGHTS_NEEDED <= len(nights):
            unstable.append(Unstable(case, tuple(night.get(case) for night in nights), erratic))
    return unstable


@dataclass(frozen=True)
class Drift:
    """The last night against earlier ones. `moved` has each case that went its way, as it was and as it is."""

    change: Change
    nights: int
    moved: dict[str, tuple[Tally, Tally]]

    @property
    def is_a_drop(self) -> bool:
        return self.change.diff < 0


def drift(earlier: Sequence[Results], last: Results) -> Drift | None:
    """A rise needs as much evidence as a drop: the gate's wider bound. Within one night, all cases have equal runs."""
    if not (earlier := [night for night in earlier if night.keys() >= last.keys()][-NIGHTS:]) or not last:
        return None
    runs, *earlier_runs = (next(iter(each.values())).graded for each in (last, *earlier))
    before = {case: Tally(sum(night[case].passed for night in earlier), sum(earlier_runs)) for case in last}
    was, now = ([each.passed for each in results.values()] for results in (before, last))
    change = change_between(was, now, runs, sum(earlier_runs))
    if abs(change.diff) <= change.hi - change.diff:
        return None
    shifts = {case: (last[case].share - before[case].share) * change.diff for case in last}
    moved = sorted((case for case in last if shifts[case] > 0), key=lambda case: -shifts[case])
    return Drift(change, len(earlier), {case: (before[case], last[case]) for case in moved})
