"""A check as JUnit XML. Only what blocks is a failure, and a missing sample is an error."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple
from xml.etree import ElementTree

from promptward.results.reports import EvalReport, MissingCase
from promptward.terminal import printable
from promptward_evals.reports.gate import verdict_sentence
from promptward_evals.reports.parts import failure_line
lazy from promptward_evals.checks.results import CheckReport, SuiteCheck


class _Test(NamedTuple):
    name: str
    tag: Literal["failure", "error", "skipped"] | None = None
    message: str = ""
    text: str = ""


def legal(text: str) -> str:
    """XML cannot hold control characters, even escaped."""
    return printable(text).replace("\ufffe", "\\ufffe").replace("\uffff", "\\uffff")


def xml_text(root: ElementTree.Element) -> str:
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def check_junit(report: CheckReport) -> str:
    groups = [(each, each.name, list(_gate_tests(each))) for each in report.suites]
    groups += [(each, f"{each.name} (added)", list(_added_tests(each.added))) for each in report.suites if each.added]
    root = ElementTree.Element("testsuites", _totals([t for *_, tests in groups for t in tests]), name="prompts check")
    for suite, name, tests in (group for group in groups if group[2]):
        element = ElementTree.SubElement(root, "testsuite", _totals(tests), name=legal(name))
        shared = {"classname": legal(name), "file": legal(report.folder + suite.file)}
        for test in tests:
            case = ElementTree.SubElement(element, "testcase", shared, name=legal(test.name))
            if test.tag:
                ElementTree.SubElement(case, test.tag, message=legal(test.message)).text = legal(test.text) or None
    return xml_text(root)


def _totals(tests: Sequence[_Test]) -> dict[str, str]:
    tags = Counter(test.tag for test in tests)
    totals = {"tests": len(tests), "failures": tags["failure"], "errors": tags["error"], "skipped": tags["skipped"]}
    return {key: str(number) for key, number in totals.items()}


def _missing(missing: Sequence[MissingCase]) -> dict[str, _Test]:
    in_order = sorted(missing, key=lambda each: bool(each.reason))
    return {each.case: _Test(each.case, "error", f"missing: {each.reason or 'not run'}") for each in in_order}


def _gate_tests(suite: SuiteCheck) -> Iterator[_Test]:
    if suite.errors:
        yield _Test("(set-up)", "error", " ".join(suite.errors))
    if not (gate := suite.gate):
        return
    sentence = verdict_sentence(gate)
    tags: dict[str, Literal["failure", "error"]] = {"refused": "failure", "withheld": "error"}
    yield _Test("(verdict)", tags.get(gate.verdict.outcome), sentence)
    excused = {"pre-existing": gate.pre_existing, "not blocking": gate.failed, "advice": gate.advised}
    tests = {
        each.case: _Test(each.case, "skipped", failure_line(f"{why}, passed {each.candidate}", each.failure))
        for why, findings in excused.items()
        for each in findings
    }
    for each in suite.regressions:
        message = failure_line(f"passed {each.candidate}, base {each.baseline or '-'}", each.failure)
        details = {"base": each.baseline_output, "now": each.output, "to reproduce": each.command}
        text = "\n".join(f"{title}: {detail}" for title, detail in details.items() if detail is not None)
        tests[each.case] = _Test(each.case, "failure", message, text)
    tests |= _missing(gate.missing) if gate.verdict.outcome == "withheld" else {}
    decided = gate.verdict.runs and gate.verdict.outcome != "withheld"
    for case in suite.cases:
        yield tests.get(case) or (_Test(case) if decided else _Test(case, "skipped", "not decided"))


def _added_tests(added: EvalReport) -> Iterator[_Test]:
    missing = _missing(added.missing)
    for row in added.rows:
        [cell] = row.cells
        message = failure_line(f"new, so not blocking, passed {cell.passed}/{cell.graded}", cell.failure)
        yield missing.get(row.case) or _Test(row.case, "skipped" if cell.passed < cell.graded else None, message)
