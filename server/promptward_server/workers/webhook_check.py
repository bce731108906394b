"""Tries a webhook through the workers, since only they have its secret."""

import time

from promptward.errors import Unavailable
from promptward.registry import Registry
from promptward.store.deliveries import Delivery

# Longer than an attempt may take, and than a dead worker keeps its claim.
_SILENT_SECONDS = 45
_POLL_SECONDS = 0.1


def send_a_test(registry: Registry, name: str) -> Delivery:
    """Returns the test's attempt, or the failure of an earlier message that holds it up."""
    seen = max((each.id for each in registry.list_deliveries(name, last=1)), default=0)
    number, heard = registry.test_webhook(name), time.monotonic()
    while time.monotonic() - heard < _SILENT_SECONDS:
        for attempt in reversed([each for each in registry.list_deliveries(name, last=100) if each.id > seen]):
            if attempt.message == number or attempt.outcome != "delivered":
                return attempt
            seen, heard = attempt.id, time.monotonic()
        time.sleep(_POLL_SECONDS)
    raise Unavailable(f"No worker has tried {name} in {_SILENT_SECONDS} s. Check that one is running.")
