"""Promotions and try-outs that a worker runs. Whoever asked can leave and come back: all that happens is an event."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa

from promptward.content.draft import Content, Draft
from promptward.content.names import PRODUCTION, Kind
from promptward.errors import InvalidInput, NotFound
from promptward.results.runs import RunLimits, Terms
from promptward.store.evaluations import finish_eval
from promptward.store.labels import last_event
from promptward.store.operation import Role, RoleName, Session, operation
from promptward.store.promotions import check_terms, finish_promotion, read_matchup
from promptward.store.runs import read_run
from promptward.store.suites import current_approval, read_suite
from promptward.store.tables import gate_requests, request_events, workers
from promptward.store.versions import resolve_draft

EventKind = Literal["note", "progress", "finished", "failed", "cancelled"]
ENDINGS = ("finished", "failed", "cancelled")

_IS_OPEN = ~sa.exists().where(request_events.c.request_id == gate_requests.c.id, request_events.c.kind.in_(ENDINGS))


@dataclass(frozen=True)
class Tryout:
    """An eval of a draft beside the `live` version. It runs the cases of an approved `suite`, or else just `values`."""

    draft: Content
    live: int | None
    suite: int | None
    values: dict[str, Any] | None


@dataclass(frozen=True)
class GateRequest:
    """A `tryout` moves nothing, and its version is 0."""

    id: int
    name: str
    version: int
    terms: Terms
    options: RunLimits
    role: RoleName
    actor: str
    at: datetime
    tryout: Tryout | None = None


@dataclass(frozen=True)
class RequestEvent:
    """`details` has a note's `message`; the `title`, `done` and `total` of progress; a finished `run`; or an error."""

    id: int
    kind: EventKind
    details: dict[str, Any]
    actor: str
    at: datetime


@dataclass(frozen=True)
class RequestState:
    """`pulse` keeps changing while any worker is alive."""

    request: GateRequest
    pulse: int
    events: list[RequestEvent] = field(default_factory=list)


def _requests(session: Session, *conditions: sa.ColumnElement[bool]) -> list[GateRequest]:
    rows = session.connection.execute(gate_requests.select().where(*conditions).order_by(gate_requests.c.id))
    return [
        GateRequest(
            id_, name, version, Terms(**terms), RunLimits(**options), role, actor, at, tryout and _tryout(tryout)
        )
        for id_, name, version, terms, options, role, actor, at, tryout in rows
    ]


def _tryout(stored: dict[str, Any]) -> Tryout:
    return Tryout(Content(**stored["draft"]), stored["live"], stored["suite"], stored["values"])


def _add(session: Session, **values: Any) -> GateRequest:
    insert, values = gate_requests.insert().returning(gate_requests.c.id), values | {"role": session.actor.role.word}
    return _requests(session, gate_requests.c.id == session.connection.scalar(insert, values | session.signature))[0]


@operation(Role.EDITOR, writes=True)
def request_promotion(
    session: Session,
    name: str,
    version: int,
    label: str = PRODUCTION,
    accept: Sequence[str] = (),
    reason: str = "",
    options: RunLimits | None = None,
    canary: float | None = None,
) -> GateRequest | None:
    """Asks a worker to run the gate. None means that the version holds the label. The same open request is returned."""
    matchup, options = read_matchup.run(session, name, version, label), options or RunLimits()
    if matchup.baseline == matchup.candidate:
        return None
    name, terms = matchup.candidate.name, matchup.terms(options.timeout, accept, reason, canary)
    check_terms(session, matchup, terms)
    for request in _requests(session, _IS_OPEN, gate_requests.c.name == name, gate_requests.c.version == version):
        if (request.terms, request.options) == (terms, options):
            return request
        if request.terms.label == terms.label:
            raise InvalidInput(
                f"Request {request.id} for this promotion is open, on other terms. "
                f"Run `prompts follow {request.id}`, or `prompts cancel {request.id}` first."
            )
    return _add(session, name=name, version=version, terms=terms, options=options)


@operation(Role.EDITOR, writes=True)
def request_tryout(
    session: Session, draft: Draft, *, case: str | None = None, values: dict[str, Any] | None = None
) -> GateRequest:
    """Asks a worker to run a draft beside the live version: once on a `case` or on `values`, or else on every case.

    Cases are the approved suite's. `values` go to the model alone, because a suite's code and target trust their cases.
    """
    if draft.kind != Kind.PROMPT or (case is not None and values is not None):
        raise InvalidInput("Try a prompt, on a case or on values.")
    content, options, repeats = resolve_draft.run(session, draft), RunLimits(), 1
    approval = current_approval.run(session, content.name) if values is None else None
    if approval:
        suite = read_suite.run(session, content.name, approval.version)
        if case is not None and case not in suite.by_id:
            raise NotFound(f"The approved suite has no case {case[:80]!r}.")
        repeats = suite.gate.repeats if case is None else 1
    elif values is None:
        raise NotFound(f"{content.name} has no approved suite, so it can be tried only on values of your own.")
    event = last_event(session, content.name, PRODUCTION)
    live = event.to_version if event and event.to_version != content.version else None
    terms = Terms(options.timeout, repeats, None if case is None else [case])
    tryout = Tryout(
        replace(content, details=content.details | {"source": None}),
        live,
        approval.version if approval else None,
        values,
    )
    return _add(session, name=content.name, version=0, terms=terms, options=options, tryout=tryout)


@operation(Role.EDITOR)
def list_requests(session: Session) -> list[GateRequest]:
    """Those that have not ended, oldest first."""
    return _requests(session, _IS_OPEN)


@operation(Role.EDITOR)
def read_request(session: Session, request_id: int, after: int = 0) -> RequestState:
    """With its events after that one. The last is `finished`, `failed` or `cancelled`."""
    if not (0 < request_id < 2**31 and (found := _requests(session, gate_requests.c.id == request_id))):
        raise NotFound(f"There is no request {request_id}. `prompts follow` lists the open ones.")
    query = sa.select(*request_events.c["id", "kind", "details", "actor", "at"]).order_by(request_events.c.id)
    query = query.where(request_events.c.request_id == request_id, request_events.c.id > min(max(after, 0), 2**31 - 1))
    pulse = session.connection.scalar(sa.select(sa.func.sum(workers.c.beats))) or 0
    return RequestState(found[0], pulse, [RequestEvent(*row) for row in session.connection.execute(query)])


@operation(Role.EDITOR, writes=True)
def cancel_request(session: Session, request_id: int) -> bool:
    """Its samples are kept, and it can no longer move the label. False means that it had ended."""
    read_request.run(session, request_id, 2**31)
    return add_request_events.run(session, request_id, [("cancelled", {})])


@operation(Role.EDITOR, writes=True, served=False)
def add_request_events(session: Session, request_id: int, events: Sequence[tuple[EventKind, dict[str, Any]]]) -> bool:
    """False means that it has ended, and takes no more."""
    if not _requests(session, _IS_OPEN, gate_requests.c.id == request_id):
        return False
    for kind, details in events:
        values = {"request_id": request_id, "kind": kind, "details": details}
        session.connection.execute(request_events.insert(), values | session.signature)
    return True


@operation(Role.EDITOR, writes=True, served=False)
def finish_request(session: Session, request_id: int, run_id: int, stopped: str | None) -> None:
    """In one transaction with the verdict, so that a request that was cancelled, or run twice, moves nothing more."""
    if add_request_events.run(session, request_id, [("finished", {"run": run_id})]):
        (finish_promotion if read_run.run(session, run_id).is_a_gate else finish_eval).run(session, run_id, stopped)
