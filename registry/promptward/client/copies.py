"""A copy of what a label points at: how it is verified, and which of two is the newer."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from promptward.content.canary import Canary
from promptward.content.digest import digest_of
from promptward.content.prompt import Prompt

# A name, with a label or a version.
Key = tuple[str, str | int]
Origin = Literal["registry", "disk", "snapshot"]

# What reading JSON of the wrong shape raises.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError)
# A server that is further behind its database than this says so, with `Age`.
LAG_SECONDS = 3


@dataclass(frozen=True)
class Staleness:
    """`seconds` have passed since the registry last vouched for this copy. `label` is None for a fixed version."""

    name: str
    label: str | None
    version: int | None
    origin: Origin
    seconds: float


@dataclass(frozen=True, slots=True)
class Copy:
    """`prompt` is None where the registry said that there is none. It said so at the Unix time `at`.

    `event` is the label's last move, or 0 where there is none to compare.
    """

    prompt: Prompt | None
    event: int
    at: float
    origin: Origin = "registry"
    canary: Canary | None = None

    def replaces(self, held: Copy | None, took: float = 0) -> bool:
        """For an answer that a server took so many seconds to give.

        A lower event is either from a process that lags, or from a registry that was restored from a backup.
        No process lags for long without saying so, which puts `at` back.
        """
        if held is None or self.event > held.event or self.at - took - held.at > LAG_SECONDS:
            return True
        return self.event == held.event and not (held.event and self.prompt and not held.prompt)

    def to_json(self) -> dict[str, Any]:
        canary = {"canary": self.canary.to_json()} if self.canary else {}
        return {"event": self.event, "at": self.at, "prompt": self.prompt and self.prompt.to_json(), **canary}

    @classmethod
    def from_json(cls, data: Mapping[str, Any], key: Key, origin: Origin) -> Copy:
        prompt = None if data["prompt"] is None else verified(data["prompt"], key)
        return cls(prompt, counted(data["event"]), min(time.time(), float(data["at"])), origin, canary_in(data, key))


def newer_of(kept: Copy | None, shipped: Copy | None) -> Copy | None:
    """Times decide only where events cannot: a "not found" knows no event later than the one that it evicted."""
    if kept is None or shipped is None:
        return kept or shipped
    if kept.event >= shipped.event > 0:
        return kept
    return kept if (kept.prompt is None or not shipped.event) and kept.at >= shipped.at else shipped


def counted(number: Any) -> int:
    if type(number) is not int or number < 0:
        raise ValueError("an event or a version is not a whole number")
    return number


def verified(data: Mapping[str, Any], key: Key) -> Prompt:
    """Raises one of MALFORMED unless it is whole, and is what was asked for."""
    (name, which), prompt = key, Prompt.from_json(data)
    version = counted(prompt.version)
    if prompt.name != name or (isinstance(which, int) and version != which):
        raise ValueError(f"another prompt or version is given for {name}")
    if digest_of(prompt.body()) != prompt.digest:
        raise ValueError(f"{prompt} does not match its digest")
    if not all(type(each) is str for each in prompt.variables + prompt.optional_variables):
        raise ValueError(f"the variables of {prompt} are not names")
    return prompt


def canary_in(data: Mapping[str, Any], key: Key) -> Canary | None:
    if not (given := data.get("canary")):
        return None
    if not 0 < given["percent"] < 100:
        raise ValueError("a canary's share is not a percentage")
    return Canary(verified(given["prompt"], key), given["percent"])


def fault_in(error: Exception) -> str:
    """Words for one of MALFORMED."""
    return str(error) if type(error) is ValueError else "it is not in promptward's format"
