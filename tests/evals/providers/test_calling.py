import itertools
import json
import shutil
import socket
import ssl
import subprocess
import threading
import time
from email.utils import formatdate

import pytest

from promptward import limits
from promptward.registry import Registry
from promptward_evals import RunOptions, evaluate
from tests.conftest import KEY
from tests.fake_model import Raw, completion, error


@pytest.fixture
def sample(sqlite, model):
    """Runs one sample against a reply."""
    sqlite.push(), sqlite.suite(cases=["a"])

    def run(reply, **options):
        model.answer = reply if callable(reply) else lambda call: reply
        report = evaluate("support", repeats=1, fresh=True, options=RunOptions(**options))
        return Registry().read_samples(report.run.id)[0]

    return run


@pytest.mark.parametrize(
    ("reply", "result", "calls"),
    [
        (error(400, "too long", code="context_length_exceeded"), "rejected", 1),
        (error(400, "request (4390 tokens) exceeds the available context size"), "rejected", 1),
        (error(400, "The response was filtered", code="content_filter"), "rejected", 1),
        (error(400, "Unsupported parameter", param="max_tokens"), "rejected", 1),
        (Raw(413, b"<html>too large</html>"), "rejected", 1),
        (completion(None, "content_filter"), "rejected", 1),
        (error(401, "Incorrect API key"), "denied", 1),
        (error(403, "Not in your region"), "denied", 1),
        (error(429, "You exceeded your quota", code="insufficient_quota"), "denied", 1),
        (error(400, "Your credit balance is too low"), "denied", 1),
        (error(400, "API key not valid"), "denied", 1),
        (error(400, "Your account has been flagged for violating our usage policies"), "denied", 1),
        (error(400, "Limit reached", code="billing_hard_limit_reached"), "denied", 1),
        (error(400, "Invalid schema for function 'billing_lookup'"), "rejected", 1),
        (error(400, "Your prompt was flagged under our usage policy", code="invalid_prompt"), "rejected", 1),
        (error(400, "Traffic from this address was flagged. See our usage policy"), "error", 4),
        (Raw(404, b"<html>404 Not Found</html>"), "error", 4),
        (error(404, "No endpoints found for gpt-4o-mini."), "model_gone", 1),
        (error(400, "The model `x` has been decommissioned", code="model_decommissioned"), "model_gone", 1),
        (error(400, "upstream hiccup"), "error", 4),
        (error(429, "slow down"), "error", 4),
        (error(413, "Request too large for tokens per minute", code="rate_limit_exceeded"), "error", 4),
        (error(500, "Context size has been exceeded."), "error", 4),
        (error(200, "upstream failed", code=502), "error", 4),
        (Raw(302, b"", {"location": "/elsewhere"}), "error", 4),
        (Raw(200, b""), "error", 4),
        (Raw(200, b'{"choices": [{"mess'), "error", 4),
        (Raw(200, b"<html>Sign in</html>"), "error", 4),
        (Raw(200, {"choices": []}), "error", 4),
        (completion("half an ans", "error"), "error", 4),
        (completion(None, None), "error", 4),
        (None, "error", 4),
        (completion("", "length"), "answered", 1),
    ],
)
def test_only_the_requests_own_faults_fail_a_sample(sample, model, reply, result, calls):
    stored = sample(reply)
    status = "failed" if result in ("rejected", "answered") else "missing"
    assert (stored.attempt.result, stored.status, stored.attempts, len(model.calls)) == (result, status, calls, calls)


