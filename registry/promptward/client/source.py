"""Where the client's cache gets its prompts."""

from dataclasses import dataclass
from typing import Any, Protocol

from promptward.content.canary import Canary
from promptward.content.prompt import Prompt


@dataclass(frozen=True)
class Served:
    """`event` is the number of the label's last move, or None for a fetch by version."""

    prompt: Prompt
    event: int | None
    canary: Canary | None = None

    def to_json(self) -> dict[str, Any]:
        return self.prompt.to_json() | {"event": self.event, "canary": self.canary and self.canary.to_json()}


class Source(Protocol):
    location: str

    def fetch(self, name: str, *, label: str | None = None, version: int | None = None) -> Served:
        """Raises NotFound only when the registry itself says so."""

    def close(self) -> None: ...
