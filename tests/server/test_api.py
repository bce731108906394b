import asyncio
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from promptward import Client
from promptward.registry import Registry
from promptward.wire import encode
from promptward_server.feed import Feed
from tests.project import wait_until
from tests.servers import server_process


def test_a_name_with_a_slash_works_both_ways_and_gives_what_the_cli_does(sqlite, server):
    sqlite.push(name="équipe/support")
    sqlite.run("label", "équipe/support", "staging", "v1")
    expected = sqlite.json("get", "équipe/support", "--label", "staging") | {"event": 1, "canary": None}
    for name in ("équipe/support", "%C3%A9quipe%2Fsupport") * 2:
        assert server.request("GET", f"/v1/prompts/{name}?label=staging").json() == expected
    assert server.request("GET", "/v1/prompts/équipe/support?version=v1").json()["event"] is None


def test_an_answer_in_memory_follows_every_change_at_once(sqlite, server):
    def version(query):
        return server.request("GET", f"/v1/prompts/support?{query}").json().get("version")

    for number in (1, 2):
        sqlite.run("label", "support", "staging", sqlite.push(f"c{number}"))
        assert [version(each) for each in ("label=staging", "label=latest", "version=1") * 2] == [number, number, 1] * 2
    sqlite.run("label", "support", "staging", "--remove")
    assert version("label=staging") is None


@pytest.mark.on_a_database
def test_a_server_starts_with_the_live_labels_in_memory(project, model):
    project.approve()
    project.release("c1")
    project.run("label", "support", "gone", "v1")
    project.run("label", "support", "gone", "--remove")
    project.push(name="other")
    project.run("label", "other", "staging", "v1")
    project.run("label", "other", "staging", project.push("c2", name="other"))
    with Registry(project.url) as registry:
        asyncio.run((feed := Feed(registry)).start())
        feed.close()
        live = [("support", "production"), ("other", "staging")]
        assert feed.answers == {key: encode(registry.fetch(key[0], label=key[1]).to_json()) for key in live}


def test_a_waiting_client_hears_of_a_move_made_on_the_database(sqlite, server):
    sqlite.push()
    assert server.request("GET", "/v1/moves").json() == {"last": 0, "reset": False, "moves": []}
    with ThreadPoolExecutor() as pool, Registry(server.database) as database:
        waiting = pool.submit(server.request, "GET", "/v1/moves?after=0&wait=60")
        wait_until(lambda: "promptward_waiting_clients 1.0" in server.request("GET", "/metrics").text)
        database.set_label("support", "staging", 1)
        [move] = waiting.result().json()["moves"]
        assert (move["label"], move["event"], move["prompt"]["version"]) == ("staging", 1, 1)
        for number in range(101):
            database.set_label("support", f"label{number}", 1)
    wait_until(lambda: server.request("GET", "/v1/moves?after=0").json()["reset"])


def test_lists_are_paged(sqlite, server):
    for name in "abc":
        sqlite.push(name=name)
    first = server.request("GET", "/v1/prompts?limit=2").json()
    rest = server.request("POST", f"/v1/operations/list_names?limit=2&offset={first['next']}").json()
    assert [each["name"] for each in first["items"] + rest["items"]] == ["a", "b", "c"]
    assert (rest["next"], rest["total"]) == (None, 3)


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "code"),
    [
        ("GET", "/v1/prompts/absent", None, 404, "not_found"),
        ("GET", "/v1/prompts/a?label=x&version=1", None, 422, "invalid_input"),
        ("GET", "/v1/prompts/a?label=", None, 422, "invalid_input"),
        ("GET", "/v1/prompts?limit=0", None, 422, "invalid_input"),
        ("GET", "/v2/absent", None, 404, "no_route"),
        ("DELETE", "/v1/prompts/a", None, 405, "no_route"),
        ("POST", "/v1/operations/history", b'{"nam": "a"}', 422, "invalid_input"),
        ("POST", "/v1/operations/history", b'{"name": NaN}', 422, "invalid_input"),
        ("POST", "/v1/operations/history", b"[" * 100_000, 422, "invalid_input"),
        ("POST", "/v1/operations/history", b"\xff", 422, "invalid_input"),
    ],
    ids=lambda each: str(each)[:30],
)
def test_errors_have_one_shape(server, method, path, body, status, code):
    response = server.request(method, path, content=body)
    assert (response.status_code, response.json()["error"]["code"]) == (status, code)
    assert response.json()["error"].keys() == {"code", "message"}


