"""The suite file in the project, as against the approved version in the registry."""

import os
from contextlib import suppress
from pathlib import Path

from promptward.content.names import check_name
from promptward.content.suite import Suite
from promptward.errors import InvalidInput, NotFound
from promptward.files import YAML_SUFFIXES, names_a_file
from promptward.project import find_root
from promptward_evals.running.options import Progress
from promptward_evals.suites.loading import load_suite


def working_suite_file(name: str) -> Path | None:
    paths = (find_root() / "evals" / f"{name}{suffix}" for suffix in YAML_SUFFIXES)
    return next((path for path in paths if path.is_file()), None)


def suite_file(which: str | Path) -> Path:
    """`which` is the file, or the name of its prompt."""
    if isinstance(which, Path) or names_a_file(which):
        return Path(which)
    if not (file := working_suite_file(check_name(which))):
        raise NotFound(f"There is no evals/{which}.yaml. Name the suite's file.")
    return file


def edited_file(stored: Suite) -> str | None:
    """The working file, if it differs from this version."""
    if not (file := working_suite_file(stored.prompt)):
        return None
    with suppress(InvalidInput):
        if load_suite(file) == stored:
            return None
    return os.path.relpath(file)


def note_unapproved_edits(approved: Suite, version: int, progress: Progress, advice: str) -> None:
    """Otherwise someone who edited a case would take the approved suite's results for their own."""
    if file := edited_file(approved):
        progress.note(f"{file} differs from the approved suite v{version}, which is used. {advice} {file}")
