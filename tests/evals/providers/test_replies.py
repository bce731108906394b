import json

import pytest

from promptward.results.samples import Transcript
from tests.conftest import KEY
from tests.evals.providers.calls import ask, request
from tests.evals.providers.wires import CALL, CHAT, CLAUDE, GEMINI, OLLAMA, RESPONSES, WIRES
from tests.fake_model import Raw, Stream, completion

AZURE, OPENROUTER = "azure:gpt-4o-mini", "openrouter:openai/gpt-4o"
GPT_4O = 600 * 2.5 + 400 * 1.25 + 100 * 10


@pytest.fixture
def reply_to(model):
    def call(name, sent, **connection):
        model.answer = lambda call: Raw(200, sent, {}) if isinstance(sent, dict) else sent
        return ask(model.url, request(name), **connection)

    return call


@pytest.mark.parametrize("way", ["whole", "streamed", "stream ignored"])
@pytest.mark.parametrize(
    ("name", "microdollars"),
    [
        (CHAT, GPT_4O),
        (RESPONSES, GPT_4O),
        (AZURE, GPT_4O),
        (OPENROUTER, GPT_4O),
        (CLAUDE, 300 * 3 + 400 * 0.3 + 200 * 3.75 + 100 * 6 + 100 * 15),
        (GEMINI, 600 * 0.3 + 400 * 0.03 + 100 * 2.5),
        (OLLAMA, 0),
    ],
)
def test_every_provider_gives_one_shape(reply_to, name, microdollars, way):
    wire = WIRES.get(name, WIRES[CHAT])
    first, *rest = wire.chunks()
    pieces = [first, 0.03, rest[0][:9], rest[0][9:], *rest[1:]]
    reply = reply_to(name, Stream(pieces) if way == "streamed" else wire.whole, stream=way != "whole")
    output = json.dumps({"content": "Hi there", "tool_calls": [CALL]}, separators=(",", ":"))
    answered = wire.whole.get("model") or wire.whole["modelVersion"]
    assert reply.transcript == Transcript(output, [CALL], "tool_calls", answered, reasoning="Hmm")
    assert (reply.input_tokens, reply.output_tokens, reply.cost) == (1000, 100, pytest.approx(microdollars / 1e6))
    assert reply.first_token_ms >= 30 if way == "streamed" else reply.first_token_ms is None


def test_the_first_token_is_timed_when_it_arrives(reply_to):
    *early, last = WIRES[CHAT].chunks()
    reply = reply_to(CHAT, Stream([b": keep-alive\n\n", *early, 0.5, last, b"data: [DONE]\n\n"]), stream=True)
    assert reply.first_token_ms < 500


