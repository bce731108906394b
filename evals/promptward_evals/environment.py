"""Environment variables from files."""

import os
from collections.abc import Iterable
from io import StringIO
from pathlib import Path

from promptward.files.reading import read_text


def load_env_files(paths: Iterable[Path], *, override: bool) -> None:
    """Later files go over earlier ones. Values are taken as written: `$` expands nothing."""
    loaded: dict[str, str] = {}
    for path in paths:
        from dotenv import dotenv_values

        values = dotenv_values(stream=StringIO(read_text(path)), interpolate=False)
        loaded |= {name: value for name, value in values.items() if value is not None}
    os.environ.update({name: value for name, value in loaded.items() if override or name not in os.environ})
