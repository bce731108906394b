"""A suite as the registry stores it: whole, with no reference to any file."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

from promptward.content.digest import digest_of
from promptward.errors import InvalidInput
from promptward.gate.rules import GateSettings

_DESCRIPTION = re.compile(r"test\W{1,6}(get\W{1,3})?description")


@dataclass(frozen=True)
class Case:
    """`options` holds what else decides its samples, such as the transforms of its output."""

    id: str
    vars: dict[str, Any]
    assertions: list[dict[str, Any]]
    threshold: float | None = None
    required: bool = False
    tags: list[str] = field(default_factory=list)
    description: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def can_fail(self) -> bool:
        """A case that cannot fail would only inflate the pass rate, so the gate leaves it out."""
        return "assertScoringFunction" in self.options or _can_fail(self.assertions, self.threshold)

    @property
    def is_scored(self) -> bool:
        """Whether an easy assertion could outweigh a failing one."""
        return self.threshold is not None or "assertScoringFunction" in self.options

    @property
    def asserts_cost(self) -> bool:
        return re.search("'type': '(not-)?cost'", str(self.assertions)) is not None

    def runs_on(self, side: str, usual: int) -> int:
        """A promptfoo config can keep a case from some columns, or repeat it more often."""
        return self.options.get("repeat", usual) if side in self.options.get("sides", (side,)) else 0


def _can_fail(assertions: list[dict[str, Any]], threshold: float | None) -> bool:
    if threshold:
        # The score alone decides, and a set has one whatever its own threshold.
        return bool(assertions)
    counted = (each for each in assertions if each.get("weight") != 0)
    return threshold != 0 and any(
        "assert" not in each or _can_fail(each["assert"], each.get("threshold")) for each in counted
    )


@dataclass(frozen=True)
class Price:
    """Dollars per million tokens."""

    input: float
    output: float

    def of(self, input_tokens: int | None, output_tokens: int | None) -> float | None:
        if self.input == self.output == 0:
            return 0.0
        # A server that counts no input token is not counting.
        if not input_tokens or output_tokens is None:
            return None
        return (self.input * input_tokens + self.output * output_tokens) / 1e6


@dataclass(frozen=True)
class Suite:
    """A prompt has one suite, which goes by the prompt's name. `code` maps file names to grader source."""

    prompt: str
    cases: tuple[Case, ...]
    gate: GateSettings = field(default_factory=GateSettings)
    code: dict[str, str] = field(default_factory=dict)
    prices: dict[str, Price] = field(default_factory=dict)
    judge: str | None = None

    def __post_init__(self) -> None:
        if len(self.by_id) < len(self.cases):
            [(repeated, _)] = Counter(case.id for case in self.cases).most_common(1)
            raise InvalidInput(f"Two cases are called {repeated!r}. Give each its own id.")

    @classmethod
    def from_body(cls, body: Mapping[str, Any]) -> "Suite":
        return cls(
            prompt=body["prompt"],
            cases=tuple(Case(**case) for case in body["cases"]),
            gate=GateSettings(**body["gate"]),
            code=body["code"],
            prices={model: Price(**price) for model, price in body["prices"].items()},
            judge=body["judge"],
        )

    def body(self) -> dict[str, Any]:
        return {
            "prompt": self.prompt,
            "gate": vars(self.gate),
            "prices": {model: vars(price) for model, price in self.prices.items()},
            "judge": self.judge,
            "cases": [vars(case) for case in self.cases],
            "code": self.code,
        }

    @cached_property
    def digest(self) -> str:
        return digest_of(self.body())

    @cached_property
    def by_id(self) -> dict[str, Case]:
        return {case.id: case for case in self.cases}

    @cached_property
    def gate_cases(self) -> tuple[Case, ...]:
        return tuple(case for case in self.cases if case.can_fail)

    def sampling_digest(self, case_ids: list[str]) -> str:
        """Covers what produces and grades a sample. Order, tags and gate settings earn no new samples."""
        cases = [self.by_id[case_id] for case_id in sorted(case_ids)]
        graded = [(case.id, case.vars, case.assertions, case.threshold, case.metadata, case.options) for case in cases]
        # Prices decide a `cost` assertion's grade. Otherwise they are applied afterwards.
        priced = self.prices and any(case.asserts_cost for case in cases)
        descriptions = [case.description for case in cases] if self.reads_descriptions else []
        return digest_of([graded, self.code, str(self.prices) if priced else None, *descriptions])

    @cached_property
    def reads_descriptions(self) -> bool:
        """Whether a script may look at `context.test.description`."""
        scripts = (str([case.assertions, case.options]) for case in self.cases if case.description)
        return any(map(_DESCRIPTION.search, chain(self.code.values(), scripts)))

    def check_approvable(self) -> None:
        if self.gate.threshold is None:
            raise InvalidInput("A suite needs a threshold before it can be approved. Add `gate: {threshold: 0.85}`.")
        if not self.gate_cases:
            raise InvalidInput("A suite needs at least one case that asserts something before it can be approved.")
