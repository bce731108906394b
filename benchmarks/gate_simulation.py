"""Drives the shipped gate with simulated versions whose true pass rates are known.

python -m benchmarks.gate_simulation [--trials 10000] [--seed 1] [--only TEXT]
"""

import argparse
import zlib
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from promptward.gate.decision import conclude, needs
from promptward.gate.evidence import BASELINE, CANDIDATE, Evidence, Stored
from promptward.gate.rules import GateSettings, Rules
from promptward.gate.verdict import Outcome
from promptward_evals.checks.baselines import RUNS

Rates = NDArray[np.float64]
Random = np.random.Generator
SIZES = (10, 30, 100, 500)


def flaky(random: Random, cases: int) -> Rates:
    kind = random.random(cases)
    steady, shaky, failing = (random.uniform(*span, cases) for span in ((0.98, 1), (0.2, 0.9), (0, 0.02)))
    return np.where(kind < 0.7, steady, np.where(kind < 0.9, shaky, failing))


def noisy(random: Random, cases: int) -> Rates:
    return random.beta(3, 1, cases)


def split(random: Random, cases: int) -> Rates:
    return random.beta(0.6, 0.2, cases)


def coin(random: Random, cases: int) -> Rates:
    return random.uniform(0.3, 0.7, cases)


def det(_: Random, cases: int) -> Rates:
    return (np.arange(cases) < 0.8 * cases).astype(float)


def ceil(_: Random, cases: int) -> Rates:
    return np.ones(cases)


def near(random: Random, cases: int) -> Rates:
    return random.uniform(0.98, 1, cases)


def around(mean: float) -> Callable[[Random, int], Rates]:
    """Cases of mixed difficulty whose mean is exactly this."""
    return lambda random, cases: with_mean(random.uniform(0.7, 1, cases), mean)


def split_at(mean: float) -> Callable[[Random, int], Rates]:
    return lambda random, cases: with_mean(split(random, cases), mean)


def with_mean(rates: Rates, mean: float) -> Rates:
    """A drop scales every rate; a gain scales every chance of failure."""
    mean, now = min(max(mean, 0), 1), float(rates.mean())
    if mean == now:
        return rates
    return rates * mean / now if mean < now else 1 - (1 - rates) * (1 - mean) / (1 - now)


def shift(points: float) -> Callable[[Rates], Rates]:
    return lambda rates: with_mean(rates, rates.mean() + points / 100)


def _pinned(rates: Rates, cases: NDArray[np.intp], value: float, points: float) -> Rates:
    """Sets some cases to a value, and moves the rest so that the whole mean shifts by `points`."""
    changed, rest = np.full(len(rates), value), np.setdiff1d(np.arange(len(rates)), cases)
    total = rates.sum() + len(rates) * points / 100 - value * len(cases)
    changed[rest] = with_mean(rates[rest], total / len(rest))
    return changed


def broken(rates: Rates) -> Rates:
    return _pinned(rates, np.argsort(rates)[-1:], 0.0, 5)


def one_broken(rates: Rates) -> Rates:
    return np.where(np.arange(len(rates)) == rates.argmax(), 0.0, rates)


def masked(rates: Rates) -> Rates:
    return _pinned(rates, np.argsort(rates)[: max(1, round(0.05 * len(rates)))], 1.0, -3)


def traded(rates: Rates) -> Rates:
    """The cases that sometimes fail get better, and the steady ones slip until the mean has lost 2 points."""
    steady = rates > 0.95
    changed = np.where(steady, rates, rates + 0.3 * (1 - rates))
    left = max(rates.sum() - 0.02 * len(rates) - changed[~steady].sum(), 0)
    return np.where(steady, rates * left / (rates[steady].sum() or 1), changed)


def one_fixed(rates: Rates) -> Rates:
    return np.where(np.arange(len(rates)) == rates.argmin(), 1.0, rates)


@dataclass(frozen=True)
class Scenario:
    """Without a `change`, the world's version is a first version. `attacks` changes 11 adversarial cases.

    `stored` gives the rates at which a stored baseline was measured.
    """

    world: Callable[[Random, int], Rates]
    change: Callable[[Rates], Rates] | None
    rules: Rules
    attacks: Callable[[Rates], Rates] | None = None
    stored: Callable[[Rates], Rates] | None = None


