"""Builds a suite from its file and from every file that it refers to."""

import itertools
import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from promptward import limits
from promptward.content.digest import digest_of
from promptward.content.names import check_name, normal_model
from promptward.content.suite import Case, Price, Suite
from promptward.errors import InvalidField, InvalidInput, KeyPath, under
from promptward.files import YAML_SUFFIXES
from promptward.files.documents import Document
from promptward.files.reading import parse_json, read_document, read_text
from promptward.gate.rules import GateSettings
from promptward_evals.graders.assertions import compile_assertion, is_python
from promptward_evals.suites.code import GraderCode
from promptward_evals.suites.formats import AssertionFormat, DefaultTestFormat, SuiteFormat, TestFormat
from promptward_evals.suites.spelling import keep_as_typed
from promptward_evals.suites.tables import read_table
from promptward_evals.suites.values import values_for

FILE = "file://"


def load_suite(path: str | Path) -> Suite:
    """Checks all that can be checked without a prompt. It runs none of the suite's code."""
    document = read_document(Path(path))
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
        builder = _CaseBuilder(document, written.default_test or DefaultTestFormat.read({}))
        for source, at, test in _tests(document, written.tests):
            builder.add(source, at, test)
        if not builder.cases:
            raise InvalidField("holds no case", ("tests",))
    return Suite(name, tuple(builder.cases), gate, builder.code.files, prices, written.judge)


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
            document = _read_cases(suite.path.parent / entry.removeprefix(FILE))
        if not isinstance(document.value, list) or not document.value:
            raise InvalidField(f"{entry} should hold a list of one or more cases", at)
        yield from ((document, (position,), test) for position, test in enumerate(document.value))


def _read_cases(path: Path) -> Document:
    suffix = path.suffix.lower()
    if suffix in YAML_SUFFIXES:
        return read_document(path)
    if suffix in (".csv", ".tsv"):
        return read_table(path)
    if suffix != ".jsonl":
        raise InvalidField("cases can come from a .yaml, .json, .jsonl, .csv or .tsv file")
    lines = [(number, line) for number, line in enumerate(read_text(path).split("\n"), 1) if line.strip()]
    tests = [parse_json(line, path, number) for number, line in lines]
    return Document(path, tests, {id(tests): {index: number for index, (number, _) in enumerate(lines)}})


