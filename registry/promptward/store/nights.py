"""The history that nightly runs leave in the registry."""

import sqlalchemy as sa

from promptward.gate.evidence import Tally
from promptward.results.nights import NIGHTS_KEPT, Night
from promptward.results.reports import EvalReport
from promptward.store.operation import Role, Session, operation
from promptward.store.runs import read_report
from promptward.store.samples import read_samples
from promptward.store.tables import runs, trials


@operation(Role.EDITOR)
def read_night(session: Session, run_id: int) -> Night | None:
    """None for a run that did not finish, or that had no pass in a complete case, which points to an outage."""
    if not isinstance(report := read_report.run(session, run_id), EvalReport):
        return None
    cells = {row.case: row.cells[0] for row in report.rows}
    results = {case: Tally(cell.passed, cell.graded) for case, cell in cells.items() if not cell.missing}
    if not any(each.passed for each in results.values()):
        return None
    run, samples = report.run, read_samples.run(session, run_id, min(results))
    models = tuple(sorted({model for each in samples if (model := each.attempt.transcript.model)}))
    commit, fingerprint = run.terms.commit or "", run.terms.fingerprint or ""
    return Night(run.at, commit, fingerprint, models, len(results) == len(cells), dict(sorted(results.items())))


@operation(Role.EDITOR)
def read_nights(session: Session, name: str, suite_file: str, limit: int) -> list[Night]:
    """The last of them, oldest first. `suite_file` only tells one prompt's suites apart."""
    query = sa.select(runs.c.id, runs.c.terms).join(trials, trials.c.id == runs.c.trial_id)
    query = query.where(trials.c.name == name, trials.c.kind == "nightly", runs.c.at >= session.now - NIGHTS_KEPT)
    nights: list[Night] = []
    for run_id, terms in session.connection.execute(query.order_by(runs.c.id.desc())).all():
        if len(nights) < limit and terms["suite_file"] == suite_file and (night := read_night.run(session, run_id)):
            nights.append(night)
    return nights[::-1]
