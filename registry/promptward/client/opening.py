"""Turns a client's settings into its cache. The first `get` imports this, and with it the network's modules."""

import os
from types import EllipsisType
from urllib.parse import parse_qsl

from promptward.client.cache import Cache
from promptward.client.connection import Connection
from promptward.client.copies import Key
from promptward.client.disk import Disk, cache_folder
from promptward.client.entry import Entry
from promptward.client.reporter import Reporter, Send
from promptward.client.server_source import ServerSource
from promptward.client.snapshot import Snapshot
from promptward.client.source import Source
from promptward.errors import InvalidInput
from promptward.project import is_a_server, registry_url
lazy from promptward.registry import Actor, Registry


def open_cache(
    entries: dict[Key, Entry],
    *,
    url: str | None,
    token: str | None,
    source: Source | None,
    snapshot: Snapshot | None,
    cache_dir: str | os.PathLike[str] | EllipsisType | None,
    reporter: Reporter,
) -> Cache:
    source = source or open_source(url or registry_url(), token)
    # SQLite is on this disk already, and a file that was deleted should not live on in a cache.
    folder = cache_folder(cache_dir) if "://" in source.location else None
    return Cache(entries, source, Disk(folder, _identity(source, url or "")) if folder else None, snapshot, reporter)


def open_source(url: str, token: str | None) -> Source:
    if is_a_server(url):
        return ServerSource(url, token)
    return Registry(url, Actor("application"))


def open_sender(*, url: str | None, token: str | None, source: Source | None, **_: object) -> Send:
    """With connections of its own, so that a slow report holds up no fetch."""
    url = "" if source else url or registry_url()
    if is_a_server(url):
        connection = Connection(url, token)
        return lambda body: [each["message"] for each in connection.report(body)["refused"]]
    if not (record := getattr(source or open_source(url, token), "record_body", None)):
        raise InvalidInput("The client's `source` takes no observations.")
    return lambda body: [each.message for each in record(body).refused]


def _identity(source: Source, url: str) -> str:
    """A PostgreSQL URL can name its host or its schema in the query, which the location leaves out."""
    return source.location + "".join(
        f" {name}={value}" for name, value in parse_qsl(url.partition("?")[2]) if "password" not in name
    )
