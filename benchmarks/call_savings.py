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
    """A case that has only ever given one result gets one in `thinned` of the runs."""

    half_rounds: bool = False
    z: float = 2
    gives_up_at: float = 0
    thinned: int = 1


WAYS = {
    "The shipped rule": Way(),
    "Rounds in between, with a wider bound": Way(half_rounds=True, z=2.1),
    "Giving up on a small gain": Way(gives_up_at=1.2),
    "A quarter of the runs for steady cases": Way(thinned=4),
    "No more runs for steady cases": Way(thinned=16),
}


def measure(way: Way, baseline: Rates, candidate: Rates, is_a_check: bool, random: Random) -> tuple[float, float]:
    """The percentage of trials that count, and the calls a case."""
    cases = baseline.shape[1]
    rounds = GateSettings().rounds(cases)
    rounds = sorted({*rounds, *(each * 3 // 2 for each in rounds[1:-1] if way.half_rounds)})
    n, b, c = (np.zeros(baseline.shape, int) for _ in range(3))
    going, counted = np.ones(TRIALS, bool), np.zeros(TRIALS, bool)
    for runs in rounds:
        # Twice, so that a case which has just stopped being steady catches up.
        for _ in range(2):
            steady = (n > 0) & ((b + c) % (2 * n + (n == 0)) == 0)
            more = np.maximum(np.where(steady, max(rounds[0], runs // way.thinned), runs) - n, 0) * going[:, None]
            b, c, n = b + random.binomial(more, baseline), c + random.binomial(more, candidate), n + more
        diff, step = ((c - b) / n).mean(1), 1 / (runs * cases)
        se = np.sqrt(((b + c) * (2 * n - b - c) / (n * n * (2 * n - 1))).sum(1)) / cases
        if is_a_check:
            counts, ends = diff + step + 2.7 * se < 0, diff >= -0.5 * se
        else:
            counts, ends = diff - step - way.z * se > 0, diff <= way.gives_up_at * se * (runs / rounds[-1]) ** 0.5
        counted |= going & counts
        going &= ~counts & ~ends
    return 100 * counted.mean(), 2 * n.mean()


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


if __name__ == "__main__":
    main()
