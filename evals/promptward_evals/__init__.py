"""Run evals, checks, promotions and calibrations from Python. Each `_async` one is for callers in an event loop."""

lazy from promptward_evals.checks.baselines import update_baselines, update_baselines_async
lazy from promptward_evals.checks.checking import check, check_async
lazy from promptward_evals.checks.nightly import nightly, nightly_async
lazy from promptward_evals.evaluation import evaluate, evaluate_async
lazy from promptward_evals.following import follow, follow_async
lazy from promptward_evals.judge.calibrating import calibrate, calibrate_async
lazy from promptward_evals.linting import lint_suite
lazy from promptward_evals.production.checking import check_outputs, check_outputs_async
lazy from promptward_evals.production.learning import add_case, add_case_async
lazy from promptward_evals.production.suggesting import suggest_cases
lazy from promptward_evals.promotion import promote, promote_async
lazy from promptward_evals.running.options import Progress, RunOptions
lazy from promptward_evals.suites.loading import load_suite

__all__ = [
    "Progress",
    "RunOptions",
    "add_case",
    "add_case_async",
    "calibrate",
    "calibrate_async",
    "check",
    "check_async",
    "check_outputs",
    "check_outputs_async",
    "evaluate",
    "evaluate_async",
    "follow",
    "follow_async",
    "lint_suite",
    "load_suite",
    "nightly",
    "nightly_async",
    "promote",
    "promote_async",
    "suggest_cases",
    "update_baselines",
    "update_baselines_async",
]
