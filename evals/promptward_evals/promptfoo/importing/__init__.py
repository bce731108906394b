"""Turns a promptfoo config into prompt, tool and suite files, and checks that they mean the same."""

from promptward_evals.promptfoo.importing.files import Imported, import_config, import_config_async

__all__ = ["Imported", "import_config", "import_config_async"]
