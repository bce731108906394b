"""`prompt.observe()`, with the makers' own SDKs."""

import asyncio
import json
import os
import pickle
import subprocess
import sys
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

import anthropic
import openai
import pytest
from starlette.responses import StreamingResponse

from promptward import AsyncClient, Client
from promptward.client import reporter
from promptward.registry import Registry
from tests.evals.providers.wires import CHAT, CLAUDE, RESPONSES, WIRES
from tests.fake_model import Raw, Stream, error
from tests.project import wait_until


@pytest.fixture
def client(sqlite):
    sqlite.run("label", "support", "staging", sqlite.push())
    with Client(capture=True) as made:
        yield made


def observe(client, **options):
    return client.get("support", label="staging").observe(**options)


def stored(client, call):
    assert client.flush()
    return Registry().read_observation(call.id)


def ask(api, model, stream):
    """The wire's replies, completed with the fields by which the SDKs tell their kinds apart."""
    wire, messages = WIRES[api], [{"role": "user", "content": "q"}]
    kind = {CHAT: {}, RESPONSES: {"object": "response"}, CLAUDE: {"type": "message"}}[api]
    frames = [
        f"event: {each.get('type', 'any')}\ndata: {json.dumps(_typed(each))}\n\n".encode() for each in wire.events
    ]
    model.answer = lambda call: (
        Stream([frames[0], 0.05, *frames[1:-1], 0.05, frames[-1]]) if stream else Raw(200, wire.whole | kind)
    )
    if api == CLAUDE:
        sdk = anthropic.Anthropic(base_url=model.url, api_key="any")
        return sdk, sdk.messages.create(model="m", max_tokens=9, messages=messages, stream=stream)
    sdk = openai.OpenAI()
    if api == RESPONSES:
        return sdk, sdk.responses.create(model="m", input="q", stream=stream)
    return sdk, sdk.chat.completions.create(model="m", messages=messages, stream=stream)


def _typed(event):
    if event.get("type") == "content_block_delta":
        [field] = event["delta"]
        return event | {"delta": event["delta"] | {"type": {"partial_json": "input_json"}.get(field, field) + "_delta"}}
    return event


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", [CHAT, RESPONSES, CLAUDE])
def test_it_reads_each_sdks_replies(client, model, api, stream):
    with observe(client) as call:
        sdk, reply = ask(api, model, stream)
        reply = call.record(reply)
        assert not stream or len(list(reply)) == len(WIRES[api].events)
    sdk.close()
    seen = stored(client, call)
    assert (seen.input_tokens, seen.output_tokens, seen.output, seen.error) == (1000, 100, "Hi there", None)
    [function] = (each["function"] for each in seen.tool_calls)
    assert (function["name"], json.loads(function["arguments"])) == ("lookup", {"number": 7})
    assert seen.cost == (None if api == CLAUDE else pytest.approx(0.003))
    assert (50 <= seen.first_token_ms <= seen.latency_ms) if stream else seen.first_token_ms is None


def test_a_stream_that_outlives_the_block_reports_when_it_ends(client, model):
    model.answer = lambda call: Stream(WIRES[CHAT].chunks())

    async def handler():
        async with openai.AsyncOpenAI() as sdk, AsyncClient(capture=True) as own:
            async with (await own.get("support", label="staging")).observe() as call:
                stream = call.record(await sdk.chat.completions.create(model="m", messages=[], stream=True))
            assert own.reported().waiting == 0
            assert [chunk async for chunk in stream]
        return call

    assert stored(client, asyncio.run(handler())).output == "Hi there"


def test_a_web_framework_reads_a_stream_of_either_kind(client):
    async def later():
        yield "Hi there"

    async def body(response):
        return [each async for each in response.body_iterator]

    for stream in (iter(["Hi there"]), later()):
        with observe(client) as call:
            response = StreamingResponse(wrapped := call.record(stream))
        assert isinstance(wrapped, Iterable) == isinstance(stream, Iterable)
        assert asyncio.run(body(response)) == [stored(client, call).output] == ["Hi there"]


def test_the_last_stream_of_a_loop_can_be_handed_on(client):
    with observe(client) as call:
        list(stream := call.record(iter(["Let me look"])))
        stream = call.record(iter(["Found it"]))
    assert list(stream) == [stored(client, call).output] == ["Found it"]


