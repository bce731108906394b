"""Turns OTLP spans that name a version into observations, by OpenTelemetry's GenAI attributes or Langfuse's."""

import json
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from promptward import limits
from promptward.client.replies import Reply
from promptward.content.endings import finish_reason
from promptward.content.names import SCORE_NAME
from promptward.errors import InvalidInput
from promptward.files.reading import parse_json_body
from promptward_evals.providers.answers import tool_call

Attributes = Mapping[str, Any]

_LANGFUSE, _VARIABLE = "langfuse.observation.", "gen_ai.prompt.variable."
_KEEP_DAYS = "promptward.keep_days"
# Each of an observation's keys, and the attributes that may give it.
_NAMES = {
    "prompt": ("gen_ai.prompt.name", f"{_LANGFUSE}prompt.name"),
    "version": ("gen_ai.prompt.version", f"{_LANGFUSE}prompt.version"),
    "label": ("promptward.label",),
    "model": ("gen_ai.response.model", "gen_ai.request.model", f"{_LANGFUSE}model.name"),
    "input_tokens": ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"),
    "output_tokens": ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
    "cached_tokens": ("gen_ai.usage.cache_read.input_tokens",),
    "cache_write_tokens": ("gen_ai.usage.cache_creation.input_tokens",),
    "tags": ("promptward.tags", "langfuse.trace.tags"),
}
_NOT_A_CALL = {"execute_tool", "embeddings", "retrieval", "create_agent"}
_RESPONSE_ITEM = r"message|reasoning|\w+_call"
_SCORE_LABELS = {"pass": 1, "correct": 1, "relevant": 1, "fail": 0, "incorrect": 0, "not_relevant": 0}


@dataclass
class Spans:
    """`warning` is about a part of a span that was left out."""

    observations: list[dict[str, Any]] = field(default_factory=list)
    ratings: list[dict[str, Any]] = field(default_factory=list)
    warning: str = ""

    def read(self, request: ExportTraceServiceRequest) -> None:
        for source in request.resource_spans:
            days = _attributes(source.resource.attributes).get(_KEEP_DAYS)
            for span in (span for scope in source.scope_spans for span in scope.spans):
                self._read_span(span, _attributes(span.attributes), days)

    def _read_span(self, span: Span, attributes: Attributes, keep_days: Any) -> None:
        given = {key: next((attributes[n] for n in names if n in attributes), None) for key, names in _NAMES.items()}
        scores = dict(self._scores([attributes, *(_attributes(event.attributes) for event in span.events)]))
        if given["prompt"] is None or not _is_a_call(attributes, given["model"]):
            if scores and span.parent_span_id:
                self.ratings.append({"id": _hex(span.parent_span_id), "scores": scores})
            return
        observation = _langfuse_measures(attributes) | {key: value for key, value in given.items() if value is not None}
        observation |= {"id": _hex(span.span_id), "trace_id": _hex(span.trace_id) or None, "scores": scores}
        if tags := observation.get("tags"):
            observation["tags"] = tags[: limits.TAGS] if isinstance(tags, list) else [tags]
        observation |= _timing(span, attributes) | _ending(span, attributes)
        # SDKs send inputs and outputs unasked, so sending them is not yet a wish to have them kept.
        if (days := _number(attributes.get(_KEEP_DAYS, keep_days))) and days > 0:
            observation |= _content(attributes) | {"keep_days": days}
        self.observations.append(observation)

    def _scores(self, sources: Iterable[Attributes]) -> Iterator[tuple[str, float]]:
        for attributes in sources:
            if (name := attributes.get("gen_ai.evaluation.name")) is None:
                continue
            by_label = _SCORE_LABELS.get(str(attributes.get("gen_ai.evaluation.score.label")).lower())
            score = _number(attributes.get("gen_ai.evaluation.score.value", by_label))
            if score is not None and 0 <= score <= 1 and re.fullmatch(SCORE_NAME, str(name)):
                yield str(name), score
            else:
                self.warning = f"The score {name!s:.80} is left out: it should be from 0 to 1, under a plain name."


def _is_a_call(attributes: Attributes, model: Any) -> bool:
    """A span that only inherits the prompt's name would count the call twice. Langfuse hands it to every span."""
    if (operation := str(attributes.get("gen_ai.operation.name"))) in _NOT_A_CALL:
        return False
    if kind := attributes.get(f"{_LANGFUSE}type"):
        return bool(kind == "generation")
    is_a_models = (bool(model) and operation != "invoke_agent") or attributes.get("openinference.span.kind") == "LLM"
    return "gen_ai.prompt.name" in attributes or is_a_models


def _attributes(pairs: Iterable[KeyValue]) -> dict[str, Any]:
    return {pair.key: _value(pair.value) for pair in pairs}


def _value(value: AnyValue) -> Any:
    match kind := value.WhichOneof("value"):
        case None | "bytes_value":
            return None
        case "array_value":
            return list(map(_value, value.array_value.values))
        case "kvlist_value":
            return _attributes(value.kvlist_value.values)
    return getattr(value, kind)