def test_a_body_over_the_limit_is_refused_whether_or_not_it_says_so(server, monkeypatch):
    monkeypatch.setattr("promptward.limits.APP_REQUEST_BYTES", 1000)
    token, body = server.token_for("app"), b" " * 2000
    for content in (body, iter([body])):
        assert server.request("POST", "/v1/operations/fetch", token=token, content=content).status_code == 413


def test_an_unreachable_server_is_exit_3_and_a_redirect_is_not_followed(sqlite, model, monkeypatch):
    from tests.fake_model import Raw

    monkeypatch.setenv("PROMPTS_TOKEN", "pw_token")
    monkeypatch.setenv("PROMPTS_URL", model.url)
    for reply in (Raw(307, {}, {"location": f"{model.url}/elsewhere"}), Raw(404, b"<html>"), Raw(200, {}), None):
        model.answer = lambda _, reply=reply: reply
        assert "cannot be used" in sqlite.run("get", "support", code=3).err
    assert not any("elsewhere" in call.path for call in model.calls)
    monkeypatch.setenv("PROMPTS_URL", "https://user:secret@registry.example")
    assert "secret" not in sqlite.run("list", code=2).err


def children(process):
    return [
        int(pid)
        for task in Path(f"/proc/{process.pid}/task").iterdir()
        for pid in (task / "children").read_text().split()
    ]


def test_serve_prints_a_token_once_and_shuts_down_cleanly_with_its_worker(sqlite, monkeypatch):
    with server_process(sqlite.url) as server, ThreadPoolExecutor() as pool:
        server.use(sqlite, monkeypatch)
        sqlite.run("init")
        sqlite.run("push", "prompts/support.yaml")
        sqlite.run("suite", "approve", "evals/support.yaml", "--yes")
        assert sqlite.run("promote", "support", "v1").out.endswith(f"Registry: {server.url}\n")
        assert "is a server" in sqlite.run("serve", code=2).err
        monkeypatch.setenv("PROMPTS_URL", server.database)
        assert "Address already in use" in sqlite.run("serve", "--port", server.url.rpartition(":")[2], code=2).err
        waiting = pool.submit(server.request, "GET", "/v1/moves?after=1&wait=60")
        wait_until(lambda: "promptward_waiting_clients 1.0" in server.request("GET", "/metrics").text)
        server.process.send_signal(signal.SIGTERM)
        assert (server.process.wait(30), waiting.result().status_code) == (0, 200)
    assert sqlite.sql("SELECT beats FROM workers") == [(0,)]
    with server_process(sqlite.url, "--no-worker") as again:
        assert again.token is None


@pytest.mark.slow
def test_a_worker_is_restarted_and_does_not_outlive_a_killed_server(sqlite):
    with server_process(sqlite.url) as server:
        wait_until(lambda: sqlite.sql("SELECT * FROM workers"))
        os.kill(children(server.process)[0], signal.SIGKILL)
        wait_until(lambda: len(sqlite.sql("SELECT * FROM workers")) == 2)
        server.process.kill()
        wait_until(lambda: (0,) in sqlite.sql("SELECT beats FROM workers"))


@pytest.mark.slow
@pytest.mark.on_a_database
def test_schemathesis_finds_no_fault(project, model, tmp_path_factory):
    if not (program := os.environ.get("TEST_SCHEMATHESIS")):
        pytest.skip("needs the path of schemathesis in TEST_SCHEMATHESIS; .ci/run installs it")
    project.approve()
    project.release()
    project.run("eval", "support")
    with server_process(project.url, "--no-worker") as server:
        folder = tmp_path_factory.mktemp("schemathesis")
        options = "--checks not_a_server_error --max-examples 15 --seed 1 --phases coverage,fuzzing"
        options += (
            " --suppress-health-check all --exclude-path-regex /v1/(moves|import) --exclude-operation-id revoke_token"
        )
        command = [program, "run", f"{server.url}/openapi.json", "-H", f"Authorization: Bearer {server.token}"]
        done = subprocess.run([*command, *options.split()], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-8000:]


def test_an_exported_snapshot_serves_an_application_that_reaches_no_registry(sqlite, server):
    sqlite.run("label", "support", "staging", sqlite.push())
    sqlite.run("export", "snapshot.json", "--snapshot", "--label", "staging")
    with Client(f"sqlite:///{sqlite.root}/absent.db", snapshot="snapshot.json") as client:
        assert client.get("support", label="staging").version == 1


def test_a_database_that_has_vanished_is_an_outage(sqlite, server):
    sqlite.push()
    (sqlite.root / ".server").rename(sqlite.root / ".moved")
    response = server.request("GET", "/v1/prompts/support?version=1")
    assert (response.status_code, ".server" in response.text) == (503, False)
