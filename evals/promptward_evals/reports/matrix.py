"""An eval as a matrix of cases by versions."""

from promptward.gate.verdict import percent
from promptward.results.reports import Cell, Column, EvalReport, Row
from promptward.terminal import command, count, dollars, milliseconds, one_line, table
from promptward_evals.reports.parts import (
    effort_line,
    failure_line,
    missing_section,
    risk_table,
    section,
    standing_lines,
    suite_title,
)

_PASSING_ROWS_SHOWN = 50
_WIDEST_TITLE = 24


def matrix_text(report: EvalReport, *, all_rows: bool = False) -> str:
    run = report.run
    title = (
        f"{run.name}, {suite_title(run)}, {count(len(report.rows), 'case')}, {count(run.terms.repeats, 'run')} of each"
    )
    lines = [title, "", *_table(report, all_rows), ""]
    for index, column in enumerate(report.columns):
        failed = [failure_line(_name(row), row.cells[index].failure) for row in report.rows if row.cells[index].failure]
        lines += section(f"Failed on {one_line(column.title)}:", failed)
    return "\n".join([*lines, *risk_table(run, report.risks), ending_text(report)])


def ending_text(report: EvalReport) -> str:
    run = report.run
    lines = [*missing_section(run, report.missing), effort_line(run, report.effort), *standing_lines(run, report.judge)]
    if unused := [column.title for column in report.columns if column.version_used is False]:
        lines.append(f"The target never took {', '.join(unused)}, so these results say nothing about it.")
    if report.missing:
        stopped = f" The run stopped because {report.effort.stopped}." if report.effort.stopped else ""
        absent = count(sum(column.missing for column in report.columns), "sample")
        again = f"{'With --resume, the' if run.from_config else 'The'} same command runs only what is missing."
        lines.append(one_line(f"Incomplete: {absent} missing.{stopped} {again}"))
    else:
        lines.append(one_line(f"To see the outputs: {command('show', run.id, '--case', report.rows[0].case)}"))
    return "\n".join(lines)


def _table(report: EvalReport, all_rows: bool) -> list[str]:
    columns = report.columns
    troubled = sum(not row.is_clean for row in report.rows)
    shown = report.rows if all_rows else report.rows[: troubled + _PASSING_ROWS_SHOWN]
    rows = [[_name(row), *(_cell(row, cell) for cell in row.cells), "differs" * row.differs] for row in shown]
    if hidden := len(report.rows) - len(shown):
        rows.append([f"({hidden:,} more; --all)", *["pass"] * len(columns), ""])
    rows += [[""] * (len(columns) + 2), ["pass rate", *(_rate(column, report.threshold) for column in columns), ""]]
    if any(each.code_pass_rate is not None for each in columns):
        rows.append(
            [
                "by code alone",
                *("-" if (rate := each.code_pass_rate) is None else percent(rate) for each in columns),
                "",
            ]
        )
    for metric in sorted({name for column in columns for name in column.metrics}):
        rows.append(
            [metric, *(f"{each.metrics[metric]:.2f}" if metric in each.metrics else "-" for each in columns), ""]
        )
    rows += [
        ["cost per call", *(dollars(column.spending.cost) for column in columns), ""],
        ["p95 latency", *(milliseconds(column.spending.p95_latency_ms) for column in columns), ""],
    ]
    titles, legend = [column.title for column in columns], []
    if max(map(len, titles)) > _WIDEST_TITLE:
        legend = [*(one_line(f"#{number}  {title}") for number, title in enumerate(titles, 1)), ""]
        titles = [f"#{number}" for number in range(1, len(titles) + 1)]
    return [*legend, table(["case", *titles, ""], rows)]


def _name(row: Row) -> str:
    return f"{row.case} ({row.about})" if row.about else row.case


def _cell(row: Row, cell: Cell) -> str:
    if not cell.graded:
        return "missing" if cell.missing else "-"
    word = "pass" if cell.passed == cell.graded else "flaky" if cell.passed else "FAIL"
    text = f"{word} {cell.passed}/{cell.graded}" if row.asserted or word != "pass" else "no assertion"
    return text + f", {cell.missing} missing" * bool(cell.missing)


def _rate(column: Column, threshold: float | None) -> str:
    if column.pass_rate is None:
        return "unknown"
    under = f" (under {percent(threshold, column.pass_rate)})" if threshold and column.pass_rate < threshold else ""
    return percent(column.pass_rate, threshold) + under
