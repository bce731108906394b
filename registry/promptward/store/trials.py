"""Which samples a gate decides on. Asking again must be no second throw of the dice."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from promptward.content.suite import Suite
from promptward.gate.evidence import BASELINE, CANDIDATE
from promptward.gate.verdict import Outcome, Verdict
from promptward.results.runs import Run, RunKind, Subject
from promptward.store.operation import Session
from promptward.store.runs import add_trial, kept_trial
from promptward.store.tables import runs, subjects, trials, verdicts


def gate_trial(
    session: Session, kind: RunKind, name: str, fingerprint: str, sides: Sequence[Subject], suite: Suite
) -> int:
    """The kept trial, unless its last verdict asked for new samples. Under other settings they may do after all."""
    trial = kept_trial(session, kind, name, fingerprint)
    if trial is None or any(
        digest == suite.digest and verdict["resample"] for digest, verdict in _past_verdicts(session, trial)[-1:]
    ):
        return add_trial(session, kind, name, fingerprint, sides)
    return trial


def without_a_second_throw(session: Session, run: Run, verdict: Verdict) -> Verdict:
    """After a refusal that rested on samples, a verdict cannot ask for new ones."""
    if not verdict.resample:
        return verdict
    past = (each for _, each in _past_verdicts(session, run.trial))
    refused = any(each["outcome"] == Outcome.REFUSED and each["runs"] and not each["resample"] for each in past)
    return replace(verdict, resample=not refused)


def _past_verdicts(session: Session, trial: int) -> list[tuple[str, dict[str, Any]]]:
    """Oldest first, each with the digest of its suite."""
    query = sa.select(runs.c.suite_digest, verdicts.c.report).join(runs, runs.c.id == verdicts.c.run_id)
    rows = session.connection.execute(query.where(runs.c.trial_id == trial).order_by(runs.c.id))
    return [(digest, report["verdict"]) for digest, report in rows]


def candidates_tried(session: Session, run: Run) -> int:
    if not (baseline := run.subject(BASELINE)):
        return 0
    against = (
        sa.select(subjects.c.trial_id)
        .join(trials, trials.c.id == subjects.c.trial_id)
        .where(trials.c.name == run.name, trials.c.kind == run.kind)
        .where(subjects.c.side == BASELINE, subjects.c.digest == baseline.digest)
    )
    candidates = sa.select(sa.func.count(subjects.c.digest.distinct()))
    return (
        session.connection.scalar(candidates.where(subjects.c.side == CANDIDATE, subjects.c.trial_id.in_(against))) or 0
    )
