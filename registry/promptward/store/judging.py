"""Every call to a judge. Those with a valid verdict are also the cache of its grades."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from promptward.results.runs import SAMPLES_KEPT, Run
from promptward.results.samples import JudgeCall, Result
from promptward.store.inserts import insert_new
from promptward.store.operation import Role, Session, operation
from promptward.store.runs import open_run
from promptward.store.tables import judge_calls

_QUESTIONS_A_QUERY = 5_000
_VOTES = (
    sa.select(*judge_calls.c["question", "vote", "verdict", "cost", "latency_ms", "at"])
    .where(judge_calls.c.question.in_(sa.bindparam("questions", expanding=True)), judge_calls.c.verdict.is_not(None))
    .order_by(judge_calls.c.at)
)


class Vote(NamedTuple):
    """With the measures of the call that made it."""

    verdict: dict[str, Any]
    cost: float | None
    latency_ms: float


@operation(Role.EDITOR, creates=True)
def record_judge_calls(session: Session, calls: Sequence[JudgeCall]) -> None:
    """Recording a batch again changes nothing."""
    for run_id in {call.run_id for call in calls if call.run_id is not None}:
        open_run(session, run_id)
    columns, origin = judge_calls.c.keys()[:-1], {"origin": _origin(session)}
    rows = [{name: getattr(call, name) for name in columns} | origin for call in calls]
    insert_new(session.connection, judge_calls, rows)


@operation(Role.EDITOR)
def kept_votes(session: Session, questions: Sequence[str], *, recent: bool = False) -> dict[str, dict[int, Vote]]:
    """The first of each question and vote. On a server only workers' and one's own count, as editors can upload them.

    A gate takes only `recent` ones, or a judge that has drifted would grade the baseline then and the candidate now.
    So does a calibration, which must measure the judge as it is today.
    """
    votes: dict[str, dict[int, Vote]] = {}
    trusted = judge_calls.c.origin.in_(["worker", _origin(session)])
    query = _VOTES if session.actor.origin == "local" else _VOTES.where(trusted)
    for start in range(0, len(questions), _QUESTIONS_A_QUERY):
        rows = session.connection.execute(query, {"questions": questions[start : start + _QUESTIONS_A_QUERY]})
        for question, vote, verdict, cost, latency_ms, at in rows.all():
            if not recent or session.now - at < SAMPLES_KEPT:
                votes.setdefault(question, {}).setdefault(vote, Vote(verdict, cost, latency_ms))
    return votes


def _origin(session: Session) -> str:
    return f"uploaded by {session.actor.name}" if session.actor.origin == "uploaded" else session.actor.origin


def judging_of(session: Session, run: Run) -> tuple[int, float | None]:
    """The run's calls, and their cost unless any is unknown."""
    unpriced = (judge_calls.c.outcome == Result.ANSWERED.value) & judge_calls.c.cost.is_(None)
    query = sa.select(sa.func.count(), sa.func.sum(judge_calls.c.cost), sa.func.count(sa.case((unpriced, 1))))
    calls, cost, unknown = session.connection.execute(query.where(judge_calls.c.run_id == run.id)).one()
    return calls, None if unknown else cost or 0
