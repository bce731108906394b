"""What every worker does besides running gates."""

from collections.abc import Awaitable, Callable

from promptward.registry import Registry
from promptward_server.workers.online_checks import check_outputs, forget_expired
from promptward_server.workers.webhooks import deliver_webhooks

# Each is called again this many seconds after it returns, with the registry and the worker's name.
DUTIES: list[tuple[float, Callable[[Registry, str], Awaitable[None]]]] = [
    (1, deliver_webhooks),
    (1, check_outputs),
    (2, forget_expired),
]
