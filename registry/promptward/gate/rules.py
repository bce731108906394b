"""What a suite and a reviewer ask of the gate."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from promptward import limits
from promptward.errors import InvalidField, InvalidInput, did_you_mean

CONFIRMING_RUNS = 10
_ROUND_BUDGET = 720


@dataclass(frozen=True)
class GateSettings:
    """`max_cost` is the mean cost of a call, in dollars."""

    threshold: float | None = None
    repeats: int = 3
    policy: Literal["beat", "not_worse"] = "beat"
    max_cost: float | None = None
    max_p95_latency_ms: float | None = None

    def __post_init__(self) -> None:
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise InvalidField("should be a share from 0 to 1, like 0.85 for 85%", ("threshold",))
        if not 1 <= self.repeats <= limits.REPEATS:
            raise InvalidField(f"should be from 1 to {limits.REPEATS}", ("repeats",))
        for name in ("max_cost", "max_p95_latency_ms"):
            if (getattr(self, name) or 0) < 0:
                raise InvalidField("should not be negative", (name,))

    def rounds(self, cases: int) -> list[int]:
        """The runs of each case, in all, after each round."""
        rounds = [self.repeats, 2 * self.repeats, 4 * self.repeats]
        while 2 * rounds[-1] * cases <= _ROUND_BUDGET:
            rounds.append(2 * rounds[-1])
        return rounds


@dataclass(frozen=True)
class Acceptances:
    """The objections that a reviewer has settled."""

    cases: frozenset[str] = frozenset()
    loss_points: float | None = None
    variables: bool = False
    baseline: bool = False
    grades: Literal["code", "judge"] | None = None

    @classmethod
    def parse(cls, words: Iterable[str], case_ids: Iterable[str]) -> Acceptances:
        words, case_ids = list(words), set(case_ids)
        cases, losses = set(), []
        for word in words:
            what, _, detail = word.partition(":")
            if what == "case" and detail in case_ids:
                cases.add(detail)
            elif what == "case":
                raise InvalidInput(f"The approved suite has no case {detail!r}.{did_you_mean(detail, case_ids)}")
            elif what == "loss":
                losses.append(_points(detail))
            elif word not in ("variables", "baseline", "judge", "code"):
                raise InvalidInput(
                    f"{word!r} cannot be accepted. A reviewer can accept case:ID, loss:POINTS, variables, baseline, "
                    "judge or code; never a missed threshold or limit, a required case or a withheld verdict."
                )
        if "judge" in words and "code" in words:
            raise InvalidInput("Accept either judge or code: the verdict goes by one of them.")
        grades: Literal["code", "judge"] | None = "judge" if "judge" in words else "code" if "code" in words else None
        return cls(frozenset(cases), min(losses, default=None), "variables" in words, "baseline" in words, grades)


def _points(text: str) -> float:
    try:
        points = float(text)
    except ValueError:
        points = math.nan
    if not 0 < points < 100:
        raise InvalidInput(f"loss:{text} needs percentage points above 0 and below 100, like loss:3.")
    return points


@dataclass(frozen=True)
class Rules:
    """`promote` asks for better than the baseline; `check` asks only for not worse.

    `headroom` is the further standard errors by which better must be shown. An `unstable` case cannot refuse alone.
    A `brief` comparison ends after three rounds. Without `advice`, a check does not hear an uncalibrated judge.
    Where the cases are only `a_part` of the suite, it is no alarm that neither side passes any.
    """

    settings: GateSettings = field(default_factory=GateSettings)
    required: frozenset[str] = frozenset()
    accepted: Acceptances = field(default_factory=Acceptances)
    purpose: Literal["promote", "check"] = "promote"
    headroom: float = 0
    unstable: frozenset[str] = frozenset()
    brief: bool = False
    advice: bool = True
    a_part: bool = False

    def rounds(self, cases: int) -> list[int]:
        return self.settings.rounds(cases)[: 3 if self.brief else None]
