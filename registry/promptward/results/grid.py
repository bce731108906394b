"""Any run as a grid of cases by subjects, a page at a time. Each subject is set against the first."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from promptward.results.reports import Failure

Mark = Literal["regressed", "fixed", "flaky", "failing", "missing"]
MARKS: tuple[Mark, ...] = ("regressed", "fixed", "flaky", "failing", "missing")


@dataclass(slots=True)
class GridCell:
    """All counts are 0 where the case is not run. `output` begins a reply that failed, or else any, or an error."""

    passed: int
    graded: int
    missing: int
    output: str | None = None
    failure: Failure | None = None
    why_missing: str | None = None


@dataclass(slots=True)
class GridRow:
    """`about` shows its vars. A case that is not `asserted` passes whatever the reply, by these grades."""

    case: str
    cells: list[GridCell]
    marks: list[Mark]
    tags: list[str]
    required: bool
    asserted: bool = True
    about: str | None = None

    @property
    def rank(self) -> tuple[int, float]:
        """Rows that differ come first, the largest loss at the top."""
        first = min(
            (("regressed", "fixed", "missing", "failing", "flaky").index(each) for each in self.marks), default=5
        )
        shares = [each.passed / each.graded for each in self.cells if each.graded]
        return first, min(shares) - max(shares) if first < 2 else 0


@dataclass(frozen=True)
class Grid:
    """`counts` are of the rows that the tag and the search leave, and `total` is of those that the mark leaves too.

    `by_code` means that the judge's grades are left out.
    """

    rows: list[GridRow]
    total: int
    counts: dict[str, int]
    tags: list[str]
    by_code: bool


def marks_of(cells: Sequence[GridCell]) -> list[Mark]:
    """A cell that lacks samples is compared with nothing, so that an outage cannot look like a regression."""
    first, whole = cells[0], [each for each in cells if each.graded and not each.missing]
    changes = [each.passed * first.graded - first.passed * each.graded for each in whole if not first.missing]
    holds = (
        min(changes, default=0) < 0,
        max(changes, default=0) > 0,
        any(0 < each.passed < each.graded for each in cells),
        bool(cells[-1].graded and not cells[-1].missing and not cells[-1].passed),
        any(each.missing for each in cells),
    )
    return [mark for mark, is_so in zip(MARKS, holds, strict=True) if is_so]
