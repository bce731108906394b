"""Turns a trial's stored calls into the gate's evidence."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from promptward import limits
from promptward.content.suite import Suite
from promptward.gate.evidence import BASELINE, CANDIDATE, Evidence, Phase, Slot, Usage
from promptward.results.reports import Effort
from promptward.results.runs import Run
from promptward.results.samples import REPLIES, UNANSWERED, Result

# A call is cut off at the timeout, give or take the timer's precision.
_TIMER_SLACK = 0.95


class Call(NamedTuple):
    """An attempt without its text. `passed` is None unless it has a grade.

    `code_passed` is the grade without the judge, where the judge has a say.
    """

    run_id: int
    slot: Slot
    result: str
    latency_ms: float
    input_tokens: int | None
    output_tokens: int | None
    cost: float | None
    passed: bool | None
    raised: bool | None
    replayed: bool = False
    version_used: bool | None = None
    code_passed: bool | None = None


class Ledger:
    """`calls` are in the order in which they were made. `judging` is the run's judge calls, and their cost."""

    def __init__(self, run: Run, suite: Suite, calls: Sequence[Call], judging: tuple[int, float | None]) -> None:
        self.run, self.suite, self._judging = run, suite, judging
        self._calls = [call for call in calls if call.result != Result.TURN]
        self._own_turns = sum(call.result == Result.TURN and call.run_id == run.id for call in calls)
        # The suite's prices apply to stored samples too, so that adding them settles an unknown cost for free.
        self._prices = {subject.side: suite.prices.get(subject.model) for subject in run.subjects}

    def _cost(self, call: Call) -> float | None:
        price = self._prices[call.slot.side]
        return price.of(call.input_tokens, call.output_tokens) if price else call.cost

    def evidence(self, breaking_changes: tuple[str, ...] = ()) -> Evidence:
        cases = self.suite.gate_cases if self.run.is_a_gate else self.suite.cases
        case_ids = self.run.terms.cases or [case.id for case in cases]
        apart = self.run.is_a_gate and not self.run.terms.cases
        attacks = {case.id: None for case in cases if case.category} if apart else {}
        evidence = Evidence(tuple(case for case in case_ids if case not in attacks), attacks=tuple(attacks))
        evidence.has_baseline = self.run.subject(BASELINE) is not None
        waited = {(call.run_id, call.slot): call.latency_ms for call in self._calls if call.result == Result.TIMEOUT}
        evidence.timed_out.update(slot.side for slot in {slot for _, slot in waited} if slot.phase != Phase.TIMEOUTS)
        for call in self._calls:
            if call.passed is not None:
                evidence.add(call.slot, call.passed)
            if call.result == Result.ANSWERED and call.slot.phase == Phase.MAIN and call.slot.case not in attacks:
                times = call.latency_ms, waited.get((call.run_id, call.slot), 0)
                evidence.usage[call.slot.side].append(Usage(call.slot.repeat, self._cost(call), *times))
        if attacks:
            evidence.rejected = frozenset(case for _, case in self.rejections(limits.REPEATS) if case in attacks)
        evidence.version_used = self.version_used(CANDIDATE)
        graded = [call for call in self._calls if call.passed is not None or call.code_passed is not None]
        evidence.only_errors = bool(graded) and all(
            call.raised or (call.result == Result.REJECTED and call.passed is False) for call in graded
        )
        baseline, candidate = self.run.subject(BASELINE), self.run.subject(CANDIDATE)
        if baseline and candidate:
            same_route = (baseline.model, baseline.endpoint) == (candidate.model, candidate.endpoint)
            now = {call.result for call in self._calls if call.run_id == self.run.id and call.slot.side == BASELINE}
            evidence.baseline_gone = not same_route and Result.MODEL_GONE in now and now.isdisjoint(REPLIES)
            answered = any(call.slot.side == BASELINE and call.result == Result.ANSWERED for call in self._calls)
            evidence.baseline_rejected = not answered and any(
                call.slot.side == BASELINE and call.passed is False for call in graded
            )
            self._add_lone_timeouts(evidence, same_route)
        evidence.breaking_changes = breaking_changes
        if candidate and self.suite.judge and self.suite.judge.is_model(candidate.model):
            evidence.own_judge = self.suite.judge.model
        if self.suite.standing and not self.suite.standing.decides:
            evidence.by_code = self._by_code(evidence)
        # A history says what may block, and an uncalibrated judge has no say in that.
        return evidence.by_code if evidence.by_code and self.run.kind == "nightly" else evidence

    @property
    def has_unanswered(self) -> bool:
        return any(call.result in UNANSWERED for call in self._calls)

    def _by_code(self, evidence: Evidence) -> Evidence:
        rest = {case: None for case in evidence.cases + evidence.attacks if not self.suite.by_id[case].code_can_fail}
        cases, attacks = (
            tuple(case for case in each if case not in rest) for each in (evidence.cases, evidence.attacks)
        )
        blank = Evidence(())
        by_code = replace(evidence, cases=cases, attacks=attacks, graded=blank.graded, passed=blank.passed)
        by_code.uncounted = tuple(rest)
        for call in self._calls:
            if (passed := call.passed if call.code_passed is None else call.code_passed) is not None:
                by_code.add(call.slot, passed)
        return by_code

    def rejections(self, runs: int) -> Counter[tuple[str, str]]:
        """By side and case, the main samples that failed without a reply."""
        failed = (call.slot for call in self._calls if call.result == Result.REJECTED and call.passed is False)
        return Counter((slot.side, slot.case) for slot in failed if slot.phase == Phase.MAIN and slot.repeat < runs)

    def version_used(self, side: str) -> bool | None:
        """One use is enough: an application may answer some cases without the prompt."""
        if not self.suite.target:
            return True
        seen = {call.version_used for call in self._calls if call.slot.side == side and call.result in REPLIES}
        return True if True in seen or not seen else False if False in seen else None

    def _add_lone_timeouts(self, evidence: Evidence, same_route: bool) -> None:
        """Compares only first tries that one run made side by side: an outage hits both of such a pair.

        Another model can be down alone, so there a timeout counts only if a retry in that run got through,
        and a crash only if that side answers other cases.
        A confirmation under a shorter limit than this run's has to be made again.
        """
        if not self.has_unanswered:
            return
        first = {(call.run_id, call.slot): call for call in reversed(self._calls)}
        replied_in = {call.slot: call.run_id for call in self._calls if call.result in REPLIES}
        replied = {(slot.side, slot.case) for slot in replied_in if slot.phase == Phase.MAIN}
        limit_ms = 1000 * self.run.terms.timeout * _TIMER_SLACK
        confirming = [call for call in first.values() if call.slot.phase == Phase.TIMEOUTS]
        hasty = {call.run_id for call in confirming if call.result == Result.TIMEOUT and call.latency_ms < limit_ms}
        outdated = {call.slot for call in confirming if call.run_id in hasty}
        evidence.outdated_timeout_runs = max((slot.repeat + 1 for slot in outdated), default=0)
        lone, silent, working = set[Slot](), set[tuple[str, str]](), {side for side, _ in replied}
        for (run_id, slot), call in first.items():
            if call.result not in UNANSWERED or slot in outdated:
                continue
            other = BASELINE if slot.side == CANDIDATE else CANDIDATE
            twin = first.get((run_id, slot._replace(side=other)))
            is_up = same_route or (call.result == Result.CRASHED and slot.side in working)
            if twin and twin.result == Result.ANSWERED and (is_up or replied_in.get(slot) == run_id):
                lone.add(slot)
            if is_up and run_id == self.run.id and (other, slot.case) in replied and slot[:2] not in replied:
                silent.add((slot.side, slot.case))
        for slot in sorted(lone):
            evidence.lone_timeouts[slot.phase].append((slot.side, slot.case))
        evidence.silent = tuple(sorted(silent))

    def effort(self, stopped: str | None) -> Effort:
        own = [call for call in self._calls if call.run_id == self.run.id and not call.replayed]
        replayed = sum(call.replayed and call.run_id == self.run.id for call in self._calls)
        costs = [self._cost(call) for call in own if call.result in (Result.ANSWERED, Result.SURPLUS)]
        known = [cost for cost in costs if cost is not None]
        earlier = (call for call in self._calls if call.run_id != self.run.id)
        reused = sum(call.passed is not None or call.code_passed is not None for call in earlier)
        cost = sum(known) if len(known) == len(costs) else None
        return Effort(len(own) + self._own_turns, reused, cost, stopped, replayed, *self._judging)
