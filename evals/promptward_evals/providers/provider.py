from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from promptward.content.prompt import Prompt, Request
from promptward.errors import InvalidInput
from promptward.results.samples import Result, Transcript


@dataclass(slots=True)
class Reply:
    """`retry_after` is the wait, in seconds, that the provider asked for. `throttled` means too many calls.

    `latency_ms` is set only by a provider that times itself. `ends_the_run` marks an error that no retry can cure.
    `turn` is what goes back to the model beside its tool calls: its text, and any thoughts that its API wants again.
    """

    result: Result
    transcript: Transcript
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    retry_after: float | None = None
    throttled: bool = False
    first_token_ms: float | None = None
    cacheable: bool = True
    latency_ms: float | None = None
    version_used: bool | None = None
    ends_the_run: bool = False
    turn: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def problem(cls, result: Result, error: str, retry_after: float | None = None) -> Reply:
        return cls(result, Transcript(error=error), retry_after=retry_after)


@dataclass(frozen=True)
class Connection:
    """How to reach a provider. What is not given here comes from the environment, or is the maker's default.

    An empty `key` means that there is none, and that the environment's must not be sent in its place.
    `key_variable` then names the variable that should have held it.
    With `stream`, replies are streamed, which is what lets the time to first token be measured.
    """

    base_url: str | None = None
    key: str | None = field(default=None, repr=False)
    key_required: bool = True
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    api_version: str | None = None
    stream: bool = False
    key_variable: str | None = None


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
    """There is no such model, no account for it, or it cannot be run."""
