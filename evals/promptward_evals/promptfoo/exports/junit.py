"""Results as JUnit XML. A missing sample is an error there, not a failure."""

from xml.etree import ElementTree

from promptward_evals.promptfoo.exports.rows import FAILED, MISSING, Results, Row
from promptward_evals.reports.junit import legal, xml_text


def junit_text(results: Results) -> str:
    root = ElementTree.Element("testsuites", _totals(results.rows), name=results.report.run.name)
    for index, column in enumerate(results.columns):
        rows, name = results.of_column(index), legal(f"[{column['provider']}] prompt {index + 1}")
        suite = ElementTree.SubElement(root, "testsuite", _totals(rows), name=name)
        for row in rows:
            title = ": ".join(filter(None, (f"test {row['testIdx'] + 1}", row["testCase"].get("description"))))
            case = ElementTree.SubElement(suite, "testcase", name=legal(title), classname=name, time=_seconds([row]))
            if not row["success"]:
                tag, kind = ("error", "missing") if row["failureReason"] == MISSING else ("failure", "assertion")
                problem = ElementTree.SubElement(case, tag, message=legal(row["error"]), type=kind)
                checks = (row["gradingResult"] or {}).get("componentResults", ())
                problem.text = legal("\n".join(each["reason"] for each in checks if not each["pass"]) or row["error"])
    return xml_text(root)


def _seconds(rows: list[Row]) -> str:
    return f"{sum(row['latencyMs'] for row in rows) / 1000:.3f}"


def _totals(rows: list[Row]) -> dict[str, str]:
    failures, errors = (str(sum(row["failureReason"] == kind for row in rows)) for kind in (FAILED, MISSING))
    return {"tests": str(len(rows)), "failures": failures, "errors": errors, "skipped": "0", "time": _seconds(rows)}