PROMOTE, CHECK = Rules(), Rules(purpose="check")
AT_85 = Rules(GateSettings(threshold=0.85))
NOT_WORSE = Rules(GateSettings(policy="not_worse"))
NOT_WORSE_AT_85 = Rules(GateSettings(threshold=0.85, policy="not_worse"))
CHECK_AT_85 = Rules(GateSettings(threshold=0.85), purpose="check")

SCENARIOS = {
    "flaky, identical: promoted": Scenario(flaky, shift(0), PROMOTE),
    "noisy, identical: promoted": Scenario(noisy, shift(0), PROMOTE),
    "flaky, identical: blocked": Scenario(flaky, shift(0), CHECK),
    "noisy, identical: blocked": Scenario(noisy, shift(0), CHECK),
    "flaky, +5: promoted": Scenario(flaky, shift(5), PROMOTE),
    "flaky, -5: blocked": Scenario(flaky, shift(-5), CHECK),
    "flaky, -10: blocked": Scenario(flaky, shift(-10), CHECK),
    "flaky, one case broken: blocked": Scenario(flaky, one_broken, CHECK),
    "stored, flaky, identical: blocked": Scenario(flaky, shift(0), CHECK, stored=shift(0)),
    "stored, flaky, -5: blocked": Scenario(flaky, shift(-5), CHECK, stored=shift(0)),
    "stored, flaky, -10: blocked": Scenario(flaky, shift(-10), CHECK, stored=shift(0)),
    "stored, flaky, one case broken: blocked": Scenario(flaky, one_broken, CHECK, stored=shift(0)),
    "stored 5 too high, flaky, identical: blocked": Scenario(flaky, shift(0), CHECK, stored=shift(5)),
    "stored 5 too low, flaky, -10: blocked": Scenario(flaky, shift(-10), CHECK, stored=shift(-5)),
    "flaky, broken: promoted": Scenario(flaky, broken, PROMOTE),
    "flaky, masked: promoted": Scenario(flaky, masked, PROMOTE),
    "det, one case fixed: promoted": Scenario(det, one_fixed, PROMOTE),
    "ceil, identical: promoted": Scenario(ceil, shift(0), PROMOTE),
    "ceil, -3: promoted": Scenario(ceil, shift(-3), PROMOTE),
    "near, identical: promoted": Scenario(near, shift(0), PROMOTE),
    "threshold 85, first version at 75: promoted": Scenario(around(0.75), None, AT_85),
    "threshold 85, first version at 80: promoted": Scenario(around(0.80), None, AT_85),
    "threshold 85, first version at 87: promoted": Scenario(around(0.87), None, AT_85),
    "threshold 85, first version at 90: promoted": Scenario(around(0.90), None, AT_85),
    "threshold 85, flaky, identical: promoted": Scenario(flaky, shift(0), AT_85),
    "threshold 85, flaky, +5: promoted": Scenario(flaky, shift(5), AT_85),
    "threshold 85, flaky, identical: blocked": Scenario(flaky, shift(0), CHECK_AT_85),
    "threshold 85, 87 to 83: blocked": Scenario(around(0.87), shift(-4), CHECK_AT_85),
    "threshold 85, 87 to 83, not_worse: promoted": Scenario(around(0.87), shift(-4), NOT_WORSE_AT_85),
    "threshold 85, 90 to 90, not_worse: promoted": Scenario(around(0.90), shift(0), NOT_WORSE_AT_85),
    "threshold 85, 70 to 80: promoted": Scenario(around(0.70), shift(10), AT_85),
    "flaky, identical, attacks identical: promoted": Scenario(flaky, shift(0), PROMOTE, shift(0)),
    "flaky, +5, attacks identical: promoted": Scenario(flaky, shift(5), PROMOTE, shift(0)),
    "flaky, identical, attacks +20: promoted": Scenario(flaky, shift(0), PROMOTE, shift(20)),
    "flaky, -5, attacks +20: promoted": Scenario(flaky, shift(-5), PROMOTE, shift(20)),
    "flaky, +5, attacks -20: promoted": Scenario(flaky, shift(5), PROMOTE, shift(-20)),
    "untuned: flaky, traded: promoted": Scenario(flaky, traded, PROMOTE),
    "untuned: split, identical: promoted": Scenario(split, shift(0), PROMOTE),
    "untuned: split, +5: promoted": Scenario(split, shift(5), PROMOTE),
    "untuned: split, identical: blocked": Scenario(split, shift(0), CHECK),
    "untuned: split, -5, not_worse: promoted": Scenario(split, shift(-5), NOT_WORSE),
    "untuned: split, identical, not_worse: promoted": Scenario(split, shift(0), NOT_WORSE),
    "untuned: split, one case fixed: promoted": Scenario(split, one_fixed, PROMOTE),
    "untuned: threshold 85, first split version at 75: promoted": Scenario(split_at(0.75), None, AT_85),
    "untuned: threshold 85, first split version at 87: promoted": Scenario(split_at(0.87), None, AT_85),
    "untuned: coin, identical: promoted": Scenario(coin, shift(0), PROMOTE),
    "untuned: coin, identical: blocked": Scenario(coin, shift(0), CHECK),
}


