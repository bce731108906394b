"""Connections, transactions and schema upgrades, alike on SQLite and PostgreSQL."""

import json
import os
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

import promptward_migrations as migrations
from promptward.errors import InvalidInput, NoRegistry, Unavailable
from promptward.project import STATE_FOLDER, state_folder

_LOCK_SECONDS = 60
# Without these, a server that stops answering would be waited for indefinitely.
_NETWORK_LIMITS = {
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
}
# Deleted inputs and outputs are overwritten, and not just marked as free.
_PRAGMAS = "PRAGMA foreign_keys=ON; PRAGMA secure_delete=ON"
# 32 MB each. One batch of observations with random ids would overflow the default cache, and force a checkpoint.
_PRAGMAS += "; PRAGMA cache_size=-32000; PRAGMA wal_autocheckpoint=8000"
_WRITE_LOCK = int.from_bytes(b"promptwd")


class Database:
    """Writers take turns under one lock, so that each decides on the state that it then changes."""

    def __init__(self, url: str) -> None:
        parsed = _parse(url)
        self._file = Path(parsed.database or "").expanduser().absolute() if parsed.drivername == "sqlite" else None
        options: dict[str, Any] = {"json_serializer": json.JSONEncoder(separators=(",", ":"), default=vars).encode}
        if self._file:
            self.location = str(self._file)
            parsed = parsed.set(database=self.location)
            options["connect_args"] = {"timeout": _LOCK_SECONDS, "isolation_level": None}
        else:
            # The query string can hold a password too.
            shown = sa.URL.create("postgresql", parsed.username, None, parsed.host, parsed.port, parsed.database)
            self.location = shown.render_as_string()
            parsed = parsed.set(query={**_NETWORK_LIMITS, **parsed.query})
            # Each statement must see what was committed while the write lock was awaited.
            options |= {"pool_pre_ping": True, "isolation_level": "READ COMMITTED"}
        self._engine = sa.create_engine(parsed, hide_parameters=True, **options)
        if self._file:
            sa.event.listen(self._engine, "connect", lambda connection, _: connection.executescript(_PRAGMAS))
        self._current = False
        self._process = os.getpid()
        self._finalizer = weakref.finalize(self, _dispose, self._engine, self._process)

    def close(self) -> None:
        _dispose(self._engine, self._process)

    @contextmanager
    def transaction(
        self, *, write: bool = False, create: bool = False, snapshot: bool = False
    ) -> Iterator[sa.Connection]:
        """Every statement of a `snapshot` sees the same moment, while writers go on."""
        if self._process != os.getpid():
            self.close()
            self._process = os.getpid()
        try:
            if self._file and not self._file.exists():
                self._prepare_folder(self._file, create)
            if not self._current:
                self._bring_up_to_date(create)
            with self._engine.connect() as connection, connection.begin():
                self._begin(connection, write)
                if snapshot and not self._file:
                    connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
                if write or snapshot:
                    # A newer release may have migrated the database since this process started.
                    self._check_known(_revision(connection))
                yield connection
        except (sa.exc.DataError, OverflowError, UnicodeEncodeError) as error:
            raise InvalidInput("A number is out of range, or a name holds bytes that are not text.") from error
        except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            reason = " ".join(str(getattr(error, "orig", error)).partition("\n")[0].split())
            raise Unavailable(f"The registry at {self.location} cannot be used: {reason}") from error

    def _begin(self, connection: sa.Connection, write: bool) -> None:
        if self._file:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
        elif write:
            connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{_LOCK_SECONDS}s'")
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})")

    def _absent(self) -> NoRegistry:
        return NoRegistry(f"There is no registry at {self.location} yet. `prompts push FILE` creates it.")

    def _prepare_folder(self, file: Path, create: bool) -> None:
        self.close()
        self._current = False
        if not create:
            raise self._absent()
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            if file.parent.name == STATE_FOLDER:
                state_folder(file.parent.parent)
        except OSError as error:
            raise Unavailable(f"The registry at {self.location} cannot be created: {error.strerror}") from error

    def _bring_up_to_date(self, create: bool) -> None:
        with self._engine.connect() as connection:
            revision = _revision(connection) if sa.inspect(connection).has_table(migrations.VERSION_TABLE) else None
            if revision is None and not create:
                raise self._absent()
            self._check_known(revision)
            if revision != migrations.REVISIONS[-1]:
                if self._file:
                    _switch_to_wal(connection)
                # Alembic reads the revision again under the lock, so only the first of several processes migrates.
                self._begin(connection, write=True)
                migrations.upgrade(connection)
                connection.commit()
        self._current = True

    def _check_known(self, revision: str | None) -> None:
        if revision is not None and revision not in migrations.REVISIONS:
            raise InvalidInput(
                f"The registry at {self.location} was written by a newer release (schema {revision}). "
                "Upgrade promptward. Nothing was changed."
            )


def _dispose(engine: sa.Engine, owner: int) -> None:
    """A forked child drops the connections it inherited without closing them, because its parent still uses them."""
    engine.dispose(close=owner == os.getpid())


def _revision(connection: sa.Connection) -> str | None:
    return connection.exec_driver_sql(f"SELECT version_num FROM {migrations.VERSION_TABLE}").scalar()


def _switch_to_wal(connection: sa.Connection) -> None:
    """This is the one statement for which SQLite does not wait on a lock by itself."""
    deadline = time.monotonic() + _LOCK_SECONDS
    while True:
        try:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            return
        except sa.exc.OperationalError as error:
            if "locked" not in str(error.orig) or time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def _parse(url: str) -> sa.URL:
    try:
        parsed = sa.make_url(url)
    except sa.exc.ArgumentError, ValueError:
        parsed = sa.URL.create("")
    backend = parsed.drivername.partition("+")[0]
    if backend in ("postgresql", "postgres") and "@" not in (parsed.host or ""):
        return parsed.set(drivername="postgresql+psycopg")
    if backend == "sqlite" and not parsed.host and parsed.database not in (None, "", ":memory:"):
        return parsed.set(drivername="sqlite")
    # The URL is not repeated, because a malformed one may show its password.
    raise InvalidInput(
        "The registry's URL should be sqlite:///path/to/file.db, https://host "
        "or postgresql://user:password@host/database (with any @ in the password written as %40). "
        "Check PROMPTS_URL and prompts.yaml."
    )
