"""A judge that is not calibrated never decides: the rule runs without its grades, then with them."""

from dataclasses import replace

from promptward.gate.attacks import compare_with_attacks, guard_against_attacks, with_guard
from promptward.gate.comparison import verdict_at
from promptward.gate.evidence import Evidence, Need
from promptward.gate.round import Round
from promptward.gate.rules import Rules
from promptward.gate.verdict import Fault, Ground, Objection, Outcome, Verdict

# The code assertions see only part of the quality, so the judge may see a gain, or enough passes, where they do not.
_OPEN_TO_THE_JUDGE = (Fault.NO_BETTER, Fault.INCONCLUSIVE, Fault.THRESHOLD)
_ON_GRADES = (*_OPEN_TO_THE_JUDGE, Fault.WORSE, Fault.CASE_BROKEN, Fault.REQUIRED)


def compare_both_ways(evidence: Evidence, by_code: Evidence, rules: Rules) -> Need | Verdict:
    """Code goes first, so that a verdict which it settles costs no judge call."""
    code = compare_with_attacks(by_code, rules) if by_code.cases else _broken_by_attacks(by_code, rules)
    if isinstance(code, Need):
        return replace(code, by_code=True)
    if rules.purpose == "check":
        return _advised(evidence, by_code, rules, code and replace(code, basis="code"))
    if code:
        code = replace(code, basis="code")
        if any(objection.fault not in _OPEN_TO_THE_JUDGE for objection in code.objections):
            return code
        if rules.accepted.grades == "code":
            return replace(code, accepted=(*code.accepted, "code"))
    judged = compare_with_attacks(evidence, rules)
    if isinstance(judged, Need):
        return judged
    judged = replace(judged, basis="judge")
    if code and (worse := _worse_by_now(by_code, rules, code, judged.runs)):
        return worse
    if any(objection.fault not in _ON_GRADES for objection in judged.objections):
        return judged
    if rules.accepted.grades == "judge":
        return replace(judged, accepted=(*judged.accepted, "judge"))
    if code and code.outcome == judged.outcome:
        return replace(code, advice=judged)
    objections = (_for_a_reviewer(code, judged),)
    return replace(code or judged, outcome=Outcome.REFUSED, ground=None, objections=objections, advice=judged)


def _advised(evidence: Evidence, by_code: Evidence, rules: Rules, code: Verdict | None) -> Need | Verdict:
    """In a check, what only the judge sees is advice."""
    if code and (code.outcome != Outcome.PASSED or not rules.advice):
        return code
    if isinstance(judged := compare_with_attacks(evidence, replace(rules, a_part=True)), Need):
        return replace(judged, for_advice=code is not None)
    judged = replace(judged, basis="judge")
    if code:
        return replace(code, advice=judged)
    if objections := tuple(each for each in judged.objections if each.fault not in _ON_GRADES):
        return replace(judged, objections=objections)
    return Verdict(Outcome.PASSED, Ground.ONLY_ADVICE, basis="code", advice=judged)


def _broken_by_attacks(by_code: Evidence, rules: Rules) -> Need | Verdict | None:
    """Adversarial cases can refuse on code alone. They cannot promote on it."""
    guard = guard_against_attacks(by_code, rules) if by_code.attacks else None
    if not isinstance(guard, Verdict):
        return guard
    refuses = guard.outcome == Outcome.REFUSED and any(
        each.fault not in _OPEN_TO_THE_JUDGE for each in guard.objections
    )
    return with_guard(Verdict(Outcome.REFUSED, runs=guard.runs), guard) if refuses else None


def _worse_by_now(by_code: Evidence, rules: Rules, code: Verdict, runs: int) -> Verdict | None:
    """The later rounds that the judge's grades took can show a loss on code that the first could not."""
    if not code.change or runs <= code.runs:
        return None
    round_ = Round(by_code, rules, runs, with_baseline=True)
    if not round_.change or round_.change.hi >= 0 or 100 * round_.change.diff > -(rules.accepted.loss_points or 0):
        return None
    return replace(verdict_at(round_, None, [Objection(Fault.WORSE, "it is worse than the baseline")]), basis="code")


def _for_a_reviewer(code: Verdict | None, judged: Verdict) -> Objection:
    if code and judged.outcome == Outcome.PASSED:
        difference, accept = f"by the code assertions {code.objections[0].message}; the judge would promote it", "judge"
    elif code:
        difference, accept = "the code assertions would promote it; the judge would not", "code"
    elif judged.outcome == Outcome.PASSED:
        difference, accept = "no case has a code assertion; the judge would promote it", "judge"
    else:
        difference, accept = "no case has a code assertion; the judge would not promote it", None
    return Objection(Fault.UNCALIBRATED, f"{difference}, but is not calibrated", accept)
