"""The files that `prompts init` writes."""

import json
from importlib.resources import files
from pathlib import Path

from promptward.content.names import normal_model
from promptward.errors import InvalidInput

_FILES = ("prompts.yaml", "prompts/support.yaml", "evals/support.yaml")


def example(path: str) -> str:
    return (files("promptward_cli") / "examples" / path).read_text(encoding="utf-8")


def write_starter(folder: Path, model: str) -> tuple[list[str], list[str]]:
    """Returns the files created, and those that were already there."""
    model_line = f"model: {json.dumps(normal_model(model), ensure_ascii=False)}"
    kept = [name for name in _FILES if (folder / name).exists() or (folder / name).is_symlink()]
    created = [name for name in _FILES if name not in kept]
    try:
        for name in created:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
        for name in created:
            (folder / name).write_text(example(f"starter/{name}").replace("model: echo", model_line), encoding="utf-8")
    except OSError as error:
        raise InvalidInput(f"{error.filename} cannot be written: {error.strerror}.") from error
    return created, kept
