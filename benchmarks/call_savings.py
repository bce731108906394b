"""What ways of saving model calls would do to the gate's errors: python -m benchmarks.call_savings

It models only the comparison of means, so that each way takes a few lines and all trials run at once.
"""

from dataclasses import dataclass

import numpy as np

from benchmarks.gate_simulation import Random, Rates, flaky, shift, traded
from promptward.gate.rules import GateSettings

TRIALS = 10_000
# Each has the change, and whether it is a check's block that counts, or a promotion.
SCENARIOS = {
    "Identical: promoted": (shift(0), False),
    "+5: promoted": (shift(5), False),
    "Traded, -2: promoted": (traded, False),
    "-5: blocked": (shift(-5), True),
}


@dataclass(frozen=True)
class Way:
    """A case that has only ever given one result gets one in `thinned` of the runs.

    A baseline that `rests` is not run again on a case until a version has failed it, and counts as passing.
    """

    half_rounds: bool = False
    z: float = 2
    gives_up_at: float = 0
    thinned: int = 1
    rests: bool = False


WAYS = {
    "The shipped rule": Way(),
    "Rounds in between, with a wider bound": Way(half_rounds=True, z=2.1),
    "Giving up on a small gain": Way(gives_up_at=1.2),
    "The baseline rests on cases that always pass": Way(rests=True),
    "A quarter of the runs for steady cases": Way(thinned=4),
    "No more runs for steady cases": Way(thinned=16),
}


def measure(way: Way, baseline: Rates, candidate: Rates, is_a_check: bool, random: Random) -> tuple[float, float]:
    """The percentage of trials that count, and the calls a case."""
    cases = baseline.shape[1]
    rounds = GateSettings().rounds(cases)
    rounds = sorted({*rounds, *(each * 3 // 2 for each in rounds[1:-1] if way.half_rounds)})
    n, b, c, rested = (np.zeros(baseline.shape, int) for _ in range(4))
    going, counted = np.ones(TRIALS, bool), np.zeros(TRIALS, bool)
    for runs in rounds:
        # Twice, so that a case which has just stopped being steady catches up.
        for _ in range(2):
            steady = (n > 0) & ((b + c) % (2 * n + (n == 0)) == 0)
            more = np.maximum(np.where(steady, max(rounds[0], runs // way.thinned), runs) - n, 0) * going[:, None]
            c, n = c + random.binomial(more, candidate), n + more
            resting = (c == n) & (b == n - more) & (way.rests and runs > rounds[0])
            due = np.where(resting, 0, more + rested)
            b, rested = b + more - due + random.binomial(due, baseline), rested + more - due
        diff, step = ((c - b) / n).mean(1), 1 / (runs * cases)
        se = np.sqrt(((b + c) * (2 * n - b - c) / (n * n * (2 * n - 1))).sum(1)) / cases
        if is_a_check:
            counts, ends = diff + step + 2.7 * se < 0, diff >= -0.5 * se
        else:
            counts, ends = diff - step - way.z * se > 0, diff <= way.gives_up_at * se * (runs / rounds[-1]) ** 0.5
        counted |= going & counts
        going &= ~counts & ~ends
    return 100 * counted.mean(), (2 * n - rested).mean()


def best_split(worlds: Rates) -> float:
    """Neyman's allocation, for the same standard error. It needs each case's true rate, so no rule can reach it."""
    variances = worlds * (1 - worlds)
    return float((np.sqrt(variances).mean(1) ** 2 / variances.mean(1)).mean())


def main() -> None:
    random = np.random.default_rng(1)
    worlds = [np.array([flaky(random, cases) for _ in range(TRIALS)]) for cases in (10, 30)]
    pairs = [
        [(world, np.array(list(map(change, world))), is_a_check) for world in worlds]
        for change, is_a_check in SCENARIOS.values()
    ]
    print(f"| Way | {' | '.join(SCENARIOS)} |\n{'| --- ' * (len(SCENARIOS) + 1)}|")
    for title, way in WAYS.items():
        results = ([measure(way, *each, random) for each in sizes] for sizes in pairs)
        cells = (f"{a[0]:.1f} / {b[0]:.1f} ({a[1]:.0f} / {b[1]:.0f})" for a, b in results)
        print(f"| {title} | {' | '.join(cells)} |")
    print("\nThe best split of calls among cases needs", " / ".join(f"{best_split(each):.0%}" for each in worlds))


if __name__ == "__main__":
    main()
