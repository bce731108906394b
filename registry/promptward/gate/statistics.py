"""The arithmetic behind the rule."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from promptward.gate.evidence import Usage

# A wrong block annoys everyone on every change, so the upper bound is the wider one.
_Z_LOW, _Z_HIGH = 2.0, 2.7


@dataclass(frozen=True)
class Change:
    """The candidate's pass rate minus the baseline's, as a share, with its bounds."""

    diff: float
    lo: float
    hi: float
    se: float


def change_between(
    baseline: Sequence[int], candidate: Sequence[int], runs: int, baseline_runs: int | None = None
) -> Change:
    """Cochran-Mantel-Haenszel over cases, from passes per case, with a continuity correction."""
    baseline_runs = baseline_runs or runs
    cases, both, pairs = len(candidate), runs + baseline_runs, runs * baseline_runs
    diff = round((sum(candidate) * baseline_runs - sum(baseline) * runs) / (pairs * cases), 12)
    spread = sum((b + c) * (both - b - c) for b, c in zip(baseline, candidate, strict=True))
    se = math.sqrt(spread / (pairs * (both - 1))) / cases
    return _bounded(diff, se, both / (2 * pairs * cases))


def _bounded(diff: float, se: float, step: float) -> Change:
    return Change(diff, round(diff - step - _Z_LOW * se, 12), round(diff + step + _Z_HIGH * se, 12), se)


def lower_bound(passes: Sequence[int], runs: int) -> float:
    """Of one version's pass rate on these very cases. Only flaky cases widen it."""
    variance = sum(count * (runs - count) for count in passes) / (runs * runs * max(runs - 1, 1))
    return sum(passes) / (runs * len(passes)) - _Z_LOW * math.sqrt(variance) / len(passes)


def upper_bound(passes: Sequence[int], runs: int) -> float:
    """Of the same rate. Half a pass and half a failure widen it, since a case that has only failed may be flaky."""
    rates = [(count + 0.5) / (runs + 1) for count in passes]
    variance = sum(rate * (1 - rate) for rate in rates) / runs
    return sum(passes) / (runs * len(passes)) + _Z_HIGH * math.sqrt(variance) / len(passes)


def best_outlook(change: Change, share: float) -> Change:
    """The best that the change may plausibly become, when the runs so far are this `share` of them all."""
    step = change.diff - change.lo - _Z_LOW * change.se
    diff, se = change.diff + step + _Z_HIGH * change.se * math.sqrt(1 - share), change.se * math.sqrt(share)
    return _bounded(diff, se, step * share)


def fisher_p(higher: int, lower: int, runs: int) -> float:
    """One-sided: the chance of a split of passes at least this uneven between two equal versions."""
    total = higher + lower
    tail = sum(math.comb(runs, k) * math.comb(runs, total - k) for k in range(higher, min(total, runs) + 1))
    return tail / math.comb(2 * runs, total)


def sign_p(more: int, fewer: int) -> float:
    """One-sided: the chance of at least `more` heads in `more + fewer` fair tosses."""
    tosses = more + fewer
    ways = tail = 1
    for k in range(fewer):
        ways = ways * (tosses - k) // (k + 1)
        tail += ways
    return tail / (1 << tosses)


@dataclass(frozen=True)
class Spending:
    """`cost` is the mean per call. Either is None when unknown, and one unknown cost makes the mean unknown."""

    cost: float | None
    p95_latency_ms: float | None


def spending(usage: Sequence[Usage], runs: int) -> Spending:
    calls = [call for call in usage if call.repeat < runs]
    if not calls:
        return Spending(None, None)
    costs = [call.cost for call in calls if call.cost is not None]
    latencies = sorted(call.latency_ms for call in calls)
    mean_cost = round(math.fsum(costs) / len(calls), 12) if len(costs) == len(calls) else None
    return Spending(mean_cost, latencies[math.ceil(0.95 * len(latencies)) - 1])