@pytest.mark.parametrize("name", WIRES)
def test_a_broken_stream_is_never_a_short_answer(reply_to, name):
    *early, last = WIRES[name].chunks()
    overloaded = WIRES[name].chunks([{"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}])
    too_long = WIRES[name].chunks([{"error": {"code": 400, "message": "context length exceeded"}}])
    endings = [[], [None], [last[:-9]], too_long, [*overloaded, last]]
    replies = [reply_to(name, Stream(early + ending), stream=True) for ending in endings]
    assert {(reply.result, reply.transcript.output) for reply in replies} == {("error", None)}
    assert [reply.throttled for reply in replies] == [False, False, False, False, True]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("name", WIRES)
def test_nonsense_is_an_error(reply_to, name, stream):
    bodies = [b"", b"{}", b"[]", b"null", b"<html>Sign in</html>", b"data: 5\n\n", b"data: [DONE]\n\n"]
    assert {reply_to(name, Raw(200, body), stream=stream).result for body in bodies} == {"error"}


def test_a_key_that_is_streamed_back_in_pieces_is_redacted(reply_to):
    events = [{"choices": [{"delta": {"content": piece}, "finish_reason": "stop"}]} for piece in (KEY[:9], KEY[9:])]
    assert reply_to(CHAT, Stream(WIRES[CHAT].chunks(events)), stream=True).transcript.output == "[redacted]"


def ended(name, **changes):
    return name, WIRES[name].whole | changes


def gemini_ended(reason):
    return ended(GEMINI, candidates=[{"finishReason": reason}])


def responses_ended(reason):
    return ended(RESPONSES, status="incomplete", incomplete_details={"reason": reason})


@pytest.mark.parametrize(
    ("case", "result", "finish", "refused"),
    [
        ((CHAT, completion("half", "content_filter")), "rejected", "content_filter", True),
        ((CHAT, completion(None, refusal="No")), "answered", "stop", True),
        (responses_ended("content_filter"), "rejected", "content_filter", True),
        (responses_ended("max_output_tokens"), "answered", "length", False),
        (responses_ended("reasoning_deadline_exceeded"), "error", None, False),
        (ended(RESPONSES, status="failed", error={"code": "server_error"}), "error", None, False),
        (ended(RESPONSES, status="failed", error={"code": "invalid_prompt"}), "rejected", "content_filter", True),
        (ended(RESPONSES, status="queued"), "error", None, False),
        (
            ended(RESPONSES, output=[{"type": "message", "content": [{"type": "refusal", "refusal": "No"}]}]),
            *("answered", "stop", True),
        ),
        (ended(CLAUDE, stop_reason="refusal"), "rejected", "content_filter", True),
        (ended(CLAUDE, stop_reason="max_tokens"), "answered", "length", False),
        (ended(CLAUDE, stop_reason="end_turn", content=[]), "answered", "stop", False),
        (ended(CLAUDE, stop_reason="error"), "error", None, False),
        ((CHAT, completion("Hal", "network_error")), "error", None, False),
        ((CHAT, completion("Whole", "COMPLETE")), "answered", "stop", False),
        (ended(RESPONSES, output=[{"type": "message", "status": "incomplete", "content": []}]), "error", None, False),
        (ended(CLAUDE, stop_reason="pause_turn"), "error", None, False),
        (gemini_ended("SAFETY"), "rejected", "content_filter", True),
        ((GEMINI, {"promptFeedback": {"blockReason": "OTHER"}}), "rejected", "content_filter", True),
        (gemini_ended("MAX_TOKENS"), "answered", "length", False),
        (gemini_ended("MALFORMED_FUNCTION_CALL"), "answered", "MALFORMED_FUNCTION_CALL", False),
        (gemini_ended("OTHER"), "error", None, False),
        (gemini_ended("PUP_LIMITED_DISABLED"), "denied", None, False),
        (ended(OLLAMA, done_reason="length"), "answered", "length", False),
        (ended(OLLAMA, done_reason="load"), "error", None, False),
        (ended(OLLAMA, done=False), "error", None, False),
        (("ollama:completion:m", {"response": "Hi", "done": True}), "answered", "stop", False),
    ],
)
def test_how_a_reply_ends(reply_to, case, result, finish, refused):
    reply = reply_to(*case)
    assert (reply.result, reply.transcript.finish_reason, reply.transcript.refused) == (result, finish, refused)


def test_an_unknown_cost_is_not_zero(reply_to):
    cases = [("anthropic:mine", WIRES[CLAUDE].whole), ("ollama:gpt-oss:120b-cloud", WIRES[OLLAMA].whole)]
    cases += [ended(CLAUDE, usage=None), ended(GEMINI, usageMetadata=None), (AZURE, completion("Hi"))]
    assert {(reply.result, reply.cost) for reply in (reply_to(*case) for case in cases)} == {("answered", None)}


@pytest.mark.parametrize(("in_all", "output"), [(30, 20), (35, 25)])
def test_reasoning_is_counted_once(reply_to, in_all, output):
    usage = {"prompt_tokens": 10, "completion_tokens": 20, "completion_tokens_details": {"reasoning_tokens": 5}}
    assert reply_to(*ended(CHAT, usage=usage | {"total_tokens": in_all})).output_tokens == output


def claude(status, kind, message):
    return CLAUDE, Raw(status, {"type": "error", "error": {"type": f"{kind}_error", "message": message}}, {})


def google(status, message, *details):
    return GEMINI, Raw(status, {"error": {"code": status, "message": message, "details": details}}, {})


def openai(status, message, name=CHAT, **details):
    return name, Raw(status, {"error": {"message": message, **details}}, {})


QUOTA = "You exceeded your current quota, please check your plan and billing details."


@pytest.mark.parametrize(
    ("case", "outcome"),
    [
        (openai(429, "Rate limit reached", code="rate_limit_exceeded"), "throttled"),
        (openai(429, "Request too large for gpt-4o on tokens per min", code="rate_limit_exceeded"), "error"),
        (openai(429, QUOTA, code="insufficient_quota"), "denied"),
        (openai(429, "Over", code="project_spend_limit_exceeded"), "denied"),
        (openai(429, "Over", CLAUDE, details={"error_code": "enforced_spend_limit_reached"}), "denied"),
        (openai(503, "Busy", code="server_is_overloaded"), "throttled"),
        (openai(400, "This tier is not allowed for this project", param="service_tier"), "error"),
        (openai(400, "Your organization must be verified to stream", param="stream"), "error"),
        (openai(400, "The prompt was filtered", AZURE, code="content_filter", param="prompt"), "filtered"),
        (openai(404, "The API deployment does not exist", AZURE, code="DeploymentNotFound"), "model_gone"),
        (openai(404, "Resource not found", AZURE, code="404"), "error"),
        ((AZURE, Raw(404, b"Cannot POST /openai/deployments/gpt-4o-mini/chat/completions")), "error"),
        (openai(403, "This model requires moderation, and your input was flagged", OPENROUTER), "filtered"),
        (openai(403, "The moderation service is unavailable"), "error"),
        (openai(400, "The content filter is temporarily unavailable"), "error"),
        (openai(400, "Timeout while downloading the image", param="messages"), "error"),
        (openai(400, "Invalid schema for function 'f': 'timeout' has no type", param="tools"), "rejected"),
        (openai(402, "Insufficient credits", OPENROUTER), "denied"),
        (openai(200, "Rate-limited upstream", OPENROUTER, code=429), "throttled"),
        (claude(529, "overloaded", "Overloaded"), "throttled"),
        (claude(500, "api", "Internal server error"), "error"),
        (claude(404, "not_found", "model: claude-sonnet-4-5"), "model_gone"),
        (claude(400, "invalid_request", "prompt is too long: 200251 tokens > 200000 maximum"), "rejected"),
        (claude(400, "invalid_request", "messages.0.content: text blocks must be non-empty"), "rejected"),
        (claude(400, "invalid_request", "`temperature` and `top_p` cannot both be specified"), "rejected"),
        (claude(400, "invalid_request", "Output blocked by content filtering policy"), "filtered"),
        (claude(400, "invalid_request", "You have reached your specified API usage limits."), "denied"),
        (claude(400, "invalid_request", "Something new"), "error"),
        (google(429, QUOTA, {"violations": [{"quotaId": "RequestsPerMinutePerProject"}]}), "throttled"),
        (google(429, QUOTA, {"violations": [{"quotaId": "RequestsPerDayPerProject"}]}), "denied"),
        (google(400, "API key expired. Please renew the API key."), "denied"),
        (google(400, "User location is not supported for the API use."), "denied"),
        (google(400, "The input token count (9) exceeds the maximum number of tokens allowed (8)."), "rejected"),
        (google(400, 'Invalid JSON payload received. Unknown name "x"'), "rejected"),
        (google(400, "Request contains an invalid argument."), "error"),
        (google(404, "models/gemini-2.5-flash is not found for API version v1beta"), "model_gone"),
        ((GEMINI, Raw(404, b"Cannot POST /v1beta/models/gemini-2.5-flash:generateContent")), "error"),
        ((OLLAMA, Raw(404, {"error": "model 'llama3:8b' not found"})), "model_gone"),
        ((OLLAMA, Raw(400, {"error": "llama3:8b does not support tools"})), "rejected"),
        ((OLLAMA, Raw(503, {"error": "server busy. maximum pending requests exceeded"})), "throttled"),
        ((OLLAMA, Raw(500, {"error": "model requires more system memory"})), "error"),
    ],
)
def test_whose_fault_an_error_is(reply_to, case, outcome):
    reply = reply_to(*case)
    assert reply.result == {"throttled": "error", "filtered": "rejected"}.get(outcome, outcome)
    assert reply.throttled == (outcome == "throttled")
    assert reply.transcript.refused == (reply.transcript.finish_reason == "content_filter") == (outcome == "filtered")


def test_gemini_says_in_the_body_how_long_to_wait(reply_to):
    assert reply_to(*google(429, QUOTA, {"@type": "google.rpc.RetryInfo", "retryDelay": "7.5s"})).retry_after == 7.5


@pytest.mark.parametrize(
    "fault",
    [
        b'event: error\ndata: {"message": "lost"}\n\n',
        b'data: {"object": "error", "message": "lost"}\n\n',
        b'data: {"choices": [{"delta": {}, "finish_reason": "error"}]}\n\n',
    ],
)
def test_a_stream_that_ends_well_after_an_error_is_no_answer(reply_to, fault):
    first, *rest = WIRES[CHAT].chunks()
    assert reply_to(CHAT, Stream([first, fault, *rest]), stream=True).result == "error"
