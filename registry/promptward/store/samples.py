"""Storing and reading attempts and grades."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import timedelta
from typing import Any, Literal

import sqlalchemy as sa

from promptward import limits
from promptward.content.suite import Suite
from promptward.errors import InvalidInput
from promptward.gate.evidence import Phase, Slot
from promptward.results.findings import Reasons
from promptward.results.ledger import Call, Ledger
from promptward.results.reports import Failure, ProviderError
from promptward.results.runs import Run
from promptward.results.samples import CODE, CODE_ONLY, REPLIES, Attempt, Check, Grade, Result, Sample, Transcript
from promptward.store.inserts import insert_new
from promptward.store.judging import judging_of
from promptward.store.operation import Role, Session, operation
from promptward.store.runs import open_run, read_run, suite_of
from promptward.store.tables import attempts, grades, runs, verdicts

_KEYS_A_QUERY = 5_000
_SLOT = attempts.c["side", "case_id", "phase", "repeat"]
_MEASURES = attempts.c["latency_ms", "input_tokens", "output_tokens", "cost"]
_OF_ATTEMPT = (grades.c.run_id == attempts.c.run_id) & (grades.c.attempt == attempts.c.number)
GRADE_BY_CODE = grades.alias("code_only")
_WITH_BROKEN_GRADINGS = attempts.join(grades, _OF_ATTEMPT & grades.c.passed.is_(None))
IS_REPLY = attempts.c.outcome.in_([result.value for result in REPLIES])
CAN_STAND = attempts.c.outcome.not_in([Result.SURPLUS.value, Result.TURN.value])


def with_grades(run: Run, *, code_only: bool = False) -> sa.FromClause:
    """Each attempt, with the grade that stands for it under this run's judges."""
    stands = grades.c.source.in_([CODE, run.terms.judge_source])
    joined = attempts.outerjoin(grades, _OF_ATTEMPT & grades.c.passed.is_not(None) & stands)
    if not code_only:
        return joined
    own = (GRADE_BY_CODE.c.run_id == attempts.c.run_id) & (GRADE_BY_CODE.c.attempt == attempts.c.number)
    return joined.outerjoin(
        GRADE_BY_CODE, own & GRADE_BY_CODE.c.passed.is_not(None) & (GRADE_BY_CODE.c.source == CODE_ONLY)
    )


def of_trial(run: Run) -> sa.ColumnElement[bool]:
    return attempts.c.run_id.in_(sa.select(runs.c.id).where(runs.c.trial_id == run.trial))


def _query(run: Run, *columns: Any, source: sa.FromClause | None = None) -> Any:
    source = with_grades(run) if source is None else source
    return sa.select(*columns).select_from(source).where(of_trial(run)).order_by(attempts.c.run_id, attempts.c.number)


@operation(Role.EDITOR, writes=True)
def record(session: Session, run_id: int, made: Sequence[Attempt], graded: Sequence[Grade]) -> None:
    """When two runs answer one slot, the first reply stored stands. Recording a batch again changes nothing."""
    trial = (run := open_run(session, run_id)).trial
    if session.actor.origin == "uploaded":
        _check_upload(run, suite_of(session, run), made, graded)
    rows = [
        {
            "run_id": run_id,
            "number": attempt.number,
            "trial_id": trial,
            "side": attempt.slot.side,
            "case_id": attempt.slot.case,
            "phase": str(attempt.slot.phase),
            "repeat": attempt.slot.repeat,
            "outcome": attempt.result.value,
            "latency_ms": attempt.latency_ms,
            "input_tokens": attempt.input_tokens,
            "output_tokens": attempt.output_tokens,
            "cost": attempt.cost,
            "at": attempt.at,
            "transcript": attempt.transcript,
            "first_token_ms": attempt.first_token_ms,
            "request_key": attempt.request_key,
            "replayed": attempt.replayed,
            "version_used": attempt.version_used,
        }
        for attempt in made
    ]
    insert_new(session.connection, attempts, rows)
    replies = {(run_id, each.number): row for each, row in zip(made, rows, strict=True) if each.result in REPLIES}
    stored = _stored_replies(session, trial, {*replies, *((grade.run_id, grade.attempt) for grade in graded)})
    surplus = [row | {"outcome": Result.SURPLUS.value} for key, row in replies.items() if key not in stored]
    insert_new(session.connection, attempts, surplus)
    columns = ("run_id", "attempt", "source", "passed", "raised", "score", "checks", "metrics", "output")
    kept = [grade for grade in graded if (grade.run_id, grade.attempt) in stored]
    insert_new(session.connection, grades, [{key: getattr(grade, key) for key in columns} for grade in kept])


