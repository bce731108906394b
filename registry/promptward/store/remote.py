"""Runs operations on a server."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from promptward.client.connection import Connection
from promptward.errors import Forbidden
from promptward.store.operation import Operation
from promptward.store.signatures import signature_of
from promptward.wire import encode

# Longer than a server waits for its database's write lock.
_SECONDS = 90
WHOLE_LIST = 2**31 - 1


class Remote:
    def __init__(self, url: str, token: str | None) -> None:
        self.connection = Connection(url, token)
        self.location = self.connection.location

    def call(self, operation: Operation[..., Any], args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Any:
        """A list comes in one page, because the registry may change between two."""
        if not operation.served:
            raise Forbidden(f"To {operation.title} takes the database's own URL, and {self.location} is a server.")
        signature, connection = signature_of(operation), self.connection
        path = f"/v1/operations/{operation.name}" + f"?limit={WHOLE_LIST}" * signature.paged
        answer = connection.read(connection.open(path, encode(signature.named(args, kwargs)), timeout=_SECONDS))
        try:
            return signature.result.validate_python(answer["items"] if signature.paged else answer)
        except ValidationError, KeyError, TypeError:
            raise connection.unavailable("its answer is not that of this release of promptward") from None

    def close(self) -> None:
        pass
