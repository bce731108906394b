"""Triggers that tell webhooks of new rows."""

from alembic import op


def announce_inserts(table: str, key: str, kind: str, *conditions: str) -> None:
    """A trigger puts the announcement in the row's own transaction, so none is lost, early or out of order."""
    wanted = " AND ".join(("EXISTS (SELECT 1 FROM webhook_queues)", *conditions))
    insert = f"INSERT INTO announcements (kind, subject_id, at) SELECT '{kind}', NEW.{key}, NEW.at WHERE {wanted}"
    trigger = f"CREATE TRIGGER {table}_announced AFTER INSERT ON {table} FOR EACH ROW"
    if op.get_bind().dialect.name == "postgresql":
        function = f"promptward_announce_{table}()"
        op.execute(
            f"CREATE OR REPLACE FUNCTION {function} RETURNS trigger LANGUAGE plpgsql AS "
            f"$$ BEGIN {insert}; RETURN NULL; END $$"
        )
        op.execute(f"{trigger} EXECUTE FUNCTION {function}")
    else:
        op.execute(f"{trigger} BEGIN {insert}; END")
