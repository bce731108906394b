"""OTLP, from the real exporters."""

import json
import time
from datetime import UTC, datetime

import pytest
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import StatusCode

from promptward import Client
from promptward.pricing import list_price
from promptward.registry import Registry
from tests.evals.providers.wires import CALL, CHAT, RESPONSES, WIRES
from tests.fake_model import Raw, error
from tests.loopback import on_loopback_only

OF_V1 = {"gen_ai.prompt.name": "support", "gen_ai.prompt.version": "1"}
TEXTS = {
    "gen_ai.prompt.variable.q": "Where is it?",
    "gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": [{"type": "text", "content": "Here."}]}]),
}


def provider_for(server, compression=Compression.NoCompression, **resource):
    headers = {"authorization": f"Bearer {server.token_for('app')}"}
    provider = TracerProvider(resource=Resource(resource), shutdown_on_exit=False)
    provider.add_span_processor(
        BatchSpanProcessor(OTLPSpanExporter(f"{server.url}/v1/traces", headers=headers, compression=compression))
    )
    return provider


@pytest.mark.parametrize("compression", list(Compression))
def test_spans_that_name_a_version_become_observations(sqlite, server, compression):
    sqlite.push()
    provider, began = provider_for(server, compression), time.time_ns() - 10**9
    tracer = provider.get_tracer("tests")
    usage = {
        "gen_ai.usage.input_tokens": 1000,
        "gen_ai.usage.output_tokens": 50,
        "gen_ai.usage.cache_read.input_tokens": 400,
    }
    more = {
        "gen_ai.response.time_to_first_chunk": 0.12,
        "gen_ai.response.finish_reasons": ["stop"],
        "promptward.tags": ["eu"],
    }
    with tracer.start_as_current_span("GET /chat") as request:
        with tracer.start_as_current_span(
            "chat", attributes=OF_V1 | usage | more | TEXTS, start_time=began, end_on_exit=False
        ) as span:
            span.add_event(
                "gen_ai.evaluation.result", {"gen_ai.evaluation.name": "tone", "gen_ai.evaluation.score.value": 0.5}
            )
            tracer.start_span(
                "grade", attributes={"gen_ai.evaluation.name": "right", "gen_ai.evaluation.score.label": "fail"}
            ).end()
            tracer.start_span("tool", attributes=OF_V1 | {"gen_ai.operation.name": "execute_tool"}).end()
        span.end(began + 750_000_000)
        with tracer.start_as_current_span("chat", attributes=OF_V1 | {"error.type": "429"}) as failed:
            failed.set_status(StatusCode.ERROR, "private-words")
        tracer.start_span("chat", attributes=OF_V1 | {"gen_ai.prompt.version": 9}).end()
    provider.shutdown()
    failed, seen = sqlite.json("observations", "list", "support", "--trace", f"{request.context.trace_id:032x}")
    assert (seen["id"], seen["latency_ms"], seen["first_token_ms"]) == (f"{span.context.span_id:016x}", 750, 120)
    assert (seen["scores"], seen["tags"], failed["error"]) == ({"tone": 0.5, "right": 0}, ["eu"], "429")
    assert seen["cost"] == pytest.approx(list_price("openai", "gpt-4o-mini", 1000, 50, 400))
    assert (seen["inputs"], seen["output"]) == (None, None)


def test_content_is_kept_where_the_application_asks_and_the_client_joins_the_trace(sqlite, server):
    sqlite.push()
    provider = provider_for(server, **{"promptward.keep_days": "7"})
    span = provider.get_tracer("tests").start_as_current_span("chat", attributes=OF_V1 | TEXTS)
    with Client() as client, span, client.get("support", version=1).observe():
        pass
    provider.shutdown()
    own, span = Registry().list_observations("support")
    assert (span.inputs, span.output, (span.kept_until - span.at).days) == ({"q": "Where is it?"}, "Here.", 7)
    assert own.trace_id == span.trace_id


def test_a_reply_keeps_its_tool_calls_and_the_graders_finish_reason(sqlite, server):
    sqlite.push()
    provider = provider_for(server, **{"promptward.keep_days": 1})
    call = {"type": "tool_call", "id": "c1", "name": "lookup", "arguments": {"number": 7}}
    messages = [{"role": "assistant", "parts": [{"type": "text", "content": "Let me look"}, call]}]
    reply = {"gen_ai.output.messages": json.dumps(messages), "gen_ai.response.finish_reasons": ["tool_use"]}
    provider.get_tracer("tests").start_span("chat", attributes=OF_V1 | reply).end()
    provider.shutdown()
    [seen] = Registry().list_observations("support")
    assert (seen.output, seen.tool_calls, seen.finish_reason) == ("Let me look", [CALL], "tool_calls")


