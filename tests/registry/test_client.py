import asyncio
import os
import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from promptward import AsyncClient, Client, InvalidInput, NotFound, Unavailable
from promptward.client.snapshot import snapshot_of
from promptward.registry import Registry

A_SECOND = 1.0

pytestmark = pytest.mark.on_a_database


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PROMPTS_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def staged(project):
    project.push("a"), project.push("b")
    project.run("label", "support", "staging", "v1")
    return project


def version(client):
    return client.get("support", label="staging").version


def test_a_version_is_not_served_from_the_labels_copy(staged):
    client = Client()
    assert [version(client), client.get("support", version=2).version, version(client)] == [1, 2, 1]
    assert client.get("support", version="v2") is client.get("support", version=2)
    with pytest.raises(InvalidInput, match="not both"):
        client.get("support", label="staging", version=1)
    with pytest.raises(NotFound, match="no production version"):
        client.get("support")


def test_a_long_lived_client_follows_a_label_and_drops_a_removed_one(staged):
    client = Client()
    assert version(client) == 1
    staged.run("label", "support", "staging", "v2")
    time.sleep(A_SECOND)
    assert version(client) == 2
    staged.run("label", "support", "staging", "--remove")
    time.sleep(A_SECOND)
    with pytest.raises(NotFound):
        version(client)


def test_an_outage_evicts_nothing_and_the_client_recovers(staged, caplog):
    client = Client()
    assert version(client) == 1
    staged.run("label", "support", "staging", "v2")
    staged.sql("ALTER TABLE label_events RENAME TO unreachable")
    time.sleep(A_SECOND)
    assert version(client) == 1
    assert "Serving support v1 from memory" in caplog.text
    with pytest.raises(Unavailable):
        version(Client(cache_dir=None))
    staged.sql("ALTER TABLE unreachable RENAME TO label_events")
    time.sleep(A_SECOND)
    assert version(client) == 2


def test_a_vanished_file_is_an_outage(sqlite):
    sqlite.push()
    sqlite.run("label", "support", "staging", "v1")
    client = Client()
    assert version(client) == 1
    (sqlite.root / ".prompts").rename(sqlite.root / "elsewhere")
    time.sleep(A_SECOND)
    assert version(client) == 1
    assert not (sqlite.root / ".prompts").exists()


def test_a_hanging_database_does_not_hang_the_application(postgres):
    postgres.push()
    postgres.run("label", "support", "staging", "v1")
    client = Client()
    assert version(client) == 1
    with ThreadPoolExecutor(1) as application, postgres.database() as connection:
        connection.exec_driver_sql("LOCK TABLE label_events")
        time.sleep(A_SECOND)
        assert application.submit(version, client).result(timeout=20) == 1


def test_a_cold_start_without_postgresql_reads_the_disk_which_holds_no_password(postgres):
    postgres.push()
    postgres.run("label", "support", "staging", "v1")
    url = f"{postgres.url}?sslpassword=hunter2"
    assert version(Client(url)) == 1
    postgres.sql("ALTER TABLE label_events RENAME TO unreachable")
    assert version(Client(postgres.url)) == 1
    [file] = (postgres.root / "cache").iterdir()
    assert "hunter2" not in file.read_text()
    with pytest.raises(Unavailable):
        version(Client(f"{postgres.url}?options=-cwork_mem%3D8MB"))


def test_a_deleted_sqlite_registry_lives_on_only_in_a_snapshot(sqlite):
    sqlite.push()
    sqlite.run("label", "support", "staging", "v1")
    assert version(Client()) == 1
    sqlite.write("snapshot.json", snapshot_of(Registry(), ["staging"]))
    (sqlite.root / ".prompts").rename(sqlite.root / "elsewhere")
    assert version(Client(snapshot="snapshot.json")) == 1
    with pytest.raises(NotFound, match="no registry"):
        version(Client())


def test_a_snapshot_holds_production_by_default_with_every_part_of_a_prompt(sqlite, model):
    sqlite.approve()
    sqlite.write("tools/look.yaml", {"description": "é", "parameters": {"type": "object"}, "strict": False})
    sqlite.release(tools=["look"], response_format={"type": "json_object"}, params={"top_p": 1.0, "seed": 1})
    sqlite.push(name="unreleased")
    sqlite.write("snapshot.json", snapshot_of(Registry(), []))
    client = Client("sqlite:///absent.db", snapshot="snapshot.json")
    assert client.get("support") == client.get("support", version=1) == Client().get("support")
    with pytest.raises(NotFound, match="No prompt has the label 'stagin'"):
        snapshot_of(Registry(), ["production", "stagin"])


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [("fail a", "fail b", "does not match its digest"), ("{", "", "format"), ("snapshot-1", "snapshot-9", "format")],
)
def test_a_damaged_snapshot_is_refused_at_once(sqlite, old, new, why):
    sqlite.push("a")
    sqlite.run("label", "support", "staging", "v1")
    sqlite.write("snapshot.json", snapshot_of(Registry(), ["staging"]).replace(old, new))
    with pytest.raises(InvalidInput, match=why):
        Client(snapshot="snapshot.json")
    with pytest.raises(InvalidInput, match="No such file"):
        Client(snapshot="absent.json")


def test_threads_share_a_client_while_the_label_moves(staged):
    client, done = Client(), threading.Event()

    def read():
        seen = set()
        while not done.wait(0.001):
            seen.add(client.get("support", label="staging").render(q="x").messages[0]["content"])
        return seen

    with ThreadPoolExecutor(8) as pool:
        readers = [pool.submit(read) for _ in range(8)]
        time.sleep(0.3)
        Registry().set_label("support", "staging", 2)
        time.sleep(A_SECOND + 0.5)
        done.set()
    assert set().union(*(reader.result() for reader in readers)) == {"fail a", "fail b"}


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_and_its_parent_both_keep_following(staged):
    client = Client()
    assert version(client) == 1
    staged.run("label", "support", "staging", "v2")
    time.sleep(A_SECOND)
    if not (child := os.fork()):
        try:
            os._exit(version(client))
        finally:
            os._exit(99)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 2
    assert version(client) == 2


def test_the_async_client(staged):
    async def fetch():
        async with AsyncClient() as client:
            return await asyncio.gather(*(client.get("support", label="staging") for _ in range(5)))

    prompts = asyncio.run(fetch())
    assert {prompt.version for prompt in prompts} == {1}
    assert pickle.loads(pickle.dumps(prompts[0])) == prompts[0]


def test_the_client_imports_nothing_heavy(sqlite):
    sqlite.push()
    script = """
import sys, promptward
def loaded(): return {"sqlalchemy", "pydantic", "alembic", "jinja2", "httpx", "promptward_evals"} & set(sys.modules)
client = promptward.Client()
print(loaded())
client.get("support", version=1).render(q="")
print(loaded())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n{'sqlalchemy'}\n"