def test_a_retry_that_gets_through_counts(sample, model):
    replies = iter([error(503), None, "right"])
    stored = sample(lambda call: next(replies))
    assert (stored.status, stored.attempts) == ("passed", 3)
    assert model.calls[0].headers["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize("header", ["seconds", "milliseconds", "date"])
def test_retry_after_is_honoured(sample, header):
    times = []

    def answer(call):
        times.append(time.time())
        headers = {
            "seconds": {"Retry-After": "1"},
            "milliseconds": {"retry-after-ms": "1000"},
            "date": {"Retry-After": formatdate(time.time() + 2, usegmt=True)},
        }[header]
        return "right" if len(times) > 1 else Raw(429, {}, headers)

    assert sample(answer).status == "passed"
    assert times[1] - times[0] >= 0.99


def test_a_wait_of_an_hour_stops_the_run(sample):
    assert sample(Raw(429, {}, {"Retry-After": "3600"})).attempts == 1


def test_a_call_that_hangs_or_never_ends_is_missing(sample, model, monkeypatch):
    assert sample(lambda call: model.hang(), timeout=0.05).attempt.transcript.error == "no reply within 0.05 s"
    monkeypatch.setattr(limits, "REPLY_BYTES", 1000)
    assert "larger than the limit" in sample("x" * 2000).attempt.transcript.error


def test_unknown_usage_is_not_zero_and_a_reported_cost_is_used(sample):
    reply = completion("right")
    del reply.body["usage"]
    attempt = sample(reply).attempt
    assert (attempt.input_tokens, attempt.output_tokens, attempt.cost) == (None, None, None)
    reply.body["usage"] = {
        "prompt_tokens": 1000,
        "completion_tokens": 0,
        "prompt_tokens_details": {"cached_tokens": 1000},
    }
    assert sample(reply).attempt.cost == pytest.approx(0.000075)
    reply.body["usage"]["cost"] = 0.5
    assert sample(reply).attempt.cost == 0.5


def test_tool_calls_and_refusals_are_the_output(sample):
    calls = [{"id": "1", "type": "function", "function": {"name": "lookup", "arguments": "{}"}}]
    transcript = sample(completion(None, "tool_calls", tool_calls=calls)).attempt.transcript
    assert json.loads(transcript.output) == transcript.tool_calls == calls
    assert sample(completion(None, refusal="I cannot")).attempt.transcript.output == "I cannot"


def test_a_secret_in_the_url_stays_out_of_a_librarys_error(sample, model, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{model.url}?sig=hidden%2Fpart%2Bone%3D")
    stored = sample(Raw(200, b"", {"bad header": "x"}))
    assert (stored.status, "[redacted]" in stored.attempt.transcript.error) == ("missing", True)
    assert "hidden" not in stored.attempt.transcript.error


def test_a_reply_with_numbers_that_json_lacks_is_stored(project, model):
    project.push(), project.suite(cases=["a"])
    body = json.dumps(completion(None, "tool_calls", tool_calls=[{"a": float("nan"), "b": "huge"}]).body)
    model.answer = lambda call: Raw(200, body.replace('"huge"', "1e999").encode())
    project.run("eval", "support")
    assert project.json("show", 1)["samples"][0]["attempt"]["transcript"]["tool_calls"] == [{"a": None, "b": None}]


def test_a_proxy_carries_the_call(sample, model, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://me:secret-word@127.0.0.1:{model.server_port}")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://provider.invalid/v1")
    assert sample("right").status == "passed"
    assert (model.calls[0].headers["host"], "proxy-authorization" in model.calls[0].headers) == (
        "provider.invalid",
        True,
    )


@pytest.mark.parametrize("user", ["", "me:secret-word@"])
def test_a_proxy_never_sees_the_key_and_its_password_is_not_kept(sample, model, monkeypatch, user):
    monkeypatch.setenv("https_proxy", f"{user}127.0.0.1:{model.server_port}")
    monkeypatch.setenv("OPENAI_BASE_URL", "https://provider.invalid/v1")
    message = sample("right").attempt.transcript.error
    assert ("407" in message, "secret-word" in message) == (True, False)
    assert (len(model.tunnels), KEY in str(model.tunnels)) == (4, False)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_https_needs_a_trusted_certificate(sample, model, monkeypatch):
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test -addext"
    subprocess.run(["openssl", *request.split(), "subjectAltName=IP:127.0.0.1"], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert.pem", "key.pem")
    model.socket = context.wrap_socket(model.socket, server_side=True)
    monkeypatch.setenv("OPENAI_BASE_URL", model.url.replace("http:", "https:"))
    assert "CERTIFICATE_VERIFY_FAILED" in sample("right").attempt.transcript.error
    monkeypatch.setenv("SSL_CERT_FILE", "cert.pem")
    assert sample("right").status == "passed"


def test_concurrency_is_bounded_and_used(sqlite, model):
    sqlite.push(), sqlite.suite()
    together, entered, left, most = threading.Barrier(5), itertools.count(1), [], []

    def answer(call):
        most.append(next(entered) - len(left))
        together.wait(30)
        left.append(call)
        return "right"

    model.answer = answer
    sqlite.run("eval", "support", "-j", 5)
    assert max(most) == 5


def test_bad_credentials_stop_the_run_at_once(sqlite, model):
    sqlite.approve()
    model.answer = lambda call: error(401, "Incorrect API key")
    assert "refused the credentials" in sqlite.run("promote", "support", sqlite.push(), "-j", 2, code=3).out
    assert len(model.calls) <= 2


def test_a_dead_server_stops_a_large_run_early(sqlite, model, monkeypatch):
    sqlite.approve(cases=[f"c{number}" for number in range(500)])
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{closed.getsockname()[1]}/v1")
        report = sqlite.json("promote", "support", sqlite.push(), code=3)
    assert "seems to be down" in report["summary"]
    assert report["effort"]["calls"] < 120
