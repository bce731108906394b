"""An alert, with its evidence, and in words."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from promptward.monitoring.series import Rule
from promptward.monitoring.signals import kind_of
from promptward.terminal import command, dollars, milliseconds

Action = Literal["none", "rolled_back", "aborted"]
Ending = Literal["moved", "recovered", "dismissed"]

_TITLES = {
    "format": "the share that keeps the format",
    "supported": "the judge's share of supported claims",
    "errors": "the error rate",
    "latency": "p95 latency",
    "cost": "the cost per request",
}


@dataclass(frozen=True)
class TagLevel:
    tag: str
    count: int
    level: float


@dataclass(frozen=True)
class AlertEvidence:
    """`count` values since a time had this `level`, and those of `reference_version` had `reference_level`.

    The rule's `statistic` reached its `limit`. `tags` are the kinds of request that did worst.
    """

    rule: Rule
    since: datetime
    count: int
    level: float
    reference_version: int
    reference_count: int
    reference_level: float
    statistic: float
    limit: float
    tags: list[TagLevel] = field(default_factory=list)


@dataclass(frozen=True)
class Closing:
    how: Ending
    reason: str
    actor: str
    at: datetime

    def __str__(self) -> str:
        return {"moved": "the label moved", "recovered": "it recovered"}.get(self.how, "dismissed")


def title_of(signal: str) -> str:
    return _TITLES.get(kind_of(signal), f"the score {signal}")


def level_text(signal: str, level: float) -> str:
    show = {"latency": milliseconds, "cost": dollars}.get(kind_of(signal))
    return show(level) if show else f"{level:.1%}"


def finding_text(signal: str, evidence: AlertEvidence) -> str:
    against = {
        "previous": f"for v{evidence.reference_version}",
        "own": "in its own healthy period",
        "canary": f"for v{evidence.reference_version} at the same time",
    }[evidence.rule]
    return (
        f"{title_of(signal)} is {level_text(signal, evidence.level)} over {evidence.count:,} calls "
        f"since {evidence.since:%Y-%m-%d %H:%M} UTC, against {level_text(signal, evidence.reference_level)} {against}"
    )


@dataclass(frozen=True)
class Alert:
    """`action` is what was done about it at once, and `note` says why, or why not. It is open until its `closing`."""

    id: int
    name: str
    label: str
    version: int
    signal: str
    evidence: AlertEvidence
    action: Action
    note: str
    at: datetime
    closing: Closing | None = None

    @property
    def command(self) -> str:
        return command("rollback", self.name, "--from", f"v{self.version}", label=self.label)

    @property
    def summary(self) -> str:
        place = f"{'the canary ' * (self.evidence.rule == 'canary')}on {self.label}"
        return f"{self.name} v{self.version}, {place}: {finding_text(self.signal, self.evidence)}. {self.note}".strip()

    @property
    def text(self) -> str:
        return self.summary + f" To roll back: {self.command}" * (self.action == "none" and not self.closing)

    def to_json(self) -> dict[str, Any]:
        own = {"kind": kind_of(self.signal), "open": not self.closing, "summary": self.summary, "command": self.command}
        return vars(self) | own
