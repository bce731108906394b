"""The only way forward for a protected label. The transaction that moves it decides again from the stored grades."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

import sqlalchemy as sa

from promptward.content.canary import check_percent
from promptward.content.digest import digest_of
from promptward.content.names import PRODUCTION, check_label, check_note, version_number
from promptward.content.prompt import Prompt
from promptward.content.suite import Suite
from promptward.errors import Conflict, InvalidInput, NotFound
from promptward.gate.decision import conclude
from promptward.gate.evidence import BASELINE, CANDIDATE, Evidence
from promptward.gate.rules import Acceptances, Rules
from promptward.gate.verdict import Fault, Objection, Outcome
from promptward.results.findings import gate_report
from promptward.results.ledger import Ledger
from promptward.results.reports import GateReport
from promptward.results.runs import SAMPLES_KEPT, Run, Subject, Terms
from promptward.store.labels import check_not_archived, last_event, move
from promptward.store.operation import Role, Session, operation
from promptward.store.rollback import last_undoing
from promptward.store.runs import add_run, close_run, open_run
from promptward.store.samples import ledger_of, reasons_of
from promptward.store.suites import Approval, current_approval, read_suite
from promptward.store.tables import trials
from promptward.store.trials import candidates_tried, gate_trial, without_a_second_throw
from promptward.store.versions import is_archived, read_prompt

# A run that began while its samples still counted may finish a little after.
_GRACE = timedelta(days=1)


@dataclass(frozen=True)
class Matchup:
    """What a promotion would compare, and under which suite."""

    candidate: Prompt
    baseline: Prompt | None
    label: str
    label_event: int | None
    suite: Suite
    approval: Approval

    @property
    def sides(self) -> dict[str, Prompt]:
        return {BASELINE: self.baseline, CANDIDATE: self.candidate} if self.baseline else {CANDIDATE: self.candidate}

    def terms(self, timeout: float, accept: Sequence[str], reason: str, canary: float | None = None) -> Terms:
        asked = self.label, self.label_event, self.approval.id, list(accept), reason
        return Terms(
            timeout, self.suite.gate.repeats, None, *asked, canary=None if canary is None else check_percent(canary)
        )


def rules_of(suite: Suite, accept: Sequence[str]) -> Rules:
    cases = suite.gate_cases
    required = frozenset(case.id for case in cases if case.required)
    accepted = Acceptances.parse(accept, (case.id for case in cases))
    if accepted.grades and (not suite.standing or suite.standing.decides):
        why = "the judge is calibrated, so its grades decide" if suite.standing else "no assertion uses a judge"
        raise InvalidInput(f"--accept {accepted.grades} does not apply: {why}.")
    if accepted.grades == "code" and not any(case.code_can_fail and not case.category for case in cases):
        raise InvalidInput("--accept code does not apply: no case has a code assertion.")
    return Rules(suite.gate, required, accepted)


@operation(Role.EDITOR)
def read_matchup(session: Session, name: str, version: int, label: str = PRODUCTION) -> Matchup:
    label, candidate = check_label(label), read_prompt(session, name, version)
    name = candidate.name
    check_not_archived(session, name, version_number(version))
    if not (approval := current_approval.run(session, name)):
        raise NotFound(
            f"{name} has no approved suite. In the project's root, run: prompts suite approve evals/{name}.yaml"
        )
    event = last_event(session, name, label)
    baseline = read_prompt(session, name, event.to_version) if event and event.to_version else None
    suite = read_suite.run(session, name, approval.version)
    return Matchup(candidate, baseline, label, event.id if event else None, suite, approval)


def check_terms(session: Session, matchup: Matchup, terms: Terms) -> None:
    name, suite = matchup.candidate.name, matchup.suite
    if (terms.label_event, terms.approval) != (matchup.label_event, matchup.approval.id):
        raise Conflict(f"The label or the approved suite of {name} changed meanwhile. Run the command again.")
    if matchup.baseline == matchup.candidate:
        raise InvalidInput(f"{matchup.candidate} is already on {matchup.label}.")
    if terms.canary is not None and check_percent(terms.canary) and not matchup.baseline:
        raise InvalidInput(
            f"{name} has no version on {matchup.label} for the other calls. Promote it without --canary."
        )
    rules_of(suite, terms.accept)
    if terms.accept:
        session.actor.require(Role.REVIEWER, "accept an objection")
    if not check_note(terms.reason, "reason") and terms.accept:
        raise InvalidInput("--accept needs --reason, which the history records.")
    if 1000 * terms.timeout <= (limit := suite.gate.max_p95_latency_ms or 0):
        raise InvalidInput(
            f"--timeout must exceed the suite's latency limit of {limit:,g} ms, or it would hide slow calls."
        )


@operation(Role.EDITOR, writes=True, served=False)
def start_promotion(session: Session, name: str, version: int, endpoints: Mapping[str, str], terms: Terms) -> Run:
    """Takes up the trial with the same fingerprint if there is one, so that asking again is no second throw."""
    matchup = read_matchup.run(session, name, version, terms.label or PRODUCTION)
    name, suite = matchup.candidate.name, matchup.suite
    check_terms(session, matchup, terms)
    sides = [Subject.of(side, prompt, endpoints[side]) for side, prompt in matchup.sides.items()]
    # A version that was rolled back, or aborted, has shown its old samples to be misleading.
    undone_by = last_undoing(session, name, version_number(version), matchup.label)
    sampled = suite.sampling_digest([case.id for case in suite.gate_cases])
    compared = [(side.digest, side.endpoint) for side in sides]
    fingerprint = digest_of([compared, sampled, undone_by, *filter(None, [terms.watched])])
    trial = gate_trial(session, "promote", name, fingerprint, sides, suite)
    # The caller chooses neither the cases nor the repeats.
    terms = replace(terms, label=matchup.label, cases=None, repeats=suite.gate.repeats)
    return add_run(session, trial, suite.digest, matchup.approval.version, terms)


def _evidence(session: Session, ledger: Ledger) -> Evidence:
    *baseline, candidate = (read_prompt(session, ledger.run.name, side.version) for side in ledger.run.subjects)
    return ledger.evidence(candidate.breaks_callers_of(*baseline) if baseline else ())


@operation(Role.EDITOR, served=False)
def read_evidence(session: Session, run_id: int) -> Evidence:
    return _evidence(session, ledger_of(session, open_run(session, run_id, "promote")))


@operation(Role.EDITOR, writes=True, served=False)
def finish_promotion(session: Session, run_id: int, stopped: str | None = None) -> GateReport:
    """`stopped` says why the runner gave up early. It is shown, and decides nothing."""
    run = open_run(session, run_id, "promote")
    ledger = ledger_of(session, run)
    evidence, rules = _evidence(session, ledger), rules_of(ledger.suite, run.terms.accept)
    verdict = without_a_second_throw(session, run, conclude(evidence, rules))
    if change := _changed_meanwhile(session, run):
        objection = Objection(Fault.CHANGED_MEANWHILE, change)
        verdict = replace(verdict, outcome=Outcome.WITHHELD, ground=None, objections=(objection,))
    tried = candidates_tried(session, run)
    report = gate_report(ledger, evidence, rules, verdict, reasons_of(session, run), tried, stopped)
    close_run(session, verdict.outcome.value, report)
    if report.released:
        _release(session, run, verdict.accepted)
    return replace(report, run=replace(run, outcome=verdict.outcome.value))


def _release(session: Session, run: Run, accepted: Sequence[str]) -> None:
    stable, version, terms = run.subjects[0].version, run.subjects[-1].version, run.terms
    moved = partial(move, session, run.name, terms.label or PRODUCTION, run_id=run.id, accepted=accepted)
    if terms.canary and version:
        moved("canary", stable, terms.reason, canary=(version, terms.canary))
    else:
        moved("promote", version, terms.reason)


def _changed_meanwhile(session: Session, run: Run) -> str | None:
    event = last_event(session, run.name, run.terms.label or PRODUCTION)
    # The event, not the version: a label that left and came back has still moved.
    if event and event.id != run.terms.label_event:
        return f"{event.label} was moved by {event.actor} during the run"
    if (approval := current_approval.run(session, run.name)) and approval.id != run.terms.approval:
        return f"suite v{approval.version} was approved during the run"
    if is_archived(session, run.name, run.subjects[-1].version):
        return "the candidate was archived during the run"
    begun = session.connection.execute(sa.select(trials.c.at).where(trials.c.id == run.trial)).scalar_one()
    return "its samples grew too old during the run" if session.now - begun > SAMPLES_KEPT + _GRACE else None
