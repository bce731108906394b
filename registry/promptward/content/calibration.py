"""Whether a judge agrees well enough with people for its grades to decide.

Outputs are drawn for labelling by the judge's own verdict, since failures are rare. Counted plainly, such labels show
the failures that it catches and hide those that it misses, and they overstate how many passes it fails. So each label
is weighted by the stored outputs that it stands for. With equal weights, the bound is the plain Wilson bound.
"""

import math
from collections import Counter, defaultdict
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


class Draw(NamedTuple):
    """The outputs that labels were drawn from: how many were `stored`, and of those that no other draw had taken, how
    many the judge had `passed` and `failed`."""

    stored: int
    passed: int
    failed: int


class Comparison(NamedTuple):
    """A person's label beside the judge's verdict, which is None if the label is left out.

    For an output from a `draw`, `stratum` is the judge's verdict then.
    """

    label: bool
    verdict: bool | None
    stratum: str | None = None
    draw: Draw | None = None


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
    def of(cls, setup: str, comparisons: Sequence[Comparison], coverage: float = 1) -> Calibration:
        draws = defaultdict(list)
        for each in comparisons:
            draws[each.draw if each.stratum else None].append(each)
        # Once the last draw has taken all that was left, every output stands only for itself.
        if (last := max(filter(None, draws), default=None)) and len(draws[last]) >= last.passed + last.failed:
            draws = defaultdict(list, {None: list(comparisons)})
        results = [_weighted(draw, some) for draw, some in draws.items()]
        weighted, exposure = [pair for pairs, _ in results for pair in pairs], sum(each for _, each in results)
        passes, failures = ([pair for pair in weighted if pair[0].label is kind] for kind in (True, False))
        return cls(setup, _agreement(passes), _agreement(failures), round(exposure, 6), coverage)

    @property
    def shortfalls(self) -> list[str]:
        found = list(filter(None, (self.passes.shortfall("passes"), self.failures.shortfall("failures"))))
        if not found and self.coverage < _LOWEST_COVERAGE:
            found.append(f"{1 - self.coverage:.0%} of the judged cases have a rubric with too few labels that agree")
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


def _weighted(draw: Draw | None, comparisons: Sequence[Comparison]) -> tuple[list[tuple[Comparison, float]], float]:
    """The labels of one draw with weights whose mean is 1, and their exposure. Later outputs are another draw's."""
    counted = [each for each in comparisons if each.verdict is not None]
    if draw is None:
        return [(each, 1.0) for each in counted], sum(not each.label for each in counted) / 2
    drawn, pools = Counter(each.stratum for each in comparisons), {JUDGE_PASSED: draw.passed, JUDGE_FAILED: draw.failed}
    stands_for = {name: max(pools.get(name or "", 0) / number, 1) for name, number in drawn.items()}
    mean = sum(stands_for[each.stratum] for each in counted) / (len(counted) or 1)
    failures = sum(stands_for[each.stratum] for each in counted if not each.label)
    looked_at = min(drawn[JUDGE_PASSED] / draw.passed, 1) if draw.passed else 1
    return [(each, stands_for[each.stratum] / mean) for each in counted], failures * looked_at


def _agreement(weighted: Sequence[tuple[Comparison, float]]) -> Agreement:
    if not weighted:
        return Agreement(0, 0, 0, 0)
    agreed = [weight for each, weight in weighted if each.label == each.verdict]
    total, squares = (math.fsum(weight**power for _, weight in weighted) for power in (1, 2))
    return Agreement(len(agreed), len(weighted), round(math.fsum(agreed) / total, 9), round(total**2 / squares, 6))
