"""The suite file in the project, as against the approved version in the registry."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from promptward.content.names import check_name
from promptward.content.suite import Suite
from promptward.errors import InvalidInput, NotFound
from promptward.files import YAML_SUFFIXES, names_a_file
from promptward.files.documents import Document
from promptward.files.reading import read_document, read_text
from promptward.project import find_root
from promptward_evals.running.options import Progress
from promptward_evals.suites.loading import BASELINE_SUFFIX, CALIBRATION_SUFFIX, load_suite

EVALS = "evals"


def working_suite_file(name: str) -> Path | None:
    paths = (find_root() / EVALS / f"{name}{suffix}" for suffix in YAML_SUFFIXES)
    return next((path for path in paths if path.is_file()), None)


def project_documents(root: Path) -> Iterator[tuple[Path, Document | None]]:
    """Each YAML or JSON file under evals/ that people write. None stands for one that cannot be read."""
    for path in sorted((root / EVALS).rglob("*")):
        if path.suffix.lower() in YAML_SUFFIXES and not path.name.endswith((CALIBRATION_SUFFIX, BASELINE_SUFFIX)):
            try:
                yield path, read_document(path)
            except InvalidInput:
                yield path, None


def is_a_suite(value: object) -> bool:
    keys = value.keys() if isinstance(value, dict) else set[str]()
    return bool(keys & {"tests", "gate"}) and not ("prompts" in keys and keys & {"providers", "targets"})


def suite_file(which: str | Path, having: str = "tests") -> Path:
    """`which` is the file, or the name of its prompt. The usual file gives way if only another has the key `having`."""
    if isinstance(which, Path) or names_a_file(which):
        return Path(which)
    file = working_suite_file(name := check_name(which))
    if not (file and re.search(rf"\b{having}\W{{0,2}}:", read_text(file))):
        named = (
            path
            for path, document in project_documents(find_root())
            if document
            and isinstance(value := document.value, dict)
            and value.get("prompt") == name
            and having in value
        )
        file = others[0] if len(others := list(named)) == 1 else file
    if not file:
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
