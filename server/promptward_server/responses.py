"""Bodies and errors, each in one shape."""

import logging
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from promptward.errors import InvalidField, InvalidInput, NoRegistry, PromptwardError, Unavailable
from promptward.wire import describe_error, encode

log = logging.getLogger("promptward")


class Problem(BaseModel):
    code: str
    message: str


class Error(BaseModel):
    error: Problem


ERRORS: dict[int | str, dict[str, Any]] = {
    status: {"model": Error, "description": meaning}
    for status, meaning in (("4XX", "The request is wrong, or is refused"), ("5XX", "Asking again may work"))
}


def as_json(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    body = value if isinstance(value, bytes) else encode(value)
    return Response(body, status, {"cache-control": "no-store", **(headers or {})}, "application/json")


def problem_of(error: PromptwardError, location: str) -> tuple[int, dict[str, str]]:
    """Callers are not told where the database is."""
    # Clients drop their copies on "not found", and a database that has vanished is an outage.
    error = Unavailable(str(error)) if isinstance(error, NoRegistry) else error
    status, problem = describe_error(error)
    if isinstance(error, Unavailable) and status == 503:
        log.warning("%s", error)
        problem["message"] = "The server's database cannot be used." if location in str(error) else str(error)
    return status, problem


def error_response(error: PromptwardError, location: str) -> Response:
    status, problem = problem_of(error, location)
    return as_json({"error": problem}, status, {"www-authenticate": "Bearer"} if status == 401 else None)


def handle_errors(app: FastAPI, location: str) -> None:
    async def respond(request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            problem = {"code": "no_route", "message": f"{error.detail}. /openapi.json lists the routes."}
            return as_json({"error": problem}, error.status_code, error.headers)
        if isinstance(error, RequestValidationError):
            error = InvalidField(error.errors()[0]["msg"], tuple(error.errors()[0]["loc"]))
        elif isinstance(error, ClientDisconnect):
            error = InvalidInput("The request was cut short.")
        if isinstance(error, PromptwardError):
            return error_response(error, location)
        return as_json({"error": {"code": "fault", "message": "This is a fault in promptward. See its log."}}, 500)

    for kind in (PromptwardError, RequestValidationError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, respond)
