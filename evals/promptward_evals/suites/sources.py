"""Finds and reads the files that hold tests."""

import glob
from pathlib import Path

from promptward.errors import InvalidField
from promptward.files import YAML_SUFFIXES
from promptward.files.documents import Document
from promptward.files.reading import parse_json, read_document, read_text
from promptward_evals.scripts.script import FILE
from promptward_evals.suites.columns import tests_in_table
from promptward_evals.suites.tables import read_separated
lazy from promptward_evals.suites.workbooks import read_sheet


def matching(pattern: str, folder: Path) -> list[str]:
    """The files that a glob matches, sorted, as paths from the folder. Any other path is returned as it is."""
    if not any(mark in pattern for mark in "*?[{") or (folder / pattern).is_file():
        return [pattern]
    found = {name for each in _alternatives(pattern) for name in glob.glob(each, root_dir=folder, recursive=True)}  # noqa: PTH207
    if not (files := sorted(name for name in found if (folder / name).is_file())):
        raise InvalidField(f"no file matches {pattern}")
    return files


def _alternatives(pattern: str) -> list[str]:
    """`*.{yaml,yml}` stands for two patterns."""
    before, opened, rest = pattern.partition("{")
    choices, closed, after = rest.partition("}")
    if not (opened and closed):
        return [pattern]
    return [before + choice + ending for choice in choices.split(",") for ending in _alternatives(after)]


def read_tests(reference: str, folder: Path, *, lenient: bool = False) -> list[Document]:
    """One document for each file. Its value is a list of tests."""
    pattern, sheet = reference.removeprefix(FILE), ""
    if ".xlsx#" in pattern.lower():
        pattern, _, sheet = pattern.rpartition("#")
    if "://" in pattern:
        raise InvalidField("tests from the network are not supported. Download them to a file.")
    documents = [_read(folder / name, sheet, lenient) for name in matching(pattern, folder)]
    for document in documents:
        if isinstance(test := document.value, dict) and test.keys() & {"vars", "assert", "providerOutput"}:
            document.value = [test]
        if not isinstance(document.value, list) or not document.value:
            raise InvalidField(f"{document.path.name} should hold a list of one or more cases")
    return documents


def _read(path: Path, sheet: str, lenient: bool) -> Document:
    suffix = path.suffix.lower()
    if suffix in YAML_SUFFIXES:
        return read_document(path, lenient=lenient)
    if suffix in (".csv", ".tsv"):
        return tests_in_table(path, read_separated(path))
    if suffix == ".xlsx":
        return tests_in_table(path, read_sheet(path, sheet))
    if suffix != ".jsonl":
        raise InvalidField("cases can come from a .yaml, .json, .jsonl, .csv, .tsv or .xlsx file")
    lines = [(number, line) for number, line in enumerate(read_text(path).split("\n"), 1) if line.strip()]
    tests = [parse_json(line, path, number) for number, line in lines]
    return Document(path, tests, {id(tests): {index: number for index, (number, _) in enumerate(lines)}})
