import json
from copy import deepcopy

import pytest

from promptward import Client, InvalidInput
from promptward.content.names import normal_model, split_model
from promptward.content.prompt import Tool
from promptward_evals.providers.built_in import open_provider
from promptward_evals.providers.provider import Connection
from tests.conftest import KEY
from tests.evals.providers.calls import FORCED, LOOKUP, SCHEMA, STRUCTURED, ask, request
from tests.evals.providers.wires import CALL, CHAT, CLAUDE, GEMINI, OLLAMA, RESPONSES, WIRES
from tests.fake_model import Raw

IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
CONVERSATION = [
    {"role": "developer", "content": "Be brief"},
    {"role": "user", "content": [{"type": "text", "text": "Where?"}, IMAGE]},
    {"role": "assistant", "content": "Looking", "tool_calls": [CALL, {**CALL, "id": "c2"}]},
    {"role": "tool", "tool_call_id": "c1", "content": "Oslo"},
    {"role": "tool", "tool_call_id": "c2", "content": "Oslo"},
]
IDS, SEVEN = ("c1", "c2"), {"number": 7}
DESCRIBED = {"name": "lookup", "description": "Finds an order"}
OWN_PARAMS = {
    CHAT: {"tool_choice": FORCED, "extra_body": {"user": "u"}},
    RESPONSES: {"tool_choice": FORCED, "extra_body": {"reasoning": {"summary": "auto"}}},
    CLAUDE: {"tool_choice": FORCED, "parallel_tool_calls": False, "stop": ["x"], "extra_body": {"timeout": 1}},
    GEMINI: {"tool_choice": FORCED, "extra_body": {"generationConfig": {"thinkingConfig": {"includeThoughts": True}}}},
    OLLAMA: {"repetition_penalty": 1.1, "extra_body": {"options": {"num_ctx": 99}}},
}
BODIES = {
    RESPONSES: {
        "model": "gpt-4o",
        "input": [
            {"type": "message", "role": "developer", "content": "Be brief"},
            {
                "type": "message",
                "role": "user",
                "content": [
                    {"type": "input_text", "text": "Where?"},
                    {"type": "input_image", "image_url": IMAGE["image_url"]["url"], "detail": "auto"},
                ],
            },
            {"type": "message", "role": "assistant", "content": "Looking"},
            *({"type": "function_call", "call_id": each, **CALL["function"]} for each in IDS),
            *({"type": "function_call_output", "call_id": each, "output": "Oslo"} for each in IDS),
        ],
        "temperature": 0,
        "max_output_tokens": 9,
        "tools": [{"type": "function", **DESCRIBED, "parameters": SCHEMA}],
        "tool_choice": {"type": "function", "name": "lookup"},
        "text": {"format": {"type": "json_schema", "name": "order", "schema": SCHEMA}},
        "reasoning": {"effort": "low", "summary": "auto"},
    },
    CLAUDE: {
        "model": "claude-sonnet-4-5",
        "system": "Be brief",
        "messages": [
            {
                "role": "user",
                "content": [
                    {"type": "text", "text": "Where?"},
                    {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}},
                ],
            },
            {
                "role": "assistant",
                "content": [{"type": "text", "text": "Looking"}]
                + [{"type": "tool_use", "id": each, "name": "lookup", "input": SEVEN} for each in IDS],
            },
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": each, "content": "Oslo"} for each in IDS],
            },
        ],
        "temperature": 0,
        "max_tokens": 9,
        "stop_sequences": ["x"],
        "timeout": 1,
        "tools": [{**DESCRIBED, "input_schema": SCHEMA}],
        "tool_choice": {"type": "tool", "name": "lookup", "disable_parallel_tool_use": True},
        "output_config": {"format": {"type": "json_schema", "schema": SCHEMA}, "effort": "low"},
    },
    GEMINI: {
        "systemInstruction": {"parts": [{"text": "Be brief"}]},
        "contents": [
            {"role": "user", "parts": [{"text": "Where?"}, {"inlineData": {"mimeType": "image/png", "data": "AAAA"}}]},
            {
                "role": "model",
                "parts": [{"text": "Looking"}]
                + [{"functionCall": {"id": each, "name": "lookup", "args": SEVEN}} for each in IDS],
            },
            {
                "role": "user",
                "parts": [
                    {"functionResponse": {"id": each, "name": "lookup", "response": {"result": "Oslo"}}} for each in IDS
                ],
            },
        ],
        "generationConfig": {
            "temperature": 0,
            "maxOutputTokens": 9,
            "responseMimeType": "application/json",
            "responseJsonSchema": SCHEMA,
            "thinkingConfig": {"thinkingLevel": "LOW", "includeThoughts": True},
        },
        "tools": [{"functionDeclarations": [{**DESCRIBED, "parametersJsonSchema": SCHEMA}]}],
        "toolConfig": {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["lookup"]}},
    },
    OLLAMA: {
        "model": "llama3:8b",
        "messages": [
            {"role": "system", "content": "Be brief"},
            {"role": "user", "content": "Where?", "images": ["AAAA"]},
            {
                "role": "assistant",
                "content": "Looking",
                "tool_calls": [{"function": {"name": "lookup", "arguments": SEVEN}}] * 2,
            },
            *[{"role": "tool", "content": "Oslo", "tool_name": "lookup"}] * 2,
        ],
        "options": {"temperature": 0, "num_predict": 9, "repeat_penalty": 1.1, "num_ctx": 99},
        "tools": [{"type": "function", "function": {**DESCRIBED, "parameters": SCHEMA}}],
        "format": SCHEMA,
        "think": "low",
        "stream": False,
    },
}


