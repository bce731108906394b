"""One round's samples, and the objections that can be read straight off them."""

from promptward.gate.evidence import BASELINE, CANDIDATE, Evidence, Phase
from promptward.gate.rules import Rules
from promptward.gate.statistics import change_between, lower_bound, spending
from promptward.gate.verdict import Fault, Objection, Rates, percent

_ABOUT_AS_MUCH = 1.2


def _exceeds(spent: float | None, limit: float | None, base: float | None) -> bool:
    if spent is None or limit is None or spent <= limit:
        return False
    return base is None or base <= limit or spent > _ABOUT_AS_MUCH * base


class Round:
    """Without a baseline, `baseline` is empty and `change` is None."""

    def __init__(self, evidence: Evidence, rules: Rules, runs: int, with_baseline: bool) -> None:
        self._evidence, self._rules, self.runs = evidence, rules, runs
        self.cases = cases = evidence.cases
        self.candidate = evidence.passes(CANDIDATE, Phase.MAIN, cases, runs)
        self.baseline = evidence.passes(BASELINE, Phase.MAIN, cases, runs) if with_baseline else []
        self._baseline_runs = runs
        if with_baseline and (stored := evidence.stored):
            self.baseline, self._baseline_runs = [stored.passes[case] for case in cases], stored.runs
        self.change = (
            change_between(self.baseline, self.candidate, runs, self._baseline_runs) if with_baseline else None
        )
        old = [
            (case, b, c)
            for case, b, c in zip(cases, self.baseline, self.candidate, strict=False)
            if 2 * b < self._baseline_runs and 2 * c < runs and case not in rules.required
        ]
        self.pre_existing = tuple(case for case, _, _ in old)
        self.rates = self._rates(sum(self.candidate), sum(self.baseline), len(cases))
        self.counted_rates = self._rates(
            sum(self.candidate) - sum(c for _, _, c in old),
            sum(self.baseline) - sum(b for _, b, _ in old),
            len(cases) - len(old),
        )

    def _rates(self, candidate: int, baseline: int, cases: int) -> Rates:
        of_baseline = baseline / (self._baseline_runs * cases or 1) if self.baseline else None
        return Rates(candidate / (self.runs * cases or 1), of_baseline)

    def shifted(self, direction: int) -> tuple[str, ...]:
        """The cases whose pass rate rose (1) or fell (-1) by 0.6 or more."""
        counts = zip(self.cases, self.baseline, self.candidate, strict=True)
        n, nb = self.runs, self._baseline_runs
        return tuple(case for case, b, c in counts if 5 * direction * (c * nb - b * n) >= 3 * n * nb)

    def both_pass(self, share: float) -> bool:
        """Both versions pass this share of runs, and the baseline most runs of every case."""
        lowest = min(self.rates.candidate, self.rates.baseline or 0)
        return lowest >= share and all(2 * passes > self.runs for passes in self.baseline)

    @property
    def candidate_under_threshold(self) -> bool:
        return self.counted_rates.candidate < (self._rules.settings.threshold or 0)

    @property
    def clear_of_threshold(self) -> bool:
        """Stopping at the first round that happens to land above it would let weaker versions through."""
        left_out = set(self.pre_existing)
        counted = [passes for case, passes in zip(self.cases, self.candidate, strict=True) if case not in left_out]
        threshold = self._rules.settings.threshold
        return not threshold or (bool(counted) and lower_bound(counted, self.runs) >= threshold)

    @property
    def baseline_under_threshold(self) -> bool:
        rate = self.counted_rates.baseline
        return rate is not None and rate < (self._rules.settings.threshold or 0)

    def missed_threshold(self) -> list[Objection]:
        if not self.candidate_under_threshold or self.baseline_under_threshold:
            return []
        rate, threshold = self.counted_rates.candidate, self._rules.settings.threshold or 0
        message = f"its pass rate of {percent(rate, threshold)} is under the threshold of {percent(threshold, rate)}"
        return [Objection(Fault.THRESHOLD, message)]

    def failed_required(self, *, outright: bool = False) -> list[Objection]:
        """`outright` keeps only cases with no pass at all, for which more rounds are not worth paying."""
        return [
            Objection(Fault.REQUIRED, f"the required case {case} passed {passes} of {self.runs} runs")
            for case, passes in zip(self.cases, self.candidate, strict=True)
            if case in self._rules.required and 2 * passes <= (0 if outright else self.runs)
        ]

    def exceeded_limits(self) -> list[Objection]:
        settings, spent = self._rules.settings, spending(self._evidence.usage[CANDIDATE], self.runs)
        # In a check, a limit that the base breaks about as much is the provider's doing, or an earlier change's.
        base = spending(self._evidence.usage[BASELINE] if self._rules.purpose == "check" else (), self.runs)
        objections = []
        if _exceeds(spent.cost, settings.max_cost, base.cost):
            message = f"a call costs ${spent.cost:.6f} on average, over the limit of ${settings.max_cost:.6f}"
            objections.append(Objection(Fault.COST, message))
        if _exceeds(spent.p95_latency_ms, settings.max_p95_latency_ms, base.p95_latency_ms):
            message = (
                f"its p95 latency is {spent.p95_latency_ms:,.0f} ms, "
                f"over the limit of {settings.max_p95_latency_ms:,g} ms"
            )
            objections.append(Objection(Fault.LATENCY, message))
        return objections

    def unmeasured_limit(self) -> tuple[Objection, bool] | None:
        """Why a limit cannot be checked, and whether new samples might settle it."""
        settings = self._rules.settings
        usage = [call for call in self._evidence.usage[CANDIDATE] if call.repeat < self.runs]
        unknown = sum(call.cost is None for call in usage) if settings.max_cost is not None else 0
        if 0 < unknown < len(usage):
            message = f"the suite limits cost, and {unknown:,} of {len(usage):,} replies came without token counts"
            return Objection(Fault.UNKNOWN_COST, message), True
        if unknown:
            message = (
                "the suite limits cost, and this model's is unknown; it takes token counts from the provider, "
                "and a list price or one under `prices:` in the suite"
            )
            return Objection(Fault.UNKNOWN_COST, message), False
        if (limit := settings.max_p95_latency_ms) is None:
            return None
        # A timeout may be an outage, so it cannot refuse; it may be a slow reply, so a retry must not hide it.
        at_worst = [call._replace(latency_ms=max(call.latency_ms, call.timed_out_ms)) for call in usage]
        if (
            (spending(at_worst, self.runs).p95_latency_ms or 0)
            > limit
            >= (spending(usage, self.runs).p95_latency_ms or 0)
        ):
            timeouts = sum(call.timed_out_ms > 0 for call in usage)
            message = (
                f"the suite limits latency, and {timeouts:,} of {len(usage):,} calls timed out before a retry "
                "got through; if that was no outage, a longer --timeout would measure them"
            )
            return Objection(Fault.UNKNOWN_LATENCY, message), True
        return None
