"""Deleting what is no longer to be kept. The daily figures and the alerts stay."""

from datetime import datetime

import sqlalchemy as sa

from promptward.content.names import Kind, check_name, check_note
from promptward.store.operation import Role, Session, operation
from promptward.store.tables import early_ratings, observation_contents, observations
from promptward.store.versions import latest_number

# Other writers wait meanwhile, a rollback among them.
ROWS_AT_ONCE = 20_000


def _delete_some(session: Session, table: sa.Table, *conditions: sa.ColumnElement[bool]) -> int:
    some = sa.select(table.c.key).where(*conditions).limit(ROWS_AT_ONCE)
    return session.connection.execute(table.delete().where(table.c.key.in_(some))).rowcount


@operation(Role.EDITOR, writes=True)
def forget_expired(session: Session) -> int:
    """Deletes inputs and outputs that are past their time, and ratings that waited in vain. Ask until it gives 0."""
    return sum(
        _delete_some(session, table, table.c.expires <= session.now) for table in (observation_contents, early_ratings)
    )


@operation(Role.ADMIN, writes=True)
def prune_observations(session: Session, name: str, before: datetime) -> int:
    """Deletes single observations, with their inputs and outputs. Ask until it gives 0."""
    latest_number(session, Kind.PROMPT, name := check_name(name))
    return _delete_some(session, observations, observations.c.name == name, observations.c.at < before)


@operation(Role.ADMIN, writes=True)
def forget_content(session: Session, observation_id: str) -> bool:
    """Deletes one observation's inputs and output at once. False means that it had none."""
    return bool(
        _delete_some(session, observation_contents, observation_contents.c.key == check_note(observation_id, "id"))
    )
