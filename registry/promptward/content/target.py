"""What a suite runs in place of a single model call."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Application:
    """A suite's `target:`. It has one of `python`, `command` and `url`. Paths start at the project's root.

    `python` is `path.py:function` or `module:function`. Without a `cwd`, each run starts in its own workspace.
    """

    python: str | None = None
    command: list[str] | None = None
    url: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    cwd: str | None = None

    def __str__(self) -> str:
        return self.python or self.url or " ".join(self.command or ())


@dataclass(frozen=True)
class Agent:
    """`tools` is a held Python function that computes the results which a case does not script."""

    tools: str | None = None
    max_turns: int = 10