def _check_upload(run: Run, suite: Suite, made: Sequence[Attempt], graded: Sequence[Grade]) -> None:
    """Rows cannot be taken back, and one that fits nothing would make the run unreadable."""
    for slot in (each.slot for each in made):
        if not (run.subject(slot.side) and slot.case in suite.by_id and 0 <= slot.repeat < limits.REPEATS):
            raise InvalidInput(f"Run {run.id} has no sample {tuple(slot)}.")
    if any(not each.passed and all(check.passed for check in each.checks) for each in graded):
        raise InvalidInput("A grade that does not pass needs a check that says why.")


def _stored_replies(session: Session, trial: int, keys: set[tuple[int, int]]) -> set[tuple[int, int]]:
    """A key is an attempt's run and number."""
    stored = set()
    for owner in {run_id for run_id, _ in keys}:
        numbers = [number for run_id, number in keys if run_id == owner]
        # One row, for the same reason that inserts are one statement.
        query = sa.select(sa.func.aggregate_strings(sa.cast(attempts.c.number, sa.Text), " "))
        query = query.where(attempts.c.run_id == owner, attempts.c.trial_id == trial, IS_REPLY)
        found = session.connection.scalar(query.where(attempts.c.number.between(min(numbers), max(numbers))))
        stored |= {(owner, int(number)) for number in (found or "").split()}
    return stored


def ledger_of(session: Session, run: Run) -> Ledger:
    suite = suite_of(session, run)
    judged = bool(suite.judged_cases)
    columns = [attempts.c.outcome, *_MEASURES, *grades.c["passed", "raised"], *attempts.c["replayed", "version_used"]]
    columns += [GRADE_BY_CODE.c.passed] * judged
    query = _query(run, attempts.c.run_id, *_SLOT, *columns, source=with_grades(run, code_only=judged))
    calls = [Call(row[0], Slot(*row[1:5]), *row[5:]) for row in session.connection.execute(query).all()]
    return Ledger(run, suite, calls, judging_of(session, run) if judged else (0, 0))


def reasons_of(session: Session, run: Run) -> Reasons:
    by_code: dict[tuple[str, str], Failure] = {}
    by_judge: dict[tuple[str, str], Failure] = {}
    failed = _query(run, *_SLOT[:2], *grades.c["source", "checks"]).where(
        grades.c.passed.is_(False), attempts.c.phase == Phase.MAIN.value
    )
    for side, case, source, checks in session.connection.execute(failed):
        if (side, case) not in (failures := by_code if source == CODE else by_judge):
            check = next(check for check in checks if not check["passed"])
            failures[side, case] = Failure(check["assertion"], check["reason"])
    unanswered = _query(run, *_SLOT, attempts.c.transcript, source=attempts).where(~IS_REPLY, CAN_STAND)
    errors = {Slot(*row[:4]): row.transcript["error"] for row in session.connection.execute(unanswered)}
    for slot, checks in _broken_gradings(session, run).items():
        errors[slot] = "{assertion}: {reason}".format_map(checks[0])
    return Reasons(by_code, by_judge, errors)


@operation(Role.EDITOR)
def read_provider_errors(session: Session, run_id: int) -> list[ProviderError]:
    """This run's calls that got no reply, whether or not a retry made up for them. The commonest come first."""
    read_run.run(session, run_id)
    query = sa.select(*attempts.c["outcome", "transcript"]).where(attempts.c.run_id == run_id, ~IS_REPLY, CAN_STAND)
    counts = Counter((outcome, transcript["error"]) for outcome, transcript in session.connection.execute(query))
    return [ProviderError(*error, calls) for error, calls in counts.most_common()]


def _broken_gradings(session: Session, run: Run) -> dict[Slot, list[dict[str, Any]]]:
    query = _query(run, *_SLOT, grades.c.checks, source=_WITH_BROKEN_GRADINGS)
    rows = session.connection.execute(query.order_by(grades.c.id))
    return {Slot(*row[:4]): row.checks for row in rows}