def _hex(id_: bytes) -> str:
    """OTLP's JSON writes ids in hex, which protobuf's parser has taken for base64."""
    return b64encode(id_).decode().lower() if len(id_) in (12, 24) else id_.hex()


def _number(value: Any) -> float | None:
    with suppress(TypeError, ValueError, OverflowError):
        return float(value)
    return None


def _parsed(value: Any) -> Any:
    """Attributes hold structures as JSON text."""
    with suppress(InvalidInput):
        return parse_json_body(value.encode()) if isinstance(value, str) else value
    return value


def _amounts(value: Any) -> dict[str, float]:
    given = parsed if isinstance(parsed := _parsed(value), dict) else {}
    return {key: amount for key, amount in given.items() if type(amount) in (int, float)}


def _langfuse_measures(attributes: Attributes) -> dict[str, Any]:
    """Its own keys for tokens do not overlap: `input` leaves out `input_cached_tokens`."""
    usage, costs = (_amounts(attributes.get(f"{_LANGFUSE}{kind}_details")) for kind in ("usage", "cost"))
    cached = usage.get("input_cached_tokens", usage.get("cache_read_input_tokens"))
    # Its wrapper of OpenAI's SDK passes the usage on as it came.
    for key in ("prompt_tokens_details", "input_tokens_details"):
        with suppress(TypeError, LookupError):
            cached = _amounts(_parsed(attributes[f"{_LANGFUSE}usage_details"])[key])["cached_tokens"]
    measures = {"cached_tokens": cached, "cache_write_tokens": usage.get("cache_creation_input_tokens")}
    for side, other in (("input", "prompt_tokens"), ("output", "completion_tokens")):
        parts = [count for key, count in usage.items() if side in key.split("_")]
        measures[f"{side}_tokens"] = usage.get(other, sum(parts) if parts else None)
    cost = costs.get("total", sum(costs.values())) if costs else None
    # It gives a call that failed a cost of 0, which would lower the cost per request.
    return measures | {"cost": cost if cost or attributes.get(f"{_LANGFUSE}level") != "ERROR" else None}


def _timing(span: Span, attributes: Attributes) -> dict[str, Any]:
    began, ended = span.start_time_unix_nano, span.end_time_unix_nano
    first = _number(attributes.get("gen_ai.response.time_to_first_chunk"))
    with suppress(TypeError, ValueError, OverflowError):
        if first is None and (moment := attributes.get(f"{_LANGFUSE}completion_start_time")):
            first = datetime.fromisoformat(_parsed(moment)).timestamp() - began / 1e9
    latency = (ended - began) / 1e6 if 0 < began <= ended else None
    return {
        "at": began / 1e9 or None,
        "latency_ms": latency,
        "first_token_ms": round(1000 * first, 3) if first and first > 0 else None,
    }


def _ending(span: Span, attributes: Attributes) -> dict[str, Any]:
    """Of an error only its type, since a message may quote the input."""
    failed = span.status.code == Status.STATUS_CODE_ERROR or attributes.get(f"{_LANGFUSE}level") == "ERROR"
    reasons = attributes.get("gen_ai.response.finish_reasons")
    reason = next(iter(reasons), None) if isinstance(reasons, list) else reasons
    error = attributes.get("error.type") or failed or reason == "error"
    return {
        "error": error if isinstance(error, bool) else str(error),
        "finish_reason": None if reason == "error" else finish_reason(reason) or reason or None,
    }


def _content(attributes: Attributes) -> dict[str, Any]:
    inputs = {key.removeprefix(_VARIABLE): value for key, value in attributes.items() if key.startswith(_VARIABLE)}
    if isinstance(given := _parsed(attributes.get(f"{_LANGFUSE}input")), dict):
        inputs |= given
    # An attribute can hold a NaN, and JSON cannot.
    inputs = json.loads(json.dumps(inputs), parse_constant=str)
    output, calls = _output(attributes)
    return {
        "inputs": inputs or None,
        "output": output if isinstance(output, str) else None,
        "tool_calls": calls or None,
    }


def _output(attributes: Attributes) -> tuple[Any, list[dict[str, Any]]]:
    """The text and the tool calls. The format check would take a message's own JSON for what the model wrote."""
    with suppress(TypeError, LookupError):
        parts = _parsed(attributes.get("gen_ai.output.messages"))[0]["parts"]
        calls = [
            tool_call(part.get("id"), part["name"], part.get("arguments"))
            for part in parts
            if part["type"] == "tool_call"
        ]
        return "".join(part["content"] for part in parts if part["type"] == "text") or None, calls
    output, reply = attributes.get(f"{_LANGFUSE}output"), Reply()
    with suppress(TypeError, LookupError):
        items = parsed if isinstance(parsed := _parsed(output), list) else [parsed]
        if items and all("id" in each and re.fullmatch(_RESPONSE_ITEM, each["type"]) for each in items):
            reply.read(parsed if "stop_reason" in parsed else {"object": "response", "output": items})
        elif parsed["role"] == "assistant":
            reply.read({"choices": [{"message": parsed}]})
        else:
            return output, []
        return "".join(reply.texts) or None, reply.tool_calls
    return output, []
