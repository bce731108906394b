"""The client against a real server, through a proxy that misbehaves."""

import asyncio
import gc
import json
import os
import shutil
import sqlite3
import ssl
import stat
import subprocess
import time
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

from promptward import AsyncClient, Client, InvalidInput, Unavailable
from promptward.client import cache, copies, listener, server_source, under_test
from promptward.client.snapshot import snapshot_of
from promptward.registry import Registry
from tests.project import wait_until
from tests.server.client_rig import (
    Proxy,
    altering,
    answering,
    client_threads,
    cut,
    dripping,
    forward,
    hang,
    stage,
    version,
)
from tests.servers import serving

SILENCES = {
    "hanging": hang,
    "dripping headers": dripping(b"HTTP/1.1 200 OK\r\nX-Slow:"),
    "dripping a body": dripping(b"HTTP/1.1 200 OK\r\n\r\n"),
}
RUBBISH = {
    "nothing": cut,
    "a page": answering(200, b"<html>"),
    "other JSON": answering(200, b"[]", {"prompts-last-event": "9"}),
    "deep JSON": answering(200, b"[" * 100_000),
    "a proxy's 404": answering(404, b'{"error": "Not Found"}'),
    "a 502": answering(502, b""),
    "altered text": altering(b"text 2", b"text X"),
    "another prompt": altering(b'"name":"support"', b'"name":"other"'),
    "no event": altering(b'"event":', b'"events":'),
}


