"""How often a judge of known quality is accepted, when outputs are drawn for labelling as `judge label` draws them."""

import random

from promptward.content.calibration import JUDGE_FAILED, JUDGE_PASSED, Calibration, Comparison, Draw

TRIALS, STORED = 2_000, 1_000
# The chance that it agrees on an output that passes, and on one that fails.
JUDGES = {"Is 95% right": (0.95, 0.95), "Misses 30% of failures": (0.99, 0.7), "Misses half of them": (0.99, 0.5)}
FAILURE_RATES = (0.1, 0.3, 0.5)


def labelled(judge: tuple[float, float], failure_rate: float, labels: int, rng: random.Random) -> list[Comparison]:
    strata: dict[bool, list[bool]] = {True: [], False: []}
    for _ in range(STORED):
        passes = rng.random() >= failure_rate
        strata[passes == (rng.random() < judge[not passes])].append(passes)
    failed = strata[False][: labels // 2]
    drawn = ((False, JUDGE_FAILED, failed), (True, JUDGE_PASSED, strata[True][: labels - len(failed)]))
    draw = Draw(STORED, len(strata[True]), len(strata[False]))
    return [Comparison(label, verdict, name, draw) for verdict, name, some in drawn for label in some]


def accepted(judge: tuple[float, float], labels: int, *, weighted: bool) -> str:
    rng, shares = random.Random(1), []
    for rate in FAILURE_RATES:
        trials = (labelled(judge, rate, labels, rng) for _ in range(TRIALS))
        counted = (each if weighted else [Comparison(*one[:2]) for one in each] for each in trials)
        shares.append(f"{100 * sum(not Calibration.of('', each).shortfalls for each in counted) / TRIALS:.1f}")
    return " / ".join(shares)


def main() -> None:
    print("| The judge | 100 labels | 200 labels | 100 labels, unweighted |\n| --- | --- | --- | --- |")
    for name, judge in JUDGES.items():
        cells = (
            accepted(judge, labels, weighted=weighted) for labels, weighted in ((100, True), (200, True), (100, False))
        )
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
