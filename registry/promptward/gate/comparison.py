"""The rule, on one set of grades. It replays the rounds from the first, so the same samples give the same verdict."""

import math
from collections.abc import Sequence
from dataclasses import replace

from promptward.gate.evidence import BASELINE, CANDIDATE, Evidence, Need, Phase
from promptward.gate.round import Round
from promptward.gate.rules import CONFIRMING_RUNS, Rules
from promptward.gate.statistics import Change, best_outlook, fisher_p, upper_bound
from promptward.gate.timeouts import candidate_unanswered, confirmed
from promptward.gate.verdict import Fault, Ground, Objection, Outcome, Verdict

_BOTH = (BASELINE, CANDIDATE)
_ALPHA = 0.01
_FIXED_CASE_MARGIN = 0.025
_SAMPLES_FOR_A_TIE = 120
_NOTHING_LEFT_TO_BEAT = 0.98
# One unlucky run in a small first round must not end a run that could still tie.
_NEARLY_NOTHING_LEFT = 0.95


def compare(evidence: Evidence, rules: Rules) -> Need | Verdict:
    if not evidence.cases:
        return withheld(Objection(Fault.MISSING, "there is no case to decide on"))
    accepted = []
    if evidence.breaking_changes:
        if not rules.accepted.variables:
            message = f"applications that use the live version would break: {'; '.join(evidence.breaking_changes)}"
            return Verdict(Outcome.REFUSED, objections=(Objection(Fault.VARIABLES, message, "variables"),))
        accepted.append("variables")
    step = _with_unanswered_calls(evidence, rules) if evidence.has_baseline else _first_version(evidence, rules)
    if rules.accepted.baseline and _lacks_only_a_baseline(step, evidence):
        accepted.append("baseline")
        step = _first_version(evidence, rules)
    return step if isinstance(step, Need) else replace(step, accepted=(*accepted, *step.accepted))


def _with_unanswered_calls(evidence: Evidence, rules: Rules) -> Need | Verdict:
    """A check must not be held up by a crash that it repairs. Crashes on every case could be the checkout's doing."""
    if step := candidate_unanswered(evidence):
        return step
    crashing = evidence.never_answered(BASELINE) if rules.purpose == "check" else ()
    if not crashing or (set(crashing) >= set(evidence.cases) and not rules.a_part):
        return _against_baseline(evidence, rules)
    if isinstance(counts := confirmed(evidence, BASELINE, crashing), Need):
        return counts
    step = _against_baseline(evidence.with_baseline_failing(crashing) if counts else evidence, rules)
    return replace(step, written_off=crashing) if counts and isinstance(step, Verdict) else step


def _against_baseline(evidence: Evidence, rules: Rules) -> Need | Verdict:
    """A stored baseline can only pass a candidate, as the provider may have drifted. A broken case had fresh runs."""
    step = _Comparison(evidence, rules).decide()
    if evidence.stored and isinstance(step, Verdict):
        if step.outcome == Outcome.PASSED or step.broken:
            return replace(step, stored="used")
        evidence = replace(evidence, stored=None)
        step = _Comparison(evidence, rules, step.runs).decide()
        step = step if isinstance(step, Need) else replace(step, stored="set_aside")
    return step if isinstance(step, Need) else _sparing_an_unstable_case(evidence, rules, step)


