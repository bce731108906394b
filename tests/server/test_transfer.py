"""A whole registry, moved between databases and servers."""

import hashlib
import json
import socket
import subprocess
import sys
import tracemalloc
from contextlib import closing
from io import BytesIO
from pathlib import Path

import pytest

from promptward.errors import Forbidden, Unauthenticated, Unavailable
from promptward.registry import Actor, Registry, Role
from promptward.store import transfer
from promptward.store.export_format import TABLES
from tests.full_registry import fill_every_table
from tests.project import wait_until

pytestmark = pytest.mark.on_a_database

AWKWARD = "nul \0, half \ud83d, whole \U0001f600, line \u2028"


@pytest.fixture
def use(sqlite, monkeypatch):
    """Points the project at a URL, or at a SQLite file with that name."""

    def point_at(where):
        sqlite.url = where if "://" in where else f"sqlite:///{sqlite.root}/{where}.db"
        monkeypatch.setenv("PROMPTS_URL", sqlite.url)

    return point_at


def exported(project):
    return project.run("export").out


def sealed(lines):
    """With a checksum that fits, as if promptward had written it."""
    text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
    return text + f'{{"sha256":"{hashlib.sha256(text.encode()).hexdigest()}"}}\n'


def parsed(export):
    return [json.loads(line) for line in export.splitlines()[:-1]]


def first_row(lines, table):
    return next(at for at, line in enumerate(lines) if isinstance(line, dict) and line.get("table") == table) + 1


def test_every_table_survives_from_sqlite_to_postgresql_and_back(postgres, model, use):
    server_url = postgres.url
    use("first")
    fill_every_table(postgres, model)
    schema = {"type": "object", "properties": {"z": {"type": "string"}, "a": {"type": "number", "maximum": 1.0}}}
    postgres.write("tools/look.yaml", {"description": "Looks", "parameters": schema})
    postgres.push(tools=["look"])
    for label in ("a-b", "ab", "é", "a_c"):
        postgres.run("protect", label)
    model.answer = lambda call: AWKWARD
    run = postgres.json("eval", "support", "v4", "--suite", postgres.suite(file="plain.yaml"))["run"]["id"]

    def views():
        commands = ["get support v4", "history support", "list support", "runs", "show 1", f"show {run}", "token list"]
        said = [postgres.run(*each.split(), "--json").out for each in (*commands, "monitor support")]
        # Those of one moment come in no fixed order.
        observed = {each["id"]: each for each in postgres.json("observations", "list", "support", "--limit", 100)}
        return said, observed, Registry().read_samples(run)

    first, seen = exported(postgres), views()
    assert json.dumps(AWKWARD) in first
    for where in (server_url, "last"):
        postgres.run("export", "moved.jsonl")
        use(where)
        assert postgres.json("import", "moved.jsonl")["rows"].keys() == TABLES.keys()
        assert exported(postgres) == first
        assert views() == seen


def test_the_copy_goes_on_from_the_last_ids(project, model, use):
    target = project.url
    use("source")
    fill_every_table(project, model)
    project.run("export", "all.jsonl")
    use(target)
    project.run("import", "registry", "all.jsonl")
    assert project.push("c3") == "v4"
    project.run("label", "support", "staging", "v4")
    assert sorted(event["id"] for event in project.json("history", "support")) == [1, 2]
    assert project.json("eval", "support", "v4")["run"]["id"] == 2
    assert project.run("promote", "support", "v4", "--detach").out == "2\n"


def test_an_export_is_one_moment_while_writers_go_on(project, monkeypatch):
    project.push()
    before = exported(project)
    monkeypatch.setattr(transfer, "in_batches", iter)
    with closing(Registry().export()) as lines:
        start = next(lines)
        project.run("label", "support", "staging", project.push("c1"))
        assert (start + b"".join(lines)).decode() == before
    assert exported(project) != before


def edited(table, change):
    def damage(export):
        lines = parsed(export)
        change(lines, first_row(lines, table))
        return sealed(lines)

    return damage


def with_value(table, column, value):
    return edited(table, lambda lines, at: lines[at].__setitem__(lines[at - 1]["columns"].index(column), value))


