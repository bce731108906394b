"""Run evals and promotions from Python. Each `_async` function is for callers already in an event loop."""

from promptward_evals.evaluation import evaluate, evaluate_async
from promptward_evals.promotion import promote, promote_async
from promptward_evals.running.options import Progress, RunOptions
from promptward_evals.suites.loading import load_suite

__all__ = ["Progress", "RunOptions", "evaluate", "evaluate_async", "load_suite", "promote", "promote_async"]