@pytest.mark.parametrize("texts", [True, False])
def test_anthropics_helper_can_be_read_in_its_own_ways(client, model, texts):
    first, *rest = WIRES[CLAUDE].events
    events = [first | {"message": first["message"] | {"content": []}}, *map(_typed, rest)]
    model.answer = lambda call: Stream([f"event: {e['type']}\ndata: {json.dumps(e)}\n\n".encode() for e in events])
    settings, request = {"base_url": model.url, "api_key": "any"}, {"model": "m", "max_tokens": 9, "messages": []}

    async def later():
        async with (
            anthropic.AsyncAnthropic(**settings) as sdk,
            observe(client) as call,
            sdk.messages.stream(**request) as stream,
        ):
            stream = call.record(stream)
            assert not texts or [each async for each in stream.text_stream] == ["Hi ", "there"]
            assert (await stream.get_final_message()).stop_reason == "tool_use"
        return call

    with anthropic.Anthropic(**settings) as sdk, observe(client) as call, sdk.messages.stream(**request) as stream:
        stream = call.record(stream)
        assert not texts or list(stream.text_stream) == ["Hi ", "there"]
        assert stream.get_final_text() == "Hi there"
    for seen in (stored(client, call), stored(client, asyncio.run(later()))):
        assert (seen.input_tokens, seen.output_tokens, seen.output) == (1000, 100, "Hi there")
        assert seen.first_token_ms <= seen.latency_ms


def test_a_stream_that_is_left_half_way_has_no_latency_and_no_output(client):
    with observe(client) as call:
        next(call.record(iter(["Hi ", "there"])))
    seen = stored(client, call)
    assert (seen.latency_ms, seen.output, seen.error) == (None, None, None)
    assert seen.first_token_ms is not None


def test_tokens_that_are_only_partly_known_are_not_priced(client):
    whole = WIRES[CHAT].whole
    with observe(client) as left:
        next(left.record(iter(WIRES[CLAUDE].events)))
    with observe(client) as partly:
        partly.record(whole), partly.record(whole | {"usage": None})
    for seen in (stored(client, left), stored(client, partly)):
        assert (seen.output_tokens, seen.cost) == (None, None)
    with observe(client) as call:
        call.record(whole), call.record(whole | {"usage": {"prompt_tokens": 1000.0, "completion_tokens": 100.0}})
        call.record("The text as it was shown")
    seen = stored(client, call)
    assert (seen.model, seen.input_tokens, seen.cost) == ("gpt-4o", 2000, pytest.approx(0.0065))


def test_an_error_passes_through_and_only_its_kind_is_kept(client, model):
    model.answer = lambda call: error(503, "private-words")
    with pytest.raises(openai.InternalServerError), openai.OpenAI(max_retries=0) as sdk, observe(client) as call:
        call.record(sdk.chat.completions.create(**call.render(q="hello", unused="private-words").to_openai()))
    seen = stored(client, call)
    assert (seen.error, seen.finish_reason, seen.inputs) == ("InternalServerError 503", None, {"q": "hello"})
    with pytest.raises(json.JSONDecodeError), observe(client) as call:
        call.score(valid=0)
        json.loads(call.record("not JSON"))
    assert stored(client, call).error == "JSONDecodeError"
    assert Registry().read_monitor("support").versions[0].scores["valid"].count == 1


@pytest.mark.parametrize("api", [CHAT, RESPONSES, CLAUDE])
def test_an_outage_that_raises_nothing_is_missing_too(client, api):
    with observe(client) as cut:
        list(cut.record(iter(WIRES[api].events[: 2 if api == RESPONSES else 3])))
    with observe(client) as body:
        body.record({"error": {"code": 502, "message": "private-words"}})
    with observe(client) as caught:
        caught.record(WIRES[CHAT].whole)
        caught.error = TimeoutError("private-words")
    for call, kind in ((cut, "stream cut short"), (body, "provider error"), (caught, "TimeoutError")):
        call.score(quality=0)
        seen = stored(client, call)
        assert (seen.error, seen.finish_reason, seen.output) == (kind, None, None)
    assert Registry().read_monitor("support").versions[0].scores == {}


