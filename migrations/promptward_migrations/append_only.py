"""Triggers that refuse any change to a stored row, whoever asks and however."""

from alembic import op

_MESSAGE = "promptward tables are append-only"


def make_append_only(table: str, *unique_keys: str, skip_duplicates: bool = False) -> None:
    """Each unique key is a condition that finds the stored row with the same key as NEW."""
    if op.get_bind().dialect.name == "postgresql":
        op.execute(
            "CREATE OR REPLACE FUNCTION promptward_refuse_change() RETURNS trigger LANGUAGE plpgsql AS "
            f"$$ BEGIN RAISE EXCEPTION '{_MESSAGE}' USING ERRCODE = 'integrity_constraint_violation'; END $$"
        )
        op.execute(
            f"CREATE TRIGGER {table}_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON {table} "
            "FOR EACH STATEMENT EXECUTE FUNCTION promptward_refuse_change()"
        )
        return
    abort = f"RAISE(ABORT, '{_MESSAGE}')"
    for verb in ("update", "delete"):
        op.execute(f"CREATE TRIGGER {table}_no_{verb} BEFORE {verb} ON {table} BEGIN SELECT {abort}; END")
    # SQLite's REPLACE deletes the old row without firing delete triggers, so the insert itself is stopped.
    clash = " OR ".join(f"EXISTS (SELECT 1 FROM {table} WHERE {key})" for key in ("rowid = NEW.rowid", *unique_keys))
    action = "RAISE(IGNORE)" if skip_duplicates else abort
    op.execute(f"CREATE TRIGGER {table}_no_replace BEFORE INSERT ON {table} WHEN {clash} BEGIN SELECT {action}; END")


def same(*columns: str) -> str:
    return " AND ".join(f'"{column}" = NEW."{column}"' for column in columns)
