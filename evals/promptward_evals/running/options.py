from dataclasses import dataclass, field, replace

from promptward.errors import InvalidInput


class Progress:
    """Override these to follow a run."""

    def note(self, message: str) -> None:
        pass

    def begin(self, title: str, samples: int) -> None:
        pass

    def advance(self) -> None:
        pass

    def end(self) -> None:
        pass


@dataclass
class CallCount:
    made: int = 0


@dataclass(frozen=True)
class RunOptions:
    """`timeout` is in seconds, for one call. `max_calls` counts retries too.

    With `stream`, replies are streamed and the time to first token is measured.
    """

    concurrency: int = 8
    timeout: float = 120
    max_calls: int | None = None
    progress: Progress = field(default_factory=Progress)
    stream: bool = False
    calls: CallCount | None = field(default=None, repr=False)

    def sharing_its_cap(self) -> "RunOptions":
        """For a command of several runs, whose calls then count together."""
        return replace(self, calls=CallCount())

    def __post_init__(self) -> None:
        if not 1 <= self.concurrency <= 1000:
            raise InvalidInput("The concurrency should be from 1 to 1000.")
        if not 0 < self.timeout <= 86_400:
            raise InvalidInput("The timeout should be a number of seconds above 0, and at most a day.")
        if (self.max_calls or 0) < 0:
            raise InvalidInput("The cap on calls should not be negative.")