UNREADABLE = [
    (lambda export: "", "not an export"),
    (lambda export: "name: support\n", "not an export"),
    (lambda export: export[: len(export) // 2], "cut short"),
    (lambda export: export[: export.rindex('{"sha256"')], "cut short"),
    (lambda export: export + "[1]\n", "added to"),
    (lambda export: export.replace("staging", "testing"), "edited"),
    (lambda export: export.replace('"version":1', '"version":2', 1), "newer release"),
    (lambda export: sealed([parsed(export)[0] | {"schema": "9999"}]), "newer release"),
    (lambda export: sealed(parsed(export.replace("gpt-4o-mini", "gpt-4o"))), "does not match its digest"),
    (lambda export: sealed([*parsed(export), {"table": "workers", "columns": []}]), "not a table or a row"),
    (lambda export: sealed([*parsed(export), 5]), "not a table or a row"),
    (edited("versions", lambda lines, at: lines[at].pop()), "not a table or a row"),
    (with_value("versions", "number", "1"), "not a table or a row"),
    (with_value("versions", "at", "yesterday"), "not a table or a row"),
]
UNSTORABLE = [
    with_value("versions", "digest", "absent"),
    with_value("label_events", "action", "promote"),
    with_value("label_events", "position", 2**70),
    with_value("label_events", "name", None),
    with_value("label_events", "reason", "\ud83d"),
    edited("contents", lambda lines, at: lines.insert(at, lines[at])),
]


def test_a_damaged_file_is_refused_before_a_registry_is_created(sqlite, use):
    sqlite.run("label", "support", "staging", sqlite.push())
    export = exported(sqlite)
    use("copy")
    for damage, reason in UNREADABLE:
        assert reason in sqlite.run("import", sqlite.write("bad.jsonl", damage(export)), code=2).err
    assert not (sqlite.root / "copy.db").exists()
    assert "cannot be read" in sqlite.run("import", "absent.jsonl", code=2).err
    assert "promptfoo" in sqlite.run("import", "promtfoo", code=2).err


def test_rows_that_the_database_refuses_leave_it_empty(project, use):
    target = project.url
    use("source")
    project.run("label", "support", "staging", project.push())
    export = exported(project)
    use(target)
    for damage in UNSTORABLE:
        assert "cannot be stored" in project.run("import", project.write("bad.jsonl", damage(export)), code=2).err
    project.run("import", "--json", project.write("good", export))
    assert exported(project) == export
    assert "not empty" in project.run("import", "good", code=1).err
    assert exported(project) == export


def test_an_export_of_the_first_schema_that_had_them_still_loads(project):
    """The file never changes. A migration that it cannot pass has to convert older rows on import."""
    project.run("import", Path(__file__).parents[1] / "data/export-0005.jsonl")
    assert project.live() == 1
    assert project.json("show", 1)["verdict"]["outcome"] == "passed"


def test_tables_and_columns_added_since_an_export_take_their_defaults(project):
    header, *lines = parsed((Path(__file__).parents[1] / "data/export-0005.jsonl").read_text())
    older, kept = [header | {"schema": "0001"}], None
    for line in lines[: first_row(lines, "judge_calls") - 1]:
        if isinstance(line, dict):
            kept = line["columns"].index("first_token_ms") if line["table"] == "attempts" else None
        older.append(line | {"columns": line["columns"][:kept]} if isinstance(line, dict) else line[:kept])
    project.run("import", project.write("older.jsonl", sealed(older)))
    assert project.sql("SELECT DISTINCT replayed FROM attempts") == [(False,)]


def test_nothing_that_was_under_way_goes_on_in_the_copy(sqlite, use):
    sqlite.approve(), sqlite.push()
    sqlite.run("webhook", "add", "chat")
    sqlite.run("label", "support", "staging", "v1")
    sqlite.run("promote", "support", "v1", "--detach")
    sqlite.run("export", "all.jsonl")
    assert len(Registry().list_requests()) == len(Registry().due_webhooks("worker")) == 1
    use("copy")
    said = sqlite.run("import", "all.jsonl").out
    assert "Request 1 was open" in said and "prompts webhook resume chat" in said
    sqlite.run("label", "support", "paused", "v1")
    assert Registry().list_requests() == Registry().due_webhooks("worker") == []
    assert "paused" in sqlite.run("webhook", "test", "chat", code=2).err
    assert sqlite.json("webhook", "resume", "chat")["resumed"]
    sqlite.run("label", "support", "resumed", "v1")
    assert json.loads(Registry().claim_message("worker", 1).body)["data"]["label"] == "resumed"


def test_a_file_is_private_and_whole_and_replaces_only_an_export(sqlite, monkeypatch):
    assert "no registry" in sqlite.run("export", "out/all.jsonl", code=2).err
    assert list(sqlite.root.glob("out/*")) == []
    sqlite.push()
    for other in (".prompts/registry.db", "prompts/support.yaml", "prompts"):
        assert "not an earlier export" in sqlite.run("export", other, code=2).err
    file = sqlite.root / sqlite.write("out/all.jsonl", exported(sqlite))
    sqlite.push("c1")
    assert sqlite.json("export", file)["bytes"] == file.stat().st_size
    assert file.stat().st_mode & 0o777 == 0o600
    assert (whole := file.read_text()) == exported(sqlite)
    sqlite.sql("ALTER TABLE deliveries DROP COLUMN detail")
    monkeypatch.setattr(transfer, "in_batches", iter)
    sqlite.run("export", file, code=3)
    assert file.read_text() == whole and list(file.parent.iterdir()) == [file]


def test_an_export_can_be_piped_in(sqlite, use):
    sqlite.push()
    export = exported(sqlite)
    use("copy")
    subprocess.run([sys.executable, "-m", "promptward_cli", "import", "-"], input=export, text=True, check=True)
    assert exported(sqlite) == export


def test_a_server_takes_an_export_and_keeps_its_admin(sqlite, server, use):
    use("source")
    sqlite.run("label", "support", "staging", sqlite.push())
    old = {name: Registry().create_token(name, "admin") for name in ("admin", "ci", "gone")}
    sqlite.run("token", "revoke", "gone")
    sqlite.run("export", "all.jsonl")
    use(server.url)
    assert server.request("GET", "/v1/prompts/support?label=staging").status_code == 404
    assert sqlite.json("import", "all.jsonl")["revoked_tokens"] == ["admin"]
    assert Registry(token=old["ci"]).fetch("support", label="staging").prompt.version == 1
    assert server.request("GET", "/v1/moves").json()["last"] == 1
    for name in ("admin", "gone"):
        with pytest.raises(Unauthenticated):
            Registry(token=old[name]).list_names()
    assert "not empty" in sqlite.run("import", "all.jsonl", code=1).err
    assert exported(sqlite).encode() == b"".join(Registry(server.database).export())


def test_an_export_cannot_revoke_a_token_that_the_registry_has(sqlite, server):
    export = exported(sqlite)
    with Registry(f"sqlite:///{sqlite.root}/copy.db") as copy:
        copy.import_export(BytesIO(export.encode()))
        copy.revoke_token("admin")
        sqlite.run("import", sqlite.write("back.jsonl", b"".join(copy.export())))
    assert exported(sqlite) == export


def test_only_an_admin_exports_or_imports(sqlite, server):
    export, token = exported(sqlite), server.token_for("reviewer")
    for registry in (Registry(token=token), Registry(server.database, Actor("someone", Role.REVIEWER))):
        with pytest.raises(Forbidden):
            next(registry.export())
        with pytest.raises(Forbidden):
            registry.import_export(BytesIO(export.encode()))
    with socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2])), timeout=5) as connection:
        head = (
            f"POST /v1/import HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\nContent-Length: {2**40}\r\n\r\n"
        )
        connection.sendall(head.encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 403")


def test_a_server_refuses_a_damaged_export(sqlite, server, use):
    use("source")
    sqlite.run("label", "support", "staging", sqlite.push())
    export, before = exported(sqlite), server.request("GET", "/v1/export").text
    for damage in (*(damage for damage, _ in UNREADABLE), *UNSTORABLE, lambda _: bytes(range(256))):
        assert server.request("POST", "/v1/import", content=damage(export)).json()["error"]["code"] == "invalid_input"
    assert server.request("GET", "/v1/export").text == before


def test_a_download_that_breaks_off_writes_no_file(sqlite, server, monkeypatch):
    def breaking(lines):
        yield next(lines)
        raise Unavailable("The database went away.")

    monkeypatch.setattr(transfer, "in_batches", breaking)
    assert "did not arrive whole" in sqlite.run("export", "all.jsonl", code=3).err
    assert not (sqlite.root / "all.jsonl").exists()


def test_a_caller_that_leaves_ends_the_exports_transaction(sqlite, server, monkeypatch):
    ended, kept = [], []

    def endless(connection):
        try:
            while True:
                yield b"[]\n" * 100_000
        finally:
            ended.append(True)

    monkeypatch.setattr(transfer, "dump", lambda connection: kept.append(endless(connection)) or kept[0])
    with closing(Registry().export()) as pieces:
        next(pieces)
    wait_until(lambda: ended, 10)
    assert ended == [True]


@pytest.mark.slow
def test_memory_does_not_grow_with_the_registry(project, use):
    target = project.url
    use("source")
    project.push()
    numbers = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000) SELECT i FROM n"
    example = f"'{json.dumps({'output': 'x' * 10_000})}'"
    project.sql(f"INSERT INTO output_labels SELECT i, 'p', {example}, 1, 'a', '2027-01-01 00:00:00' FROM ({numbers})")
    project.run("export", "large.jsonl")
    use(target)
    project.run("token", "create", "web", "--role", "app")
    tracemalloc.start()
    try:
        project.run("import", "large.jsonl")
        assert project.json("export", "again.jsonl")["bytes"] > 100_000_000
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()
