"""promptfoo's model providers, as our models, parameters and connections."""

from promptward_evals.promptfoo.models.families import model_setup
from promptward_evals.promptfoo.models.outputs import promptfoo_output
from promptward_evals.promptfoo.models.setups import ModelSetup

__all__ = ["ModelSetup", "model_setup", "promptfoo_output"]
