from dataclasses import dataclass, field, replace

from promptward.results.runs import RunLimits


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
class RunOptions(RunLimits):
    progress: Progress = field(default_factory=Progress)
    calls: CallCount | None = field(default=None, repr=False)

    @property
    def limits(self) -> RunLimits:
        return RunLimits(self.concurrency, self.timeout, self.max_calls, self.stream)

    def sharing_its_cap(self) -> RunOptions:
        """For a command of several runs, whose calls then count together."""
        return replace(self, calls=CallCount())
