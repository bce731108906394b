"""A database that schema 0007 wrote must open whole after every later migration. Never regenerate its files."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from promptward.registry import Registry
from promptward.store import tables
from tests.pages.visitor import Visitor
from tests.servers import serving

DATA = Path(__file__).parents[1] / "data"


@pytest.fixture
def stored(sqlite):
    (sqlite.root / ".prompts").mkdir()
    with closing(sqlite3.connect(sqlite.root / ".prompts/registry.db")) as database:
        database.executescript((DATA / "registry-0007.sql").read_text())
    return sqlite


def is_within(then, now):
    """A later release may say more."""
    if isinstance(then, dict):
        return isinstance(now, dict) and all(key in now and is_within(part, now[key]) for key, part in then.items())
    if isinstance(then, list):
        return isinstance(now, list) and len(then) == len(now) and all(map(is_within, then, now, strict=True))
    return then == now


def test_every_command_says_what_it_said_then(stored):
    for line in (DATA / "registry-0007.jsonl").read_text().splitlines():
        command, said = json.loads(line)
        assert is_within(said, stored.json(*command.split())), command


def test_no_row_is_lost_and_work_goes_on(stored, model):
    names = [name for (name,) in stored.sql("SELECT name FROM sqlite_master WHERE type = 'table'")]
    kept = [name for name in names if name not in {each.name for each in tables.TRANSIENT}]
    before = {name: stored.sql(f"SELECT count(*) FROM {name}") for name in kept}
    assert [(0,)] not in before.values()
    stored.run("list")
    assert {name: stored.sql(f"SELECT count(*) FROM {name}") for name in kept} == before
    stored.run("rollback", "support")
    assert (stored.live(), stored.run("push", stored.prompt("new"), "--supersede").out) == (1, "support v5\n")
    stored.run("export", "all.jsonl")
    with Registry() as registry:
        token, runs = registry.create_token("later", "admin"), registry.list_runs()
    with serving(stored.url) as server, closing((admin := Visitor(server.url, token)).client):
        for path in ("/prompts/support", "/suite/support", "/monitor/support", *(f"/runs/{run.id}" for run in runs)):
            assert "support" in admin.get(path)
