"""Inside a suite's target, every label of the prompt points at the version under test."""

import json
import os
import unicodedata
from pathlib import Path

from promptward.client.source import Served
from promptward.content.prompt import Prompt

# Names a file that holds the version as JSON, and after it any other prompts of a check. It belongs to one run.
VARIABLE = "PROMPTS_UNDER_TEST"
FETCHED_SUFFIX = ".fetched"


def under_test(name: str, which: str | int) -> Served | None:
    """A version that the application pins is not replaced: no release would change it either."""
    if not (file := os.environ.get(VARIABLE)) or isinstance(which, int):
        return None
    for position, served in enumerate(json.loads(Path(file).read_bytes())):
        if served["name"] == unicodedata.normalize("NFC", name):
            if position == 0:
                Path(file + FETCHED_SUFFIX).touch()
            return Served(Prompt.from_json(served), None)
    return None
