"""Reads a run as a grid. The database counts the samples, and only the page's own replies are read."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from promptward import limits
from promptward.content.suite import Case
from promptward.gate.evidence import BASELINE, Phase
from promptward.results.grid import MARKS, Grid, GridCell, GridRow, Mark, marks_of
from promptward.results.matrix import about
from promptward.results.reports import Failure
from promptward.results.runs import Run
from promptward.store.checks import Precedent
from promptward.store.operation import Role, Session, operation
from promptward.store.runs import read_run, suite_of
from promptward.store.samples import CAN_STAND, GRADE_BY_CODE, IS_REPLY, of_trial, seen_by, with_grades
from promptward.store.tables import attempts, grades, verdicts
from promptward.store.versions import read_body
from promptward.terminal import shortened

_MOST_ROWS, _CHARACTERS = 1_000, 240


class _Samples:
    """Those that the run's report rests on. Its trial may hold more, from other runs."""

    def __init__(self, session: Session, run: Run, by_code: bool | None) -> None:
        self._session, self._run, self.suite = session, run, suite_of(session, run)
        report = session.connection.scalar(sa.select(verdicts.c.report).where(verdicts.c.run_id == run.id)) or {}
        verdict, missing = report.get("verdict", {}), report.get("missing", ())
        self._runs, self._attack_runs = (verdict.get(key) or limits.REPEATS for key in ("runs", "attack_runs"))
        self._missing = {(each["case"], each["side"]): each for each in missing}
        self._has_a_verdict, self._is_withheld = bool(verdict), run.outcome == "withheld"
        self.by_code = bool(self.suite.judged_cases) and (
            self._goes_by_code(verdict.get("basis")) if by_code is None else by_code
        )
        self._stored = Precedent()
        if verdict.get("stored") == "used":
            self._stored = Precedent(**read_body(session, str(run.terms.precedent)))
        self._passed = sa.func.coalesce(GRADE_BY_CODE.c.passed, grades.c.passed) if self.by_code else grades.c.passed
        self._tallies = {runs: self._tallied(runs) for runs in set(map(self._limit, self.cases))}

    def _goes_by_code(self, basis: str | None) -> bool:
        """A gate asks a judge that is not calibrated last, if at all, and a nightly run never does."""
        run, standing = self._run, self.suite.standing
        if not standing or standing.decides or not any(case.code_can_fail for case in self.cases):
            return False
        if basis:
            return basis == "code"
        return run.kind == "nightly" or (run.is_a_gate and "judge" not in run.terms.accept)

    @property
    def cases(self) -> Sequence[Case]:
        if self._run.terms.cases:
            return [self.suite.by_id[each] for each in self._run.terms.cases]
        return self.suite.gate_cases if self._run.is_a_gate else self.suite.cases

    def _limit(self, case: Case) -> int:
        return int(self._attack_runs if case.category else self._runs)

    def _select(self, *columns: Any) -> Any:
        query = sa.select(*attempts.c["case_id", "side"], *columns).select_from(
            with_grades(self._run, code_only=self.by_code)
        )
        return query.where(of_trial(self._run), seen_by(self._run), attempts.c.phase == Phase.MAIN.value)

    def _tallied(self, runs: int) -> dict[tuple[str, str], tuple[int, int, int]]:
        """The replies that passed, those with a grade, and all."""
        query = self._select(sa.func.count(sa.case((self._passed, 1))), sa.func.count(self._passed), sa.func.count())
        query = query.where(IS_REPLY, attempts.c.repeat < runs).group_by(*attempts.c["case_id", "side"])
        return {(row[0], row[1]): (row[2], row[3], row[4]) for row in self._session.connection.execute(query).all()}

    def _cell(self, case: Case, side: str) -> GridCell:
        """A reply without a grade is missing, or else the few that code failed would stand for them all."""
        passed, graded, replies = self._tallies[self._limit(case)].get((case.id, side), (0, 0, 0))
        stored = self._stored.code_passes if self.by_code else self._stored.passes
        if side == BASELINE and case.id in stored and graded < self._limit(case):
            return GridCell(stored[case.id], self._stored.runs, 0)
        reported = self._missing.get((case.id, side), {})
        if not self._has_a_verdict:
            missing = case.runs_on(side, self._run.terms.repeats) - graded
        else:
            # A verdict that was given lacks only the judge's advice.
            missing = reported.get("samples", 0) if self._is_withheld or not self.by_code else 0
        missing = max(missing, replies - graded)
        why = reported.get("reason") or ("not graded" if replies > graded else None)
        return GridCell(passed, graded, missing, why_missing=shortened(why, _CHARACTERS) if missing and why else None)

    def row(self, case: Case) -> GridRow:
        cells = [self._cell(case, subject.side) for subject in self._run.subjects]
        tags = [*case.tags, *filter(None, [case.category])]
        return GridRow(case.id, cells, marks_of(cells), tags, case.required)

    def illustrate(self, rows: Sequence[GridRow]) -> None:
        """Chooses each cell's sample before it reads any text, since replies may be large."""
        query = self._select(*attempts.c["run_id", "number", "repeat"], self._passed)
        query = query.where(CAN_STAND, attempts.c.case_id.in_([row.case for row in rows]))
        found = self._session.connection.execute(query).all()
        telling = {False: 0, True: 1, None: 2}
        chosen = {
            (case, side): (run_id, number)
            for case, side, run_id, number, repeat, passed in sorted(
                found, key=lambda each: (-telling[each[5]], -each[4])
            )
            if repeat < self._limit(self.suite.by_id[case])
        }
        checks = sa.func.coalesce(GRADE_BY_CODE.c.checks, grades.c.checks) if self.by_code else grades.c.checks
        sides = [subject.side for subject in self._run.subjects]
        cells = {(row.case, side): cell for row in rows for side, cell in zip(sides, row.cells, strict=True)}
        query = self._select(attempts.c.transcript, self._passed, checks, attempts.c.run_id, attempts.c.number)
        query = query.where(attempts.c.number.in_({number for _, number in chosen.values()}))
        for case, side, transcript, passed, made, *key in self._session.connection.execute(query):
            if chosen.get((case, side)) == tuple(key):
                cell = cells[case, side]
                cell.output = shortened(transcript["output"] or transcript["error"] or "", _CHARACTERS)
                if passed is False and (check := next((each for each in made if not each["passed"]), None)):
                    cell.failure = Failure(check["assertion"], shortened(check["reason"], _CHARACTERS))

    def describe(self, rows: Sequence[GridRow]) -> None:
        """A value that every case has tells them nothing apart, and a long one would crowd out a short one."""
        first, *others = self.suite.cases
        shared = {name for name, value in first.vars.items() if all(each.vars.get(name) == value for each in others)}
        for row in rows:
            case = self.suite.by_id[row.case]
            own = [each for each in case.vars.items() if each[0] not in shared] or list(case.vars.items())
            row.about, row.asserted = (
                about(dict(sorted(own, key=lambda each: len(str(each[1])))), _CHARACTERS),
                case.code_can_fail if self.by_code else case.can_fail,
            )


