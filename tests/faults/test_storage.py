"""A full disk and a locked database."""

import gc
import itertools
import os
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psycopg
import pytest

from promptward.store import database
from promptward_cli.main import run
from promptward_evals.running import writer
from tests.fake_model import follows_instructions
from tests.faults.audit import audit

pytestmark = [pytest.mark.slow, pytest.mark.on_a_database]

_DISK = "TEST_SMALL_DISK"


def again_with_a_small_disk(folder):
    """Runs this test once more, in a mount namespace in which the folder holds 8 MB."""
    folder.mkdir()
    mounted = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=8m tmpfs "$0" && exec "$@"', folder]
    if subprocess.run(["env", *mounted, "true"], capture_output=True).returncode:
        pytest.skip("needs `unshare -rm`, to mount a small disk")
    itself = os.environ["PYTEST_CURRENT_TEST"].rpartition(" ")[0]
    command = [*mounted, sys.executable, "-m", "pytest", "-qm", "slow", "-p", "no:cacheprovider", itself]
    command.append(f"--basetemp={folder}-work")
    inside = {"cwd": Path(__file__).parents[2], "env": os.environ | {_DISK: str(folder)}}
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **inside)
    assert (done.returncode, "1 passed" in done.stdout) == (0, True), done.stdout + done.stderr


def fill(disk, but):
    with (disk / "ballast").open("wb", buffering=0) as ballast:
        with suppress(OSError):
            while True:
                ballast.write(bytes(2**16))
        ballast.truncate(max(ballast.tell() - but, 0))


def test_a_full_disk(sqlite, model, monkeypatch):
    if _DISK not in os.environ:
        return again_with_a_small_disk(sqlite.root / "disk")
    disk = Path(os.environ[_DISK])
    monkeypatch.setenv("PROMPTS_URL", url := f"sqlite:///{disk}/registry.db")
    monkeypatch.setattr(writer, "_RETRY_SECONDS", 0)
    fill(disk, 40_000)
    sqlite.run("push", sqlite.prompt(), code=3)
    (disk / "ballast").unlink()
    sqlite.approve(), sqlite.release("c0 c1 c2 c3")
    codes = set()
    # Each amount of room ends at another write, from opening the file to moving the label.
    for room in itertools.count(0, 24_000):
        version = sqlite.push(f"room{room}")
        fill(disk, room)
        codes.add(code := run(["promote", "support", version]))
        (disk / "ballast").unlink()
        audit(url)
        assert (code, sqlite.live()) in [(3, 1), (0, int(version[1:]))]
        if code == 0:
            break
    assert codes == {0, 3}

    sqlite.run("export", disk / "all.jsonl")
    export = (disk / "all.jsonl").read_bytes()
    fill(disk, 100_000)
    sqlite.run("push", sqlite.write("large.yaml", {"template": "long " * 100_000}), code=3)
    # The push's connection, which its error holds, would otherwise free its log at some later moment.
    gc.collect()
    fill(disk, 40_000)
    assert "No space" in sqlite.run("export", disk / "all.jsonl", code=2).err
    assert (disk / "all.jsonl").read_bytes() == export
    (disk / "ballast").unlink()
    assert sqlite.run("export").out.encode() == export
    sqlite.run("promote", "support", "v2", "--label", "staging")
    return audit(url)


@contextmanager
def other_writer(url):
    """Yields a function with which it takes the write lock, and keeps it."""
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"), timeout=60, check_same_thread=False)) as other:
            yield lambda: other.execute("BEGIN EXCLUSIVE")
    else:
        with psycopg.connect(url) as other:
            yield lambda: other.execute(f"SELECT pg_advisory_xact_lock({database._WRITE_LOCK})")


def test_a_locked_database(project, model, monkeypatch):
    project.approve(), project.release("c0 c1 c2 c3"), project.release("c0 c1"), project.push()
    history, turns = project.json("history", "support"), itertools.count()
    with monkeypatch.context() as impatient, other_writer(project.url) as lock:
        impatient.setattr(database, "_LOCK_SECONDS", 0.2), impatient.setattr(writer, "_RETRY_SECONDS", 0.5)
        model.answer = lambda call: (next(turns) == 5 and lock(), follows_instructions(call))[1]
        assert "were not stored" in project.run("promote", "support", "v3", code=3).err
        for command in ("rollback support", "label support staging v1", f"push {project.prompt('new')}"):
            assert "lock" in project.run(*command.split(), code=3).err
        assert (project.live(), project.json("history", "support")) == (2, history)
        assert "sha256" in project.run("export").out
    project.run("promote", "support", "v3")
    assert (project.live(), project.push("other")) == (3, "v4")
    audit(project.url)
