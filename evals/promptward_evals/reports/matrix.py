"""An eval as a matrix of cases by versions."""

from promptward.gate.verdict import percent
from promptward.results.reports import Cell, Column, EvalReport, Row
from promptward.terminal import command, count, one_line, table
from promptward_evals.reports.parts import (
    dollars,
    effort_line,
    failure_line,
    milliseconds,
    missing_section,
    section,
    suite_title,
)

_PASSING_ROWS_SHOWN = 50


def matrix_text(report: EvalReport, *, all_rows: bool = False) -> str:
    run, columns = report.run, report.columns
    title = (
        f"{run.name}, {suite_title(run)}, {count(len(report.rows), 'case')}, {count(run.terms.repeats, 'run')} of each"
    )
    troubled = sum(any(cell.passed < run.terms.repeats for cell in row.cells) for row in report.rows)
    shown = report.rows if all_rows else report.rows[: troubled + _PASSING_ROWS_SHOWN]
    rows = [[row.case, *(_cell(row, cell) for cell in row.cells), "differs" * row.differs] for row in shown]
    if hidden := len(report.rows) - len(shown):
        rows.append([f"({hidden:,} more; --all)", *["pass"] * len(columns), ""])
    rows += [
        [""] * (len(columns) + 2),
        ["pass rate", *(_rate(column, report.threshold) for column in columns), ""],
        ["cost per call", *(dollars(column.spending.cost) for column in columns), ""],
        ["p95 latency", *(milliseconds(column.spending.p95_latency_ms) for column in columns), ""],
    ]
    lines = [title, "", table(["case", *(column.title for column in columns), ""], rows), ""]
    for index, column in enumerate(columns):
        failed = [failure_line(row.case, row.cells[index].failure) for row in report.rows if row.cells[index].failure]
        lines += section(f"Failed on {column.title}:", failed)
    lines += [*missing_section(run, report.missing), effort_line(run, report.effort)]
    if report.missing:
        stopped = f" The run stopped because {report.effort.stopped}." if report.effort.stopped else ""
        absent = count(sum(column.missing for column in columns), "sample")
        lines.append(one_line(f"Incomplete: {absent} missing.{stopped} The same command runs only what is missing."))
    else:
        lines.append(one_line(f"To see the outputs: {command('show', run.id, '--case', report.rows[0].case)}"))
    return "\n".join(lines)


def _cell(row: Row, cell: Cell) -> str:
    if not cell.graded:
        return "missing"
    word = "pass" if cell.passed == cell.graded else "flaky" if cell.passed else "FAIL"
    text = f"{word} {cell.passed}/{cell.graded}" if row.asserted else "no assertion"
    return text + f", {cell.missing} missing" * bool(cell.missing)


def _rate(column: Column, threshold: float | None) -> str:
    if column.pass_rate is None:
        return "unknown"
    under = f" (under {percent(threshold, column.pass_rate)})" if threshold and column.pass_rate < threshold else ""
    return percent(column.pass_rate, threshold) + under