def metrics_by_side(session: Session, run: Run) -> dict[str, dict[str, float]]:
    """The mean of each named metric."""
    scores: defaultdict[str, defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    query = _query(run, attempts.c.side, grades.c.metrics).where(grades.c.metrics.is_not(None))
    for side, metrics in session.connection.execute(query):
        for name, score in metrics.items():
            scores[side][name].append(score)
    return {
        side: {name: sum(each) / len(each) for name, each in sorted(named.items())} for side, named in scores.items()
    }


def _attempt(row: sa.Row[Any]) -> Attempt:
    slot = Slot(row.side, row.case_id, row.phase, row.repeat)
    measures = row.latency_ms, row.input_tokens, row.output_tokens, row.cost
    rest = Transcript(**row.transcript), row.first_token_ms, row.request_key, row.replayed
    return Attempt(row.run_id, row.number, slot, Result(row.outcome), *measures, row.at, *rest, row.version_used)


@operation(Role.EDITOR)
def ungraded_replies(session: Session, run_id: int) -> list[tuple[Attempt, list[Check] | None]]:
    """Replies that were paid for and need only a grade, each with the checks that code has already made."""
    run = read_run.run(session, run_id)
    query = _query(run, attempts, GRADE_BY_CODE.c.checks, source=with_grades(run, code_only=True))
    rows = session.connection.execute(query.where(IS_REPLY, grades.c.passed.is_(None)))
    return [(_attempt(row), row.checks and list(map(Check.from_stored, row.checks))) for row in rows]


@operation(Role.EDITOR)
def replayable_replies(session: Session, keys: Sequence[str], seconds: float) -> dict[str, Attempt]:
    """The newest answer to each request that has one, no older than `seconds`."""
    query = sa.select(attempts).where(attempts.c.at > session.now - timedelta(seconds=seconds))
    query = query.where(attempts.c.request_key.in_(sa.bindparam("keys", expanding=True))).order_by(attempts.c.at)
    batches = (keys[start : start + _KEYS_A_QUERY] for start in range(0, len(keys), _KEYS_A_QUERY))
    rows = (row for batch in batches for row in session.connection.execute(query, {"keys": batch}))
    return {row.request_key: _attempt(row) for row in rows}


def seen_by(run: Run) -> sa.ColumnElement[bool]:
    """Its own attempts and those of earlier runs, and what concurrent runs made before its verdict."""
    ended = sa.select(verdicts.c.at).where(verdicts.c.run_id == run.id).scalar_subquery()
    return (attempts.c.run_id <= run.id) | (attempts.c.at <= ended)


@operation(Role.EDITOR)
def read_samples(session: Session, run_id: int, case: str | None = None) -> list[Sample]:
    run = read_run.run(session, run_id)
    columns = *grades.c["passed", "score", "checks", "metrics", "output"], GRADE_BY_CODE.c.passed.label("code_passed")
    query = _query(run, attempts, *columns, source=with_grades(run, code_only=True))
    query = query.where(CAN_STAND, seen_by(run))
    if case is not None:
        if case not in suite_of(session, run).by_id:
            raise InvalidInput(f"Run {run_id} has no case {case!r}.")
        query = query.where(attempts.c.case_id == case)
    broken = _broken_gradings(session, run)
    tries: Counter[Slot] = Counter()
    standing: dict[Slot, tuple[Attempt, sa.Row[Any]]] = {}
    for row in session.connection.execute(query):
        attempt = _attempt(row)
        tries[attempt.slot] += 1
        if attempt.slot not in standing or standing[attempt.slot][0].result not in REPLIES:
            standing[attempt.slot] = attempt, row
    status: dict[bool | None, Literal["passed", "failed", "missing"]] = {
        True: "passed",
        False: "failed",
        None: "missing",
    }
    samples = []
    for slot, (attempt, row) in sorted(standing.items(), key=lambda item: (item[0].case, *item[0])):
        grade = status[row.passed], row.score, list(map(Check.from_stored, row.checks or broken.get(slot, ())))
        samples.append(Sample(*slot, *grade, tries[slot], attempt, row.metrics, row.output, row.code_passed))
    return samples