def test_json_spans_and_what_is_wrong_with_them(sqlite, server):
    def span(id_, version):
        attributes = {"gen_ai.prompt.name": {"stringValue": "support"}, "gen_ai.prompt.version": {"intValue": version}}
        times = {"startTimeUnixNano": str(began), "endTimeUnixNano": str(began + 10**6)}
        return {
            "traceId": "5B8E" * 8,
            "spanId": id_,
            **times,
            "attributes": [{"key": k, "value": v} for k, v in attributes.items()],
        }

    sqlite.push()
    began = time.time_ns()
    body = {"resourceSpans": [{"scopeSpans": [{"spans": [span("eee19b7ec3c1b174", "1"), span("0" * 15 + "1", 9)]}]}]}
    for _ in range(2):
        partial = server.request("POST", "/v1/traces", json=body).json()["partialSuccess"]
        assert (partial["rejectedSpans"], "has no v9" in partial["errorMessage"]) == ("1", True)
    [seen] = Registry().list_observations("support")
    assert (seen.id, seen.trace_id, seen.latency_ms) == ("eee19b7ec3c1b174", "5b8e" * 8, 1)
    for wrong in (
        {"content": b"\xff\xff"},
        {"json": {"resourceSpans": 5}},
        {"content": b"x", "headers": {"content-encoding": "gzip"}},
    ):
        assert server.request("POST", "/v1/traces", **wrong).status_code == 400


@on_loopback_only
def test_langfuses_sdk_reports_its_generations(sqlite, server):
    from langfuse import Langfuse

    sqlite.push()
    langfuse = Langfuse(
        base_url=server.url, public_key="any", secret_key=server.token_for("app"), tracer_provider=TracerProvider()
    )
    prompt = langfuse.get_prompt("support", version=1, cache_ttl_seconds=0)
    with langfuse.start_as_current_observation(
        as_type="generation", name="answer", prompt=prompt, model="gpt-4o", input="private-words"
    ) as generation:
        time.sleep(0.02)
        usage = {"input": 600, "input_cached_tokens": 400, "output": 100}
        generation.update(output="private-words", usage_details=usage, completion_start_time=datetime.now(UTC))
    langfuse.shutdown()
    [seen] = Registry().list_observations("support")
    assert (seen.id, seen.trace_id, seen.input_tokens, seen.cost) == (
        generation.id,
        generation.trace_id,
        1000,
        pytest.approx(0.003),
    )
    assert 20 <= seen.first_token_ms <= seen.latency_ms
    assert "private-words" not in sqlite.run("export").out


@on_loopback_only
def test_langfuses_wrapper_of_openai_reports_each_call_once_and_as_it_was(sqlite, server, model):
    from langfuse import Langfuse, propagate_attributes
    from langfuse.openai import openai

    sqlite.push()
    provider = TracerProvider(resource=Resource({"promptward.keep_days": 1}))
    langfuse = Langfuse(
        base_url=server.url, public_key="any", secret_key=server.token_for("app"), tracer_provider=provider
    )
    message = {"role": "assistant", "content": "Hi there", "tool_calls": [CALL]}
    written = '{"id": 1, "type": "refund"}'
    replies = [WIRES[CHAT].whole | {"choices": [{"message": message}]}, WIRES[RESPONSES].whole]
    answers = iter([*(Raw(200, each) for each in replies), written, error(503)])
    model.answer = lambda call: next(answers)
    with (
        openai.OpenAI(max_retries=0) as sdk,
        propagate_attributes(prompt={"name": "support", "version": 1}),
        langfuse.start_as_current_observation(name="request"),
    ):
        langfuse.start_observation(name="screen", as_type="guardrail").end()
        sdk.chat.completions.create(model="gpt-4o", messages=[])
        sdk.responses.create(model="gpt-4o", input="q")
        sdk.chat.completions.create(model="gpt-4o", messages=[])
        with pytest.raises(openai.InternalServerError):
            sdk.chat.completions.create(model="gpt-4o", messages=[])
    langfuse.shutdown()
    failed, plain, *with_tools = Registry().list_observations("support")
    assert (failed.error, failed.cost, plain.output) == ("error", None, written)
    assert [(each.output, each.tool_calls, each.cost) for each in with_tools] == 2 * [
        ("Hi there", [CALL], pytest.approx(0.003))
    ]
