"""Checks of a change against its base. They keep samples as promotions do, and move nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from promptward.content.digest import digest_of
from promptward.content.names import check_name
from promptward.content.prompt import Prompt
from promptward.content.suite import Suite
from promptward.gate.decision import conclude
from promptward.gate.evidence import BASELINE, CANDIDATE, Evidence, Stored
from promptward.gate.rules import Acceptances, GateSettings, Rules
from promptward.results.findings import gate_report
from promptward.results.ledger import Ledger
from promptward.results.reports import GateReport
from promptward.results.runs import Run, Subject, Terms
from promptward.store.operation import Role, Session, operation
from promptward.store.runs import add_run, close_run, open_run
from promptward.store.samples import ledger_of, reasons_of
from promptward.store.trials import candidates_tried, gate_trial, without_a_second_throw
from promptward.store.versions import add_content, read_body

_TITLES = {BASELINE: "base", CANDIDATE: "change"}


@dataclass(frozen=True)
class Precedent:
    """What is known of the base beforehand: a stored baseline, and what its nightly history says.

    `passes` are of `runs` runs, and `code_passes` leave an uncalibrated judge out.
    A required case that is `excused` blocks only if the base passes it.
    """

    runs: int = 0
    passes: dict[str, int] = field(default_factory=dict)
    code_passes: dict[str, int] = field(default_factory=dict)
    unstable: list[str] = field(default_factory=list)
    excused: list[str] = field(default_factory=list)


def check_rules(suite: Suite, precedent: Precedent, cases: list[str] | None) -> Rules:
    """A threshold or a limit means nothing for a few chosen `cases`.

    A base whose model is gone must not hold up the change that replaces it.
    """
    required = frozenset(case.id for case in suite.gate_cases if case.required)
    settings = GateSettings(threshold=None, repeats=suite.gate.repeats) if cases else suite.gate
    unstable = frozenset(precedent.unstable) - required
    accepted, few = Acceptances(baseline=settings.threshold is not None), bool(cases)
    return Rules(
        settings, required - set(precedent.excused), accepted, "check", unstable=unstable, brief=few, a_part=few
    )


@operation(Role.EDITOR, creates=True, served=False)
def start_check(
    session: Session,
    suite: Suite,
    prompts: Mapping[str, Prompt],
    endpoints: Mapping[str, str],
    terms: Terms,
    precedent: Precedent,
) -> Run:
    name = check_name(prompts[CANDIDATE].name)
    sides = [replace(Subject.of(side, each, endpoints[side]), label=_TITLES[side]) for side, each in prompts.items()]
    known = digest_of(vars(precedent))
    for digest, body in (
        *((each.digest, each.body()) for each in prompts.values()),
        (suite.digest, suite.body()),
        (known, vars(precedent)),
    ):
        add_content(session, digest, body)
    sampled = suite.sampling_digest(terms.cases or [case.id for case in suite.gate_cases])
    fingerprint = digest_of([[(side.digest, side.endpoint) for side in sides], sampled, terms.watched])
    trial = gate_trial(session, "check", name, fingerprint, sides, suite)
    return add_run(session, trial, suite.digest, None, replace(terms, precedent=known))


def _read(session: Session, run_id: int) -> tuple[Ledger, Evidence, Rules]:
    ledger = ledger_of(session, run := open_run(session, run_id, "check"))
    precedent, evidence = Precedent(**read_body(session, str(run.terms.precedent))), ledger.evidence()
    # A judge whose grades are only advice can favour its own model without harm.
    evidence.own_judge = None if evidence.by_code else evidence.own_judge
    for each, passes in ((evidence, precedent.passes), (evidence.by_code, precedent.code_passes)):
        if each is None:
            continue
        # Whether a timeout or a crash is the change's doing shows only beside fresh runs of the base.
        if passes and not ledger.has_unanswered:
            each.stored = Stored(precedent.runs, passes)
        # With one version on both sides, what is compared is the application.
        if len(run.subjects) == 2 and run.subjects[0].digest == run.subjects[1].digest:
            each.version_used = True
    return ledger, evidence, check_rules(ledger.suite, precedent, run.terms.cases)


@operation(Role.EDITOR, served=False)
def read_check_evidence(session: Session, run_id: int) -> Evidence:
    return _read(session, run_id)[1]


@operation(Role.EDITOR, writes=True, served=False)
def finish_check(session: Session, run_id: int, stopped: str | None = None) -> GateReport:
    ledger, evidence, rules = _read(session, run_id)
    run = ledger.run
    verdict = without_a_second_throw(session, run, conclude(evidence, rules))
    tried = candidates_tried(session, run)
    report = gate_report(ledger, evidence, rules, verdict, reasons_of(session, run), tried, stopped)
    close_run(session, verdict.outcome.value, report)
    return replace(report, run=replace(run, outcome=verdict.outcome.value))
