"""Storing observations and ratings, and the figures that come of them."""

import gzip
import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from genai_prices import Usage, calc_price

from promptward import InvalidInput
from promptward.monitoring.figures import Times
from promptward.pricing import list_price, usual_cost
from promptward.registry import Registry
from tests.monitoring.traffic import calls, report


def days_ago(days):
    return (datetime.now(UTC) - timedelta(days)).isoformat()


def summary(project, *words):
    return project.json("monitor", "support", *words)["versions"][0]


def test_figures_by_version_day_and_tag(project):
    project.push(), project.push("c1")
    measured = {"latency_ms": lambda n: n + 1, "first_token_ms": 20, "input_tokens": 1000, "output_tokens": 100}
    report(calls(1, 100, 0.9, at=days_ago(1), tags=["refunds"], **measured))
    report(calls(2, 50, 0.5, tags=["refunds", "eu"], cost=0.01), calls(2, 50, 1, tags=["shipping"]))
    report(calls(1, 7, at=days_ago(40)))
    result = project.json("monitor", "support")
    first, second = result["versions"]
    assert first["latency_ms"] == {"count": 100, "p50": 50, "p95": 95, "p99": 99}
    assert (first["calls"], first["first_token_ms"]["p99"], first["input_tokens"]) == (100, 20, 100_000)
    assert first["cost_per_request"] == pytest.approx(list_price("openai", "gpt-4o-mini", 1000, 100))
    assert (second["scores"]["quality"]["mean"], second["priced"], second["cost_per_day"]) == (0.75, 50, 0.5)
    assert (second["latency_ms"], second["format"]) == (None, None)
    assert [(each["day"], each["version"]) for each in result["days"]] == [(days_ago(1)[:10], 1), (days_ago(0)[:10], 2)]
    by_tag = [(each["tag"], each["version"], each["scores"]["quality"]["mean"]) for each in result["tags"]]
    assert by_tag == [("eu", 2, 0.5), ("refunds", 1, 0.9), ("refunds", 2, 0.5), ("shipping", 2, 1)]
    assert summary(project, "--days", 60)["calls"] == 107
    assert summary(project, "--tag", "refunds", "--version", "v2")["calls"] == 50
    assert "90.0% of 100  0.0%    50/95/99 ms" in project.run("monitor", "support").out


def test_percentiles_are_within_the_stated_error():
    rng, times = random.Random(0), Times()
    values = sorted(rng.lognormvariate(6, 2) for _ in range(10_000))
    for value in values:
        times.add(value)
    found = times.percentiles()
    assert (found.p50, found.p95, found.p99) == pytest.approx((values[4999], values[9499], values[9899]), rel=0.0125)


@pytest.mark.parametrize("model", ["openai:gpt-4o", "anthropic:claude-sonnet-4-5", "google:gemini-2.5-pro"])
def test_a_calls_cost_is_the_list_price(model):
    for tokens in [(1234, 56, None, None), (5000, 0, 4000, None), (9000, 700, 1000, 2000), (300_000, 10, None, None)]:
        kinds = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
        (provider, name), usage = model.split(":"), Usage(**dict(zip(kinds, tokens, strict=True)))
        expected = float(calc_price(usage, name, provider_id=provider).total_price)
        assert usual_cost(model, None, {}, *tokens) == pytest.approx(expected)
    assert usual_cost(model, None, {}, 1000, 10, 800, 800) == usual_cost(model, None, {}, 1000, 10, 800, 200) > 0
    assert usual_cost(model, "gpt-4o-mini", {}, 1000, 10) == pytest.approx(
        list_price("openai", "gpt-4o-mini", 1000, 10)
    )
    assert usual_cost("openai:our-own", None, {}, 1000, 10) is None


def test_the_suites_prices_come_first(sqlite):
    sqlite.push(), sqlite.approve(prices={"openai:gpt-4o-mini": {"input": 1, "output": 2}})
    report(calls(1, 1, input_tokens=1000, output_tokens=1000, model="gpt-4o-mini-2024-07-18"))
    assert summary(sqlite)["cost"] == 0.003


def test_a_rating_may_come_before_its_observation_and_may_change(project):
    project.push()
    [early], [late], registry = calls(1, 1, tags=["a"]), calls(1, 1, 1, tags=["a"]), Registry()
    assert registry.record_observations(ratings=[{"id": early["id"], "scores": {"thumbs": True}}]).waiting == 1
    report([early, late])
    for score in (1, 0):
        assert registry.record_observations(ratings=[{"id": late["id"], "scores": {"thumbs": score}}]).rated == 1
    report([late | {"scores": {"quality": 0, "tone": 1}}])
    means = {"quality": {"count": 1, "mean": 1}, "thumbs": {"count": 2, "mean": 0.5}, "tone": {"count": 1, "mean": 1}}
    result = project.json("monitor", "support")
    assert result["versions"][0]["scores"] == result["tags"][0]["scores"] == means
    assert project.json("observations", "show", late["id"])["scores"] == {"quality": 1, "thumbs": 0, "tone": 1}
    assert project.sql("SELECT * FROM early_ratings") == []


