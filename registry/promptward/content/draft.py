from dataclasses import dataclass, field
from typing import Any

from promptward.content.names import Kind
from promptward.content.prompt import Prompt


@dataclass(frozen=True)
class Draft:
    """A prompt, tool or fragment as written, with the keys of its file format.

    One from the web pages, which no file holds, has the version that it was `edited_from`, or 0.
    """

    kind: Kind
    name: str
    document: dict[str, Any]
    edited_from: int | None = None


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

    def as_prompt(self) -> Prompt:
        return Prompt.assemble(self.name, self.version, self.digest, self.body, self.details)
