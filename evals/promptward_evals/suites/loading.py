"""Builds a suite from its file and from every file that it refers to."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from promptward.content.judge import embeds
from promptward.content.monitor import MonitorSettings
from promptward.content.names import check_name, normal_model
from promptward.content.suite import Case, Price, Suite
from promptward.errors import InvalidField, KeyPath, under
from promptward.files.documents import Document
from promptward.files.reading import read_document
from promptward.gate.rules import GateSettings
from promptward_evals.judge.setups import judge_in, usual_embedding
from promptward_evals.suites.cases import CaseBuilder
from promptward_evals.suites.features import Places, agent_in, check_needs, target_in
from promptward_evals.suites.formats import DefaultTestFormat, SuiteFormat, TestFormat
from promptward_evals.suites.monitor import monitor_in
from promptward_evals.suites.references import References
from promptward_evals.suites.sources import read_tests
from promptward_evals.suites.spelling import keep_as_typed
lazy from promptward_evals.judge.calibration_file import read_calibration

ADVERSARIAL = "adversarial"
CALIBRATION_SUFFIX = ".calibration.yaml"
BASELINE_SUFFIX = ".baseline.yaml"


def load_suite(path: str | Path) -> Suite:
    """With its calibration. Checks all that can be checked without a prompt, and runs none of the suite's code."""
    return calibrated_suite_in(read_document(Path(path)))


def calibrated_suite_in(document: Document) -> Suite:
    suite = suite_in(document)
    if not (suite.judged_cases and calibration_path(document.path).exists()):
        return suite
    return replace(suite, calibration=read_calibration(calibration_path(document.path)))


def calibration_path(suite_file: Path) -> Path:
    return suite_file.with_name(suite_file.stem + CALIBRATION_SUFFIX)


def baseline_path(suite_file: Path) -> Path:
    return suite_file.with_name(suite_file.stem + BASELINE_SUFFIX)


def suite_in(document: Document) -> Suite:
    with document.locating():
        with under("defaultTest"):
            keep_as_typed(document, isinstance(document.value, dict) and document.value.get("defaultTest"))
        with under("monitor"):
            keep_as_typed(document, isinstance(document.value, dict) and document.value.get("monitor"))
        written, files = SuiteFormat.read(document.value), References(document.path.parent)
        heading = _heading(written, document.path, files)
        builder = CaseBuilder(files, written.default_test or DefaultTestFormat.read({}))
        cases = tuple(_cases(document, written, builder, heading))
        if all(case.category for case in cases):
            raise InvalidField("holds no case", ("tests",))
    judge = heading.judge
    # The embedding model is part of the judge, so an unused one is left out, or its default would lapse calibrations.
    if judge and not any(embeds(each) for case in cases for each in case.judged):
        judge = replace(judge, embedding=None)
    return replace(heading, cases=cases, code=files.code.files, judge=judge)


def _heading(written: SuiteFormat, path: Path, files: References) -> Suite:
    """The suite without its cases."""
    with under("prompt"):
        name = check_name(written.prompt or path.stem)
    with under("gate"):
        gate = GateSettings(**written.gate.given()) if written.gate else GateSettings()
    prices = {}
    for model, price in (written.prices or {}).items():
        with under("prices", model):
            prices[normal_model(model)] = Price(price.input, price.output)
    with under("judge"):
        judge = judge_in(written.judge) if written.judge else None
        judge = judge and replace(judge, embedding=judge.embedding or usual_embedding(judge.model))
    with under("agent"):
        if written.agent and written.target:
            raise InvalidField("cannot go with a `target:`, which runs its own tools")
        agent = agent_in(written.agent, files.code) if written.agent else None
    places = Places(path.parent)
    with under("target"):
        target = target_in(written.target, places) if written.target else None
    with under("watch"):
        watch = tuple(sorted(set(map(places.of, written.watch or ()))))
    with under("monitor"):
        monitor = monitor_in(written.monitor, files, judge) if written.monitor else MonitorSettings()
    return Suite(name, (), gate, prices=prices, judge=judge, agent=agent, target=target, watch=watch, monitor=monitor)


def _cases(suite: Document, sections: SuiteFormat, builder: CaseBuilder, heading: Suite) -> Iterator[Case]:
    places: dict[str, tuple[Document, KeyPath]] = {}
    for section, tests in (("tests", sections.tests), (ADVERSARIAL, sections.adversarial or [])):
        for source, at, written in _tests(suite, section, tests):
            try:
                keep_as_typed(source, written)
                test = _in_section(TestFormat.read(written), section)
                for case in builder.expand(test):
                    builder.check(case, test)
                    check_needs(case, heading)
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


def _in_section(test: TestFormat, section: str) -> TestFormat:
    if section == ADVERSARIAL:
        test.category = (test.category or "").strip() or "other"
    elif test.category is not None:
        raise InvalidField(f"only a case under `{ADVERSARIAL}:` has one. Use `tags`.", ("category",))
    return test


def _tests(suite: Document, section: str, tests: Any) -> Iterator[tuple[Document, KeyPath, Any]]:
    """Each test, with the document and the place in it that it came from."""
    if not isinstance(tests, list | str):
        raise InvalidField("should be a list of cases, or file://cases.csv", (section,))
    for index, entry in enumerate(tests if isinstance(tests, list) else [tests]):
        at: KeyPath = (section, index) if isinstance(tests, list) else (section,)
        if not isinstance(entry, str):
            yield suite, at, entry
            continue
        with under(*at):
            documents = read_tests(entry, suite.path.parent)
        for document in documents:
            yield from ((document, (position,), test) for position, test in enumerate(document.value))
