"""Results for people: a row for each test, and a column for each prompt and provider. Text stays text."""

from html import escape
from typing import Any

from promptward.terminal import printable
from promptward_evals.graders.expectation import compact_json
from promptward_evals.promptfoo.exports.rows import FAILED, MISSING, PASSED, Results, Row
from promptward_evals.reports.matrix import matrix_text
from promptward_evals.suites.tables import as_csv

_STATUS = {PASSED: "PASS", FAILED: "FAIL", MISSING: "ERROR"}

_STYLE = """
:root { color-scheme: light dark; font: 14px/1.45 system-ui, sans-serif }
body { margin: 1.5rem }
table { border-collapse: collapse; width: 100% }
th, td { border: 1px solid #8885; padding: .5rem .7rem; text-align: left; vertical-align: top }
td { min-width: 5rem }
thead th { position: sticky; top: 0; background: Canvas }
pre { margin: .25rem 0 0; max-height: 20rem; overflow: auto; font: inherit; white-space: pre-wrap }
pre, small { overflow-wrap: anywhere }
th pre { max-height: 6rem } small { display: block; margin-top: .25rem; opacity: .75 }
.PASS { background: #22aa551a } .FAIL { background: #ee333326 } .ERROR { background: #eeaa0026 }
"""


def _text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else compact_json(value)


def _output(row: Row) -> str:
    return _text(row.get("response", {}).get("output"))


def _reason(row: Row) -> str:
    return str(row.get("error") or row["gradingResult"]["reason"])


def _title(column: dict[str, Any]) -> str:
    return f"[{column['provider']}] {column['label']}"


def _var_names(results: Results) -> list[str]:
    return list(dict.fromkeys(name for row in results.rows for name in row["vars"]))


def plain_text(results: Results) -> str:
    return printable(matrix_text(results.report, all_rows=True)) + "\n"


def csv_text(results: Results) -> str:
    names, metrics = _var_names(results), sorted({name for row in results.rows for name in row["namedScores"]})
    facts = ["Status", "Score", "Named Scores", *(f"Metric: {name}" for name in metrics), "Grader Reason", "Comment"]
    described = any("description" in row["testCase"] for row in results.rows)
    lines = [
        ["Description"] * described + names + [name for each in results.columns for name in (_title(each), *facts)]
    ]
    for rows in results.by_test():
        line = [rows[0]["testCase"].get("description", "")] * described + [_text(rows[0]["vars"].get(n)) for n in names]
        by_column = {row["promptIdx"]: row for row in rows}
        for index in range(len(results.columns)):
            line += _csv_cells(by_column[index], metrics) if index in by_column else [""] * (len(facts) + 1)
        lines.append(line)
    return as_csv(lines)


def _csv_cells(row: Row, metrics: list[str]) -> list[str]:
    scores, missing = row["namedScores"], row["failureReason"] == MISSING
    named = (f"{scores[name]:.2f}" if name in scores else "" for name in metrics)
    score = "" if missing else f"{row['score']:.2f}"
    return [_output(row), _STATUS[row["failureReason"]], score, _text(scores or None), *named, _reason(row), ""]


def html_text(results: Results) -> str:
    run, names = results.report.run, _var_names(results)
    title = escape(run.terms.reason or run.name)
    head = "".join(f"<th>{escape(name)}</th>" for name in ("Case", *names))
    for index, column in enumerate(results.columns):
        rows = results.of_column(index)
        passes = f"{sum(row['success'] for row in rows):,} of {len(rows):,} passed"
        head += f"<th><pre>{escape(_title(column))}</pre><small>{passes}</small></th>"
    body = []
    for rows in results.by_test():
        texts = rows[0]["testCase"]["id"], *(_text(rows[0]["vars"].get(name)) for name in names)
        cells = {row["promptIdx"]: _html_cell(row) for row in rows}
        given = "".join(f"<td><pre>{escape(text)}</pre></td>" for text in texts)
        body.append(
            f"<tr>{given}{''.join(cells.get(index, '<td></td>') for index in range(len(results.columns)))}</tr>\n"
        )
    counts = f"{results.count(PASSED):,} passed, {results.count(FAILED):,} failed, {results.count(MISSING):,} missing"
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">\n"""
        f"<title>{title}</title><style>{_STYLE}</style></head>\n<body><h1>{title}</h1>\n"
        f"<p>Run {run.id}, {run.at:%Y-%m-%d %H:%M} UTC: {counts}.</p>\n"
        f"<table><thead><tr>{head}</tr></thead><tbody>\n{''.join(body)}</tbody></table></body></html>\n"
    )


def _html_cell(row: Row) -> str:
    status = _STATUS[row["failureReason"]]
    score = "" if row["failureReason"] == MISSING else f" {row['score']:.2f}"
    reason = "" if row["success"] else f"<small>{escape(_reason(row))}</small>"
    return f'<td class="{status}"><b>{status}</b>{score}<pre>{escape(_output(row))}</pre>{reason}</td>'
