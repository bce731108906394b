"""Results as JUnit XML. A missing sample is an error there, not a failure."""

from xml.etree import ElementTree

from promptward.terminal import printable
from promptward_evals.promptfoo.exports.rows import FAILED, MISSING, Results, Row


def junit_text(results: Results) -> str:
    root = ElementTree.Element("testsuites", _totals(results.rows), name=results.report.run.name)
    for index, column in enumerate(results.columns):
        rows, name = results.of_column(index), _legal(f"[{column['provider']}] prompt {index + 1}")
        suite = ElementTree.SubElement(root, "testsuite", _totals(rows), name=name)
        for row in rows:
            title = ": ".join(filter(None, (f"test {row['testIdx'] + 1}", row["testCase"].get("description"))))
            case = ElementTree.SubElement(suite, "testcase", name=_legal(title), classname=name, time=_seconds([row]))
            if not row["success"]:
                tag, kind = ("error", "missing") if row["failureReason"] == MISSING else ("failure", "assertion")
                problem = ElementTree.SubElement(case, tag, message=_legal(row["error"]), type=kind)
                checks = (row["gradingResult"] or {}).get("componentResults", ())
                problem.text = _legal("\n".join(each["reason"] for each in checks if not each["pass"]) or row["error"])
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _legal(text: str) -> str:
    """XML cannot hold control characters, even escaped."""
    return printable(text).replace("\ufffe", "\\ufffe").replace("\uffff", "\\uffff")


def _seconds(rows: list[Row]) -> str:
    return f"{sum(row['latencyMs'] for row in rows) / 1000:.3f}"


def _totals(rows: list[Row]) -> dict[str, str]:
    failures, errors = (str(sum(row["failureReason"] == kind for row in rows)) for kind in (FAILED, MISSING))
    return {"tests": str(len(rows)), "failures": failures, "errors": errors, "skipped": "0", "time": _seconds(rows)}
