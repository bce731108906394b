"""Tokens, roles, and what a server does not take on trust."""

import re
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from promptward.errors import Forbidden, InvalidInput
from promptward.registry import Actor, Registry
from promptward.results.runs import Terms
from promptward.results.samples import JudgeCall
from promptward_evals import load_suite
from tests.project import wait_until

ROLES = ["app", "editor", "reviewer", "admin"]
PUBLIC = {"/healthz", "/readyz"}
# The design's table. Whatever is not here or under /api/public is an editor's.
LEAST = {
    "app": "/v1/prompts/{name} /v1/moves /metrics fetch /v1/observations /v1/traces",
    "reviewer": "approve_suite label_outputs",
    "admin": "protect create_token list_tokens revoke_token import_prompt check_empty /v1/export /v1/import"
    " prune_observations forget_content",
}


def least_role(path, route):
    name = path.removeprefix("/v1/operations/")
    if path.startswith("/api/public"):
        return route["x-role"]
    return (
        "admin"
        if "webhook" in name or "deliver" in name
        else next((r for r, own in LEAST.items() if name in own.split()), "editor")
    )


def test_every_route_with_every_role_and_with_none(sqlite, server):
    sqlite.push()
    tokens = {role: server.token_for(role) for role in ROLES}
    paths = server.request("GET", "/openapi.json", token=None).json()["paths"]
    assert len(paths) > 40
    for path, method, route in ((path, *each) for path, routes in paths.items() for each in routes.items()):
        url, least = re.sub(r"\{\w+\}", "support", path), least_role(path, route)
        for token in (None, "pw_wrong"):
            assert server.request(method, url, token=token).status_code == (200 if path in PUBLIC else 401), path
        for role, token in () if path in PUBLIC else tokens.items():
            status = server.request(method, url, token=token).status_code
            writes_as_langfuse = path.startswith("/api/public") and method != "get"
            assert writes_as_langfuse or (status == 403) == (ROLES.index(role) < ROLES.index(least)), (path, role)
            assert status < 500, (path, role)


def test_a_token_is_printed_alone_stored_hashed_and_names_its_holder(sqlite, server, monkeypatch):
    token = sqlite.run("token", "create", "ci", "--role", "editor").out.removesuffix("\n")
    assert re.fullmatch(r"pw_[\w-]{43}", token)
    assert token not in str(sqlite.sql("SELECT * FROM tokens")) + sqlite.run("token", "list").out
    assert "already" in sqlite.run("token", "create", "ci", "--role", "app", code=2).err
    monkeypatch.setenv("PROMPTS_TOKEN", token)
    sqlite.push()
    assert sqlite.json("list", "support")[0]["author"] == "ci"
    assert "It takes the reviewer role" in sqlite.run("suite", "approve", sqlite.suite(), "--yes", code=1).err
    monkeypatch.delenv("PROMPTS_TOKEN")
    assert "needs a token in PROMPTS_TOKEN" in sqlite.run("list", code=2).err


def test_a_token_stops_working_when_it_expires_or_is_revoked_on_any_process(sqlite, server):
    def status(token):
        return server.request("GET", "/v1/prompts/support?version=1", token=token).status_code

    sqlite.push()
    with Registry(server.database) as database:
        lasting = database.create_token("web", "app")
        assert status(lasting) == status(lasting) == 200
        brief = database.create_token("brief", "app", ends := datetime.now(UTC) + timedelta(seconds=1.5))
        assert status(brief) == 200 or datetime.now(UTC) > ends
        database.revoke_token("web")
    wait_until(lambda: status(lasting) == 401)
    time.sleep(max(0, (ends - datetime.now(UTC)).total_seconds()))
    assert status(brief) == 401
    assert [line.split()[2] for line in sqlite.run("token", "list").out.splitlines()[1:]] == [
        "active",
        "revoked",
        "expired",
    ]
    assert sqlite.json("token", "create", "web", "--role", "app", "--expires", "30d")["expires"]
    assert (
        "in the future" in sqlite.run("token", "create", "old", "--role", "app", "--expires", "2020-01-01", code=2).err
    )


def test_only_a_reviewer_accepts_an_objection(sqlite, server, monkeypatch):
    sqlite.push(), sqlite.approve()
    monkeypatch.setenv("PROMPTS_TOKEN", server.token_for("editor"))
    assert "reviewer role" in sqlite.run("promote", "support", "v1", "--accept", "loss:5", "--reason", "x", code=1).err
    assert sqlite.json("follow") == []


def test_nothing_that_is_uploaded_is_evidence(sqlite, server):
    sqlite.push(), sqlite.approve()
    remote, database = Registry(), Registry(server.database, Actor("worker", origin="worker"))
    terms = database.read_matchup("support", 1).terms(120, [], "")
    run = database.start_promotion("support", 1, {"candidate": "here"}, terms)
    with pytest.raises(Forbidden, match="only from a worker"):
        remote.record(run.id, [], [])
    for name in ("start_promotion", "finish_promotion", "finish_request", "add_request_events", "tokens_by_hash"):
        assert server.request("POST", f"/v1/operations/{name}").status_code == 404
    vote = JudgeCall(
        "k", None, "question", 0, "m", "e", "answered", {"pass": True}, None, 1, 1, 1, 0, datetime.now(UTC)
    )
    remote.record_judge_calls([vote])
    assert (list(remote.kept_votes(["question"])), database.kept_votes(["question"])) == (["question"], {})
    assert Registry(token=server.token_for("reviewer")).kept_votes(["question"]) == {}
    planted = replace(remote.fetch("support", version=1).prompt, digest="0" * 64)
    with pytest.raises(InvalidInput, match="digest is not that of its content"):
        remote.start_eval(load_suite("evals/support.yaml"), [planted], ["here"], Terms(120, 3))
    local = Registry(server.database).start_promotion("support", 1, {"candidate": "here"}, terms)
    assert local.trial != run.trial