@operation(Role.EDITOR)
def read_grid(
    session: Session,
    run_id: int,
    *,
    mark: Mark | None = None,
    tag: str = "",
    search: str = "",
    by_code: bool | None = None,
    start: int = 0,
    most: int = 100,
) -> Grid:
    """`search` looks in cases' ids and vars. By default it goes by the grades that the verdict went by."""
    samples = _Samples(session, read_run.run(session, run_id), by_code)
    rows, words = list(map(samples.row, samples.cases)), search.casefold().split()
    tags = sorted({each for row in rows for each in row.tags})
    if tag:
        rows = [row for row in rows if tag in row.tags]
    if words:
        texts = (
            " ".join([row.case, *map(str, samples.suite.by_id[row.case].vars.values())]).casefold() for row in rows
        )
        rows = [row for row, text in zip(rows, texts, strict=True) if all(word in text for word in words)]
    marked = Counter(each for row in rows for each in row.marks)
    counts = {"all": len(rows)} | {each: marked[each] for each in MARKS}
    rows = sorted((row for row in rows if mark is None or mark in row.marks), key=lambda row: row.rank)
    samples.illustrate(page := rows[max(start, 0) :][: min(max(most, 0), _MOST_ROWS)])
    samples.describe(page)
    return Grid(page, len(rows), counts, tags, samples.by_code)
