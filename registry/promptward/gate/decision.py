"""The gate's loop, and whose grades its verdict goes by."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from promptward.gate.attacks import compare_with_attacks
from promptward.gate.comparison import withheld
from promptward.gate.evidence import BASELINE, CANDIDATE, Evidence, Need
from promptward.gate.rules import CONFIRMING_RUNS, Rules
from promptward.gate.timeouts import TIMEOUT_PAIRS, baseline_cut_short
from promptward.gate.uncalibrated import compare_both_ways
from promptward.gate.verdict import Fault, Ground, Objection, Outcome, Verdict


def decide(evidence: Evidence, rules: Rules) -> Need | Verdict:
    """Either the samples still needed, or the verdict."""
    if evidence.own_judge:
        message = f"its model is also the suite's judge, {evidence.own_judge}, and a model favours its own writing"
        return Verdict(Outcome.REFUSED, objections=(Objection(Fault.OWN_JUDGE, message),))
    if evidence.by_code:
        step = compare_both_ways(evidence, evidence.by_code, rules)
    else:
        step = compare_with_attacks(evidence, rules)
    if isinstance(step, Need):
        return step
    if rules.purpose == "promote" and step.ground and step.change and (objection := baseline_cut_short(evidence)):
        return withheld(objection, resample=True)
    return _unused_version(evidence, step) or step


def _unused_version(evidence: Evidence, verdict: Verdict) -> Verdict | None:
    """A target that ignores the version runs the same thing on both sides, which looks just like a tie."""
    if evidence.version_used is False and verdict.runs:
        message = "the target never took the version under test, with Client().get() or a `prompt` parameter"
    elif evidence.version_used is None and verdict.ground in (Ground.TIE, Ground.ACCEPTED_LOSS, Ground.NOT_WORSE):
        message = "it ties, and nothing shows that the target used it; have the target return the version's `digest`"
    else:
        return None
    return withheld(Objection(Fault.VERSION_UNUSED, message), resample=True)


def needs(look: Callable[[], Evidence], rules: Rules) -> Iterator[tuple[Need, Evidence]]:
    """The gate loop. The caller collects each need; it ends at a verdict, or at a need that could not be met."""
    asked = set()
    while isinstance(step := decide(evidence := look(), rules), Need) and step not in asked:
        asked.add(step)
        yield step, evidence


def conclude(evidence: Evidence, rules: Rules) -> Verdict:
    """The verdict when no more samples are coming. Any that are missing withhold it."""
    step = decide(evidence, rules)
    if isinstance(step, Verdict):
        return step
    if step.for_advice:
        return conclude(evidence, replace(rules, advice=False))
    if evidence.baseline_gone and not rules.accepted.baseline:
        return withheld(Objection(Fault.BASELINE_GONE, "the live version's model no longer answers", "baseline"))
    missing, wanted = sum(1 for _ in evidence.lacking(step)), len(step.sides) * len(step.cases) * step.runs
    return withheld(Objection(Fault.MISSING, f"{missing:,} of {wanted:,} samples are missing"))


def most_samples(evidence: Evidence, rules: Rules) -> int:
    """An upper bound on the samples that a verdict can still take."""
    replied, total = evidence.by_code or evidence, 0
    sides = (BASELINE, CANDIDATE) if evidence.has_baseline else (CANDIDATE,)
    # Fewer cases get more rounds.
    for cases, counted in ((replied.sampled, replied.cases or evidence.cases), (evidence.attacks, evidence.attacks)):
        last = rules.rounds(len(counted))[-1] if counted else 0
        total += sum(last - replied.tally(side, case, last).graded for side in sides for case in cases)
    confirming = CONFIRMING_RUNS * len(evidence.cases + evidence.attacks) + TIMEOUT_PAIRS
    return total + 2 * confirming * evidence.has_baseline