class _CaseBuilder:
    def __init__(self, suite: Document, defaults: DefaultTestFormat) -> None:
        self.cases: list[Case] = []
        self.code = GraderCode(suite.path.parent)
        self._folder, self._defaults = suite.path.parent, defaults
        self._places: dict[str, tuple[Document, KeyPath]] = {}
        self._files: dict[str, str] = {}
        self._characters = 0
        with under("defaultTest"):
            self._default_assertions = self._assertions(defaults.assertions)

    def add(self, source: Document, at: KeyPath, written: Any) -> None:
        try:
            keep_as_typed(source, written)
            for case in self._expand(TestFormat.read(written)):
                if case.id in self._places:
                    other, other_at = self._places[case.id]
                    place = other.place(InvalidField("", other_at))
                    raise InvalidField(f"the case at {place} is also called {case.id!r}. Give each its own id.")
                self._places[case.id] = source, at
                self.cases.append(case)
        except InvalidField:
            with source.locating(*at):
                raise

    def _expand(self, test: TestFormat) -> Iterator[Case]:
        """As in promptfoo, a list of strings gives one case for each of them."""
        defaults = self._defaults
        options = {
            key: value for each in (defaults, test) if each.options for key, value in each.options.given().items()
        }
        values = dict(sorted({**(defaults.vars or {}), **(test.vars or {})}.items()))
        lists = {
            name: each for name, each in values.items() if isinstance(each, list) and each and type(each[0]) is str
        }
        if options.get("disableVarExpansion"):
            lists = {}
        if len(self.cases) + math.prod(map(len, lists.values())) > limits.CASES:
            raise InvalidField(f"the suite has more than the limit of {limits.CASES:,} cases")
        own = self._assertions(test.assertions)
        inherited = [] if options.get("disableDefaultAsserts") else self._default_assertions
        title = " ".join((test.id or test.description or "").split())
        if not title.isprintable():
            title = "".join(character if character.isprintable() else ascii(character)[1:-1] for character in title)
        for picks in itertools.product(*lists.values()):
            chosen = values | dict(zip(lists, picks, strict=True))
            case = Case(
                # From the values as written, so that editing a context file does not rename its case.
                id=f"{title}[{digest_of(picks)[:8]}]" if title and lists else title or digest_of(chosen)[:12],
                vars={name: self._value(name, value) for name, value in chosen.items()},
                assertions=inherited + own,
                threshold=defaults.threshold if test.threshold is None else test.threshold,
                required=test.required,
                tags=test.tags or [],
                description=test.description,
                metadata={**(defaults.metadata or {}), **(test.metadata or {})},
            )
            self._check(case, len(inherited))
            yield case

    def _check(self, case: Case, inherited: int) -> None:
        if case.required and not case.can_fail:
            raise InvalidField("a required case needs an assertion that can fail", ("required",))
        if (case.threshold or 0) > 1 and not any(map(is_python, case.assertions)):
            raise InvalidField("no score can reach this threshold. Write a share, like 0.8 for 80%.", ("threshold",))
        if len(case.assertions) == inherited and values_for(case, ["expected"]):
            readers = [each for each in case.assertions if is_python(each) or "expected" in str(each).lower()]
            if not readers:
                raise InvalidField(
                    "no assertion checks `expected`. Call the column __expected, or assert on {{ expected }}."
                )
        for index, assertion in enumerate(case.assertions):
            try:
                compile_assertion(assertion, case)
            except InvalidField as error:
                if index < inherited:
                    raise InvalidField(f"defaultTest.assert[{index}]: {error.problem}") from error
                raise error.under("assert", index - inherited) from error
        # Defaults and files are copied into every case, so a small file can make a huge suite.
        self._characters += len(str([case.vars, case.assertions, case.metadata]))
        if self._characters > limits.SUITE_CHARACTERS:
            raise InvalidField(f"the cases add up to more than the limit of {limits.SUITE_CHARACTERS // 2**20} MB")

    def _value(self, name: str, value: Any) -> Any:
        if not (isinstance(value, str) and value.startswith(FILE)):
            return value
        if value not in self._files:
            loaded = self._load(value, ("vars", name), parsed=(".yaml", ".yml"))
            compact = json.dumps(loaded, ensure_ascii=False, separators=(",", ":"))
            self._files[value] = loaded if isinstance(loaded, str) else compact
        return self._files[value]

    def _load(self, reference: str, at: KeyPath, parsed: tuple[str, ...]) -> Any:
        path = self._folder / reference.removeprefix(FILE)
        if Path(path.name.partition(":")[0]).suffix.lower() in (".py", ".js", ".cjs", ".mjs", ".ts"):
            raise InvalidField("a script cannot supply a value. Save source code that is data as .txt.", at)
        try:
            return read_document(path).value if path.suffix.lower() in parsed else read_text(path).strip()
        except InvalidInput as error:
            raise InvalidField(str(error), at) from error

    def _assertions(self, written: list[AssertionFormat] | None) -> list[dict[str, Any]]:
        assertions = []
        for index, each in enumerate(written or ()):
            assertion = {key: value for key, value in vars(each).items() if value is not None}
            assertion["type"] = each.type.strip().lower()
            if isinstance(each.value, str) and each.value.startswith(FILE):
                if is_python(assertion):
                    with under("assert", index, "value"):
                        assertion["value"] = FILE + self.code.hold(each.value.removeprefix(FILE))
                else:
                    assertion["value"] = self._load(each.value, ("assert", index, "value"), parsed=YAML_SUFFIXES)
            assertions.append(assertion)
        return assertions
