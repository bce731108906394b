from dataclasses import dataclass
from typing import Protocol

from promptward.content.prompt import Prompt, Request
from promptward.errors import InvalidInput
from promptward.results.samples import Result, Transcript


@dataclass(slots=True)
class Reply:
    """`retry_after` is the wait, in seconds, that the provider asked for."""

    result: Result
    transcript: Transcript
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    retry_after: float | None = None

    @classmethod
    def problem(cls, result: Result, error: str, retry_after: float | None = None) -> "Reply":
        return cls(result, Transcript(error=error), retry_after=retry_after)


class Provider(Protocol):
    """One model at one endpoint. `endpoint` is stored, so it holds no secret.

    `capacity` is the most calls that it can serve at once, if known. More would queue, and count as latency.
    """

    endpoint: str
    capacity: int | None

    def check(self, prompt: Prompt) -> None:
        """Raises InvalidInput for a prompt that this provider cannot run as written."""

    async def complete(self, request: Request) -> Reply:
        """Makes one call. A failed call is a reply too, never an exception."""

    async def aclose(self) -> None: ...


class ModelUnavailable(InvalidInput):
    """There is no such model, or it cannot be run."""
