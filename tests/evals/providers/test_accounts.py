import asyncio
from contextlib import aclosing

import pytest

from promptward import InvalidInput
from promptward_evals.providers.built_in import open_provider
from promptward_evals.providers.http import CallFailed, Transport
from promptward_evals.providers.provider import Connection, ModelUnavailable
from tests.conftest import KEY
from tests.evals.providers.calls import ask, complete, request
from tests.fake_model import Raw, error

BEARER = {"authorization": f"Bearer {KEY}"}
DEPLOYMENT = "/openai/deployments/m/chat/completions?api-version=2024-12-01-preview"
GENERATE = "/v1beta/models/m:generateContent"


@pytest.mark.parametrize(
    ("provider", "url_variable", "key_variable", "path", "header"),
    [
        ("openai", "OPENAI_API_BASE_URL", "OPENAI_API_KEY", "/chat/completions", BEARER),
        ("openai:responses", "OPENAI_API_HOST", "OPENAI_API_KEY", "/v1/responses", BEARER),
        ("azure", "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY", DEPLOYMENT, {"api-key": KEY}),
        ("azure", "AZURE_API_HOST", "AZURE_OPENAI_AD_TOKEN", DEPLOYMENT, BEARER),
        ("anthropic", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "/v1/messages", {"x-api-key": KEY}),
        ("anthropic", "ANTHROPIC_BASE_URL", "ANTHROPIC_AUTH_TOKEN", "/v1/messages", BEARER),
        ("google", "GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY", GENERATE, {"x-goog-api-key": KEY}),
        ("ollama", "OLLAMA_HOST", "OLLAMA_API_KEY", "/api/chat", BEARER),
        ("ollama:completion", "OLLAMA_BASE_URL", "OLLAMA_API_KEY", "/api/generate", BEARER),
        ("openrouter", "OPENROUTER_BASE_URL", "OPENROUTER_API_KEY", "/chat/completions", BEARER),
    ],
)
def test_the_environment_gives_the_account(model, monkeypatch, provider, url_variable, key_variable, path, header):
    name = f"{provider}:m"
    monkeypatch.delenv("OPENAI_BASE_URL"), monkeypatch.delenv("OPENAI_API_KEY")
    if not provider.startswith("ollama"):
        with pytest.raises(ModelUnavailable, match=f"needs {provider.partition(':')[0].upper()}_\\w*API_KEY"):
            open_provider(name)
    monkeypatch.setenv(key_variable, "two\nlines"), monkeypatch.setenv(url_variable, "ftp://127.0.0.1")
    with pytest.raises(InvalidInput, match=f"{key_variable} holds a character"):
        open_provider(name)
    monkeypatch.setenv(key_variable, f" {KEY}\n")
    with pytest.raises(InvalidInput, match=f"{url_variable} should look like"):
        open_provider(name)
    monkeypatch.setenv(url_variable, model.url.removesuffix("v1"))
    model.answer = lambda call: error(401, f"Wrong key {KEY}")
    assert complete(open_provider(name), request(name)).transcript.error == "HTTP 401: Wrong key [redacted]"
    assert (model.calls[0].path, model.calls[0].headers.items() >= header.items()) == (path, True)


@pytest.mark.parametrize(("host", "endpoint"), [("127.0.0.1", "127.0.0.1:11434"), (":99/a", "127.0.0.1:99/a")])
def test_ollamas_host_needs_no_scheme_or_port(monkeypatch, host, endpoint):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert open_provider("ollama:m").endpoint == f"http://{endpoint}"


def test_a_connection_comes_before_the_environment(model, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org"), monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-A: 1\nX-B: 2")
    ask(model.url, request("openai:m"), key="", key_required=False, headers={"x-b": "3"})
    ask(model.url, request("azure:m"), api_version="v1")
    openai, azure = model.calls
    names = ("authorization", "openai-organization", "x-a", "x-b")
    assert [openai.headers.get(name) for name in names] == [None, "org", "1", "3"]
    assert (azure.path, azure.headers.keys() & names) == ("/v1/openai/v1/chat/completions", set())
    with pytest.raises(ModelUnavailable, match="needs AZURE_OPENAI_ENDPOINT"):
        open_provider("azure:m", Connection(key=KEY))


def test_the_transport_serves_any_request(model):
    async def send(headers):
        async with aclosing(Transport(f"{model.url}?sig=hidden", [KEY])) as transport:
            assert (transport.public_url, transport.redact("hidden")) == (model.url, "[redacted]")
            return await transport.send("POST", f"{model.url}/a?b=1", headers, b"{}")

    model.answer = lambda call: Raw(201, {"echo": KEY}, {"X-Trace": "7"})
    response = asyncio.run(send({}))
    assert (response.status, response.body, response.text) == (201, {"echo": "[redacted]"}, '{"echo": "[redacted]"}')
    assert (response.headers["x-trace"], model.calls[0].path) == ("7", "/v1/a?b=1")
    with pytest.raises(CallFailed):
        asyncio.run(send({"x": "two\nlines"}))
