"""Environment variables from files."""

import os
from collections.abc import Iterable
from contextlib import suppress
from io import StringIO
from pathlib import Path

lazy from dotenv import dotenv_values

from promptward.errors import InvalidInput
from promptward.files.reading import read_text
from promptward_evals.redaction import Secrets, environment_secrets


def load_env_files(paths: Iterable[Path], *, override: bool) -> None:
    """Later files go over earlier ones. Values are taken as written: `$` expands nothing."""
    loaded: dict[str, str] = {}
    for path in paths:
        values = dotenv_values(stream=StringIO(read_text(path)), interpolate=False)
        loaded |= {name: value for name, value in values.items() if value is not None}
    os.environ.update({name: value for name, value in loaded.items() if override or name not in os.environ})


def project_secrets(root: Path) -> Secrets:
    """Those that an application which runs here may know: in the environment, and in the project's env files."""
    found = list(environment_secrets())
    for path in (*root.glob(".env*"), *root.glob("*/.env")):
        with suppress(InvalidInput):
            found += environment_secrets(dotenv_values(stream=StringIO(read_text(path)), interpolate=False))
    return Secrets(found).distinctive
