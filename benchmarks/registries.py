"""Databases for the benchmarks, and a quick way to give one a long history."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg

from promptward.content.draft import Draft
from promptward.content.names import Kind
from promptward.registry import Registry
from promptward.store.labels import move
from promptward.store.operation import Role, Session, operation
from promptward.store.versions import add_version, resolve_draft


@contextmanager
def database_in(folder: Path, postgres: str | None) -> Iterator[str]:
    if not postgres:
        yield f"sqlite:///{folder}/registry.db"
        return
    with psycopg.connect(postgres, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {(name := f'scale_{uuid.uuid4().hex}')}")
        try:
            yield f"{postgres.rpartition('/')[0]}/{name}"
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


def add_versions(registry: Registry, total: int) -> None:
    """Half are of the prompt `long`, whose label `staging` has moved for every tenth. The rest have one each."""
    registry.call(_add_versions, total // 2)


@operation(Role.EDITOR, creates=True)
def _add_versions(session: Session, half: int) -> None:
    for number in range(1, half + 1):
        for name in ("long", f"other{number}"):
            draft = Draft(Kind.PROMPT, name, {"template": f"Edition {number}"})
            add_version(session, resolve_draft.run(session, draft), "")
        if number % 10 == 0:
            move(session, "long", "staging", "set", number, "")
