"""The queue of outputs for the online checks, their results, and the judge's budget."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import sqlalchemy as sa

from promptward.content.names import Kind, check_name
from promptward.monitoring.report import Checking
from promptward.store.inserts import put
from promptward.store.monitoring.intake import Intake
from promptward.store.monitoring.reading import Observed, observed_in, select_observed
from promptward.store.operation import Role, Session, operation
from promptward.store.tables import observation_contents as contents
from promptward.store.tables import observations, online_checks
from promptward.store.versions import latest_number

_IS_UNCHECKED = contents.c.findings.is_(None)
_MOST_COUNTED = 100_000


@dataclass(frozen=True)
class Checked:
    """An online check's score for one observation, and why it is under 1."""

    id: str
    signal: str
    score: float
    reason: str


@operation(Role.EDITOR, served=False)
def names_to_check(session: Session) -> list[str]:
    names, after = list[str](), sa.select(sa.func.min(contents.c.name)).where(_IS_UNCHECKED)
    # One step through the index for each name, however long its queue.
    while name := session.connection.scalar(after.where(*(contents.c.name > last for last in names[-1:]))):
        names.append(name)
    return names


@operation(Role.EDITOR, writes=True, served=False)
def claim_outputs(session: Session, name: str, most: int) -> list[Observed]:
    """The oldest. Each is given out once, so that two workers never pay the judge for the same."""
    latest_number(session, Kind.PROMPT, name := check_name(name))
    waiting = contents.c.name == name, _IS_UNCHECKED, contents.c.expires > session.now
    query = sa.select(contents.c.key).where(*waiting).order_by(contents.c.expires)
    keys = list(session.connection.scalars(query.limit(most)))
    session.connection.execute(contents.update().where(contents.c.key.in_(keys)).values(findings={}))
    found = select_observed(session).where(observations.c.key.in_(keys), contents.c.key.is_not(None))
    return list(map(observed_in, session.connection.execute(found.order_by(observations.c.at)).mappings()))


@operation(Role.EDITOR, writes=True, served=False)
def record_checks(session: Session, results: Sequence[Checked]) -> None:
    """A reason may quote the output, so it is kept with that, and for as long."""
    intake = Intake(session, [each.id for each in results])
    for each in results:
        intake.rate(each.id, {each.signal: each.score})
    intake.save()
    reasons = {each.id: {each.signal.partition(":")[0]: each.reason} for each in results if each.score < 1}
    kept = session.connection.execute(sa.select(*contents.c["key", "findings"]).where(contents.c.key.in_(reasons)))
    if rows := [{"id": key, "findings": (findings or {}) | reasons[key]} for key, findings in kept]:
        session.connection.execute(contents.update().where(contents.c.key == sa.bindparam("id")), rows)


def _state(session: Session, name: str, day: str) -> Checking:
    query = sa.select(online_checks.c.state).where(online_checks.c.name == name, online_checks.c.day == day)
    return Checking(**session.connection.scalar(query) or {})


def _save(session: Session, name: str, day: str, state: Checking) -> None:
    put(session.connection, online_checks, ["name", "day"], [{"name": name, "day": day, "state": state}])


def _today(session: Session) -> str:
    return session.now.date().isoformat()


@operation(Role.EDITOR, writes=True, served=False)
def reserve_budget(session: Session, name: str, dollars: float, budget: float) -> str | None:
    """Before a judge is called, so that all workers together keep to it. Returns the day, or None if it is spent."""
    state = _state(session, name, day := _today(session))
    if state.spent + dollars > budget:
        return None
    _save(session, name, day, replace(state, spent=state.spent + dollars))
    return day


@operation(Role.EDITOR, writes=True, served=False)
def settle_budget(session: Session, name: str, day: str, refund: float, judged: int) -> None:
    state = _state(session, name, day)
    _save(session, name, day, replace(state, spent=round(state.spent - refund, 12), judged=state.judged + judged))


@operation(Role.EDITOR, writes=True, served=False)
def note_check_problem(session: Session, name: str, problem: str | None, *, of_the_judge: bool = False) -> None:
    state = _state(session, name, day := _today(session))
    _save(
        session,
        name,
        day,
        replace(state, judge_problem=problem) if of_the_judge else replace(state, format_problem=problem),
    )


def checking_of(session: Session, name: str, budget: float | None) -> Checking:
    waiting = sa.select(contents.c.name).where(contents.c.name == name, _IS_UNCHECKED, contents.c.expires > session.now)
    count = session.connection.scalar(sa.select(sa.func.count()).select_from(waiting.limit(_MOST_COUNTED).subquery()))
    return replace(_state(session, name, _today(session)), waiting=count or 0, budget=budget)
