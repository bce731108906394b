"""Langfuse's routes, over plain HTTP. test_langfuse_sdks.py has the real SDKs."""

from base64 import b64encode

import pytest

from tests.server.langfuse_templates import CONFIG, draft, push_support, push_table
from tests.servers import serving

PROMPTS = "/api/public/v2/prompts"


def names(server, path=PROMPTS, **query):
    answer = server.request("GET", path, params=query)
    assert answer.status_code == 200, answer.text
    return {each["name"]: each.get("versions") for each in answer.json()["data"]}


def test_an_app_fetches_by_label_or_version_with_its_token_as_the_password(server):
    registry = push_support(server)
    basic = {"authorization": "Basic " + b64encode(f"any:{server.token_for('app')}".encode()).decode()}

    def get(path):
        return server.request("GET", PROMPTS + path, None, headers=basic)

    assert get("/team%2Fsupport").json() == {
        "name": "team/support",
        "version": 1,
        "digest": registry.fetch("team/support").prompt.digest,
        "model": "openai:gpt-4o-mini",
        "type": "text",
        "prompt": "v1 {{ x }}",
        "config": CONFIG,
        "labels": ["production"],
        "tags": [],
    }
    for query in ("label=staging", "label=latest", "version=2", "version=2&resolve=false"):
        assert get(f"/team/support?{query}").json()["version"] == 2
    registry.set_label("team/support", "staging", 1)
    assert get("/team/support?label=staging").json()["version"] == 1
    assert (get("").status_code, get("").json()["error"]) == (403, "forbidden")
    assert server.request("GET", f"{PROMPTS}/other?version=1", None).status_code == 401


def test_what_the_sdks_would_render_differently_is_refused_with_the_reason(server):
    rendered, reasons = push_table(server)
    assert {server.request("GET", f"{PROMPTS}/{name}?version=1").status_code for name in rendered} == {200}
    for name, reason in reasons.items():
        answer = server.request("GET", f"{PROMPTS}/{name}?version=1")
        assert (answer.status_code, answer.json()["error"]) == (400, "refused")
        assert reason in answer.json()["message"]


def test_errors_have_langfuses_shape_and_a_status_that_is_not_retried(server):
    registry = push_support(server)
    before = registry.history("team/support"), registry.list_names()
    for method, path, status, words in [
        ("GET", "v2/prompts/missing", 404, "no prompt called"),
        ("GET", "v2/prompts/other", 404, "no production version"),
        ("GET", "v2/prompts/other?version=9", 404, "has no v9"),
        ("GET", "v2/prompts/other?version=1&label=staging", 400, "not both"),
        ("GET", "v2/prompts/other?version=one", 400, "not a version"),
        ("GET", "v2/prompts/a%20b%00", 400, "not a valid name"),
        ("GET", "v2/prompts?page=0", 400, "page"),
        ("GET", "v2/prompts?name=%00", 400, "not a valid name"),
        ("GET", "v2/prompts?fromUpdatedAt=0001-01-01T00:00:00%2B10:00", 400, "fromUpdatedAt"),
        ("GET", "v2/prompts?filter=[]", 400, "not supported"),
        ("GET", "v2/prompts?tag=a", 400, "no tags"),
        ("POST", "v2/prompts", 400, "prompts push"),
        ("PATCH", "v2/prompts/team%2Fsupport/versions/2", 400, "prompts promote"),
        ("DELETE", "v2/prompts/other", 400, "cannot be changed"),
        ("POST", "ingestion", 400, "gets and lists prompts"),
    ]:
        body = {"name": "new", "prompt": "text", "newLabels": ["production"]} if method != "GET" else None
        answer = server.request(method, f"/api/public/{path}", json=body)
        assert (answer.status_code, set(answer.json())) == (status, {"message", "error"}), path
        assert words in answer.json()["message"]
    assert (registry.history("team/support"), registry.list_names()) == before


@pytest.fixture
def on_each_database(project):
    with serving(project.url) as server:
        yield server


@pytest.mark.on_a_database
def test_lists_are_filtered_and_paged(on_each_database):
    registry = push_support(server := on_each_database)
    registry.push([draft("Zed", "z"), draft("hidden", "h")])
    registry.archive("hidden")
    page = server.request("GET", PROMPTS, params={"page": 2, "limit": 2}).json()
    assert page["meta"] == {"page": 2, "limit": 2, "totalItems": 3, "totalPages": 2}
    made = registry.list_versions("team/support")[0].at.isoformat()
    assert page["data"] == [
        {
            "name": "team/support",
            "type": "text",
            "tags": [],
            "versions": [1, 2],
            "labels": ["latest", "production", "staging"],
            "lastUpdatedAt": made,
            "lastConfig": CONFIG,
        }
    ]
    assert list(names(server, limit=5000)) == ["Zed", "other", "team/support"]
    assert names(server, label="production") == {"team/support": [1]}
    assert names(server, label="latest", name="team/support") == {"team/support": [2]}
    assert names(server, toUpdatedAt=made) == names(server, page=9) == {}
    assert len(names(server, fromUpdatedAt=made)) == 3
    registry.set_label("team/support", "staging", None)
    assert names(server, label="staging") == {}

    by_cursor = "/api/public/v3/prompts"
    cursor = server.request("GET", by_cursor, params={"limit": 2}).json()["meta"]["cursor"]
    last = server.request("GET", by_cursor, params={"limit": 2, "cursor": cursor}).json()
    assert last["meta"] == {"limit": 2}
    assert [(each["latestVersion"], each["productionVersion"]) for each in last["data"]] == [(2, 1)]
    assert list(names(server, by_cursor, version=2)) == ["team/support"]
