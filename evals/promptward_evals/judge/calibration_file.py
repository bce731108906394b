"""The file beside a suite that holds its labels and the judge's verdict on each. Its summary is only for readers."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from promptward.content.calibration import Agreement, Calibration, Comparison, Draw
from promptward.content.digest import digest_of
from promptward.content.strict import Strict
from promptward.content.suite import Suite, rubrics_of
from promptward.errors import InvalidField
from promptward.files.reading import read_document
from promptward.files.writing import write_text
from promptward.files.yaml_writer import as_yaml
from promptward.results.examples import Example, Judged, Label

_WORDS = {True: "pass", False: "fail"}
_HEADING = "# Written by `prompts judge calibrate`. Approval counts the labels below, and ignores the summary.\n"


def calibration_of(setup: str, coverage: float, judged: Sequence[Judged]) -> Calibration:
    """An output counts once, however often it is listed."""
    once = {each.label.example.key: each for each in judged}.values()
    comparisons = [
        Comparison(
            bool(label.passed), verdict, label.example.stratum, Draw(*draw) if (draw := label.example.draw) else None
        )
        for label, verdict, _ in once
    ]
    return Calibration.of(setup, comparisons, coverage)


class _EntryFormat(Strict):
    case: str | None = None
    label: Literal["pass", "fail"]
    judge: Literal["pass", "fail"] | None = None
    reason: str = ""
    output: str
    vars: dict[str, Any] | None = None
    details: dict[str, Any] | None = None
    stratum: str | None = None
    draw: Annotated[list[Annotated[int, Field(ge=0)]], Field(min_length=3, max_length=3)] | None = None
    by: str
    at: str


class _FileFormat(Strict):
    setup: str
    coverage: float
    summary: Any = None
    labels: list[_EntryFormat]


def read_judged(path: Path) -> tuple[str, float, list[Judged]]:
    document = read_document(path)
    with document.locating():
        written, judged = _FileFormat.read(document.value), []
        for index, each in enumerate(written.labels):
            try:
                at = datetime.fromisoformat(each.at).astimezone(UTC)
            except ValueError, OverflowError:
                raise InvalidField("should be a time, like 2027-01-31T14:05:00Z", ("labels", index, "at")) from None
            example = Example(each.case, each.vars or {}, each.output, each.details or {}, each.stratum, each.draw)
            verdict = None if each.judge is None else each.judge == "pass"
            judged.append(Judged(Label(example, each.label == "pass", each.by, at), verdict, each.reason))
    return written.setup, written.coverage, judged


def read_calibration(path: Path) -> Calibration:
    return calibration_of(*read_judged(path))


def write_calibration(path: Path, suite: Suite, calibration: Calibration, judged: Sequence[Judged]) -> None:
    assert suite.judge
    rubrics = {digest_of(each): each for case in suite.judged_cases for each in rubrics_of(case)}
    summary = {
        "calibrated": not calibration.shortfalls,
        "shortfalls": calibration.shortfalls,
        "passes": _figures(calibration.passes),
        "failures": _figures(calibration.failures),
        "kappa": calibration.kappa and round(calibration.kappa, 3),
        "judge": {key: value for key, value in asdict(suite.judge).items() if value},
        "rubrics": list(rubrics.values()),
    }
    # Disagreements come first, and the order is otherwise fixed, so that a new calibration is a small diff.
    in_order = sorted(
        judged, key=lambda each: (not each.disagrees, each.label.example.case or "", each.label.example.key)
    )
    text = as_yaml(
        {
            "setup": calibration.setup,
            "coverage": calibration.coverage,
            "summary": summary,
            "labels": list(map(_entry, in_order)),
        }
    )
    write_text(path, _HEADING + text)


def _figures(agreement: Agreement) -> dict[str, Any]:
    share, bound = round(agreement.share, 3), round(agreement.lower_bound, 3)
    return {"agreed": agreement.agreed, "labels": agreement.labels, "share": share, "lower_bound": bound}


def _entry(judged: Judged) -> dict[str, Any]:
    label, verdict, reason = judged
    heading = {"case": label.example.case, "label": _WORDS[bool(label.passed)]}
    heading |= {
        "judge": None if verdict is None else _WORDS[verdict],
        "reason": reason.encode(errors="replace").decode(),
    }
    entry = heading | {"output": None} | label.example.body() | {"by": label.actor, "at": label.at.isoformat()}
    return {key: value for key, value in entry.items() if value or key == "output"}
