"""The example project that `prompts init` writes."""

import json

from promptward.content.names import normal_model
from promptward.project import CONFIG_FILE
from promptward_cli.edits import Edits, example

_EXAMPLE = ("prompts/support.yaml", "evals/support.yaml")


def add_starter(edits: Edits, model: str, *, with_example: bool) -> None:
    model_line = f"model: {json.dumps(normal_model(model), ensure_ascii=False)}"
    for name in (CONFIG_FILE, *_EXAMPLE * with_example):
        edits.create(edits.root / name, example(f"starter/{name}").replace("model: echo", model_line))
