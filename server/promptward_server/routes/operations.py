"""A route for each of the registry's operations, made from the operation's own definition."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import TypeAdapter
from starlette.concurrency import run_in_threadpool

from promptward.content.lint import lint
from promptward.content.suite import Suite
from promptward.errors import InvalidInput
from promptward.files.reading import parse_json_body
from promptward.registry import Registry
from promptward.store.operation import Offered, Operation
from promptward.store.remote import WHOLE_LIST
from promptward.store.signatures import signature_of
from promptward.wire import encode
from promptward_server.access import actor_of, feed_of, registry_for
from promptward_server.responses import as_json

PAGE = 100
_PREFIX = "/v1/operations/"

Offset = Annotated[int, Query(ge=0, le=WHOLE_LIST, description="The `next` of the page before.")]
Limit = Annotated[int, Query(ge=1, le=WHOLE_LIST, description="The most items on a page.")]

_OFFERED = (each.look_up() for each in vars(Registry).values() if isinstance(each, Offered))
OPERATIONS = [each for each in _OFFERED if each.served]
router = APIRouter(tags=["operations"])


def page_of(items: Sequence[Any], offset: int, limit: int) -> dict[str, Any]:
    end = offset + limit
    return {"items": items[offset:end], "next": end if end < len(items) else None, "total": len(items)}


async def _perform(operation: Operation[..., Any], request: Request, page: tuple[int, int] | None) -> Response:
    """Parsing is on a thread too, as a large suite would hold up every fetch."""
    actor_of(request).require(operation.role, operation.title)
    body, registry = await request.body(), registry_for(request)

    def perform() -> bytes:
        arguments = signature_of(operation).arguments_in(parse_json_body(body or b"{}"))
        if "suite" in arguments:
            _check_shape(arguments["suite"])
        result = registry.call(operation, **arguments)
        return encode(page_of(result, *page) if page else result)

    answer = await run_in_threadpool(perform)
    if operation.writes:
        await feed_of(request).catch_up()
    return as_json(answer)


def _check_shape(suite: Suite) -> None:
    """Its assertions are free-form to the schema. One that was read from a file has passed stricter checks."""
    try:
        lint(suite, [])
        suite.sampling_digest([case.id for case in (*suite.gate_cases, *suite.judged_cases)] if suite.standing else [])
    except (LookupError, TypeError, AttributeError, ValueError, ArithmeticError) as error:
        raise InvalidInput(
            f"The suite's cases are not in the form that `prompts suite push` sends: {error!r}"
        ) from error


def _endpoint(operation: Operation[..., Any]) -> Callable[..., Awaitable[Response]]:
    async def whole(request: Request) -> Response:
        return await _perform(operation, request, None)

    async def paged(request: Request, offset: Offset = 0, limit: Limit = PAGE) -> Response:
        return await _perform(operation, request, (offset, limit))

    return paged if signature_of(operation).paged else whole


for _operation in OPERATIONS:
    router.add_api_route(
        _PREFIX + _operation.name,
        _endpoint(_operation),
        methods=["POST"],
        name=_operation.name,
        operation_id=_operation.name,
        description=f"{inspect.getdoc(_operation.run) or ''}\n\nNeeds the {_operation.role.word} role.".strip(),
        openapi_extra={"x-role": _operation.role.word},
    )


def describe(document: dict[str, Any]) -> None:
    """Adds the requests' and results' schemas to the OpenAPI document."""
    wanted: list[Any] = [
        ((each.name, part), "validation", getattr(signature_of(each), part))
        for each in OPERATIONS
        for part in ("request", "result")
    ]
    schemas, shared = TypeAdapter.json_schemas(wanted, ref_template="#/components/schemas/{model}")
    document["components"]["schemas"] |= shared["$defs"]
    for each in OPERATIONS:
        request, result = (schemas[(each.name, part), "validation"] for part in ("request", "result"))
        if signature_of(each).paged:
            fields = {"items": result, "next": {"type": ["integer", "null"]}, "total": {"type": "integer"}}
            result = {"type": "object", "properties": fields, "required": list(fields)}
        route = document["paths"][_PREFIX + each.name]["post"]
        route["requestBody"] = {"content": {"application/json": {"schema": request}}}
        route["responses"]["200"]["content"] = {"application/json": {"schema": result}}
