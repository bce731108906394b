"""The adapters and the official SDKs, against a server that someone else wrote."""

import json

import pytest

from promptward_evals.providers.answers import tool_call
from tests import llama_server
from tests.evals.providers.calls import LOOKUP, SCHEMA, STRUCTURED, ask, request

pytestmark = pytest.mark.slow

CHAT, RESPONSES, ANTHROPIC = APIS = ("openai:smol", "openai:responses:smol", "anthropic:smol")
CAPITAL = [
    {"role": "system", "content": "Answer briefly."},
    {"role": "user", "content": "What is the capital of Italy?"},
    {"role": "assistant", "content": "Rome."},
    {"role": "user", "content": "What is the capital of France?"},
]
ORDER = [{"role": "user", "content": "Look up order 48213."}]


def looked_up(number):
    call = tool_call(f"call_{number}", "lookup", {"number": number})
    return [
        {"role": "user", "content": f"Look up order {number}."},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": "Shipped"},
    ]


@pytest.fixture
def both_ways(llama):
    """The replies without streaming and with it."""

    def call(model, messages, **keys):
        asked = request(model, messages, **{"temperature": 0, "max_tokens": 48, **keys})
        return [ask(llama + "/v1" * (model != ANTHROPIC), asked, stream=stream) for stream in (False, True)]

    return call


@pytest.mark.parametrize("model", APIS)
def test_an_answer_is_the_same_streamed_or_not(both_ways, model):
    plain, streamed = both_ways(model, CAPITAL)
    assert ("Paris" in plain.transcript.output, plain.transcript.finish_reason) == (True, "stop")
    assert plain.transcript == streamed.transcript
    assert (plain.input_tokens, plain.output_tokens) == (streamed.input_tokens, streamed.output_tokens)
    assert (plain.input_tokens > 30, plain.cost) == (True, None)
    assert (plain.first_token_ms, streamed.first_token_ms > 0) == (None, True)


@pytest.mark.parametrize("model", APIS)
def test_the_limit_on_tokens_holds(both_ways, model):
    for reply in both_ways(model, ORDER, max_tokens=3):
        assert (reply.result, reply.output_tokens) == ("answered", 3)
        # llama-server calls every response completed.
        assert reply.transcript.finish_reason == "length" or model == RESPONSES


@pytest.mark.parametrize(("model", "extra"), [(CHAT, {}), (RESPONSES, {"json_schema": SCHEMA})])
def test_structured_output(both_ways, model, extra):
    """For Responses, llama-server takes the standard field but obeys only its own."""
    for reply in both_ways(model, ORDER, response_format=STRUCTURED, extra_body=extra):
        assert json.loads(reply.transcript.output).keys() == {"number"}


def test_anthropics_structured_output_is_accepted(both_ways):
    """llama-server has no way to enforce it."""
    assert {reply.result for reply in both_ways(ANTHROPIC, ORDER, response_format=STRUCTURED)} == {"answered"}


@pytest.mark.parametrize("model", APIS)
def test_a_forced_tool_call(both_ways, model):
    """llama-server allows text before a forced call, so the model is shown what to do."""
    messages = [*looked_up(7), *looked_up(1250), *ORDER]
    for reply in both_ways(model, messages, tools=[LOOKUP], tool_choice="required"):
        function = reply.transcript.tool_calls[0]["function"]
        assert (function["name"], json.loads(function["arguments"])) == ("lookup", {"number": 48213})


@pytest.mark.parametrize("model", APIS)
def test_an_overlong_prompt_is_the_requests_own_fault(both_ways, model):
    replies = both_ways(model, [{"role": "user", "content": "word " * llama_server.CONTEXT}])
    assert [reply.result for reply in replies] == ["rejected"] * 2


def test_the_official_sdks_get_the_answer_that_evals_get(llama, both_ways):
    import anthropic
    import openai

    chat, responses, messages = (request(model, CAPITAL, temperature=0, max_tokens=48) for model in APIS)
    with openai.OpenAI(base_url=f"{llama}/v1", api_key="none") as sdk:
        served = [sdk.chat.completions.create(**chat.to_openai()).choices[0].message.content]
        served.append(sdk.responses.create(**responses.to_openai_responses()).output_text)
    with anthropic.Anthropic(base_url=llama, api_key="none") as sdk:
        served.append(sdk.messages.create(**messages.to_anthropic()).content[0].text)
    assert served == [both_ways(model, CAPITAL)[0].transcript.output for model in APIS]
