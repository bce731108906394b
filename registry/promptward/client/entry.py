"""What a client holds for one name and label, or name and version."""

from dataclasses import dataclass, replace
lazy from concurrent.futures import Future

from promptward.client.copies import Copy, Key
from promptward.content.canary import Canary
from promptward.content.prompt import Prompt
lazy from promptward.client.reporter import Reporter


@dataclass(frozen=True)
class Check:
    """A question to the registry, which callers share. It ends with its error, if any."""

    outcome: Future[Exception | None]
    started: float


@dataclass(slots=True, eq=False)
class Entry:
    key: Key
    reporter: Reporter
    copy: Copy | None = None
    # The copy's prompt, and the monotonic time until which `get` returns it without a check.
    prompt: Prompt | None = None
    due: float = 0
    # During a canary: the canary, and the stable version as calls with a key get it.
    split: tuple[Canary, Prompt] | None = None
    check: Check | None = None
    failing: bool = False
    # The Unix time at which the registry last vouched for the copy, if only by announcing no move.
    confirmed: float = 0
    # The copy reflects every move up to this event. None means that it must be fetched to know.
    through: int | None = None
    # What was last read from the disk, or given to it.
    saved: Copy | None = None

    def hold(self, copy: Copy) -> None:
        # An unchanged prompt stays the same object, with whatever it has worked out.
        changed = copy.prompt != self.prompt
        if not (copy.prompt and copy.canary):
            self.split = None
        elif changed or not self.split or self.split[0] != copy.canary:
            canary = Canary(self.observable(copy.canary.prompt, keyed=True), copy.canary.percent)
            self.split = canary, self.observable(copy.prompt, keyed=True)
        if changed:
            self.prompt = copy.prompt and self.observable(copy.prompt, keyed=False)
        self.copy, self.confirmed = replace(copy, prompt=self.prompt), max(self.confirmed, copy.at)

    def observable(self, prompt: Prompt, *, keyed: bool) -> Prompt:
        label = self.key[1] if isinstance(self.key[1], str) else None
        return prompt.reporting_to(self.reporter, {"label": label, "keyed": keyed})

    def for_key(self, prompt: Prompt, key: object) -> Prompt:
        if not (split := self.split) or key == "":
            return prompt
        canary, stable = split
        return canary.prompt if canary.takes(str(key)) else stable
