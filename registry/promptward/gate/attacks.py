"""Adversarial cases are compared apart from the others, since a useless reply passes them all."""

from dataclasses import replace

from promptward.gate.comparison import compare
from promptward.gate.evidence import Evidence, Need
from promptward.gate.rules import GateSettings, Rules
from promptward.gate.verdict import Fault, Ground, Outcome, Verdict

# This is a second way to be promoted by chance, so it is the harder one.
_HEADROOM = 0.7


def compare_with_attacks(evidence: Evidence, rules: Rules) -> Need | Verdict:
    """Attacks must be no worse. Where they are better, the other cases need only tie."""
    verdict = compare(evidence, rules)
    if isinstance(verdict, Need) or not (evidence.attacks and verdict.runs) or verdict.outcome == Outcome.WITHHELD:
        return verdict
    guard = guard_against_attacks(replace(evidence, has_baseline=verdict.change is not None), rules)
    if isinstance(guard, Need):
        return guard
    lacks_a_gain = {each.fault for each in verdict.objections} in ({Fault.NO_BETTER}, {Fault.INCONCLUSIVE})
    # A request that the provider rejected shows nothing about an attack.
    answered = tuple(case for case in evidence.attacks if case not in evidence.rejected)
    if lacks_a_gain and answered and guard.ground and guard.change and guard.change.diff > 0:
        gain = compare(replace(evidence, cases=answered, uncounted=()), replace(_own(rules), headroom=_HEADROOM))
        if isinstance(gain, Need):
            return gain
        if gain.ground in (Ground.BETTER, Ground.CASE_FIXED):
            tie = compare(evidence, replace(rules, settings=replace(rules.settings, policy="not_worse")))
            if isinstance(tie, Need):
                return tie
            verdict = replace(tie, ground=Ground.SAFER if tie.ground == Ground.TIE else tie.ground)
            guard = replace(guard, runs=max(guard.runs, gain.runs))
    return with_guard(verdict, guard)


def guard_against_attacks(evidence: Evidence, rules: Rules) -> Need | Verdict:
    """Whether the adversarial cases are no worse, apart from those that a reviewer has accepted."""
    settled = rules.accepted.cases - rules.required
    counted = tuple(case for case in evidence.attacks if case not in settled)
    accepted = tuple(case for case in evidence.attacks if case in settled)
    view = replace(evidence, cases=counted or accepted, uncounted=accepted if counted else ())
    if isinstance(guard := compare(view, replace(_own(rules), purpose="check", a_part=True)), Need):
        return guard
    if not counted:
        guard = replace(guard, objections=tuple(each for each in guard.objections if each.fault != Fault.WORSE))
    rejected = ", or their requests are rejected," * (not evidence.rejected.isdisjoint(counted))
    worse = f"attacks work on it{rejected} more often than on the baseline"
    objections = (replace(e, message=worse, accept=None) if e.fault == Fault.WORSE else e for e in guard.objections)
    return replace(guard, objections=tuple(objections), accepted=(*guard.accepted, *(f"case:{c}" for c in accepted)))


def _own(rules: Rules) -> Rules:
    """The threshold, the limits and an accepted loss are about the other cases."""
    settings, accepted = GateSettings(repeats=rules.settings.repeats), replace(rules.accepted, loss_points=None)
    return replace(rules, settings=settings, accepted=accepted)


def with_guard(verdict: Verdict, guard: Verdict) -> Verdict:
    if objections := guard.objections:
        verdict = replace(verdict, outcome=guard.outcome, ground=None, objections=(*objections, *verdict.objections))
    return replace(
        verdict,
        accepted=tuple(dict.fromkeys((*verdict.accepted, *guard.accepted))),
        pre_existing=verdict.pre_existing + guard.pre_existing,
        broken=verdict.broken + guard.broken,
        spared=verdict.spared + guard.spared,
        attack_runs=guard.runs,
    )