def _sparing_an_unstable_case(evidence: Evidence, rules: Rules, verdict: Verdict) -> Need | Verdict:
    """One case can sink a small suite's average. If it is unstable, the refusal must hold without it."""
    faults = {objection.fault for objection in verdict.objections}
    if not (rules.unstable and faults and faults <= {Fault.WORSE, Fault.THRESHOLD}):
        return verdict
    unstable = [case for case in evidence.cases if case in rules.unstable]
    was, now = (evidence.passes(side, Phase.MAIN, unstable, verdict.runs) for side in _BOTH)
    fall, worst = max(((b - c, case) for case, b, c in zip(unstable, was, now, strict=True)), default=(0, ""))
    if fall <= 0:
        return verdict
    if rest := tuple(case for case in evidence.cases if case != worst):
        without = replace(evidence, cases=rest, uncounted=(*evidence.uncounted, worst))
        if isinstance(step := _Comparison(without, replace(rules, a_part=True), verdict.runs).decide(), Need):
            return step
        if step.outcome != Outcome.PASSED:
            return verdict if step.outcome == Outcome.REFUSED else step
    return replace(verdict, outcome=Outcome.PASSED, ground=Ground.NOT_WORSE, objections=(), spared=(worst,))


def _lacks_only_a_baseline(step: Need | Verdict, evidence: Evidence) -> bool:
    if isinstance(step, Need):
        return evidence.baseline_gone
    return any(objection.fault == Fault.BASELINE_GONE for objection in step.objections)


def withheld(objection: Objection, *, resample: bool = False) -> Verdict:
    return Verdict(Outcome.WITHHELD, objections=(objection,), resample=resample)


def _nothing_to_compare(evidence: Evidence) -> Verdict | None:
    """The baseline once passed, so errors on all of its samples point to the provider or the grader."""
    if evidence.only_errors:
        message = "every sample of both versions was rejected by the provider or made a grader raise"
        return withheld(Objection(Fault.ONLY_ERRORS, message), resample=True)
    if evidence.baseline_rejected:
        message = "the provider rejects every request of the live version"
        return withheld(Objection(Fault.BASELINE_GONE, message, "baseline"), resample=True)
    return None


def verdict_at(round_: Round, ground: Ground | None, objections: Sequence[Objection] = ()) -> Verdict:
    """Ends the run at this round. A threshold, limit or required case overrules any ground."""
    objections = (*objections, *round_.failed_required(), *round_.exceeded_limits(), *round_.missed_threshold())
    outcome = Outcome.REFUSED if objections else Outcome.PASSED
    resample = False
    if not objections and (unmeasured := round_.unmeasured_limit()):
        outcome, objections, resample = Outcome.WITHHELD, (unmeasured[0],), unmeasured[1]
    return Verdict(
        outcome,
        None if objections else ground,
        objections,
        runs=round_.runs,
        rates=round_.rates,
        counted_rates=round_.counted_rates,
        change=round_.change,
        pre_existing=round_.pre_existing,
        baseline_under_threshold=round_.baseline_under_threshold,
        resample=resample,
    )


def _is_level(change: Change) -> bool:
    return change.diff >= -0.5 * change.se


def _cannot_pass(round_: Round) -> bool:
    return bool(round_.failed_required(outright=True) or round_.exceeded_limits())


def _threshold_settled(round_: Round, ground: Ground) -> bool:
    if ground in (Ground.TIE, Ground.ACCEPTED_LOSS):
        return round_.clear_of_threshold
    improves = ground in (Ground.BETTER, Ground.CASE_FIXED)
    return not round_.candidate_under_threshold or (improves and round_.baseline_under_threshold)


def _first_version(evidence: Evidence, rules: Rules) -> Need | Verdict:
    rounds = rules.rounds(len(evidence.cases))
    for runs in rounds:
        need = Need(Phase.MAIN, (CANDIDATE,), evidence.sampled, runs)
        if not evidence.meets(need):
            return need
        round_ = Round(evidence, rules, runs, with_baseline=False)
        cases = len(evidence.cases)
        best_possible = (sum(round_.candidate) + (rounds[-1] - runs) * cases) / (rounds[-1] * cases)
        out_of_reach = min(best_possible, upper_bound(round_.candidate, runs)) < (rules.settings.threshold or 0)
        if round_.clear_of_threshold or out_of_reach or _cannot_pass(round_) or evidence.only_errors:
            break
    verdict = verdict_at(round_, Ground.FIRST_VERSION)
    # With no baseline to show that the provider and the graders work, such a refusal must not outlast their repair.
    return replace(verdict, resample=True) if evidence.only_errors else verdict


