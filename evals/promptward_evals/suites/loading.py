"""Builds a suite from its file and from every file that it refers to."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from promptward.content.names import check_name, normal_model
from promptward.content.suite import Case, Price, Suite
from promptward.errors import InvalidField, KeyPath, under
from promptward.files.documents import Document
from promptward.files.reading import read_document
from promptward.gate.rules import GateSettings
from promptward_evals.suites.cases import CaseBuilder
from promptward_evals.suites.formats import DefaultTestFormat, SuiteFormat, TestFormat
from promptward_evals.suites.references import References
from promptward_evals.suites.sources import read_tests
from promptward_evals.suites.spelling import keep_as_typed


def load_suite(path: str | Path) -> Suite:
    """Checks all that can be checked without a prompt. It runs none of the suite's code."""
    return suite_in(read_document(Path(path)))


def suite_in(document: Document) -> Suite:
    with document.locating():
        with under("defaultTest"):
            keep_as_typed(document, isinstance(document.value, dict) and document.value.get("defaultTest"))
        written = SuiteFormat.read(document.value)
        with under("prompt"):
            name = check_name(written.prompt or document.path.stem)
        with under("gate"):
            gate = GateSettings(**written.gate.given()) if written.gate else GateSettings()
        prices = {}
        for model, price in (written.prices or {}).items():
            with under("prices", model):
                prices[normal_model(model)] = Price(price.input, price.output)
        files = References(document.path.parent)
        builder = CaseBuilder(files, written.default_test or DefaultTestFormat.read({}))
        if not (cases := tuple(_cases(document, written.tests, builder))):
            raise InvalidField("holds no case", ("tests",))
    return Suite(name, cases, gate, files.code.files, prices, written.judge)


def _cases(suite: Document, tests: Any, builder: CaseBuilder) -> Iterator[Case]:
    places: dict[str, tuple[Document, KeyPath]] = {}
    for source, at, written in _tests(suite, tests):
        try:
            keep_as_typed(source, written)
            test = TestFormat.read(written)
            for case in builder.expand(test):
                builder.check(case, test)
                if case.id in places:
                    other, other_at = places[case.id]
                    place = other.place(InvalidField("", other_at))
                    raise InvalidField(f"the case at {place} is also called {case.id!r}. Give each its own id.")
                places[case.id] = source, at
                # The order of the keys must not make a new version.
                in_order = list(case.vars) == sorted(case.vars)
                yield case if in_order else replace(case, vars=dict(sorted(case.vars.items())))
        except InvalidField:
            with source.locating(*at):
                raise


def _tests(suite: Document, tests: Any) -> Iterator[tuple[Document, KeyPath, Any]]:
    """Each test, with the document and the place in it that it came from."""
    if not isinstance(tests, list | str):
        raise InvalidField("should be a list of cases, or file://cases.csv", ("tests",))
    for index, entry in enumerate(tests if isinstance(tests, list) else [tests]):
        at: KeyPath = ("tests", index) if isinstance(tests, list) else ("tests",)
        if not isinstance(entry, str):
            yield suite, at, entry
            continue
        with under(*at):
            documents = read_tests(entry, suite.path.parent)
        for document in documents:
            yield from ((document, (position,), test) for position, test in enumerate(document.value))
