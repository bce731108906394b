"""An eval as a matrix of cases by subjects: what it still lacks, and its report."""

import json
import re
from collections.abc import Mapping
from typing import Any

from promptward import limits
from promptward.content.suite import Case
from promptward.gate.evidence import Evidence, Need, Phase, Slot
from promptward.gate.statistics import spending
from promptward.results.findings import Reasons, risks
from promptward.results.ledger import Ledger
from promptward.results.reports import Cell, Column, EvalReport, Row
from promptward.terminal import shortened

_DIGEST_ID = re.compile(r"^[0-9a-f]{12}(#\d+)?$|\[[0-9a-f]{8}\](#\d+)?$")
_ABOUT_CHARACTERS = 48


def lacking_slots(ledger: Ledger, evidence: Evidence) -> list[Slot]:
    run, by_id = ledger.run, ledger.suite.by_id
    sides, usual = tuple(subject.side for subject in run.subjects), run.terms.repeats
    most = max(by_id[case].options.get("repeat", usual) for case in evidence.cases)
    slots = evidence.lacking(Need(Phase.MAIN, sides, evidence.cases, most))
    return [slot for slot in slots if slot.repeat < by_id[slot.case].runs_on(slot.side, usual)]


def eval_report(
    ledger: Ledger, reasons: Reasons, metrics: Mapping[str, dict[str, float]], stopped: str | None
) -> EvalReport:
    evidence, run = ledger.evidence(), ledger.run
    rows = [_row(ledger.suite.by_id[case], ledger, evidence, reasons) for case in evidence.cases]
    rows.sort(key=lambda row: (not row.differs, row.is_clean))
    ordinary = {case for case in evidence.cases if not ledger.suite.by_id[case].category} or set(evidence.cases)
    columns = []
    for index, subject in enumerate(run.subjects):
        absent = sum(row.cells[index].missing for row in rows)
        counted = [row.cells[index] for row in rows if row.asserted and row.case in ordinary]
        graded = sum(cell.graded for cell in counted)
        rate = sum(cell.passed for cell in counted) / graded if graded and not absent else None
        spent = spending(evidence.usage[subject.side], limits.REPEATS)
        by_code = _rate(evidence.by_code, subject.side, ordinary) if evidence.by_code and not absent else None
        named, used = metrics.get(subject.side, {}), ledger.version_used(subject.side)
        columns.append(Column(subject.title, rate, absent, spent, named, by_code, used))
    incomplete = any(column.missing for column in columns)
    return EvalReport(
        run=run,
        outcome="withheld" if incomplete else "complete",
        threshold=ledger.suite.gate.threshold,
        columns=tuple(columns),
        rows=tuple(rows),
        missing=reasons.missing(lacking_slots(ledger, evidence)) if incomplete else (),
        effort=ledger.effort(stopped),
        judge=ledger.suite.standing,
        risks=() if incomplete else risks(ledger, evidence, limits.REPEATS),
    )


def _rate(evidence: Evidence, side: str, counted: set[str]) -> float | None:
    tallies = [evidence.tally(side, case, limits.REPEATS) for case in evidence.cases if case in counted]
    graded = sum(each.graded for each in tallies)
    return sum(each.passed for each in tallies) / graded if graded else None


def _row(case: Case, ledger: Ledger, evidence: Evidence, reasons: Reasons) -> Row:
    cells = []
    for subject in ledger.run.subjects:
        runs = case.runs_on(subject.side, ledger.run.terms.repeats)
        tally = evidence.tally(subject.side, case.id, runs)
        failure = reasons.failure(subject.side, case.id) if tally.passed < tally.graded else None
        by_code = evidence.by_code.tally(subject.side, case.id, runs).passed if evidence.by_code else None
        cells.append(Cell(tally.passed, tally.graded, runs - tally.graded, failure, by_code))
    differs = len({cell.passed / cell.graded for cell in cells if cell.graded}) > 1
    return Row(case.id, differs, case.can_fail, tuple(cells), about(case.vars) if _DIGEST_ID.search(case.id) else None)


def about(values: Mapping[str, Any], characters: int = _ABOUT_CHARACTERS) -> str | None:
    width = max(characters // (len(values) or 1), 16)
    texts = (each if isinstance(each, str) else json.dumps(each, ensure_ascii=False) for each in values.values())
    return shortened(", ".join(shortened(text, width) for text in texts), characters) or None
