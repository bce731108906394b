"""Lets the async workflows be called from ordinary code."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from functools import wraps
from typing import Any


def blocking[**P, R](workflow: Callable[P, Coroutine[Any, Any, R]]) -> Callable[P, R]:
    @wraps(workflow)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        if asyncio._get_running_loop() is None:
            return asyncio.run(workflow(*args, **kwargs))
        # A notebook already runs a loop in this thread.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, workflow(*args, **kwargs)).result()

    return call
