"""What a suite says about its prompt in production."""

from dataclasses import dataclass
from typing import Any

from promptward.errors import InvalidField

KEEP_DAYS = 30
CONTENT_KEYS = ("inputs", "output", "tool_calls", "context")


@dataclass(frozen=True)
class MonitorSettings:
    """A version may be slower, or cost more, by these ratios without an alert.

    `assertions` check the format of outputs; None stands for the format assertions that all cases share.
    The judge reads `judge_sample` of the outputs, for at most `judge_budget` dollars a day, and none without one.
    """

    auto_rollback: bool = False
    max_latency_ratio: float = 1.5
    max_cost_ratio: float = 1.25
    assertions: list[dict[str, Any]] | None = None
    judge_sample: float = 0.05
    judge_budget: float | None = None

    def __post_init__(self) -> None:
        for name in ("max_latency_ratio", "max_cost_ratio"):
            if not getattr(self, name) >= 1:
                raise InvalidField("should be 1 or more. For example, 2 allows twice as much.", (name,))
        if not 0 < self.judge_sample <= 1:
            raise InvalidField("should be a share above 0 and at most 1, like 0.05 for 5%", ("judge_sample",))
        if self.judge_budget is not None and not self.judge_budget > 0:
            raise InvalidField("should be a number of dollars above 0", ("judge_budget",))
