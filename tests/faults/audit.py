"""What must hold of a registry after any fault."""

import sqlite3
from contextlib import closing

from promptward.registry import Registry


def check_moves(registry):
    """Each forward move of a protected label has its verdict, and each passing verdict its move."""
    runs = registry.list_runs(limit=10_000, kind="promote")
    passed, used = {run.id: run for run in runs if run.outcome == "passed"}, set()
    for listing in registry.list_names():
        live = {}
        for event in registry.history(listing.name):
            before, live[event.label] = live.get(event.label), event.to_version
            assert event.from_version == before
            if event.action in ("promote", "canary"):
                run = passed[event.run_id]
                compared = [*filter(None, [before]), event.canary_version or event.to_version]
                assert [each.version for each in run.subjects] == compared
                assert (run.name, run.terms.label) == (event.name, event.label)
                used.add(run.id)
            elif event.label == "production":
                assert event.action in ("rollback", "abort") or (event.action, before) == ("import", None)
    assert used == passed.keys()


def audit(url):
    """Also that each passing verdict has all its samples, and that the file is sound."""
    with Registry(url) as registry:
        check_moves(registry)
        for run in registry.list_runs(limit=10_000):
            if run.outcome == "passed":
                assert {sample.status for sample in registry.read_samples(run.id)} - {"failed"} == {"passed"}
        if url.startswith("sqlite"):
            with closing(sqlite3.connect(registry.location)) as file:
                assert file.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
                assert file.execute("PRAGMA foreign_key_check").fetchall() == []
