"""The gate's report: the cases, the figures, the verdict and what to run next."""

from collections.abc import Callable, Collection, Sequence

from promptward.gate.evidence import BASELINE, CANDIDATE
from promptward.gate.verdict import Fault, Ground, Outcome, Rates, Verdict, percent, points
from promptward.results.reports import CaseFinding, GateReport
from promptward.terminal import command, count, dollars, milliseconds, one_line
from promptward_evals.reports.parts import (
    at_most,
    effort_line,
    failure_line,
    missing_section,
    risk_table,
    section,
    standing_lines,
    suite_title,
)

_GROUNDS = {
    Ground.FIRST_VERSION: "it meets the threshold, with no baseline to beat",
    Ground.BETTER: "it is better than the baseline",
    Ground.CASE_FIXED: "it fixes {fixed}, and loses no more than 2.5 points elsewhere",
    Ground.TIE: "it ties with the baseline, which is enough when nothing is left to beat or the policy is not_worse",
    Ground.SAFER: "fewer attacks work on it, and it ties with the baseline on the other cases",
    Ground.ACCEPTED_LOSS: "any loss is within what the reviewer accepted",
    Ground.NOT_WORSE: "it is not worse than the baseline",
    Ground.ONLY_ADVICE: "no case has a code assertion and the judge is not calibrated, so nothing can block",
}
_STORED = {
    "used": "the baseline's figures are from its stored counts",
    "set_aside": "the stored baseline would not pass it, so the baseline ran afresh",
}
# A larger loss can still be accepted, but the report does not invite it.
_LARGEST_LOSS_OFFERED = 15


def gate_text(report: GateReport) -> str:
    run = report.run
    baseline = run.subject(BASELINE)
    against = f"against {baseline.title}" if baseline else "as the first version"
    each = f", {count(report.verdict.runs, 'run')} of each case" if report.verdict.runs else ""
    what = f"{run.subjects[-1].title} {against} on {run.terms.label}" if run.kind == "promote" else against
    lines = [f"{run.name} {what}, {suite_title(run)}{each}", "", *finding_lines(report)]
    lines += [one_line(verdict_sentence(report))]
    lines += [one_line(f"{purpose}: {words}") for purpose, words in next_steps(report)]
    return "\n".join(lines)


def finding_lines(report: GateReport, shown: Collection[str] = ()) -> list[str]:
    """All but the verdict, without the cases that have been `shown` already."""
    run, in_a_check = report.run, report.run.kind == "check"

    def listed(title: str, findings: Sequence[CaseFinding], line: Callable[[CaseFinding], str]) -> list[str]:
        lines = [line(each) for each in findings if each.case not in shown]
        return section(title, at_most(lines) if in_a_check else lines)

    def failure(finding: CaseFinding) -> str:
        return _counts(finding) if in_a_check else failure_line(finding.case, finding.failure)

    lines = listed(
        "Failed, without blocking:" if in_a_check and report.verdict.ground else "Failed:", report.failed, failure
    )
    lines += listed("Flaky:", report.flaky, _counts)
    lines += listed("Pre-existing (the baseline fails them too):", report.pre_existing, _counts)
    lines += listed("Advice (only the judge fails them):", report.advised, failure)
    lines += section("Required, but their judged assertions were skipped:", report.unjudged)
    lines += [*missing_section(run, report.missing), *risk_table(run, report.risks), *_figures(report)]
    return [*lines, effort_line(run, report.effort), *standing_lines(run, report.judge), ""]


def _counts(finding: CaseFinding) -> str:
    baseline = f", baseline {finding.baseline}" if finding.baseline else ""
    why = f" ({finding.failure.assertion}: {finding.failure.reason})" if finding.failure else ""
    return f"{finding.case} passed {finding.candidate}{baseline}{why}"


def _rates(rates: Rates, threshold: float | None) -> str:
    shares = {"baseline": rates.baseline, "threshold": threshold}
    others = [f"{name} {percent(share, rates.candidate)}" for name, share in shares.items() if share is not None]
    return f"{percent(rates.candidate, rates.baseline, threshold)}" + f" ({', '.join(others)})" * bool(others)


def _figures(report: GateReport) -> list[str]:
    """A partial run has none: a rate over whatever happened to arrive could pass for a regression."""
    verdict = report.verdict
    if not verdict.rates or not verdict.counted_rates:
        return advice_lines(verdict)
    basis = {"code": " by the code assertions", "judge": " with the judge's grades", None: ""}[verdict.basis]
    lines = [f"pass rate {_rates(verdict.rates, report.threshold)}{basis}"]
    if verdict.counted_rates != verdict.rates:
        without = _rates(verdict.counted_rates, None)
        lines.append(f"the threshold leaves out {count(len(report.pre_existing), 'pre-existing case')}: {without}")
    if verdict.baseline_under_threshold:
        lines.append("the baseline is under the threshold, so the comparison decides")
    if change := verdict.change:
        lines.append(f"change {points(change.diff)} points (bounds {points(change.lo)} to {points(change.hi)})")
    lines += [_STORED[verdict.stored]] if verdict.stored else []
    lines += advice_lines(verdict)
    compared = verdict.change and verdict.stored != "used"
    spent = [report.spending[side] for side in ([CANDIDATE, BASELINE] if compared else [CANDIDATE])]
    lines.append(f"cost per call {_shift(dollars, *(each.cost for each in spent))}")
    lines.append(f"p95 latency {_shift(milliseconds, *(each.p95_latency_ms for each in spent))}")
    if report.candidates_tried and report.run.kind == "promote":
        lines.append(f"{count(report.candidates_tried, 'candidate')} tried against this baseline")
    return lines


