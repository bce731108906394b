"""promptfoo's model providers, as our models, parameters and connections."""

from promptward_evals.promptfoo.models.families import embedding_connection, model_setup
from promptward_evals.promptfoo.models.outputs import promptfoo_output
from promptward_evals.promptfoo.models.setups import ModelSetup

__all__ = ["ModelSetup", "embedding_connection", "model_setup", "promptfoo_output"]
