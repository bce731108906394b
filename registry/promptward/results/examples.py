"""Outputs that people label, to measure a judge against."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

from promptward.content.digest import digest_of


@dataclass(frozen=True)
class Example:
    """An output with all that a judge would see of it, so that its label outlasts edits to its case.

    Without a `case`, the rubrics that all judged cases share apply. `details` are further fields of its transcript.
    One that a run judged has the verdict then as its `stratum`, which `pool` stored outputs had.
    """

    case: str | None
    vars: dict[str, Any]
    output: str
    details: dict[str, Any] = field(default_factory=dict)
    stratum: str | None = None
    pool: int = 0

    @cached_property
    def key(self) -> str:
        """Space around an output makes no new example: a file of labels rarely keeps it."""
        output = self.output.replace("\r\n", "\n").strip()
        return digest_of([self.case, sorted(self.vars.items()), output, sorted(self.details.items())])[:16]

    def body(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}


@dataclass(frozen=True)
class Label:
    """With `passed` None, it withdraws an earlier label."""

    example: Example
    passed: bool | None
    actor: str
    at: datetime
