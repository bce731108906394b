"""The file of prompts that ships with an application, for a first start while the registry is down."""

import json
import os
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from promptward.client.copies import MALFORMED, Copy, Key, fault_in
from promptward.content.names import PRODUCTION, check_label
from promptward.errors import InvalidInput, NotFound
lazy from promptward.registry import Registry

_FORMAT = "promptward-snapshot-1"


def snapshot_of(registry: Registry, labels: Sequence[str] = ()) -> str:
    """The text of a snapshot of every prompt that has one of the labels, by default `production`."""
    wanted, listings = sorted({check_label(label) for label in labels or [PRODUCTION]}), registry.list_names()
    for label in wanted:
        if not any(label in listing.labels for listing in listings):
            raise NotFound(f"No prompt has the label {label!r}, so a snapshot of it would be empty. See: prompts list")
    copies = []
    for name, label in ((each.name, label) for each in listings for label in wanted if label in each.labels):
        served = registry.fetch(name, label=label)
        copies.append({"label": label, **Copy(served.prompt, served.event or 0, time.time()).to_json()})
    return json.dumps({"format": _FORMAT, "registry": registry.location, "copies": copies}, indent=2) + "\n"


class Snapshot:
    """It is verified at once, so that a bad one fails a deployment and not the outage that it was meant for."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._copies: dict[Key, Copy] = {}
        try:
            data = json.loads(Path(path).read_bytes())
            if data["format"] != _FORMAT:
                raise ValueError("it is in another format")
            self._registry = data["registry"]
            for listed in data["copies"]:
                name = listed["prompt"]["name"]
                copy = self._copies[name, listed["label"]] = Copy.from_json(listed, (name, listed["label"]), "snapshot")
                self._copies[name, listed["prompt"]["version"]] = replace(copy, event=0)
        except (OSError, *MALFORMED) as error:
            why = error.strerror if isinstance(error, OSError) else fault_in(error)
            raise InvalidInput(
                f"The snapshot {path} cannot be used: {why}. Make one with: prompts export --snapshot"
            ) from error

    def read(self, key: Key, registry: str) -> Copy | None:
        """Another location may be this registry by another name, or not, so its events say nothing."""
        copy = self._copies.get(key)
        return copy if copy is None or registry == self._registry else replace(copy, event=0)