def test_the_route_stores_each_id_once_whoever_sends_it(sqlite, server):
    sqlite.push()
    token, body = server.token_for("app"), {"observations": calls(1, 50, 1) * 2}
    with ThreadPoolExecutor(8) as pool:
        receipts = list(
            pool.map(lambda _: server.request("POST", "/v1/observations", token, json=body).json(), range(8))
        )
    assert (sum(each["stored"] for each in receipts), sum(each["duplicates"] for each in receipts)) == (50, 750)
    packed = {
        "content": gzip.compress(json.dumps({"observations": calls("v1", 1)}).encode()),
        "headers": {"content-encoding": "gzip"},
    }
    assert server.request("POST", "/v1/observations", token, **packed).json()["stored"] == 1
    assert (summary(sqlite)["calls"], summary(sqlite)["scores"]["quality"]["count"]) == (51, 50)


WRONG = [
    ({"version": 9}, "has no v9"),
    ({"version": True}, "is not a version"),
    ({"prompt": "suport"}, "Did you mean 'support'?"),
    ({"id": ""}, "id: should not be empty"),
    ({"id": "a\0b"}, "id: "),
    ({"id": "half \ud83d"}, "id: "),
    ({"id": "taken", "version": 2}, "another prompt or version"),
    ({"latency": 5}, "Did you mean 'latency_ms'?"),
    ({"latency_ms": -1}, "latency_ms: should be greater"),
    ({"input_tokens": 10**12}, "input_tokens: "),
    ({"scores": {"stars": 4}}, "from 0 to 1"),
    ({"scores": {"format:x": 1}}, "a score's name"),
    ({"scores": {"<!channel>": 1}}, "a score's name"),
    ({"at": "2027-01-01T10:00"}, "timezone"),
    ({"tags": "refunds"}, "tags: should be a list"),
]


def test_an_item_that_is_wrong_is_refused_alone(sqlite, server):
    sqlite.push(), sqlite.push("c1"), report(calls(1, 1, id="taken"))
    items = [*(calls(1, 1)[0] | fields for fields, _ in WRONG), *calls(1, 2), 7]
    receipt = server.request("POST", "/v1/observations", content=json.dumps({"observations": items})).json()
    reasons = {each["at"]: each["message"] for each in receipt["refused"]}
    assert (receipt["stored"], len(reasons), summary(sqlite)["calls"]) == (2, len(WRONG) + 1, 3)
    for index, (_, words) in enumerate(WRONG):
        assert words in reasons[f"observations[{index}]"]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("[]", 422),
        ("{}", 422),
        ('{"observation": []}', 422),
        ('{"observations": [{"id": "a", "prompt": "support"}]}', 422),
        ('{"observations": [{"id": "a", "prompt": "support", "version": 1, "cost": NaN}]}', 422),
        (json.dumps({"observations": [{}] * 10_001}), 413),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_request_of_which_nothing_is_taken_is_an_error(sqlite, server, body, status):
    sqlite.push()
    assert server.request("POST", "/v1/observations", content=body).status_code == status


def test_a_body_that_unpacks_past_the_limit_is_refused(sqlite, server):
    packed = {"content": gzip.compress(bytes(65 * 2**20), 1), "headers": {"content-encoding": "gzip"}}
    assert server.request("POST", "/v1/observations", **packed).status_code == 413


def test_tags_and_names_of_scores_are_bounded(sqlite):
    sqlite.push()
    report(calls(1, 150, tags=lambda number: [f"user-{number}"]))
    tags = {each["tag"]: each["calls"] for each in sqlite.json("monitor", "support")["tags"]}
    assert (len(tags), tags["(other)"]) == (101, 50)
    report(calls(1, 64, scores=lambda number: {f"s{number}": 1}))
    with pytest.raises(InvalidInput, match="64 names"):
        report(calls(1, 1, 1))


def test_content_is_kept_only_for_its_time(project):
    project.push()
    text = {"inputs": {"q": "private-words \0"}, "output": "private-words \ud83d"}
    [brief, lasting] = report(calls(1, 1, **text, keep_days=1.5 / 86_400), calls(1, 1, output="kept"))
    seen = Registry().read_observation(brief)
    assert (seen.inputs, seen.output) == tuple(text.values())
    time.sleep(max(0, (seen.kept_until - datetime.now(UTC)).total_seconds()))
    assert project.json("observations", "show", brief)["inputs"] is None
    assert "private-words" not in project.run("export").out
    report(calls(1, 1))
    assert project.sql("SELECT key FROM observation_contents") == [(lasting,)]
    project.run("observations", "forget", lasting)
    assert project.json("observations", "show", lasting)["output"] is None


def test_pruning_keeps_the_figures(project):
    project.push()
    report(calls(1, 3, at=days_ago(10), output="text"), calls(1, 2))
    assert project.json("observations", "prune", "support", "--before", days_ago(5))["deleted"] == 3
    assert (len(project.json("observations", "list", "support")), summary(project)["calls"]) == (2, 5)
    assert project.sql("SELECT * FROM observation_contents") == []


def test_users_text_stays_text_in_the_terminal(sqlite):
    sqlite.push()
    [id_] = report(
        calls(1, 1, 0, inputs={"q": "\x1b[2J\nAlert 9"}, output="\x1b[31m", error="\x1b[0m", finish_reason="stop")
    )
    for words in (["observations", "show", id_], ["observations", "list", "support"], ["cases", "suggest", "support"]):
        out = sqlite.run(*words).out
        assert "\x1b" not in out and "\nAlert 9" not in out
