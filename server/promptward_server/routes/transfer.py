"""Export and import of a whole registry."""

from collections.abc import Generator
from itertools import chain
from tempfile import TemporaryFile
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool
from starlette.types import Receive, Scope, Send

from promptward.errors import Unavailable
from promptward.registry import Role
from promptward.store.export_format import MEDIA_TYPE
from promptward.store.transfer import Imported
from promptward_server.access import actor_of, feed_of, registry_for
from promptward_server.responses import as_json, log

_AN_EXPORT: dict[str, Any] = {"content": {MEDIA_TYPE: {"schema": {"type": "string", "format": "binary"}}}}

router = APIRouter(tags=["transfer"])


class _Export(StreamingResponse):
    """It ends its transaction at once when the caller leaves."""

    media_type = MEDIA_TYPE

    def __init__(self, first: bytes, rest: Generator[bytes]) -> None:
        super().__init__(chain([first], rest), headers={"cache-control": "no-store"})
        self._rest = rest

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        except Unavailable as error:
            # The status has been sent, so the caller learns of it from a body that does not end.
            log.warning("An export broke off. %s", error)
        finally:
            await run_in_threadpool(self._rest.close)


@router.get("/v1/export", response_class=Response, responses={200: _AN_EXPORT}, openapi_extra={"x-role": "admin"})
def export_registry(request: Request) -> Response:
    """The whole registry at one moment. Its last line is a checksum. Needs the admin role."""
    pieces = registry_for(request).export()
    # Before the status is sent, so that a refusal can still be one.
    return _Export(next(pieces), pieces)


@router.post("/v1/import", response_model=Imported, openapi_extra={"x-role": "admin", "requestBody": _AN_EXPORT})
async def import_registry(request: Request) -> Response:
    """Loads an export into a registry that has nothing but tokens, which keep working. Needs the admin role."""
    actor_of(request).require(Role.ADMIN, "import a registry")
    registry = registry_for(request)
    await run_in_threadpool(registry.check_empty)
    try:
        # It goes to disk first, so that a slow upload does not hold the database's write lock.
        with TemporaryFile() as file:
            async for piece in request.stream():
                await run_in_threadpool(file.write, piece)
            imported = await run_in_threadpool(registry.import_export, file)
    except OSError as error:
        raise Unavailable(f"The server cannot keep the upload in its temporary folder: {error.strerror}.") from error
    await feed_of(request).catch_up()
    return as_json(imported)
