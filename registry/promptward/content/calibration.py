"""Whether a judge agrees well enough with people for its grades to decide."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

LOWEST_AGREEMENT = 0.8
LABELS_REQUIRED = 30
LABELS_ADVISED = 50
# One-sided 95%.
_Z = 1.6449


@dataclass(frozen=True)
class Agreement:
    """On the outputs that people gave one kind of label. `weighted` is the share with the sampling undone."""

    agreed: int
    labels: int
    weighted: float

    @property
    def share(self) -> float:
        return self.agreed / (self.labels or 1)

    @property
    def lower_bound(self) -> float:
        """Wilson's."""
        if not self.labels:
            return 0.0
        share, spread = self.share, _Z**2 / self.labels
        margin = math.sqrt(spread * share * (1 - share) + spread**2 / 4)
        return max(0.0, (share + spread / 2 - margin) / (1 + spread))

    def shortfall(self, kind: str) -> str | None:
        if self.labels < LABELS_REQUIRED:
            return f"{self.labels} of the {LABELS_REQUIRED} labelled {kind} that it takes"
        if self.lower_bound < LOWEST_AGREEMENT:
            return f"its agreement on {kind} may be as low as {math.floor(1000 * self.lower_bound) / 10:g}%"
        if self.weighted < LOWEST_AGREEMENT:
            return f"over all stored outputs, it would agree on about {math.floor(100 * self.weighted)}% of {kind}"
        return None


class Comparison(NamedTuple):
    """A person's label beside the judge's verdict.

    An output that was drawn from the stored ones has the `stratum` that it came from, which held `pool` outputs.
    """

    label: bool
    verdict: bool
    stratum: str | None = None
    pool: int = 0


@dataclass(frozen=True)
class Calibration:
    """`setup` is the digest of the judge and the rubrics that were measured."""

    setup: str
    passes: Agreement
    failures: Agreement

    @classmethod
    def of(cls, setup: str, comparisons: Sequence[Comparison]) -> "Calibration":
        weighted = list(zip(comparisons, _weights(comparisons), strict=True))
        return cls(setup, *(_agreement([each for each in weighted if each[0].label is kind]) for kind in (True, False)))

    @property
    def shortfalls(self) -> list[str]:
        return list(filter(None, (self.passes.shortfall("passes"), self.failures.shortfall("failures"))))

    @property
    def kappa(self) -> float | None:
        """Cohen's. None where chance alone would give full agreement."""
        passes, failures = self.passes, self.failures
        total, judge_passes = passes.labels + failures.labels, passes.agreed + failures.labels - failures.agreed
        chance = passes.labels * judge_passes + failures.labels * (total - judge_passes)
        return (
            None if chance == total**2 else (total * (passes.agreed + failures.agreed) - chance) / (total**2 - chance)
        )


def _weights(comparisons: Sequence[Comparison]) -> Iterable[float]:
    """Drawing many outputs that the judge failed finds the failures that it catches, and hides those that it misses.

    So each label stands for its share of its stratum. Labels from elsewhere have the mean weight.
    """
    drawn = Counter(each.stratum for each in comparisons if each.stratum)
    pools = {name: max(drawn[name], *(each.pool for each in comparisons if each.stratum == name)) for name in drawn}
    mean = sum(pools.values()) / (drawn.total() or 1)
    return (pools[each.stratum] / drawn[each.stratum] / mean if each.stratum else 1.0 for each in comparisons)


def _agreement(weighted: Sequence[tuple[Comparison, float]]) -> Agreement:
    agreed = [weight for each, weight in weighted if each.label == each.verdict]
    share = math.fsum(agreed) / (math.fsum(weight for _, weight in weighted) or 1)
    return Agreement(len(agreed), len(weighted), round(share, 6))
