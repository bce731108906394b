"""One request, and the provider that it goes to."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from promptward.content.prompt import Request
from promptward_evals.providers.provider import Provider, Reply
from promptward_evals.scripts.script import Script

RETRIES = 3


@dataclass(frozen=True)
class Target:
    """A provider, and how to treat it. The run goes on without an `expendable` one whose model is gone.

    `reshape` is applied to each answer before it is stored, and `transform` before it is graded.
    `delay` is a rest after each call, in seconds. `title` names it where the prompt's model would not.
    """

    provider: Provider
    expendable: bool = False
    retries: int = RETRIES
    delay: float = 0
    reshape: Callable[[Reply], None] | None = None
    transform: Script | None = None
    title: str | None = None


class Job(NamedTuple):
    """Only a request with a `digest` can be cached."""

    target: Target
    request: Request
    digest: str | None = None

    @property
    def title(self) -> str:
        return self.target.title or str(self.request.prompt.model)

    def key(self, repeat: int) -> str | None:
        return self.digest and f"{self.digest}:{repeat}"
