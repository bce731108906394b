"""Signing in, and what guards every page."""

import re
import signal
from contextlib import closing

import pytest

from promptward import limits
from promptward.registry import Registry
from promptward_server.pages.site import PAGES
from tests.pages.visitor import Visitor
from tests.project import wait_until
from tests.servers import running


def path_of(page):
    return re.sub(r"\{\w+\}", "1", page.path.replace("{name:path}", "support"))


@pytest.fixture
def stranger(server):
    with closing((made := Visitor(server.url)).client):
        yield made


def test_every_page_needs_a_session_and_every_form_its_key_and_origin(sqlite, server, stranger, visitor):
    sqlite.push()
    admin = visitor()
    key = admin.form("/sign-out")[1]
    for page in (each for each in PAGES if not each.public):
        path = path_of(page)
        if page.method == "GET":
            assert "Sign in" in stranger.get(path) and stranger.path.startswith("/sign-in")
            assert "Sign in" in stranger._got(server.request("GET", path, follow_redirects=True), 200)
            assert admin.client.get(path).status_code < 500
            continue
        assert "Sign in" in stranger.post(path, 401, **key)
        assert "nothing was done" in admin.post(path, 403) and "nothing was done" in admin.post(
            path, 403, **{"form-key": "é"}
        )
        for headers in ({"sec-fetch-site": "same-site"}, {"origin": "http://127.0.0.1:1"}, {"origin": "null"}):
            assert "another site" in admin.post(path, 403, headers, **key)
        assert path == "/sign-out" or admin.client.post(path, data=key).status_code < 500
    assert admin.client.get("/v1/prompts").status_code == 401
    assert "another site" in stranger.post("/sign-in", 403, {"sec-fetch-site": "cross-site"}, token=server.token)


def test_the_cookie_and_the_headers(sqlite, server):
    def sign_in(**headers):
        return server.request("POST", "/sign-in", token=None, data={"token": server.token}, headers=headers)

    cookie = sign_in().headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and server.token not in cookie
    assert cookie.partition(";")[0].partition("=")[2] not in str(sqlite.sql("SELECT * FROM sign_ins"))
    behind_a_proxy = sign_in(**{"origin": "https://prompts.example", "sec-fetch-site": "same-origin"})
    assert re.match(r"__Host-promptward=.*; Secure", behind_a_proxy.headers["set-cookie"])
    in_the_clear = sign_in(origin="http://prompts.example", host="prompts.example")
    assert "needs HTTPS" in in_the_clear.text and "set-cookie" not in in_the_clear.headers
    for response in (in_the_clear, server.request("GET", "/static/pages.js"), server.request("GET", "/runs/1/x")):
        policy = response.headers["content-security-policy"]
        assert policy.startswith("default-src 'none'") and "unsafe" not in policy and "frame-ancestors 'none'" in policy


def test_a_session_ends_with_its_token_its_time_or_signing_out(sqlite, server, stranger, visitor):
    assert "unknown" in stranger.post("/sign-in", 401, token="pw_wrong")
    assert "editor role" in stranger.post("/sign-in", 403, token=server.token_for("app"))
    editor, admin, reviewer = visitor("editor"), visitor(), visitor("reviewer")
    sqlite.run("token", "revoke", "an-editor")
    assert "Sign in" in editor.get("/")
    stolen = dict(admin.client.cookies)
    admin.submit("/sign-out")
    admin.client.cookies.update(stolen)
    assert "Sign in" in admin.get("/") and "No prompts yet" in reviewer.get("/")
    sqlite.sql("UPDATE sign_ins SET expires = '2020-01-01 00:00:00.000000'")
    assert "Sign in" in reviewer.get("/")


@pytest.mark.parametrize(
    ("asked", "reached"),
    [
        ("/runs?before=3", "/runs?before=3"),
        ("//example.com", "/"),
        ("/\\example.com", "/"),
        ("https://example.com", "/"),
    ],
)
def test_signing_in_leads_only_to_our_own_pages(server, asked, reached):
    response = server.request("POST", "/sign-in", token=None, data={"token": server.token, "next": asked})
    assert response.headers["location"] == reached


def test_an_edit_outlives_its_session(sqlite, server, visitor):
    sqlite.push()
    (admin := visitor()).get("/edit/support")
    sqlite.sql("DELETE FROM sign_ins")
    admin.submit("/edit", 401, text=["An hour's\nwork", "{{ q }}"], do="save")
    assert "Send it again" in admin.submit("/sign-in", token=server.token)
    assert "Saved" in admin.submit("/edit")
    assert sqlite.json("get", "support", "v2")["messages"][0]["content"] == "An hour's\nwork"


def test_bad_requests_get_a_page_that_says_why(sqlite, visitor, monkeypatch):
    sqlite.push()
    admin = visitor()
    assert "no such page" in admin.get("/nowhere", 404) and "Did you mean" in admin.get("/prompts/suport", 404)
    assert "whole number" in admin.get("/?start=-1", 422) and "not a version" in admin.get("/diff/support?to=x", 422)
    assert "no run 7" in admin.get("/runs/7", 404) and "not text" in admin.get("/?q=%00", 422)
    assert admin.client.post("/new", content=b"text=%ff").status_code == 422
    monkeypatch.setattr(limits, "FORM_BYTES", 2**20)
    assert "limit of 1 MB" in admin.post("/new", 413, text="x" * 2**20)


def test_ui_on_a_server_gives_a_link_that_works_once(sqlite, server, stranger):
    link = sqlite.run("ui", "--no-open").out.split()[-1]
    assert server.token not in link and "No prompts yet" in stranger.get(link)
    stranger.client.cookies.clear()
    assert "has expired" in stranger.get(link, 401) and "unknown" in stranger.get(f"/sign-in?key={server.token}", 401)


def test_ui_on_a_project_is_signed_in_and_shares_the_commands_samples(sqlite, model):
    sqlite.approve()
    sqlite.release("c0")
    sqlite.run("promote", "support", sqlite.push("c0 c1 c2 c3"), code=1)
    calls = len(model.calls)
    with running("ui", "--no-open", database=sqlite.url) as process:
        address, _, key = process.stdout.readline().split()[-1].partition("/sign-in")
        with closing((owner := Visitor(address)).client):
            assert "Sign in" in owner.get("/") and "support" in owner.get("/sign-in" + key)
            owner.get("/version/support?v=2")
            owner.submit("/promote")
            assert "Refused support v2" in owner.until_the_run() and len(model.calls) == calls
        process.send_signal(signal.SIGTERM)
        wait_until(lambda: process.poll() == 0)
    with Registry() as registry:
        assert registry.list_tokens() == []
