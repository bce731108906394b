"""Errors as Langfuse's SDKs expect them."""

import json
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import BaseModel

from promptward.errors import InvalidField, PromptwardError
from promptward_server.responses import ERRORS, as_json, error_response

PREFIX = "/api/public/"
# The SDKs send a request again after a 409, and have no error class for a 422.
_STATUSES = {409: 400, 422: 400}


class LangfuseError(BaseModel):
    message: str
    error: str


LANGFUSE_ERRORS = {status: described | {"model": LangfuseError} for status, described in ERRORS.items()}


def langfuse_error(error: PromptwardError, location: str) -> Response:
    ours = error_response(error, location)
    problem, status = json.loads(bytes(ours.body))["error"], _STATUSES.get(ours.status_code, ours.status_code)
    challenge = {"www-authenticate": 'Basic realm="promptward"'} if status == 401 else None
    return as_json({"message": problem["message"], "error": problem["code"]}, status, challenge)


class LangfuseRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        usual = super().get_route_handler()

        async def handle(request: Request) -> Response:
            try:
                return await usual(request)
            except RequestValidationError as invalid:
                error: PromptwardError = InvalidField(invalid.errors()[0]["msg"], tuple(invalid.errors()[0]["loc"]))
            except PromptwardError as raised:
                error = raised
            return langfuse_error(error, request.app.state.registry.location)

        return handle
