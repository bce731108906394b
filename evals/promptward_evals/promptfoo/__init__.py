"""Runs and imports promptfoo configs. Each `_async` function is for callers already in an event loop."""

from promptward_evals.promptfoo.evaluation import ConfigResult, evaluate_config, evaluate_config_async
from promptward_evals.promptfoo.settings import ConfigSettings, Filters
lazy from promptward_evals.promptfoo.importing.files import Imported, import_config, import_config_async

__all__ = [
    "ConfigResult",
    "ConfigSettings",
    "Filters",
    "Imported",
    "evaluate_config",
    "evaluate_config_async",
    "import_config",
    "import_config_async",
]
