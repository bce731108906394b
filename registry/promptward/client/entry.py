"""What a client holds for one name and label, or name and version."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from promptward.client.copies import Copy, Key
from promptward.content.prompt import Prompt

if TYPE_CHECKING:
    from concurrent.futures import Future


@dataclass(frozen=True)
class Check:
    """A question to the registry, which callers share. It ends with its error, if any."""

    outcome: "Future[Exception | None]"
    started: float


@dataclass(slots=True, eq=False)
class Entry:
    key: Key
    copy: Copy | None = None
    # The copy's prompt, and the monotonic time until which `get` returns it without a check.
    prompt: Prompt | None = None
    due: float = 0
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
        if copy.prompt != self.prompt:
            self.prompt = copy.prompt
        self.copy, self.confirmed = Copy(self.prompt, copy.event, copy.at, copy.origin), max(self.confirmed, copy.at)
