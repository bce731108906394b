"""Where applications report their calls: as JSON, or as OTLP spans."""

import zlib
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response
from google.protobuf import json_format
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as otlp

from promptward import limits
from promptward.errors import InvalidInput, TooLarge
from promptward.monitoring.observations import Batch, Observation, Rating
from promptward.monitoring.receipts import Receipt
from promptward.wire import describe_error
from promptward_server.intake import Intake
from promptward_server.langfuse.errors import LANGFUSE_ERRORS, PREFIX, LangfuseRoute
from promptward_server.responses import as_json
from promptward_server.spans import Spans

_JSON, _PROTOBUF = "application/json", "application/x-protobuf"
_LISTS = {
    key: {"type": "array", "items": kind.model_json_schema()}
    for key, kind in (("observations", Observation), ("ratings", Rating))
}


def _described(schemas: dict[str, Any]) -> dict[str, Any]:
    content = {media: {"schema": schema} for media, schema in schemas.items()}
    return {"x-role": "app", "requestBody": {"required": True, "content": content}}


router = APIRouter(tags=["observations"])
as_langfuse = APIRouter(tags=["langfuse"], route_class=LangfuseRoute, responses=LANGFUSE_ERRORS)


def _intake(request: Request) -> Intake:
    intake: Intake = request.app.state.intake
    return intake


def _unpacked(body: bytes, request: Request) -> bytes:
    if request.headers.get("content-encoding", "identity").lower() == "identity":
        return body
    unpacker = zlib.decompressobj(32 + zlib.MAX_WBITS)
    try:
        body = unpacker.decompress(body, limits.UNPACKED_BYTES + 1)
    except zlib.error as error:
        raise InvalidInput(f"The body is not gzip or deflate: {error}.") from error
    if len(body) > limits.UNPACKED_BYTES:
        raise TooLarge(f"The body unpacks to more than the limit of {limits.UNPACKED_BYTES // 2**20} MB.")
    if not unpacker.eof:
        raise InvalidInput("The compressed body is cut short.")
    return body


@router.post(
    "/v1/observations",
    response_model=Receipt,
    openapi_extra=_described({_JSON: {"type": "object", "properties": _LISTS}}),
)
async def record_observations(request: Request) -> Response:
    """Stores observations and ratings. An id is stored once, so a request can be sent again.

    An item that is wrong is listed under `refused`, and the others are stored. If all are wrong, that is an error.
    """
    body = await request.body()
    receipt = await _intake(request).take(lambda: Batch.parse(_unpacked(body, request)), len(body))
    return as_json(receipt.checked())


_OTLP = _described({_JSON: {"type": "object"}})


@router.post("/v1/traces", openapi_extra=_OTLP)
@as_langfuse.post(f"{PREFIX}otel/v1/traces", name="langfuse_spans", openapi_extra=_OTLP)
async def record_spans(request: Request) -> Response:
    """OTLP/HTTP, as protobuf or JSON. Spans that name a prompt become observations, and the others are ignored."""
    body, spans = await request.body(), Spans()
    is_json = request.headers.get("content-type", "").lower().startswith(_JSON)
    try:
        receipt = await _intake(request).take(partial(_read_spans, spans, body, request, is_json), len(body))
    except InvalidInput as error:
        if isinstance(error, TooLarge) or request.url.path.startswith(PREFIX):
            raise
        # OTLP names this status for data that will never be taken.
        return as_json({"error": describe_error(error)[1]}, 400)
    answer = otlp.ExportTraceServiceResponse()
    if receipt.refused or spans.warning:
        answer.partial_success.rejected_spans = len(receipt.refused)
        answer.partial_success.error_message = receipt.refused[0].message if receipt.refused else spans.warning
    return (
        as_json(json_format.MessageToDict(answer))
        if is_json
        else Response(answer.SerializeToString(), media_type=_PROTOBUF)
    )


def _read_spans(spans: Spans, body: bytes, request: Request, is_json: bool) -> Batch:
    body, message = _unpacked(body, request), otlp.ExportTraceServiceRequest()
    try:
        if is_json:
            json_format.Parse(body, message, ignore_unknown_fields=True)
        else:
            message.ParseFromString(body)
    except (DecodeError, json_format.ParseError, ValueError) as error:
        raise InvalidInput(f"The body is not OTLP's {'JSON' if is_json else 'protobuf'}: {error!s:.200}") from error
    spans.read(message)
    return Batch.read(spans.observations, spans.ratings)
