"""Opening, closing and listing runs."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
lazy from pydantic import TypeAdapter

from promptward.content.names import check_name
from promptward.content.prompt import Prompt
from promptward.content.suite import Suite
from promptward.errors import Forbidden, InvalidInput, NotFound
from promptward.results.reports import EvalReport, GateReport
from promptward.results.runs import SAMPLES_KEPT, Run, RunKind, Subject, Terms
from promptward.store.operation import Role, Session, operation
from promptward.store.tables import runs, subjects, trials, verdicts
from promptward.store.versions import read_body
lazy from promptward.content.analysis import analyse
lazy from promptward.content.resolution import variables_in

_last_suite: tuple[tuple[str, int | None], Suite] | None = None


def kept_trial(session: Session, kind: RunKind, name: str, fingerprint: str) -> int | None:
    """The newest trial whose samples still count. A worker takes up only what workers began."""
    query = sa.select(sa.func.max(trials.c.id)).where(
        trials.c.name == name,
        trials.c.fingerprint == fingerprint,
        trials.c.kind == kind,
        trials.c.origin == session.actor.origin,
        trials.c.at > session.now - SAMPLES_KEPT,
    )
    trial: int | None = session.connection.scalar(query)
    return trial


def add_trial(session: Session, kind: RunKind, name: str, fingerprint: str, sides: Sequence[Subject]) -> int:
    values = {"kind": kind, "name": name, "fingerprint": fingerprint, "at": session.now}
    values["origin"] = session.actor.origin
    trial: int = session.connection.execute(trials.insert().returning(trials.c.id), values).scalar_one()
    rows = [{"trial_id": trial, "position": position, **vars(subject)} for position, subject in enumerate(sides)]
    session.connection.execute(subjects.insert(), rows)
    return trial


def add_run(session: Session, trial: int, suite_digest: str, suite_version: int | None, terms: Terms) -> Run:
    values = {"trial_id": trial, "suite_digest": suite_digest, "suite_version": suite_version, "terms": terms}
    insert = runs.insert().returning(runs.c.id)
    return read_run.run(session, session.connection.execute(insert, values | session.signature).scalar_one())


def open_run(session: Session, run_id: int, *kinds: RunKind) -> Run:
    run = read_run.run(session, run_id)
    if run.outcome is not None or (kinds and run.kind not in kinds):
        raise InvalidInput(f"Run {run_id} is not an open {kinds[0] if kinds else run.kind} run.")
    if session.actor.origin == "uploaded" and (run.origin, run.actor) != ("uploaded", session.actor.name):
        raise Forbidden(f"Run {run_id} is not an eval of yours. A promotion takes samples only from a worker.")
    return run


def close_run(session: Session, outcome: str, report: GateReport | EvalReport) -> None:
    account = {key: value for key, value in vars(report).items() if key != "run"}
    values = {"run_id": report.run.id, "outcome": outcome, "report": account, "at": session.now}
    session.connection.execute(verdicts.insert(), values)


def suite_of(session: Session, run: Run) -> Suite:
    """Each round of a run reads its suite again. A digest names one content, so the last can be kept."""
    kept = _last_suite
    if kept and kept[0] == _key_of(run):
        return kept[1]
    return keep_suite(run, Suite.from_body(read_body(session, run.suite_digest)))


def keep_suite(run: Run, suite: Suite) -> Suite:
    """An open eval's may be its caller's own, who could change it later, so no other run gets that one."""
    global _last_suite
    _last_suite = _key_of(run), suite
    return suite


def _key_of(run: Run) -> tuple[str, int | None]:
    return run.suite_digest, run.id if run.kind == "eval" and run.outcome is None else None


def _select_runs(session: Session, *conditions: sa.ColumnElement[bool], limit: int) -> list[Run]:
    joined = runs.join(trials, trials.c.id == runs.c.trial_id).outerjoin(verdicts, verdicts.c.run_id == runs.c.id)
    query = sa.select(runs, *trials.c["kind", "name", "origin"], verdicts.c.outcome).select_from(joined)
    rows = session.connection.execute(query.where(*conditions).order_by(runs.c.id.desc()).limit(limit)).all()
    sides = defaultdict(list)
    columns = subjects.c["trial_id", "side", "digest", "version", "model", "endpoint", "params", "tools", "label"]
    query = sa.select(*columns).where(subjects.c.trial_id.in_({row.trial_id for row in rows}))
    for trial, *fields in session.connection.execute(query.order_by(subjects.c.position)):
        sides[trial].append(Subject(*fields))
    return [
        Run(
            id=row.id,
            kind=row.kind,
            name=row.name,
            trial=row.trial_id,
            origin=row.origin,
            subjects=tuple(sides[row.trial_id]),
            suite_digest=row.suite_digest,
            suite_version=row.suite_version,
            terms=Terms(**row.terms),
            actor=row.actor,
            at=row.at,
            outcome=row.outcome,
        )
        for row in rows
    ]


@operation(Role.EDITOR)
def read_run(session: Session, run_id: int) -> Run:
    if 0 < run_id < 2**31 and (found := _select_runs(session, runs.c.id == run_id, limit=1)):
        return found[0]
    raise NotFound(f"There is no run {run_id}. `prompts runs` lists them.")


@operation(Role.EDITOR)
def list_runs(
    session: Session,
    name: str | None = None,
    limit: int = 20,
    *,
    kind: RunKind | None = None,
    before: int | None = None,
) -> list[Run]:
    """Newest first."""
    conditions = [] if name is None else [trials.c.name == check_name(name)]
    conditions += [] if kind is None else [trials.c.kind == kind]
    conditions += [] if before is None else [runs.c.id < before]
    return _select_runs(session, *conditions, limit=max(limit, 0))


@operation(Role.EDITOR)
def latest_verdicts(session: Session, names: Sequence[str]) -> list[Run]:
    """The last promotion that was decided, for each of these prompts that has one."""
    last = sa.select(sa.func.max(runs.c.id)).join(trials, trials.c.id == runs.c.trial_id).group_by(trials.c.name)
    last = last.join(verdicts, verdicts.c.run_id == runs.c.id).correlate(None)
    last = last.where(trials.c.kind == "promote", trials.c.name.in_(list(map(check_name, names))))
    return _select_runs(session, runs.c.id.in_(last), limit=len(names))


@operation(Role.EDITOR)
def read_run_prompts(session: Session, run_id: int) -> list[Prompt]:
    """One for each subject, even if it was never pushed. A promptfoo config has none, as its templates are not ours."""
    run, prompts = read_run.run(session, run_id), []
    for subject in () if run.from_config else run.subjects:
        parts = run.name, subject.version, subject.digest, read_body(session, subject.digest)
        pins = {"tools": subject.tools, "fragments": {}}
        needs = list(map(analyse, Prompt.assemble(*parts, pins | variables_in([])).templates))
        prompts.append(Prompt.assemble(*parts, pins | variables_in(needs)))
    return prompts


@operation(Role.EDITOR)
def read_run_suite(session: Session, run_id: int) -> Suite:
    """The cases and graders that the run used, even if they were never pushed."""
    # Not the kept copy, which the gate reads and the caller could change.
    return Suite.from_body(read_body(session, read_run.run(session, run_id).suite_digest))


@operation(Role.EDITOR)
def read_report(session: Session, run_id: int) -> GateReport | EvalReport | None:
    """None for a run that has not finished."""
    run = read_run.run(session, run_id)
    account: dict[str, Any] | None = session.connection.scalar(
        sa.select(verdicts.c.report).where(verdicts.c.run_id == run_id)
    )
    if account is None:
        return None
    if run.is_a_gate:
        return TypeAdapter(GateReport).validate_python({"run": run, **account})
    return TypeAdapter(EvalReport).validate_python({"run": run, **account})