@pytest.fixture
def rig(server, tmp_path, monkeypatch):
    """`support` has three versions, and staging is at v1."""
    monkeypatch.setenv("PROMPTS_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(listener, "POLL_SECONDS", 0.1)
    monkeypatch.setattr(listener, "_LONGEST_BACKOFF_SECONDS", 0.2)
    with Registry(server.database) as registry, Proxy(server.url) as proxy, ExitStack() as clients:
        stage(registry)

        def client(**options):
            return clients.enter_context(Client(proxy.url, **options))

        def once(**options):
            with client(**options) as fresh:
                return version(fresh)

        def snapshot(location=proxy.url):
            with Registry(server.database) as exporting:
                exporting.location = location
                (tmp_path / "snapshot.json").write_text(snapshot_of(exporting, ["staging"]))
            return tmp_path / "snapshot.json"

        def move(to, name="support"):
            """Returns once the server has seen it."""
            event = registry.set_label(name, "staging", to)
            server.request("GET", f"/v1/moves?after={event.id - 1}&wait=20")

        folder = tmp_path / "cache"
        yield SimpleNamespace(
            proxy=proxy, registry=registry, client=client, once=once, snapshot=snapshot, move=move, folder=folder
        )


def seconds_for(call):
    started = time.monotonic()
    call()
    return time.monotonic() - started


def test_moves_are_pushed_and_nothing_is_fetched_again(rig):
    stage(rig.registry, name := "équipe/支援")
    client = rig.client()
    assert [version(client), version(client, name), client.get("support", version=3).version] == [1, 1, 3]
    for to in (2, 3, 1):
        rig.move(to, name)
        wait_until(lambda to=to: version(client, name) == to, 3)
    assert (version(client), rig.proxy.count("prompts")) == (1, 3)
    assert [(each.origin, each.seconds < 2) for each in client.staleness()] == [("registry", True)] * 3


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_https_is_verified_followed_and_closed(rig, server, tmp_path, monkeypatch):
    words = "req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=t -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *words.split()], check=True, capture_output=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain("cert", "key")
    with Proxy(server.url, tls) as proxy:
        with pytest.raises(Unavailable, match="CERTIFICATE_VERIFY_FAILED"):
            version(Client(proxy.url))
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
        before = client_threads()
        with Client(proxy.url) as client:
            assert version(client) == 1
            rig.move(2)
            wait_until(lambda: version(client) == 2 and proxy.count("moves") == 2, 3)
        wait_until(lambda: not client_threads() - before, 2)


def test_latest_follows_pushes_and_a_label_is_found_as_soon_as_it_is_set(rig):
    client = rig.client()
    assert (client.get("support", label="latest").version, version(client, "new")) == (3, None)
    stage(rig.registry, "new")
    assert version(client, "new") == 1
    rig.move(2)
    stage(rig.registry, versions=4)
    wait_until(lambda: client.get("support", label="latest").version == 4, 5)


@pytest.mark.parametrize(
    "on_moves", [cut, answering(200, b'{"last":1,"reset":false,"moves":[]}', {"prompts-last-event": "1"})]
)
def test_polling_takes_over_from_a_long_poll_that_does_not_work(rig, on_moves):
    rig.proxy.on_moves, client = on_moves, rig.client()
    assert version(client) == 1
    rig.move(2)
    wait_until(lambda: version(client) == 2, 5)
    assert seconds_for(lambda: wait_until(lambda: rig.proxy.count("moves") > 6)) > 0.1


@pytest.mark.slow
def test_more_moves_than_a_server_lists_are_not_missed(rig):
    held = []
    rig.proxy.on_moves = lambda call: (held.append(call), wait_until(lambda: len(held) > 1), forward(call))
    stage(rig.registry, "busy")
    client = rig.client()
    assert version(client) == 1
    rig.move(2)
    for turn in range(101):
        rig.registry.set_label("busy", "staging", 2 + turn % 2)
    rig.move(1, "busy")
    held += [None, None]
    wait_until(lambda: version(client) == 2, 5)


def test_rubbish_is_never_served_and_evicts_nothing(rig, caplog):
    rig.proxy.on_moves, client = cut, rig.client()
    assert version(client) == 1
    rig.proxy.on_fetch = cut
    wait_until(lambda: "Serving support v1 from memory" in caplog.text)
    rig.move(2)
    for kind, behaviour in RUBBISH.items():
        rig.proxy.on_fetch = behaviour
        assert (version(client), rig.once()) == (1, 1), kind
        with pytest.raises(Unavailable):
            rig.once(cache_dir=None)
    assert caplog.text.count("from memory") == 1
    rig.proxy.on_fetch = lambda call: call.reply(*call.upstream("/v1/prompts/support?version=1"))
    with pytest.raises(Unavailable, match="another prompt or version"):
        client.get("support", version=3)
    rig.proxy.behave(forward)
    wait_until(lambda: version(client) == 2, 5)


def test_a_pushed_prompt_is_verified_too(rig):
    rig.proxy.on_moves, client = RUBBISH["altered text"], rig.client()
    assert version(client) == 1
    rig.move(2)
    wait_until(lambda: version(client) == 2, 5)
    assert client.get("support", label="staging").render(q="").text == "text 2 "


@pytest.mark.slow
@pytest.mark.parametrize("silence", SILENCES)
def test_a_silent_server_holds_up_only_the_first_get_of_a_cold_start(rig, monkeypatch, silence):
    stage(rig.registry, "other")
    with rig.client() as warm:
        assert [version(warm), version(warm, "other")] == [1, 1]
    monkeypatch.setattr(server_source, "ANSWER_SECONDS", 0.6)
    monkeypatch.setattr(cache, "_COLD_SECONDS", 0.2)
    rig.proxy.behave(SILENCES[silence])
    cold = rig.client()
    assert 0.19 < seconds_for(lambda: version(cold)) < 0.55
    assert seconds_for(lambda: (version(cold), version(cold, "other"))) < 0.19
    assert [(each.version, each.origin) for each in cold.staleness()] == [(1, "disk")] * 2
    with pytest.raises(Unavailable, match="timed out"):
        version(cold, "never-fetched")
    rig.move(2)
    rig.proxy.behave(forward)
    wait_until(lambda: version(cold) == 2, 5)


@pytest.mark.slow
def test_the_async_client_leaves_the_loop_and_its_threads_free(rig, monkeypatch):
    async def main():
        async with AsyncClient(rig.proxy.url) as client:
            rig.proxy.on_fetch = hang
            stuck = asyncio.gather(*(client.get("absent") for _ in range(100)), return_exceptions=True)
            await asyncio.sleep(0.1)
            rig.proxy.on_fetch = forward
            assert (await client.get("support", label="staging")).version == 1
            assert not stuck.done()
            assert {type(error) for error in await stuck} == {Unavailable}

    monkeypatch.setattr(server_source, "ANSWER_SECONDS", 1)
    asyncio.run(main())


@pytest.mark.parametrize("location", ["the same", "another"])
def test_the_newer_of_disk_and_snapshot_wins_a_cold_start(rig, location):
    assert rig.once() == 1
    rig.move(2)
    snapshot = rig.snapshot(rig.proxy.url if location == "the same" else "postgresql://db/prompts")
    rig.proxy.behave(cut)
    assert [rig.once(), rig.once(snapshot=snapshot), rig.once(snapshot=snapshot, cache_dir=None)] == [1, 2, 2]
    rig.move(3)
    rig.proxy.behave(forward)
    assert rig.once(snapshot=snapshot) == 3
    rig.proxy.behave(cut)
    assert rig.once(snapshot=snapshot) == 3


@pytest.mark.parametrize("heard", ["by push", "on a cold start"])
def test_a_removed_label_stays_removed_whatever_the_snapshot_holds(rig, heard):
    assert rig.once() == 1
    rig.move(2)
    snapshot = rig.snapshot()
    client = rig.client(snapshot=snapshot)
    if heard == "by push":
        assert version(client) == 2
    rig.move(None)
    wait_until(lambda: version(client) is None, 5)
    rig.proxy.behave(cut)
    assert [version(client), rig.once(snapshot=snapshot), client.staleness()] == [None, None, []]
    assert not any("text" in file.read_text() for file in rig.folder.iterdir())
    rig.move(3)
    assert rig.once(snapshot=rig.snapshot()) == 3
    rig.proxy.behave(forward)
    assert version(client) == 3


def test_a_process_that_lags_cannot_undo_a_move(rig, server, monkeypatch):
    old = server.request("GET", "/v1/prompts/support?label=staging")
    rig.move(2)
    rig.proxy.on_moves, client = cut, rig.client()
    assert version(client) == 2
    # At first it lags unawares. Later it says that it has lost its database.
    for age, lag in (({}, 30), ({"age": "60"}, 0)):
        rig.proxy.on_fetch, asked = answering(200, old.content, dict(old.headers) | age), rig.proxy.count("prompts")
        wait_until(lambda asked=asked: rig.proxy.count("prompts") > asked + 1)
        monkeypatch.setattr(copies, "LAG_SECONDS", lag)
        wait_until(lambda asked=asked: rig.proxy.count("prompts") > asked + 3)
        assert [version(client), rig.once()] == [2, 2]


def test_a_first_fetch_from_a_process_that_lags_is_caught_up_at_once(rig, server):
    stage(rig.registry, "other")
    old = server.request("GET", "/v1/prompts/other?label=staging")
    rig.move(2, "other")
    client = rig.client()
    assert version(client) == 1
    wait_until(lambda: rig.proxy.count("moves"))
    rig.proxy.on_fetch = answering(200, old.content, old.headers)
    version(client, "other")
    wait_until(lambda: version(client, "other") == 2, 2)


def test_a_registry_restored_from_a_backup_wins(rig, server, tmp_path, monkeypatch):
    monkeypatch.setattr(copies, "LAG_SECONDS", 0.3)
    monkeypatch.setattr(listener, "WAIT_SECONDS", 0.2)
    with closing(sqlite3.connect(rig.registry.location)) as live, closing(sqlite3.connect("backup.db")) as backup:
        live.backup(backup)
    rig.move(2), rig.move(3)
    client = rig.client()
    assert version(client) == 3
    with serving(f"sqlite:///{tmp_path}/backup.db") as restored:
        rig.proxy.target = restored.url
        wait_until(lambda: version(client) == 1, 5)
        with Registry(restored.database) as registry:
            registry.set_label("support", "staging", 2)
        wait_until(lambda: version(client) == 2, 5)
        client.close()
    assert rig.once() == 2


def test_a_revoked_token_keeps_its_copies_and_is_logged_once(rig, server, caplog):
    stage(rig.registry, "other")
    client = rig.client(token=(token := server.token_for("app")))
    assert [version(client), version(client, "other")] == [1, 1]
    rig.registry.revoke_token("an-app")
    rig.move(2)
    wait_until(lambda: rig.proxy.count("prompts") > 6)
    assert [version(client), caplog.text.count("revoked"), token in caplog.text] == [1, 1, False]
    assert client.staleness()[0].seconds > 0.3
    with pytest.raises(InvalidInput, match="revoked"):
        version(client, "never-fetched")


def test_disk_copies_are_private_verified_and_of_one_registry(rig, server):
    assert rig.once() == 1
    [file] = rig.folder.iterdir()
    assert [stat.S_IMODE(each.stat().st_mode) for each in (rig.folder, file)] == [0o700, 0o600]
    good = file.read_text()
    assert server.token not in good
    with Proxy(server.url) as other, pytest.raises(Unavailable):
        other.behave(cut)
        version(Client(other.url))
    rig.proxy.behave(cut)
    for bad in (good[:50], good.replace("text 1", "text X"), good.replace('"support"', '"other"'), "[]"):
        file.write_text(bad)
        with pytest.raises(Unavailable):
            rig.once()
    file.write_text(good)
    assert rig.once() == 1
    if os.geteuid() == 0:
        os.chown(file, 12345, -1)
        with pytest.raises(Unavailable):
            rig.once()


def test_the_cache_folder_can_be_moved_disabled_or_unwritable(rig, tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    client = rig.client(cache_dir=tmp_path / "file/cache")
    assert [version(client), client.get("support", version=2).version] == [1, 2]
    assert caplog.text.count("cannot be kept") == 1
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("PROMPTS_CACHE_DIR", "off")
    assert [rig.once(), home.exists(), rig.folder.exists(), (tmp_path / "off").exists()] == [1, False, False, False]
    monkeypatch.delenv("PROMPTS_CACHE_DIR")
    assert [rig.once(), len(list(home.glob("**/promptward/prompts/*.json")))] == [1, 1]
    shutil.rmtree(home)
    assert [rig.once(cache_dir=None), home.exists()] == [1, False]
    monkeypatch.delenv("HOME")
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    assert [rig.once(), "no home" in caplog.text] == [1, True]


def test_an_eval_neither_reads_nor_writes_copies(rig, tmp_path, monkeypatch):
    stage(rig.registry, "other")
    with rig.client() as before:
        assert version(before, "other") == 1
    (file := tmp_path / "version.json").write_text(json.dumps([rig.registry.find_prompt("support", 3).to_json()]))
    monkeypatch.setenv(under_test.VARIABLE, str(file))
    rig.proxy.behave(cut)
    client = rig.client(snapshot=rig.snapshot())
    assert [version(client), len(list(rig.folder.iterdir()))] == [3, 1]
    with pytest.raises(Unavailable):
        version(client, "other")


@pytest.mark.parametrize("ending", ["closed", "dropped"])
def test_no_thread_outlives_its_client(rig, ending):
    before, client = client_threads(), Client(rig.proxy.url)
    assert version(client) == 1
    wait_until(lambda: rig.proxy.count("moves") and len(client_threads() - before) == 1)
    if ending == "closed":
        client.close()
        rig.move(2)
        assert version(client) == 2
    else:
        client.cycle = client
        del client
        gc.collect()
    wait_until(lambda: not client_threads() - before, 2)