def through_the_sdk(url, asked):
    name = asked.prompt.model
    if name == CLAUDE:
        import anthropic

        with anthropic.Anthropic(base_url=url, api_key=KEY) as sdk:
            sdk.messages.create(**asked.to_anthropic())
    elif name == GEMINI:
        from google import genai

        with genai.Client(api_key=KEY, http_options={"base_url": url}) as sdk:
            sdk.models.generate_content(**asked.to_gemini())
    elif name == OLLAMA:
        import ollama

        with ollama.Client(url, headers={"authorization": f"Bearer {KEY}"}) as sdk:
            sdk.chat(**asked.to_ollama())
    else:
        import openai

        with openai.OpenAI(base_url=url, api_key=KEY) as sdk:
            if name == CHAT:
                sdk.chat.completions.create(**asked.to_openai())
            else:
                sdk.responses.create(**asked.to_openai_responses())


@pytest.mark.parametrize("name", WIRES)
def test_the_makers_sdk_sends_what_an_eval_sends(model, name):
    model.answer = lambda call: Raw(200, WIRES[name].whole)
    params = {"temperature": 0, "max_completion_tokens": 9, "reasoning_effort": "low", **OWN_PARAMS[name]}
    asked = request(name, CONVERSATION, [LOOKUP], STRUCTURED, **params)
    before = deepcopy(asked)
    ask(model.url, asked), through_the_sdk(model.url, asked)
    evaluated, served = model.calls
    # Gemini takes either spelling of a field, and its SDK mixes them.
    sent = json.loads(json.dumps(served.body).replace("mime_type", "mimeType"))
    assert evaluated.body == sent == BODIES.get(name, sent)
    assert (evaluated.path, asked) == (served.path, before)
    assert evaluated.headers.get("anthropic-version") == served.headers.get("anthropic-version")


def test_native_messages_pass_through():
    cached = {"type": "text", "text": "Rules", "cache_control": {"type": "ephemeral"}}
    assert request(CLAUDE, [{"role": "system", "content": [cached]}]).to_anthropic()["system"] == [cached]
    parts = [{"fileData": {"fileUri": "files/1"}}]
    assert request(GEMINI, [{"parts": parts}]).to_gemini()["contents"] == [{"role": "user", "parts": parts}]
    assert request("ollama:completion:m").to_ollama() == {"model": "m", "prompt": "Hello", "stream": False}


def test_anthropics_default_limit_leaves_room_for_thinking():
    thinking = {"thinking": {"type": "enabled", "budget_tokens": 5000}}
    assert [request(CLAUDE, extra_body=extra).to_anthropic()["max_tokens"] for extra in ({}, thinking)] == [4096, 9096]


@pytest.mark.parametrize("name", [CLAUDE, GEMINI, OLLAMA])
def test_a_history_that_cannot_be_translated_is_the_requests_own_fault(model, name):
    for call in ({"id": "1", "function": {"name": "f", "arguments": "{"}}, {"id": "1"}):
        reply = ask(model.url, request(name, [{"role": "assistant", "tool_calls": [call]}]))
        assert (reply.result, "cannot be sent" in reply.transcript.error, model.calls) == ("rejected", True, [])


def check(asked, url=None):
    """Makes no call."""
    open_provider(asked.prompt.model, Connection(url, KEY)).check(asked.prompt)


