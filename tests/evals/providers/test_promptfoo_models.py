"""The expected values follow what promptfoo 0.126.0 sends to a mock server, and what it makes of the replies."""

import json

import pytest

from promptward.content.formats import PromptFormat
from promptward.errors import InvalidField
from promptward.results.samples import Transcript
from promptward_evals.promptfoo.models import model_setup, promptfoo_output
from promptward_evals.providers.answers import answer
from promptward_evals.providers.built_in import open_provider
from promptward_evals.providers.provider import ModelUnavailable
from tests.evals.providers.calls import LOOKUP, SCHEMA, STRUCTURED
from tests.evals.providers.wires import CALL

DEFAULTS = {"temperature": 0, "max_tokens": 1024}
THINKING = {"type": "enabled", "budget_tokens": 3000}


def setup(provider_id, config, env=None):
    warnings = []
    return model_setup(provider_id, config, env or {}, warnings.append), [warning.at[0] for warning in warnings]


@pytest.mark.parametrize(
    ("provider_id", "config", "params", "ignored"),
    [
        ("openai:gpt-4o", {"colour": 1, "showThinking": False}, DEFAULTS, ["colour"]),
        ("openai:gpt-4o", {"omitDefaults": True, "stop": "x", "mcp": {"enabled": False}}, {"stop": ["x"]}, []),
        (
            "openai:chat:gpt-4o",
            {"user": "u", "passthrough": {"top_k": 3, "max_tokens": None, "temperature": 1}},
            {"temperature": 1, "top_k": 3, "extra_body": {"user": "u"}},
            [],
        ),
        ("openai:o3", {**DEFAULTS, "reasoning_effort": "low"}, {"reasoning_effort": "low"}, list(DEFAULTS)),
        ("openai:chat:gpt-6-sol", {"max_tokens": 9, "top_p": 0.5}, {"max_completion_tokens": 9}, ["top_p"]),
        ("openai:responses:gpt-4o", {"max_tokens": 9}, DEFAULTS, ["max_tokens"]),
        (
            "openai:gpt-5.6",
            {"reasoning": {"effort": "low", "summary": "auto"}, "verbosity": "low"},
            {"reasoning_effort": "low", "verbosity": "low", "extra_body": {"reasoning": {"summary": "auto"}}},
            [],
        ),
        ("azure:chat:prod", {}, DEFAULTS, []),
        ("azure:chat:my-o3", {}, {"max_completion_tokens": 1024, "reasoning_effort": "medium"}, []),
        ("openrouter:a/b", {"route": "fallback"}, {**DEFAULTS, "extra_body": {"route": "fallback"}}, []),
        ("anthropic:claude-sonnet-4-5", {}, DEFAULTS, []),
        ("anthropic:claude-haiku-4-5", {"top_p": 0.5, **DEFAULTS}, {"top_p": 0.5, "max_tokens": 1024}, ["temperature"]),
        ("anthropic:claude-opus-5", {"effort": "low"}, {"max_tokens": 2048, "reasoning_effort": "low"}, []),
        (
            "anthropic:messages:claude-sonnet-4-5",
            {"thinking": THINKING, "tool_choice": "required"},
            {"max_tokens": 4024, "extra_body": {"thinking": THINKING}},
            ["tool_choice"],
        ),
        (
            "google:gemini-2.5-flash",
            {"topK": 3, "generationConfig": {"max_output_tokens": 9, "thinkingConfig": {"thinkingBudget": 0}}},
            {
                "top_k": 3,
                "max_tokens": 9,
                "extra_body": {"generationConfig": {"thinkingConfig": {"thinkingBudget": 0}}},
            },
            [],
        ),
        ("ollama:chat:llama3", {"num_predict": 5, "max_tokens": 9}, {"max_tokens": 5}, ["max_tokens"]),
        ("ollama:llama3", {"num_predict": -1}, {"extra_body": {"options": {"num_predict": -1}}}, []),
        ("local:a/b", {"max_tokens": 5}, {"max_tokens": 5}, []),
    ],
)
def test_a_config_becomes_parameters_that_a_prompt_file_can_hold(provider_id, config, params, ignored):
    found, warned = setup(provider_id, config)
    assert (found.params, warned) == (params, ignored)
    PromptFormat.read({"model": found.model, "params": found.params, "template": "x"})


@pytest.mark.parametrize(
    ("provider_id", "name"),
    [
        ("openai:gpt-5.5", "openai:gpt-5.5"),
        ("openai:gpt-5.6", "openai:responses:gpt-5.6"),
        ("openai:o3-pro", "openai:responses:o3-pro"),
        ("openai:chat:gpt-6-sol", "openai:gpt-6-sol"),
        ("ollama:llama3:8b", "ollama:completion:llama3:8b"),
        ("ollama:chat:llama3:8b", "ollama:llama3:8b"),
        *((other, None) for other in ("echo", "vertex:gemini", "https://127.0.0.1/a", "exec:ls")),
    ],
)
def test_an_id_picks_the_api_that_promptfoo_picks(provider_id, name):
    found, _ = setup(provider_id, {})
    assert (found and found.model) == name