class _Comparison:
    def __init__(self, evidence: Evidence, rules: Rules, from_runs: int = 0) -> None:
        self._evidence, self._rules = evidence, rules
        self._rounds = [runs for runs in rules.rounds(len(evidence.cases)) if runs >= from_runs]
        if evidence.stored:
            # Past its own runs, a stored baseline's noise is what limits the comparison.
            self._rounds = [runs for runs in self._rounds if runs <= evidence.stored.runs] or self._rounds[:1]
        self._margin = 0.05 if len(evidence.cases) < 50 else 0.03
        loss = rules.accepted.loss_points
        self._accepted_loss = None if loss is None else loss / 100
        self._broken: tuple[str, ...] = ()
        self._fixed: tuple[str, ...] = ()

    def decide(self) -> Need | Verdict:
        step: Need | Verdict | None = None
        for runs in self._rounds:
            step = step or self._play(runs)
        assert step is not None, "the last round always ends the run"
        if isinstance(step, Need):
            return step
        accepted = [f"case:{case}" for case in self._broken if case in self._rules.accepted.cases]
        if step.ground == Ground.ACCEPTED_LOSS:
            accepted.append(f"loss:{self._rules.accepted.loss_points:g}")
        return replace(step, broken=self._broken, fixed=self._fixed, accepted=tuple(accepted))

    def _play(self, runs: int) -> Need | Verdict | None:
        """None means: on to the next round."""
        screening = self._evidence.stored is not None
        need = Need(Phase.MAIN, (CANDIDATE,) if screening else _BOTH, self._evidence.sampled, runs, screening=screening)
        if not self._evidence.meets(need):
            return need
        if verdict := _nothing_to_compare(self._evidence):
            return verdict
        round_ = Round(self._evidence, self._rules, runs, with_baseline=True)
        change, last = round_.change, runs == self._rounds[-1]
        assert change is not None
        if change.hi < 0 and not self._within_accepted_loss(change.diff):
            return verdict_at(round_, None, [self._not_better(round_, change)])
        if not any(round_.candidate) and not any(round_.baseline) and not self._rules.a_part:
            if self._rules.purpose == "check":
                message = "neither side passed a single run, which points to the provider, the graders or the set-up"
                return withheld(Objection(Fault.ONLY_ERRORS, message), resample=True)
            message = "it is no better than the baseline: neither passed a single run"
            return verdict_at(round_, None, [Objection(Fault.NO_BETTER, message)])
        if _cannot_pass(round_):
            return verdict_at(round_, None)
        if runs == self._rounds[0] and (step := self._confirm_cases(round_, change)):
            return step
        if ground := self._ground(round_, change, last):
            return verdict_at(round_, ground) if last or _threshold_settled(round_, ground) else None
        if last or self._hopeless(round_, change):
            return verdict_at(round_, None, [self._not_better(round_, change)])
        return None

    def _confirm_cases(self, round_: Round, change: Change) -> Need | Verdict | None:
        suspects = tuple(case for case in round_.shifted(-1) if case not in self._rules.unstable)
        broken = self._confirmed(suspects, BASELINE, CANDIDATE)
        if isinstance(broken, Need):
            return broken
        self._broken = broken
        if objections := [self._broke(case) for case in broken if case not in self._rules.accepted.cases]:
            return verdict_at(round_, None, objections)
        if self._rules.purpose == "promote" and change.lo <= 0:
            fixed = self._confirmed(round_.shifted(1), CANDIDATE, BASELINE)
            if isinstance(fixed, Need):
                return fixed
            self._fixed = fixed
        return None

    def _confirmed(self, suspects: tuple[str, ...], higher: str, lower: str) -> Need | tuple[str, ...]:
        need = Need(Phase.CONFIRM, _BOTH, suspects, CONFIRMING_RUNS)
        if not self._evidence.meets(need):
            return need
        highs, lows = (self._evidence.passes(side, need.phase, suspects, need.runs) for side in (higher, lower))
        return tuple(
            case
            for case, high, low in zip(suspects, highs, lows, strict=True)
            if high >= need.runs - 1 and fisher_p(high, low, need.runs) <= _ALPHA / len(suspects)
        )

    def _broke(self, case: str) -> Objection:
        was, now = (self._evidence.tally(side, case, CONFIRMING_RUNS, Phase.CONFIRM) for side in _BOTH)
        message = f"it breaks the case {case} (passed {now} fresh runs, baseline {was})"
        return Objection(Fault.CASE_BROKEN, message, None if case in self._rules.required else f"case:{case}")

    def _ground(self, round_: Round, change: Change, last: bool) -> Ground | None:
        level = _is_level(change)
        if self._rules.purpose == "check":
            return Ground.NOT_WORSE if level or (last and not self._evidence.stored) else None
        if change.lo > self._rules.headroom * change.se:
            return Ground.BETTER
        if self._fixed and change.diff > 0 and change.lo > -_FIXED_CASE_MARGIN:
            return Ground.CASE_FIXED
        enough = round_.runs * len(round_.cases) >= _SAMPLES_FOR_A_TIE
        if self._tie_allowed(round_) and level and enough and change.lo > -self._margin:
            return Ground.TIE
        return Ground.ACCEPTED_LOSS if self._within_accepted_loss(change.lo) else None

    def _tie_allowed(self, round_: Round, share: float = _NOTHING_LEFT_TO_BEAT) -> bool:
        return self._rules.settings.policy == "not_worse" or round_.both_pass(share)

    def _within_accepted_loss(self, change: float) -> bool:
        return self._accepted_loss is not None and change > -self._accepted_loss

    def _hopeless(self, round_: Round, change: Change) -> bool:
        if self._rules.purpose != "promote" or change.diff > 0 or self._within_accepted_loss(change.diff):
            return False
        best = best_outlook(change, round_.runs / self._rounds[-1])
        tie_allowed = self._tie_allowed(round_, _NEARLY_NOTHING_LEFT)
        return not (
            (tie_allowed and _is_level(best) and best.lo > -self._margin)
            or (self._fixed and best.diff > 0 and best.lo > -_FIXED_CASE_MARGIN)
            or ((tie_allowed or self._fixed) and self._within_accepted_loss(best.lo))
        )

    def _not_better(self, round_: Round, change: Change) -> Objection:
        loss = max(1, math.floor(round(-100 * change.lo, 9)) + 1)
        accept = f"loss:{loss}" if loss < 100 else None
        if change.hi < 0:
            return Objection(Fault.WORSE, "it is worse than the baseline", accept)
        if change.diff <= 0 and not self._tie_allowed(round_):
            return Objection(Fault.NO_BETTER, "it is no better than the baseline", accept)
        if change.diff <= 0 and round_.runs < self._rounds[-1]:
            return Objection(Fault.NO_BETTER, "it is no better than the baseline, and a tie is out of reach", accept)
        if change.diff <= 0:
            message = "the result is inconclusive: a loss cannot be ruled out; more cases would settle it"
            return Objection(Fault.INCONCLUSIVE, message, accept)
        # The distance to the lower bound shrinks at least as fast as the square root of the number of cases.
        cases = math.ceil(len(round_.cases) * ((change.diff - change.lo) / change.diff) ** 2)
        more = f"about {cases:,} cases like these" if cases <= 100 * len(round_.cases) else "a larger gain"
        message = (
            f"the result is inconclusive: the gain could be chance; {more} would settle it, "
            "or a case that the baseline fails and this version passes"
        )
        return Objection(Fault.INCONCLUSIVE, message, accept)