def test_inputs_and_outputs_are_kept_only_on_request_and_only_through_the_hook(client, sqlite):
    def kept(**options):
        with Client(**options) as own, observe(own, inputs={"q": "mail me@example.com", "history": history}) as call:
            call.record("Sent to me@example.com")
            history.append("later")
        seen = stored(client, call)
        return seen.inputs, seen.output

    def redact(content):
        return json.loads(json.dumps(content).replace("me@example.com", "[email]"))

    history = []
    assert kept(capture=redact) == ({"q": "mail [email]", "history": []}, "Sent to [email]")
    assert kept() == kept(capture=lambda _: None) == kept(capture=lambda _: 1 / 0) == (None, None)
    for wrong in ({"inputs": "text"}, {"output": {"text": ""}}, {"context": "one"}, {"tool_calls": ["name"]}):
        assert kept(capture=lambda content, wrong=wrong: content | wrong) == (None, None)
    assert "me@example.com" not in sqlite.run("export").out


def test_inputs_are_kept_as_the_template_saw_them(client):
    @dataclass
    class User:
        name: str
        password: str = field(repr=False)

    turn = {"role": "user", "content": "Hi"}
    with observe(client, inputs={"user": User("Ann", "private-words"), "history": deque([turn], 5)}) as call:
        pass
    assert stored(client, call).inputs == {"user": {"name": "Ann"}, "history": [turn]}


def test_nothing_that_is_wrong_reaches_the_application_or_costs_the_observation(client, caplog):
    with observe(client, inputs={"q": float("nan")}, tags=["a\nb\x1b", 7, None]) as call:
        assert call.record(reply := object()) is reply
        call.record({"choices": 5})
        call.score(stars=4, words="good", fine=True)
        call.cost = "free"
    seen = stored(client, call)
    assert (seen.scores, seen.inputs, len(seen.tags)) == ({"fine": 1}, None, 2)
    assert "The score stars should be from 0 to 1" in caplog.text
    with observe(client, tags=7) as call:
        for number in range(20):
            call.score({f"check {number}": 1})
    seen = stored(client, call)
    assert (len(seen.scores), seen.tags) == (16, ["7"])
    with pickle.loads(pickle.dumps(client.get("support", label="staging"))).observe():
        pass
    assert "not from a `Client`" in caplog.text


def test_an_outage_slows_nothing_and_what_is_dropped_is_counted(sqlite, server, monkeypatch):
    monkeypatch.setattr(reporter, "MOST_WAITING", 100)
    sqlite.run("label", "support", "staging", sqlite.push())
    with Client() as client:
        prompt = client.get("support", label="staging")
        sqlite.sql("ALTER TABLE observations RENAME TO away")
        for _ in range(130):
            with prompt.observe():
                pass
        assert not client.flush(30)
        assert client.reported() == reporter.Reported(sent=0, waiting=100, dropped=30)
        sqlite.sql("ALTER TABLE away RENAME TO observations")
        wait_until(lambda: client.reported() == reporter.Reported(100, 0, 30))
    assert sqlite.json("monitor", "support")["versions"][0]["calls"] == 100


SCRIPT = """
import os, promptward
prompt = promptward.Client().get("support", label="staging")
with prompt.observe() as call:
    call.record({"model": "gpt-4o", "choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 1}})
if os.fork():
    os.wait()
else:
    with prompt.observe():
        pass
"""


@pytest.mark.on_a_database
def test_a_script_and_its_fork_each_send_their_own_as_they_end(project):
    project.run("label", "support", "staging", project.push())
    ended = subprocess.run([sys.executable, "-W", "ignore", "-c", SCRIPT], capture_output=True, text=True, timeout=60)
    assert (ended.returncode, ended.stderr) == (0, "")
    summary = project.json("monitor", "support")["versions"][0]
    assert (summary["calls"], summary["priced"]) == (2, 1)


def test_an_evals_calls_are_not_productions(client, sqlite, monkeypatch):
    served = sqlite.write("served.json", json.dumps([sqlite.json("get", "support", "v1")]))
    monkeypatch.setenv("PROMPTS_UNDER_TEST", os.fspath(sqlite.root / served))
    with Client() as inside:
        with inside.get("support").observe() as call, inside.get("support", version=1).observe():
            time.sleep(0)
        inside.rate(call.id, quality=0)
    assert sqlite.sql("SELECT key FROM observations UNION SELECT key FROM early_ratings") == []
