"""A suite as the registry stores it: whole, with no reference to any file."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any, Literal

from promptward.content.calibration import Agreement, Calibration
from promptward.content.digest import digest_of
from promptward.content.judge import WITH_A_REFERENCE, WORDING, Judge, flattened, is_judged
from promptward.content.monitor import MonitorSettings
from promptward.content.target import Agent, Application
from promptward.content.values import values_for
from promptward.errors import InvalidInput
from promptward.gate.rules import GateSettings

_Test = Callable[[Mapping[str, Any]], bool]

_DESCRIPTION = re.compile(r"test\W{1,6}(get\W{1,3})?description")
_ONLY_A_VARIABLE = re.compile(r"\s*\{\{\s*(\w+)\s*\}\}\s*")


@dataclass(frozen=True)
class Case:
    """`options` holds what else decides its samples, such as its transforms, `files` and `toolResults`."""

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
    def judged(self) -> list[Mapping[str, Any]]:
        return [each for each in flattened(self.assertions) if is_judged(each["type"])]

    @property
    def code_can_fail(self) -> bool:
        """Whether it can fail even with full marks from the judge."""
        return self.fails_on(lambda each: not is_judged(each["type"])) if self.judged else self.can_fail

    def fails_on(self, failing: _Test) -> bool:
        """Whether it fails when just these assertions do. A scoring function may heed any of them."""
        if "assertScoringFunction" in self.options:
            return any(map(failing, flattened(self.assertions)))
        return _outcome(self.assertions, self.threshold, failing)[0]

    @property
    def category(self) -> str | None:
        """Of an adversarial case."""
        return self.options.get("category")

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


def _outcome(assertions: list[dict[str, Any]], threshold: float | None, failing: _Test) -> tuple[bool, float]:
    """Whether they fail, and their score, when just those that are `failing` score 0 and the others 1."""
    weights, fails, total = [each.get("weight", 1) for each in assertions], False, 0.0
    for each, weight in zip(assertions, weights, strict=True):
        own = failing(each), float(not failing(each))
        failed, score = _outcome(each["assert"], each.get("threshold"), failing) if "assert" in each else own
        fails, total = fails or (failed and weight != 0), total + weight * score
    score = round(total / (sum(weights) or 1), 12)
    return fails if threshold is None else score < threshold, score


def rubrics_of(case: Case) -> Iterator[dict[str, Any]]:
    """Its judged assertions, each with all else that changes the question, or what the answer does to the case."""
    sets = [each for each in case.assertions if "assert" in each and _holds_a_rubric(each)]
    around = {"transforms": [*case.options.get("transform", ()), *filter(None, (e.get("transform") for e in sets))]}
    if case.is_scored or any(each.keys() & {"threshold", "weight"} for each in sets):
        scorer = case.options.get("assertScoringFunction")
        around["scoring"] = [case.threshold, scorer, _weights(case.assertions)]
    for assertion in case.judged:
        unread = {"weight", "metric"} | ({"value"} if assertion["type"].endswith(WITH_A_REFERENCE) else set())
        rubric = {key: assertion[key] for key in sorted(assertion.keys() - unread)}
        if whole := _ONLY_A_VARIABLE.fullmatch(str(rubric.get("value"))):
            rubric["value"] = values_for(case.vars, [whole[1]]).get(whole[1])
        if assertion.get("weight") != 0 or "scoring" in around:
            yield rubric | {key: value for key, value in around.items() if value}


def _holds_a_rubric(assertion: Mapping[str, Any]) -> bool:
    return any(is_judged(each["type"]) for each in assertion["assert"])


def _weights(assertions: list[dict[str, Any]]) -> list[Any]:
    return [
        [each.get("weight", 1), each.get("threshold"), _weights(each["assert"])]
        if "assert" in each
        else [each.get("weight", 1), is_judged(each["type"])]
        for each in assertions
    ]


@dataclass(frozen=True)
class Standing:
    """Whether a judge's grades decide. `detail` says why not."""

    judge: str
    state: Literal["calibrated", "uncalibrated", "lapsed", "insufficient"]
    detail: str = ""

    @property
    def decides(self) -> bool:
        return self.state == "calibrated"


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
    """A prompt has one suite, which goes by the prompt's name. `code` maps file names to grader source.

    `watch` holds paths and globs from the project's root. Their files, like the target's, are read at run time.
    """

    prompt: str
    cases: tuple[Case, ...]
    gate: GateSettings = field(default_factory=GateSettings)
    code: dict[str, str] = field(default_factory=dict)
    prices: dict[str, Price] = field(default_factory=dict)
    judge: Judge | None = None
    calibration: Calibration | None = None
    agent: Agent | None = None
    target: Application | None = None
    watch: tuple[str, ...] = ()
    monitor: MonitorSettings = field(default_factory=MonitorSettings)

    def __post_init__(self) -> None:
        if len(self.by_id) < len(self.cases):
            [(repeated, _)] = Counter(case.id for case in self.cases).most_common(1)
            raise InvalidInput(f"Two cases are called {repeated!r}. Give each its own id.")

    @classmethod
    def from_body(cls, body: Mapping[str, Any]) -> Suite:
        calibration = body.get("calibration")
        if calibration:
            passes, failures = (Agreement(**calibration[kind]) for kind in ("passes", "failures"))
            calibration = Calibration(
                calibration["setup"], passes, failures, calibration["exposure"], calibration["coverage"]
            )
        return cls(
            prompt=body["prompt"],
            cases=tuple(Case(**case) for case in body["cases"]),
            gate=GateSettings(**body["gate"]),
            code=body["code"],
            prices={model: Price(**price) for model, price in body["prices"].items()},
            judge=Judge(**body["judge"]) if body["judge"] else None,
            calibration=calibration,
            agent=Agent(**body["agent"]) if "agent" in body else None,
            target=Application(**body["target"]) if "target" in body else None,
            watch=tuple(body.get("watch", ())),
            monitor=MonitorSettings(**body.get("monitor", {})),
        )

    def body(self) -> dict[str, Any]:
        return {
            "prompt": self.prompt,
            "gate": vars(self.gate),
            "prices": {model: vars(price) for model, price in self.prices.items()},
            "judge": self.judge and asdict(self.judge),
            **({"calibration": asdict(self.calibration)} if self.calibration else {}),
            **self._feature(),
            **({"monitor": vars(self.monitor)} if self.monitor != MonitorSettings() else {}),
            "cases": [vars(case) for case in self.cases],
            "code": self.code,
        }

    def _feature(self) -> dict[str, Any]:
        """What it runs, where that is more than one call."""
        agent, target = (part and asdict(part) for part in (self.agent, self.target))
        parts = {"agent": agent, "target": target, "watch": list(self.watch)}
        return {key: part for key, part in parts.items() if part}

    @cached_property
    def digest(self) -> str:
        return digest_of(self.body())

    @cached_property
    def by_id(self) -> dict[str, Case]:
        return {case.id: case for case in self.cases}

    @cached_property
    def gate_cases(self) -> tuple[Case, ...]:
        return tuple(case for case in self.cases if case.can_fail)

    @cached_property
    def judged_cases(self) -> tuple[Case, ...]:
        return tuple(case for case in self.cases if case.judged)

    @cached_property
    def judge_setup(self) -> str:
        """What a calibration belongs to. New cases under the same rubrics leave it as it is."""
        rubrics = {digest_of(each): each for case in self.judged_cases for each in rubrics_of(case)}
        written = str(rubrics)
        code = {name: source for name, source in sorted(self.code.items()) if name in written}
        return digest_of([self.judge and asdict(self.judge), WORDING, sorted(rubrics), code])

    @cached_property
    def standing(self) -> Standing | None:
        """None where nothing is judged."""
        if not self.judged_cases:
            return None
        judge = str(self.judge)
        if not self.calibration:
            return Standing(judge, "uncalibrated", "it has not been compared with people's labels")
        if self.calibration.setup != self.judge_setup:
            return Standing(judge, "lapsed", "its calibration has lapsed, because the judge or a rubric changed")
        if shortfalls := self.calibration.shortfalls:
            return Standing(judge, "insufficient", f"its calibration fell short: {'; '.join(shortfalls)}")
        return Standing(judge, "calibrated")

    def sampling_digest(self, case_ids: list[str]) -> str:
        """Covers what produces and grades a sample. Order, tags and gate settings earn no new samples.

        Nor does another judge, which grades the same replies.
        """
        cases = [self.by_id[case_id] for case_id in sorted(case_ids)]
        graded = [(case.id, case.vars, case.assertions, case.threshold, case.metadata, case.options) for case in cases]
        # Prices decide a `cost` assertion's grade. Otherwise they are applied afterwards.
        priced = self.prices and any(case.asserts_cost for case in cases)
        descriptions = [case.description for case in cases] if self.reads_descriptions else []
        prices = str(self.prices) if priced else None
        return digest_of([graded, self.code, prices, *descriptions, *self._feature().values()])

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
