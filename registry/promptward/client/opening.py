"""Turns a client's settings into its cache. The first `get` imports this, and with it the network's modules."""

import os
from types import EllipsisType
from urllib.parse import parse_qsl

from promptward.client.cache import Cache
from promptward.client.copies import Key
from promptward.client.disk import Disk, cache_folder
from promptward.client.entry import Entry
from promptward.client.server_source import ServerSource
from promptward.client.snapshot import Snapshot
from promptward.client.source import Source
from promptward.project import is_a_server, registry_url


def open_cache(
    entries: dict[Key, Entry],
    *,
    url: str | None,
    token: str | None,
    source: Source | None,
    snapshot: Snapshot | None,
    cache_dir: str | os.PathLike[str] | EllipsisType | None,
) -> Cache:
    if source is None:
        url = url or registry_url()
        source = ServerSource(url, token) if is_a_server(url) else _database(url)
    # SQLite is on this disk already, and a file that was deleted should not live on in a cache.
    folder = cache_folder(cache_dir) if "://" in source.location else None
    return Cache(entries, source, Disk(folder, _identity(source, url or "")) if folder else None, snapshot)


def _database(url: str) -> Source:
    from promptward.registry import Registry

    return Registry(url)


def _identity(source: Source, url: str) -> str:
    """A PostgreSQL URL can name its host or its schema in the query, which the location leaves out."""
    return source.location + "".join(
        f" {name}={value}" for name, value in parse_qsl(url.partition("?")[2]) if "password" not in name
    )
