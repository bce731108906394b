"""Error rates of the shipped alert rules, on simulated traffic: python -m benchmarks.alert_simulation"""

import argparse
import random
import statistics
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import count

from promptward.content.monitor import MonitorSettings
from promptward.monitoring.pairing import Pairing
from promptward.monitoring.series import Finding, Series
from promptward.monitoring.signals import COST, ERRORS, LATENCY, Reference, allowance

HORIZON = 10_000
Draw = Callable[[random.Random], float]


def passing(rate: float, rng: random.Random) -> float:
    return rng.random() < rate


def stars(mean: float, rng: random.Random) -> float:
    return sum(rng.random() < mean for _ in range(4)) / 4


def skewed(factor: float, rng: random.Random) -> float:
    return factor * rng.lognormvariate(6.5, 0.6)


def slow_tail(rng: random.Random) -> float:
    return skewed(10 if rng.random() < 0.1 else 1, rng)


@dataclass(frozen=True)
class World:
    """The previous version gave `reference` healthy values. The new one gives `healthy_first` before it falls."""

    title: str
    healthy: Draw
    fallen: Draw
    signal: str = "quality"
    reference: int = 1_000
    healthy_first: int = 0
    previous: Draw | None = None
    canary: float | None = None


def rated(rate: float, title: str = "", **settings: object) -> World:
    healthy, fallen = partial(passing, rate), partial(passing, rate - 0.1)
    return World(title or f"{rate:.0%} to {rate - 0.1:.0%}", healthy, fallen, **settings)  # type: ignore[arg-type]


USUAL, DOUBLED = partial(skewed, 1), partial(skewed, 2)
WORLDS = [
    *map(rated, (0.7, 0.9, 0.97)),
    rated(0.9, "90% to 80%, after 3,000 healthy", healthy_first=3_000),
    rated(0.9, "90% to 80%, 200 of the previous version", reference=200),
    rated(0.9, "90% to 80%, 50 of the previous version", reference=50),
    World("90% to 50%, 50 of the previous version", partial(passing, 0.9), partial(passing, 0.5), reference=50),
    rated(0.9, "90% to 80%, no previous version, after 1,000", reference=0, healthy_first=1_000),
    rated(0.9, "90% to 80%, previous version 70%, after 1,000", previous=partial(passing, 0.7), healthy_first=1_000),
    World("Five stars, mean 85% to 75%", partial(stars, 0.85), partial(stars, 0.75)),
    World("Errors, 1% to 15%", partial(passing, 0.01), partial(passing, 0.15), ERRORS),
    World("Latency doubles", USUAL, DOUBLED, LATENCY),
    World("A tenth of the calls take 10 times as long", USUAL, slow_tail, LATENCY),
    World("Cost doubles", USUAL, DOUBLED, COST),
    *(rated(rate, f"Canary at 10%, {rate:.0%} to {rate - 0.1:.0%}", canary=0.1) for rate in (0.7, 0.9, 0.97)),
    World("Canary at 10%, errors 1% to 15%", partial(passing, 0.01), partial(passing, 0.15), ERRORS, canary=0.1),
    World("Canary at 10%, latency doubles", USUAL, DOUBLED, LATENCY, canary=0.1),
    World("Canary at 10%, cost doubles", USUAL, DOUBLED, COST, canary=0.1),
]


def values_until_an_alert(world: World, falls: bool, seed: int) -> int | None:
    """Counted from the fall. For a canary they are its own values. None means no alert within the horizon."""
    rng, ratio = random.Random(f"{falls} {seed}"), allowance(world.signal, MonitorSettings())
    before = [(world.previous or world.healthy)(rng) for _ in range(world.reference)]
    reference, draw, drawn = (
        Reference.of(world.signal, before, ratio),
        world.fallen if falls else world.healthy,
        count(),
    )

    def values() -> Iterator[tuple[float, float]]:
        return ((next(drawn), draw(rng)) for _ in range(HORIZON))

    if world.canary:
        # Of the calls between two of the canary's, only the last is ever paired.
        arms = (each for at, value in values() for each in ((at, world.healthy(rng), False), (at, value, True)))
        return next(drawn) if Pairing(world.signal).watch(arms, reference) else None
    series = Series(world.signal)
    list(series.watch(((0, world.healthy(rng)) for _ in range(world.healthy_first * falls)), reference, ratio))
    found = any(isinstance(each, Finding) for each in series.watch(values(), reference, ratio))
    return next(drawn) if found else None


def measure(trials: int, world: World) -> tuple[float, float]:
    """The share of healthy runs with an alert, and the median delay after a fall."""
    false = sum(values_until_an_alert(world, False, seed) is not None for seed in range(trials))
    delays = [values_until_an_alert(world, True, seed) or HORIZON for seed in range(min(trials, 1_000))]
    return false / trials, statistics.median(delays)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=4_000, help="healthy runs of each world")
    parser.add_argument("--only", default="", help="worlds whose title holds this")
    options = parser.parse_args()
    worlds = [world for world in WORLDS if options.only in world.title]
    print(f"| World | False alarm in {HORIZON:,} values | Median values to catch the fall |\n| --- | --- | --- |")
    with ProcessPoolExecutor() as pool:
        for world, (false, delay) in zip(worlds, pool.map(partial(measure, options.trials), worlds), strict=True):
            print(f"| {world.title} | {false:.1%} | {delay:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