def test_tools_and_schemas_are_read_in_every_apis_shape():
    described = {"name": "lookup", "description": "Finds an order"}
    capitals = SCHEMA | {"type": "OBJECT", "properties": {"number": {"type": "INTEGER"}}}
    claude_format = {"type": "json_schema", "schema": SCHEMA}
    for provider_id, tool, structured in [
        ("openai:m", {"type": "function", "function": LOOKUP.definition()}, {"response_format": STRUCTURED}),
        ("openai:responses:m", {"type": "function", **LOOKUP.definition()}, {"response_format": claude_format}),
        ("anthropic:m", {**described, "input_schema": SCHEMA}, {"output_format": claude_format}),
        ("google:m", {"functionDeclarations": [{**described, "parameters": capitals}]}, {"responseSchema": capitals}),
        ("ollama:chat:m", {"type": "function", "function": LOOKUP.definition()}, {"format": SCHEMA}),
    ]:
        found, _ = setup(provider_id, {"tools": [tool], **structured})
        assert [tool.definition() for tool in found.tools] == [LOOKUP.definition()]
        assert found.response_format["json_schema"]["schema"] == SCHEMA


@pytest.mark.parametrize(
    ("provider_id", "config", "at"),
    [
        *((name, {}, ()) for name in ("openai:embedding:a", "openai:tts-1", "openai:chat", "azure:assistant:a")),
        ("openai:m", {"functionToolCallbacks": {"f": "x"}}, ("functionToolCallbacks",)),
        ("openai:m", {"temperature": "hot"}, ("temperature",)),
        ("openai:m", {"headers": "x"}, ("headers",)),
        ("openai:m", {"apiBaseUrl": "127.0.0.1"}, ("apiBaseUrl",)),
        ("openai:m", {"passthrough": {"n": 2}}, ("passthrough", "n")),
        ("openai:m", {"tools": [{"name": "f", "description": "{{ topic }}"}]}, ("tools",)),
        ("openai:responses:m", {"tools": [{"type": "web_search"}]}, ("tools", 0)),
        ("google:m", {"tools": [{"googleSearch": {}}]}, ("tools", 0)),
    ],
)
def test_what_is_not_supported_is_named(provider_id, config, at):
    with pytest.raises(InvalidField) as raised:
        setup(provider_id, config)
    assert raised.value.at == at


def test_the_connection_comes_from_the_config_then_its_environment(model):
    env = {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "usual", "OTHER": "other", "OPENAI_TEMPERATURE": "0.5"}
    found, _ = setup("openai:m", {"maxRetries": 0, "stream": True}, env)
    assert (found.connection.base_url, found.connection.key, found.connection.stream) == (model.url, "usual", True)
    assert (found.retries, found.params["temperature"]) == (0, 0.5)
    connection = setup("openai:m", {"apiHost": "127.0.0.1", "apiKeyEnvar": "OTHER"}, env)[0].connection
    assert (connection.base_url, connection.key) == ("https://127.0.0.1/v1", "other")


def test_openais_key_never_stands_in_for_another_servers(model):
    found, _ = setup("openai:m", {"apiBaseUrl": model.url, "apiKeyEnvar": "UNSET_KEY"}, {"OPENAI_API_KEY": "usual"})
    with pytest.raises(ModelUnavailable, match="needs UNSET_KEY"):
        open_provider(found.model, found.connection)


@pytest.mark.parametrize(
    ("provider_id", "text", "expected"),
    [
        ("openai:m", "", [CALL]),
        ("openai:m", "Hi", {"role": "assistant", "content": "Hi", "tool_calls": [CALL]}),
        ("azure:chat:m", "Hi", "Hi"),
        ("openrouter:a/m", "Hi", [CALL]),
        ("anthropic:m", "Hi", 'Hi\n\n{"type":"tool_use","id":"c1","name":"lookup","input":{"number":7}}'),
        ("google:m", "", [{"functionCall": {"name": "lookup", "args": {"number": 7}, "id": "c1"}}]),
        ("ollama:chat:m", "", [{"function": CALL["function"]}]),
    ],
)
def test_tool_calls_take_the_shape_that_assertions_expect(provider_id, text, expected):
    output, parsed = promptfoo_output(setup(provider_id, {})[0], {}, answer(text, [CALL], "stop", "m", None).transcript)
    assert (json.loads(output) if parsed else output) == expected


@pytest.mark.parametrize(
    ("config", "output", "expected"),
    [
        ({}, '{"a": 1}', ('{"a": 1}', False)),
        ({"response_format": STRUCTURED}, '{"a": 1}', ('{"a":1}', True)),
        ({"response_format": STRUCTURED}, '{"a": ', ('{"a": ', False)),
        ({"showThinking": True}, "Hi", ("Thinking: Hmm\n\nHi", False)),
    ],
)
def test_text_is_parsed_or_prefixed_only_when_asked(config, output, expected):
    assert promptfoo_output(setup("openai:m", config)[0], config, Transcript(output, reasoning="Hmm")) == expected
