"""A worker's part in monitoring: it checks outputs, and deletes them when their time is up."""

import asyncio

from promptward.registry import Registry
from promptward_evals.production.checking import OnlineChecks

_POLL_SECONDS = 0.5


async def check_outputs(registry: Registry, _: str) -> None:
    """Until it is cancelled. Prompts take turns, so that a busy one keeps no other waiting."""
    checks = OnlineChecks(registry)
    try:
        while True:
            names = await asyncio.to_thread(registry.names_to_check)
            taken = [await checks.check_some(name) for name in names]
            await asyncio.sleep(0 if max(taken, default=0) == checks.AT_ONCE else _POLL_SECONDS)
    finally:
        checks.stop()


async def forget_expired(registry: Registry, _: str) -> None:
    await asyncio.to_thread(registry.forget_expired)
