"""Outputs that people label, to measure a judge against."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from promptward.content.digest import digest_of


def steps_in(turns: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Without the ids of calls, which are new each time and would make every question new."""
    steps: list[dict[str, Any]] = []
    for turn in turns:
        steps += [dict(call["function"]) for call in turn.get("tool_calls") or ()]
        if turn["role"] == "tool":
            next(step for step in steps if "result" not in step)["result"] = turn["content"]
    return steps


@dataclass(frozen=True)
class Example:
    """An output with all that a judge would see of it, so that its label outlasts edits to its case.

    Without a `case`, the rubrics that all judged cases share apply. `details` are further fields of its transcript.
    One that a run judged has the verdict then as its `stratum`. One that was drawn for labelling has its `draw`.
    """

    case: str | None
    vars: dict[str, Any]
    output: str
    details: dict[str, Any] = field(default_factory=dict)
    stratum: str | None = None
    draw: Sequence[int] | None = None

    @cached_property
    def key(self) -> str:
        """Space around an output makes no new example: a file of labels rarely keeps it."""
        output = self.output.replace("\r\n", "\n").strip()
        seen = steps_in(self.details.get("turns", ())), self.details.get("context"), self.details.get("files")
        return digest_of([self.case, sorted(self.vars.items()), output, *seen])[:16]

    def body(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}


@dataclass(frozen=True)
class Label:
    """With `passed` None, it withdraws an earlier label."""

    example: Example
    passed: bool | None
    actor: str
    at: datetime


class Judged(NamedTuple):
    """`verdict` is None for a label that no longer applies, and `reason` then says why."""

    label: Label
    verdict: bool | None
    reason: str

    @property
    def disagrees(self) -> bool:
        return self.verdict is not None and self.verdict != self.label.passed
