"""Brings prompts over from other registries."""

from promptward_evals.moving_in.importing import ImportOptions, PromptReport, import_prompts, import_prompts_async
from promptward_evals.moving_in.langfuse import Langfuse
from promptward_evals.moving_in.mlflow import MLflow

__all__ = ["ImportOptions", "Langfuse", "MLflow", "PromptReport", "import_prompts", "import_prompts_async"]
