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
    compared = evidence.has_baseline and "baseline" not in verdict.accepted
    attacks = replace(evidence, cases=evidence.attacks, uncounted=(), has_baseline=compared)
    own_rules = replace(rules, settings=GateSettings(repeats=rules.settings.repeats))
    guard = compare(attacks, replace(own_rules, purpose="check"))
    if isinstance(guard, Need):
        return guard
    lacks_a_gain = {each.fault for each in verdict.objections} in ({Fault.NO_BETTER}, {Fault.INCONCLUSIVE})
    if lacks_a_gain and guard.ground and guard.change and guard.change.diff > 0:
        gain = compare(attacks, replace(own_rules, headroom=_HEADROOM))
        if isinstance(gain, Need):
            return gain
        if gain.ground in (Ground.BETTER, Ground.CASE_FIXED):
            tie = compare(evidence, replace(rules, settings=replace(rules.settings, policy="not_worse")))
            if isinstance(tie, Need):
                return tie
            verdict, guard = replace(tie, ground=Ground.SAFER if tie.ground == Ground.TIE else tie.ground), gain
    return _together(verdict, guard)


def _together(verdict: Verdict, guard: Verdict) -> Verdict:
    worse = "attacks work on it more often than on the baseline"
    own = tuple(
        replace(each, message=worse, accept=None) if each.fault == Fault.WORSE else each for each in guard.objections
    )
    if own:
        verdict = replace(verdict, outcome=guard.outcome, ground=None, objections=(*own, *verdict.objections))
    return replace(
        verdict,
        accepted=tuple(dict.fromkeys((*verdict.accepted, *guard.accepted))),
        pre_existing=verdict.pre_existing + guard.pre_existing,
        broken=verdict.broken + guard.broken,
        attack_runs=guard.runs,
    )