@pytest.mark.parametrize(
    ("asked", "named"),
    [
        (request(CLAUDE, seed=1, logprobs=True), "seed, logprobs"),
        (request(CLAUDE, response_format={"type": "json_object"}), "json_object"),
        (request(CLAUDE, max_tokens=1, max_completion_tokens=2), "one limit"),
        (request(RESPONSES, stop=["x"]), "stop"),
        (request(GEMINI, parallel_tool_calls=False), "parallel_tool_calls"),
        (request(GEMINI, tools=[Tool("f", 1, "", {}, strict=True)]), "strict"),
        (request(OLLAMA, tool_choice="required"), "tool_choice"),
        (request("ollama:completion:m", tools=[LOOKUP]), "without tools"),
    ],
)
def test_what_has_no_equivalent_is_refused_on_any_server(model, asked, named):
    with pytest.raises(InvalidInput, match=named):
        check(asked, model.url)


THINKING = {"thinking": {"type": "enabled", "budget_tokens": 2000}}


@pytest.mark.parametrize(
    ("asked", "named"),
    [
        (request("openai:o3-mini", temperature=0), "temperature"),
        (request("openai:gpt-5-mini", max_tokens=5), "max_completion_tokens in place"),
        (request("openai:o3", stop=["x"]), "stop"),
        (request("openai:responses:gpt-5.1", top_p=0.5, reasoning_effort="low"), "top_p"),
        (request("anthropic:claude-opus-4-7", temperature=0), "temperature"),
        (request(CLAUDE, top_k=4, extra_body=THINKING), "top_k"),
        (request(CLAUDE, tool_choice="required", extra_body=THINKING), "tool_choice"),
        (request(CLAUDE, max_tokens=2000, extra_body=THINKING), "budget_tokens"),
        (request("openai:o3", temperature=1), None),
        (request("openai:gpt-5.1", temperature=0), None),
        (request("openai:gpt-5-chat-latest", temperature=0, max_tokens=5), None),
        (request("openai:responses:gpt-5", max_tokens=50), None),
        (request("anthropic:claude-3-5-sonnet-latest", temperature=0), None),
    ],
)
def test_a_reasoning_models_name_counts_only_at_its_maker(model, monkeypatch, asked, named):
    check(asked, model.url)
    monkeypatch.delenv("OPENAI_BASE_URL")
    if named:
        with pytest.raises(InvalidInput, match=named):
            check(asked)
    else:
        check(asked)


@pytest.mark.parametrize(
    ("written", "normal", "name"),
    [
        ("openai:chat:ft:gpt-4o:acme", "openai:ft:gpt-4o:acme", "ft:gpt-4o:acme"),
        ("openai:responses:o3", "openai:responses:o3", "o3"),
        ("azureopenai:chat:prod", "azure:prod", "prod"),
        ("anthropic:messages:claude", "anthropic:claude", "claude"),
        ("gemini:models/gemini-2.5-pro", "google:gemini-2.5-pro", "gemini-2.5-pro"),
        ("ollama:chat:llama3:8b", "ollama:llama3:8b", "llama3:8b"),
        ("ollama:chat:completion:8b", "ollama:chat:completion:8b", "completion:8b"),
        ("openrouter:meta/llama:free", "openrouter:meta/llama:free", "meta/llama:free"),
    ],
)
def test_a_model_has_one_spelling(written, normal, name):
    assert (normal_model(written), split_model(normal)[1]) == (normal, name)


@pytest.mark.parametrize(
    "keys",
    [
        *({"model": name} for name in ("azure:../files", "google:a?b", "azure:responses:a", "openai:embedding:a")),
        *({"params": {"extra_body": {key: "x"}}} for key in ("input", "contents", "mcp_servers", "dataSources")),
    ],
)
def test_a_version_cannot_redirect_a_request(sqlite, keys):
    sqlite.run("push", sqlite.write("p.yaml", {"template": "x", **keys}), code=2)


def test_a_pushed_version_is_evaluated_and_served_alike(sqlite, model, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url), monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    model.answer = lambda call: Raw(200, WIRES[CLAUDE].whole)
    sqlite.push(model="anthropic:messages:claude-sonnet-4-5")
    sqlite.run("eval", "support", "v1", "--suite", sqlite.suite(cases=["a"]), "--repeat", 1)
    through_the_sdk(model.url, Client().get("support", version=1).render(q="a"))
    assert model.calls[0].body == model.calls[1].body
