"""How hard one provider may be pressed, learnt from its replies."""

import asyncio
import math
import time
from collections import deque

# A provider that answered this recently and now says 429 is busy, not down.
_BUSY_SECONDS = 20


class Pace:
    """The calls in flight halve when the provider throttles, and grow again by one for each round of replies.

    `lost` counts the samples begun and lost since its last reply.
    """

    def __init__(self, most: int) -> None:
        self._most, self._in_flight = most, 0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._cut_at = -math.inf
        self.limit = float(most)
        self.paused_until, self.last_reply = 0.0, -math.inf
        self.lost, self.gone = 0, False

    async def enter(self) -> None:
        if self._waiting or self._in_flight >= int(self.limit):
            self._waiting.append(turn := asyncio.get_running_loop().create_future())
            await turn
        else:
            self._in_flight += 1

    def leave(self) -> None:
        self._in_flight -= 1
        while self._waiting and self._in_flight < int(self.limit):
            if not (turn := self._waiting.popleft()).cancelled():
                self._in_flight += 1
                turn.set_result(None)

    def replied(self) -> None:
        self.last_reply, self.lost = time.monotonic(), 0
        self.limit = min(self._most, self.limit + 1 / self.limit)

    def throttled(self, sent_at: float) -> bool:
        """Whether our own crowding may be the cause, so that the try should not count against its sample."""
        crowded = self._in_flight > 1 or sent_at <= self._cut_at
        # Calls that were sent before the last cut say nothing about the new limit.
        if sent_at > self._cut_at:
            self.limit, self._cut_at = max(1, min(self.limit, self._in_flight) / 2), time.monotonic()
        return crowded or time.monotonic() - self.last_reply < _BUSY_SECONDS
