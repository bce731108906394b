"""Streams an export from a server, and to one."""

from collections.abc import Iterator
from functools import partial
from http.client import HTTPException
from typing import IO

from pydantic import TypeAdapter, ValidationError

from promptward.client.connection import Connection
from promptward.errors import InvalidInput
from promptward.store.export_format import MEDIA_TYPE, in_batches, intact
from promptward.store.transfer import Imported

# The server says nothing while it sorts a large table, or while it loads what it was sent.
_EXPORT_SECONDS = 600
_IMPORT_SECONDS = 6 * 3600
_PIECE_BYTES = 2**20


def download(connection: Connection) -> Iterator[bytes]:
    with connection.open("/v1/export", timeout=_EXPORT_SECONDS) as response:
        try:
            yield from in_batches(intact(response))
        except (OSError, HTTPException, InvalidInput) as error:
            raise connection.unavailable("the export did not arrive whole") from error


def upload(connection: Connection, file: IO[bytes]) -> Imported:
    file.seek(0)
    pieces = iter(partial(file.read, _PIECE_BYTES), b"")
    answer = connection.read(connection.open("/v1/import", pieces, timeout=_IMPORT_SECONDS, content_type=MEDIA_TYPE))
    try:
        return TypeAdapter(Imported).validate_python(answer)
    except ValidationError:
        raise connection.unavailable("its answer is not that of this release of promptward") from None
