"""The stored outputs that people can label for a judge, and their labels."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import sqlalchemy as sa

from promptward.content.calibration import JUDGE_FAILED, JUDGE_PASSED
from promptward.content.judge import is_judged
from promptward.content.names import check_name
from promptward.content.suite import Suite
from promptward.results.examples import Example, Judged, Label
from promptward.results.samples import CODE, CODE_ONLY, MAX_TURNS, Result
from promptward.store.operation import Role, Session, operation
from promptward.store.tables import attempts, grades, output_labels, runs, trials
from promptward.store.versions import read_body

_Check = Mapping[str, Any]
_NEWEST_REPLIES = 20_000
_SEEN_BY_A_JUDGE = ("parsed", "turns", "context", "files", "metadata")


@operation(Role.EDITOR)
def stored_outputs(session: Session, suite: Suite) -> list[Example]:
    """The distinct recent outputs for the suite's judged cases, newest first."""
    return [example for example, _ in _stored(session, suite).values()]


@operation(Role.EDITOR)
def judged_labels(session: Session, suite: Suite) -> list[Judged]:
    """Each label beside the last grade that a judge gave its output in a run, if any did. It calls no judge."""
    stored, found = _stored(session, suite), []
    for label in read_output_labels.run(session, suite.prompt):
        made = stored[label.example.key][1] if label.example.key in stored else []
        reason = "; ".join(
            f"{each['assertion']}: {each['reason']}" for each in [e for e in made if not e["passed"]] or made
        )
        if label.passed is not None:
            found.append(Judged(label, all(each["passed"] for each in made) if made else None, reason))
    return found


def _stored(session: Session, suite: Suite) -> dict[str, tuple[Example, list[_Check]]]:
    """By key, each with the checks that a judge made of it."""
    judged = {case.id for case in suite.judged_cases}
    cases_of = cache(lambda digest: {case["id"]: case["vars"] for case in read_body(session, digest)["cases"]})
    found: dict[str, tuple[Example, list[_Check]]] = {}
    for digest, case, transcript, checks in session.connection.execute(_replies(check_name(suite.prompt))):
        if case not in judged or transcript["finish_reason"] == MAX_TURNS:
            continue
        details = {name: transcript[name] for name in _SEEN_BY_A_JUDGE if transcript.get(name) not in (None, False)}
        made = list(_by_a_judge(checks or ()))
        stratum = None if not made else JUDGE_PASSED if all(each["passed"] for each in made) else JUDGE_FAILED
        example = Example(case, cases_of(digest)[case], transcript["output"] or "", details, stratum)
        if example.key not in found or not found[example.key][1]:
            found[example.key] = example, made
    return found


def _replies(name: str) -> Any:
    of_attempt = (grades.c.run_id == attempts.c.run_id) & (grades.c.attempt == attempts.c.number)
    by_a_judge = grades.c.passed.is_not(None) & grades.c.source.not_in([CODE, CODE_ONLY])
    source = trials.join(runs, runs.c.trial_id == trials.c.id).join(attempts, attempts.c.run_id == runs.c.id)
    query = sa.select(runs.c.suite_digest, *attempts.c["case_id", "transcript"], grades.c.checks)
    query = query.select_from(source.outerjoin(grades, of_attempt & by_a_judge))
    query = query.where(trials.c.name == name, attempts.c.outcome == Result.ANSWERED.value)
    return query.order_by(runs.c.id.desc(), attempts.c.number, grades.c.id.desc()).limit(_NEWEST_REPLIES)


def _by_a_judge(checks: Iterable[_Check]) -> Iterator[_Check]:
    for check in checks:
        yield from [check] if is_judged(check["assertion"]) else _by_a_judge(check["members"] or ())


@operation(Role.REVIEWER, creates=True)
def label_outputs(session: Session, name: str, labels: Sequence[tuple[Example, bool | None]]) -> None:
    """A later label of the same example replaces an earlier one, and None withdraws it."""
    rows = [{"name": check_name(name), "example": example.body(), "passed": passed} for example, passed in labels]
    if rows:
        session.connection.execute(output_labels.insert(), [row | session.signature for row in rows])


@operation(Role.EDITOR)
def read_output_labels(session: Session, name: str) -> list[Label]:
    """The last of each example."""
    query = output_labels.select().where(output_labels.c.name == check_name(name)).order_by(output_labels.c.id)
    labels = (Label(Example(**row.example), row.passed, row.actor, row.at) for row in session.connection.execute(query))
    return list({label.example.key: label for label in labels}.values())
