"""Where the client's cache gets its prompts."""

from dataclasses import dataclass
from typing import Protocol

from promptward.content.prompt import Prompt


@dataclass(frozen=True)
class Served:
    """`event` is the number of the label's last move, or None for a fetch by version."""

    prompt: Prompt
    event: int | None


class Source(Protocol):
    location: str

    def fetch(self, name: str, *, label: str | None = None, version: int | None = None) -> Served:
        """Raises NotFound only when the registry itself says so."""

    def close(self) -> None: ...
