from dataclasses import dataclass, field
from typing import Any

from promptward.content.names import Kind


@dataclass(frozen=True)
class Draft:
    """A prompt, tool or fragment as written, with the keys of its file format."""

    kind: Kind
    name: str
    document: dict[str, Any]


@dataclass(frozen=True)
class Content:
    """A draft with its tools and fragments copied in.

    `body` is what the digest covers. `details` is what follows from it or led to it: variables, pins and source.
    """

    kind: Kind
    name: str
    version: int | None
    digest: str
    body: dict[str, Any]
    details: dict[str, Any] = field(default_factory=dict)
