"""Evals that compare versions and move nothing. Their samples are never evidence for the gate."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import sqlalchemy as sa

from promptward import limits
from promptward.content.digest import digest_of
from promptward.content.names import Kind, check_name
from promptward.content.prompt import Prompt
from promptward.content.suite import Suite
from promptward.errors import InvalidInput
from promptward.gate.evidence import Slot
from promptward.results.matrix import eval_report, lacking_slots
from promptward.results.reports import EvalReport
from promptward.results.runs import Run, RunKind, Subject, Terms
from promptward.store.operation import Role, Session, operation
from promptward.store.runs import add_run, add_trial, close_run, keep_suite, kept_trial, open_run
from promptward.store.samples import ledger_of, metrics_by_side, reasons_of
from promptward.store.tables import runs, verdicts, versions
from promptward.store.versions import add_content, named

COMPLETE = "complete"
_KINDS: tuple[RunKind, ...] = ("eval", "baseline", "nightly")


@operation(Role.EDITOR, creates=True)
def start_eval(
    session: Session,
    suite: Suite,
    prompts: Sequence[Prompt],
    endpoints: Sequence[str],
    terms: Terms,
    *,
    kind: Literal["eval", "baseline", "nightly"] = "eval",
    fresh: bool = False,
    kept: bool = False,
    labels: Sequence[str] = (),
    requests: str | None = None,
) -> Run:
    """Resumes the same eval if it is unfinished, unless `fresh`. A finished one is sampled anew, unless `kept`.

    `requests` is a digest of them all, where they depend on more than the prompts and the cases.
    """
    name = check_name(suite.prompt)
    if not prompts or {len(endpoints), len(labels or prompts)} != {len(prompts)}:
        raise InvalidInput("An eval needs one or more prompts, each with its endpoint.")
    if not (suite.cases and suite.by_id.keys() >= set(terms.cases or ()) and 1 <= terms.repeats <= limits.REPEATS):
        raise InvalidInput(f"An eval needs cases that its suite has, and 1 to {limits.REPEATS:,} repeats.")
    sides = [Subject.of(str(index), *pair) for index, pair in enumerate(zip(prompts, endpoints, strict=True), 1)]
    if labels:
        sides = [replace(side, label=label) for side, label in zip(sides, labels, strict=True)]
    sampled = suite.sampling_digest(terms.cases or list(suite.by_id))
    compared = [(side.digest, side.version, side.endpoint, side.label) for side in sides]
    fingerprint = digest_of([compared, sampled, terms.repeats, requests, *filter(None, [terms.watched])])
    trial = None if fresh else kept_trial(session, kind, name, fingerprint)
    finished = sa.select(runs.c.id).join(verdicts, verdicts.c.run_id == runs.c.id)
    finished = finished.where(runs.c.trial_id == trial, verdicts.c.outcome == COMPLETE)
    if trial is None or (not kept and session.connection.scalar(finished)):
        for prompt in prompts:
            add_content(session, prompt.digest, prompt.body())
        trial = add_trial(session, kind, name, fingerprint, sides)
    add_content(session, suite.digest, suite.body())
    version = sa.select(versions.c.number).where(named(Kind.SUITE, name), versions.c.digest == suite.digest)
    run = add_run(session, trial, suite.digest, session.connection.scalar(version), terms)
    if kind == "eval":
        keep_suite(run, suite)
    return run


@operation(Role.EDITOR)
def lacking_samples(session: Session, run_id: int) -> list[Slot]:
    ledger = ledger_of(session, open_run(session, run_id, *_KINDS))
    return lacking_slots(ledger, ledger.evidence())


@operation(Role.EDITOR, writes=True)
def finish_eval(session: Session, run_id: int, stopped: str | None = None) -> EvalReport:
    run = open_run(session, run_id, *_KINDS)
    report = eval_report(ledger_of(session, run), reasons_of(session, run), metrics_by_side(session, run), stopped)
    close_run(session, report.outcome, report)
    return replace(report, run=replace(run, outcome=report.outcome))
