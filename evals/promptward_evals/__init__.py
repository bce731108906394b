"""Run evals, promotions and calibrations from Python. Each `_async` function is for callers in an event loop."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from promptward_evals.evaluation import evaluate, evaluate_async
from promptward_evals.linting import lint_suite
from promptward_evals.promotion import promote, promote_async
from promptward_evals.running.options import Progress, RunOptions
from promptward_evals.suites.loading import load_suite

if TYPE_CHECKING:
    from promptward_evals.judge.calibrating import calibrate, calibrate_async

__all__ = [
    "Progress",
    "RunOptions",
    "calibrate",
    "calibrate_async",
    "evaluate",
    "evaluate_async",
    "lint_suite",
    "load_suite",
    "promote",
    "promote_async",
]


def __getattr__(name: str) -> Any:
    """Most runs have no judge, and should not wait for its modules."""
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module("promptward_evals.judge.calibrating"), name)
