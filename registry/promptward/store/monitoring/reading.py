"""Single observations."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from promptward.content.names import Kind, check_name, check_note, optional_version
from promptward.errors import NotFound
from promptward.store.operation import Role, Session, operation
from promptward.store.tables import observation_contents, observations
from promptward.store.versions import latest_number

MOST = 10_000
# As the index has it, or neither database would use that.
_IS_POOR = sa.text("(lowest < 1 OR error IS NOT NULL)")


@dataclass(frozen=True)
class Observed:
    """The fields from `inputs` on are None unless the application sent them, and again after `kept_until`.

    `findings` has the reason of each online check that found fault with the output.
    """

    id: str
    prompt: str
    version: int
    at: datetime
    label: str | None
    model: str | None
    finish_reason: str | None
    error: str | None
    trace_id: str | None
    latency_ms: float | None
    first_token_ms: float | None
    cost: float | None
    input_tokens: int | None
    output_tokens: int | None
    tags: list[str]
    scores: dict[str, float]
    inputs: dict[str, Any] | None = None
    output: str | None = None
    tool_calls: list[dict[str, Any]] | None = None
    context: list[str] | None = None
    findings: dict[str, str] | None = None
    kept_until: datetime | None = None


def select_observed(session: Session) -> sa.Select[Any]:
    """Content that is past its time is gone, whether or not it has been deleted yet."""
    kept = (observation_contents.c.key == observations.c.key) & (observation_contents.c.expires > session.now)
    query = sa.select(observations, *observation_contents.c["content", "findings", "expires"])
    return query.outerjoin(observation_contents, kept)


def observed_in(row: sa.RowMapping) -> Observed:
    same = {name: row[name] for name in Observed.__dataclass_fields__ if name in row}
    own = {"id": row["key"], "prompt": row["name"], "tags": row["tags"] or [], "scores": row["scores"] or {}}
    return Observed(**same | own | (row["content"] or {}), kept_until=row["expires"])


@operation(Role.EDITOR)
def read_observation(session: Session, observation_id: str) -> Observed:
    query = select_observed(session).where(observations.c.key == check_note(observation_id, "id"))
    if row := session.connection.execute(query).mappings().first():
        return observed_in(row)
    raise NotFound(
        f"There is no observation {observation_id[:80]!r}. `prompts observations list NAME` shows the latest."
    )


@operation(Role.EDITOR)
def list_observations(
    session: Session,
    name: str,
    *,
    version: int | str | None = None,
    since: datetime | None = None,
    trace_id: str | None = None,
    poor: bool = False,
    teachable: bool = False,
    most: int = 20,
) -> list[Observed]:
    """Newest first. A `poor` one has an error, or a score under 1.

    A `teachable` one has its content, and was no outage: it got a reply, or the request itself was rejected.
    """
    columns = observations.c
    latest_number(session, Kind.PROMPT, name := check_name(name))
    query = select_observed(session).where(columns.name == name, *[_IS_POOR] * poor)
    if version is not None:
        query = query.where(columns.version == optional_version(version))
    if since is not None:
        query = query.where(columns.at >= since)
    if trace_id is not None:
        query = query.where(columns.trace_id == check_note(trace_id, "trace id"))
    if teachable:
        replied = columns.error.is_(None) | columns.finish_reason.is_not(None) | columns.error.like("% 400")
        query = query.where(observation_contents.c.key.is_not(None), replied)
    query = query.order_by(columns.at.desc()).limit(min(max(most, 0), MOST))
    return list(map(observed_in, session.connection.execute(query).mappings()))