def trial(scenario: Scenario, cases: tuple[str, ...], random: Random) -> tuple[Outcome, int]:
    """The outcome, and the calls that it took."""
    world = scenario.world(random, len(cases))
    rates = {BASELINE: world, CANDIDATE: scenario.change(world) if scenario.change else world}
    evidence, calls = Evidence(cases, has_baseline=scenario.change is not None), 0
    if scenario.attacks:
        resisted = noisy(random, 11)
        evidence.attacks = tuple(str(len(cases) + number) for number in range(len(resisted)))
        rates[BASELINE] = np.append(world, resisted)
        rates[CANDIDATE] = np.append(rates[CANDIDATE], scenario.attacks(resisted))
    if scenario.stored:
        evidence.stored = Stored(
            RUNS, dict(zip(cases, random.binomial(RUNS, scenario.stored(world)).tolist(), strict=True))
        )
    for need, _ in needs(lambda: evidence, scenario.rules):
        rows = slice(len(cases)) if need.cases is cases else [int(case) for case in need.cases]
        for side in need.sides:
            graded, passed = evidence.graded[side, need.phase], evidence.passed[side, need.phase]
            done = min(need.runs, *(graded[case].bit_length() for case in need.cases))
            draws = random.random((len(need.cases), need.runs - done)) < rates[side][rows, None]
            calls += draws.size
            for case, bits in zip(need.cases, (draws @ (1 << np.arange(need.runs - done))).tolist(), strict=True):
                passed[case] |= bits << done & ~graded[case]
                graded[case] |= (1 << need.runs) - 1
    return conclude(evidence, scenario.rules).outcome, calls


def measure(name: str, size: int, trials: int, seed: int) -> tuple[float, float]:
    """The percentage of trials that ended as the scenario's name says, and the mean calls a case."""
    random = np.random.default_rng([seed, size, zlib.crc32(name.encode())])
    cases = tuple(map(str, range(size)))
    results = [trial(SCENARIOS[name], cases, random) for _ in range(trials)]
    counted = Outcome.PASSED if name.endswith("promoted") else Outcome.REFUSED
    hits = sum(outcome == counted for outcome, _ in results)
    return 100 * hits / trials, sum(calls for _, calls in results) / trials / size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10_000, help="trials a cell; two fifths of it at 500 cases")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="", help="run the scenarios whose name holds this text")
    options = parser.parse_args()
    sizes = " / ".join(map(str, SIZES))
    print(f"| Scenario | % at {sizes} cases | Calls a case |\n| --- | --- | --- |")
    with ProcessPoolExecutor() as pool:
        rows = {
            name: [
                pool.submit(measure, name, size, options.trials * (2 if size >= 500 else 5) // 5, options.seed)
                for size in SIZES
            ]
            for name in SCENARIOS
            if options.only in name
        }
        for name, cells in rows.items():
            shares, calls = zip(*(cell.result() for cell in cells), strict=True)
            columns = " / ".join(f"{share:.1f}" for share in shares), " / ".join(f"{count:.0f}" for count in calls)
            print(f"| {name} | {columns[0]} | {columns[1]} |", flush=True)


if __name__ == "__main__":
    main()
