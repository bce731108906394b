"""What a command line, or a caller, asks of a config's run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any


@dataclass(frozen=True)
class Filters:
    """The patterns are JavaScript's. `failing`, `failed` and `errors` each name an earlier run, or its JSON file."""

    first: int | None = None
    pattern: str | None = None
    metadata: Sequence[str] = ()
    range: str | None = None
    sample: int | None = None
    seed: int | None = None
    prompts: str | None = None
    providers: str | None = None
    failing: str | None = None
    failed: str | None = None
    errors: str | None = None
    cases: Sequence[str] = ()
    tags: Sequence[str] = ()


@dataclass(frozen=True)
class ConfigSettings:
    """What is left out comes from the config. `prompts`, `providers` and `tests` replace the config's own.

    `delay` is in milliseconds and `timeout` in seconds. `variables` go over those of `defaultTest`.
    """

    prompts: Sequence[str] = ()
    providers: Sequence[str] = ()
    tests: str | None = None
    variables: Mapping[str, Any] = field(default_factory=dict)
    filters: Filters = Filters()
    outputs: Sequence[str] = ()
    concurrency: int | None = None
    repeat: int | None = None
    delay: float | None = None
    timeout: float | None = None
    cache: bool | None = None
    resume: bool = False
    grader: str | None = None
    description: str | None = None

    def over(self, other: ConfigSettings) -> ConfigSettings:
        filters = _filled(self.filters, other.filters)
        return replace(_filled(self, other), filters=filters, variables={**other.variables, **self.variables})


def _filled[T: ("Filters", "ConfigSettings")](own: T, other: T) -> T:
    lacking = (each.name for each in fields(own) if getattr(own, each.name) in (None, (), []))
    return replace(own, **{name: getattr(other, name) for name in lacking})
