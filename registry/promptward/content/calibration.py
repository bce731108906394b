"""Whether a judge agrees well enough with people for its grades to decide.

Outputs are drawn for labelling by the judge's own verdict, since failures are rare. Counted plainly, such labels show
the failures that it catches and hide those that it misses, and they overstate how many passes it fails. So each label
is weighted by the stored outputs that it stands for. With equal weights, the bound is the plain Wilson bound.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

LOWEST_AGREEMENT = 0.8
LABELS_REQUIRED = 30
LABELS_ADVISED = 50
JUDGE_PASSED, JUDGE_FAILED = "passed", "failed"
# One-sided 95%.
_Z = 1.6449
# A judge that misses half of the failures then shows none of its misses less than 2% of the time.
_MISSES_EXPECTED = 4
_LOWEST_COVERAGE = 0.8


@dataclass(frozen=True)
class Agreement:
    """On the outputs with one kind of label. `share` is weighted, and worth `effective` labels of equal weight."""

    agreed: int
    labels: int
    share: float
    effective: float

    @property
    def lower_bound(self) -> float:
        """Wilson's."""
        if not self.labels:
            return 0.0
        spread = _Z**2 / self.effective
        margin = math.sqrt(spread * self.share * (1 - self.share) + spread**2 / 4)
        return max(0.0, (self.share + spread / 2 - margin) / (1 + spread))

    def shortfall(self, kind: str) -> str | None:
        if self.labels < LABELS_REQUIRED:
            return f"it has {self.labels} of the {LABELS_REQUIRED} labelled {kind} that it takes"
        if self.lower_bound < LOWEST_AGREEMENT:
            return f"its agreement on {kind} may be as low as {math.floor(1000 * self.lower_bound) / 10:g}%"
        return None


class Comparison(NamedTuple):
    """A person's label beside the judge's verdict.

    For an output that a run had judged, `stratum` is the verdict then, which `pool` stored outputs had.
    """

    label: bool
    verdict: bool
    stratum: str | None = None
    pool: int = 0


@dataclass(frozen=True)
class Calibration:
    """`setup` is the digest of the judge and the rubrics that were measured.

    `exposure` is how many missed failures the labels would hold, if the judge missed as many as it catches.
    `coverage` is the share of the judged cases whose rubrics the labels stand for.
    """

    setup: str
    passes: Agreement
    failures: Agreement
    exposure: float
    coverage: float

    @classmethod
    def of(cls, setup: str, comparisons: Sequence[Comparison], coverage: float = 1) -> "Calibration":
        drawn = Counter(each.stratum for each in comparisons if each.stratum)
        pools = {name: max(drawn[name], *(each.pool for each in comparisons if each.stratum == name)) for name in drawn}
        stands_for = {name: pools[name] / drawn[name] for name in drawn}
        # Labels from elsewhere have the mean weight.
        usual = sum(pools.values()) / drawn.total() if drawn else 1
        weighted = [(each, stands_for.get(each.stratum or "", usual)) for each in comparisons]
        passes, failures = ([pair for pair in weighted if pair[0].label is kind] for kind in (True, False))
        found = math.fsum(weight for each, weight in failures if each.stratum)
        exposure = found / stands_for.get(JUDGE_PASSED, math.inf) + sum(not each.stratum for each, _ in failures) / 2
        return cls(setup, _agreement(passes), _agreement(failures), round(exposure, 6), coverage)

    @property
    def shortfalls(self) -> list[str]:
        found = list(filter(None, (self.passes.shortfall("passes"), self.failures.shortfall("failures"))))
        if self.coverage < _LOWEST_COVERAGE:
            found.append(f"{1 - self.coverage:.0%} of the judged cases have a rubric that no label covers")
        unexposed = "too few of the outputs that it passed are labelled to show whether it misses failures"
        return found or [unexposed] * (self.exposure < _MISSES_EXPECTED)

    @property
    def kappa(self) -> float | None:
        """Cohen's, on the labels as they are. None where chance alone would give full agreement."""
        passes, failures = self.passes, self.failures
        total, judge_passes = passes.labels + failures.labels, passes.agreed + failures.labels - failures.agreed
        chance = passes.labels * judge_passes + failures.labels * (total - judge_passes)
        return (
            None if chance == total**2 else (total * (passes.agreed + failures.agreed) - chance) / (total**2 - chance)
        )


def _agreement(weighted: Sequence[tuple[Comparison, float]]) -> Agreement:
    if not weighted:
        return Agreement(0, 0, 0, 0)
    agreed = [weight for each, weight in weighted if each.label == each.verdict]
    total, squares = (math.fsum(weight**power for _, weight in weighted) for power in (1, 2))
    return Agreement(len(agreed), len(weighted), round(math.fsum(agreed) / total, 9), round(total**2 / squares, 6))