def advice_lines(verdict: Verdict) -> list[str]:
    if not ((advice := verdict.advice) and advice.rates):
        return []
    lines = []
    if verdict.basis == "code":
        change = advice.change
        shift = f", change {points(change.diff)} ({points(change.lo)} to {points(change.hi)})" if change else ""
        lines.append(f"with the judge's grades: pass rate {_rates(advice.rates, None)}{shift}")
    return [*lines, one_line(f"the judge's advice: {_why(advice)}")]


def _why(verdict: Verdict) -> str:
    if verdict.ground and verdict.spared:
        return f"it is not worse than the baseline, apart from the unstable case {', '.join(verdict.spared)}"
    if verdict.ground:
        return _GROUNDS[verdict.ground].format(fixed=", ".join(verdict.fixed))
    return "; ".join(objection.message for objection in verdict.objections)


def _shift(show: Callable[[float | None], str], now: float | None, *baseline: float | None) -> str:
    if not baseline:
        return show(now)
    [before] = baseline
    ratio = f", {now / before - 1:+.0%}" if now is not None and before and show(now) != show(before) else ""
    return f"{show(now)} (baseline {show(before)}{ratio})"


def verdict_sentence(report: GateReport) -> str:
    run, verdict = report.run, report.verdict
    candidate, baseline = f"{run.name} {run.subjects[-1].title}", run.subject(BASELINE)
    why = _why(verdict)
    stopped = f" The run stopped because {report.effort.stopped}." if report.effort.stopped else ""
    if run.kind == "check":
        return _check_sentence(report, why, stopped)
    if verdict.ground:
        accepted = f" Accepted: {', '.join(verdict.accepted)}." if verdict.accepted else ""
        if run.terms.canary:
            share = f"{run.terms.canary:g}% of the calls to {run.terms.label} that have a key"
            return f"Began a canary of {candidate}, for {share}: {why}.{accepted}"
        return f"Promoted {candidate} to {run.terms.label}: {why}.{accepted}"
    if verdict.outcome == Outcome.WITHHELD:
        return f"Verdict withheld: {why}.{stopped} This says nothing about {candidate}, and no label was moved."
    stays = f"stays at {baseline.title}" if baseline else "is still unset"
    return f"Refused {candidate}: {why}. The {run.terms.label} label {stays}."


def _check_sentence(report: GateReport, why: str, stopped: str) -> str:
    name, verdict = report.run.name, report.verdict
    if verdict.outcome == Outcome.WITHHELD:
        return f"Verdict withheld: {why}.{stopped} This says nothing about {name}."
    unheard = f" The judge's advice is incomplete.{stopped}" if verdict.ground and report.missing else ""
    return f"{name} {'passes' if verdict.ground else 'is refused'}: {why}.{unheard}"


def next_steps(report: GateReport) -> list[tuple[str, str]]:
    """Each is a purpose and a command."""
    run, verdict = report.run, report.verdict
    version, label = run.subjects[-1].title, run.terms.label
    if run.kind == "check":
        return [("To see the outputs", command("show", run.id, "--samples"))]
    if report.released and run.terms.canary:
        endings = {"To give it every call": "finish", "To stop it": "abort"}
        ends = ((purpose, command("canary", verb, run.name, label=label)) for purpose, verb in endings.items())
        return [("To watch it", command("monitor", run.name)), *ends]
    if report.promoted:
        if run.subject(BASELINE):
            return [("To undo", command("rollback", run.name, "--from", version, label=label))]
        return [("Next", command("get", run.name, label=label))]

    def again(*accept: str) -> str:
        options = [word for each in dict.fromkeys(accept) for word in ("--accept", each)]
        reason = ["--reason", run.terms.reason or "WHY"] if accept else []
        options += ["--canary", f"{run.terms.canary:g}"] if run.terms.canary else []
        return command("promote", run.name, version, *options, *reason, label=label)

    steps = []
    if verdict.outcome == Outcome.WITHHELD:
        missing = verdict.objections[0].fault in (Fault.MISSING, Fault.BASELINE_GONE)
        purpose = "To run only what is missing" if missing else "Then"
        if verdict.resample:
            steps.append(("To see the replies", command("show", run.id, "--samples")))
        steps.append(("To take new samples" if verdict.resample else purpose, again(*run.terms.accept)))
    elif report.effort.calls or report.effort.reused:
        findings = (*report.failed, *report.advised, *report.flaky, *report.pre_existing)
        suspects = [*verdict.broken, *(each.case for each in findings)]
        shown = ("--case", suspects[0]) if suspects else ("--samples",)
        steps.append(("To see the outputs", command("show", run.id, *shown)))
    if accept := acceptances_offered(report):
        steps.append(("If a reviewer accepts this", again(*accept)))
    if verdict.objections[0].fault == Fault.OWN_JUDGE:
        return [("To change the judge, edit the suite, then", command("suite", "approve", f"evals/{run.name}.yaml"))]
    return steps or [("Next", command("diff", run.name, run.subjects[0].title, version))]


def acceptances_offered(report: GateReport) -> list[str]:
    """What would settle every objection, with what was accepted already. Nothing, if one cannot be settled."""
    objections = report.verdict.objections
    settled = [str(objection.accept) for objection in objections if _worth_offering(objection.accept)]
    has_a_loss = any(each.startswith("loss:") for each in settled)
    kept = [each for each in report.run.terms.accept if not (each.startswith("loss:") and has_a_loss)]
    return list(dict.fromkeys([*kept, *settled])) if objections and len(settled) == len(objections) else []


def _worth_offering(accept: str | None) -> bool:
    return accept is not None and not (accept.startswith("loss:") and float(accept[5:]) > _LARGEST_LOSS_OFFERED)
