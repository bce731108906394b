"""What the gate knows, and how it asks for more."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple

BASELINE = "baseline"
CANDIDATE = "candidate"


class Phase(StrEnum):
    """A suspicion raised by the main samples is tested on fresh ones alone, or chance would confirm itself."""

    MAIN = "main"
    CONFIRM = "confirm"
    TIMEOUTS = "timeouts"


class Slot(NamedTuple):
    """The place of one sample in a trial. Repeats count from 0."""

    side: str
    case: str
    phase: str
    repeat: int


class Usage(NamedTuple):
    """`timed_out_ms` is how long an earlier try of the same sample was waited for."""

    repeat: int
    cost: float | None
    latency_ms: float
    timed_out_ms: float = 0


@dataclass(frozen=True)
class Need:
    """Each of these cases needs its first `runs` repeats graded on each of these sides, or only `by_code`.

    A need `for_advice` decides nothing, so the verdict stands without it. A `screening` one leaves the baseline
    out, for its stored counts.
    """

    phase: Phase
    sides: tuple[str, ...]
    cases: tuple[str, ...]
    runs: int
    by_code: bool = False
    for_advice: bool = False
    screening: bool = False


class Stored(NamedTuple):
    """A baseline that was measured earlier: each case's passes in this many runs."""

    runs: int
    passes: Mapping[str, int]


_BitsByCase = defaultdict[tuple[str, str], defaultdict[str, int]]


def _no_bits() -> _BitsByCase:
    return defaultdict(lambda: defaultdict(int))


@dataclass
class Evidence:
    """Bit r of a case's entry in `graded` and `passed` stands for repeat r.

    `lone_timeouts` holds, by phase, the side and case of each pair of calls in which only that side timed out,
    or made the target crash.
    `silent` holds the side and case where that happened in this run, and only the other side has ever replied.
    `timed_out` counts, by side, the samples of which some try timed out.
    `outdated_timeout_runs` counts the repeats of the timeouts phase that were made under a shorter time limit.
    `only_errors` means that every sample was rejected or made a grader raise; `baseline_rejected`, that the
    baseline's provider rejected its requests and answered none.
    `breaking_changes` says how the candidate would break the applications that use the baseline.
    `attacks` are the adversarial cases. They are not among `cases`. `rejected` are those that failed without a reply.
    `version_used` is whether a target was seen to use the candidate: None if it did not say.
    `own_judge` is the judge, if the candidate's model is the same. `stored` stands in for the baseline's main runs.

    While a judge is not calibrated, `by_code` holds the same samples without its grades. There, the cases that only
    the judge can fail are `uncounted`: they are still run, because limits and timeouts are about every case.
    """

    cases: tuple[str, ...]
    has_baseline: bool = True
    baseline_gone: bool = False
    baseline_rejected: bool = False
    only_errors: bool = False
    outdated_timeout_runs: int = 0
    breaking_changes: tuple[str, ...] = ()
    attacks: tuple[str, ...] = ()
    rejected: frozenset[str] = frozenset()
    version_used: bool | None = True
    own_judge: str | None = None
    timed_out: Counter[str] = field(default_factory=Counter)
    silent: tuple[tuple[str, str], ...] = ()
    stored: Stored | None = None
    by_code: Evidence | None = None
    uncounted: tuple[str, ...] = ()
    graded: _BitsByCase = field(default_factory=_no_bits)
    passed: _BitsByCase = field(default_factory=_no_bits)
    usage: defaultdict[str, list[Usage]] = field(default_factory=lambda: defaultdict(list))
    lone_timeouts: defaultdict[str, list[tuple[str, str]]] = field(default_factory=lambda: defaultdict(list))

    @property
    def sampled(self) -> tuple[str, ...]:
        return self.cases + self.uncounted

    def add(self, slot: Slot, passed: bool) -> None:
        self.graded[slot.side, slot.phase][slot.case] |= 1 << slot.repeat
        self.passed[slot.side, slot.phase][slot.case] |= passed << slot.repeat

    def never_answered(self, side: str) -> tuple[str, ...]:
        return tuple(case for own, case in self.silent if own == side)

    def with_baseline_failing(self, cases: Sequence[str]) -> Evidence:
        """In every run of these cases, however many are asked for."""
        graded = copy(self.graded)
        graded[BASELINE, Phase.MAIN] = self.graded[BASELINE, Phase.MAIN] | dict.fromkeys(cases, -1)
        return replace(self, graded=graded)

    def meets(self, need: Need) -> bool:
        wanted = (1 << need.runs) - 1
        tables = [self.graded[side, need.phase] for side in need.sides]
        return all(table[case] & wanted == wanted for table in tables for case in need.cases)

    def lacking(self, need: Need) -> Iterator[Slot]:
        """In the order to run them: sides take turns, so that drift and outages fall on all alike."""
        graded = self.by_code.graded if self.by_code and need.by_code else self.graded
        tables = {side: graded[side, need.phase] for side in need.sides}
        orders = (need.sides, need.sides[::-1])
        for repeat in range(need.runs):
            for index, case in enumerate(need.cases):
                for side in orders[(index + repeat) % 2]:
                    if not tables[side][case] >> repeat & 1:
                        yield Slot(side, case, need.phase, repeat)

    def passes(self, side: str, phase: Phase, cases: Sequence[str], runs: int) -> list[int]:
        table, wanted = self.passed[side, phase], (1 << runs) - 1
        return [(table[case] & wanted).bit_count() for case in cases]

    def tally(self, side: str, case: str, runs: int, phase: Phase = Phase.MAIN) -> Tally:
        wanted = (1 << runs) - 1
        return Tally(*((table[side, phase][case] & wanted).bit_count() for table in (self.passed, self.graded)))

    def baseline_tally(self, case: str, runs: int) -> Tally:
        fresh = self.tally(BASELINE, case, runs)
        return Tally(self.stored.passes[case], self.stored.runs) if self.stored and fresh.graded < runs else fresh


@dataclass(frozen=True)
class Tally:
    passed: int
    graded: int

    @property
    def share(self) -> float:
        return self.passed / (self.graded or 1)

    def __str__(self) -> str:
        return f"{self.passed}/{self.graded}"
