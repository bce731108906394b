"""Labels in a CSV, xlsx or JSONL file, and outputs written to one for labelling elsewhere."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from promptward.content.values import values_for
from promptward.errors import InvalidField, InvalidInput, did_you_mean
from promptward.files.documents import shown
from promptward.files.reading import parse_json, read_text
from promptward.results.examples import Example, steps_in
from promptward_evals.judge.labelling import JudgedSuite
from promptward_evals.judge.material import listed, text_of
from promptward_evals.reports.judge import rubric_lines
from promptward_evals.suites.tables import as_csv, read_separated
lazy from promptward_evals.suites.workbooks import read_sheet

Row = dict[str, Any]

_COLUMNS = {"label": ("label", "pass", "passed", "verdict"), "case": ("case", "case_id", "__id"), "output": ("output",)}
_COLUMNS |= {"key": ("key",), "vars": ("vars",)}
_LABELS: dict[str, bool | None] = {
    **dict.fromkeys(("pass", "passed", "p", "true", "yes", "y", "1", "1.0", "good", "ok"), True),
    **dict.fromkeys(("fail", "failed", "f", "false", "no", "n", "0", "0.0", "bad"), False),
    "skip": None,
}
# A spreadsheet would turn a key of digits and an `e` into a number.
_KEY_PREFIX = "k"


def read_labels(path: Path, own: JudgedSuite) -> tuple[list[tuple[Example, bool | None]], int]:
    """The labels, and the number of rows that have none. Any fault refuses the whole file."""
    finder, labels, lines, blank = _Finder(own), dict[str, tuple[Example, bool | None]](), dict[str, int](), 0
    for line, row in _rows(path):
        try:
            fields = _fields(row)
            if not (word := str("" if fields["label"] is None else fields["label"]).strip().lower()):
                blank += 1
                continue
            if word not in _LABELS:
                raise InvalidField(f"the label {word[:40]!r} should be pass or fail, or skip to withdraw one.")
            example = finder.example_for(fields, row)
            if labels.setdefault(example.key, (example, _LABELS[word]))[1] != _LABELS[word]:
                raise InvalidField(f"line {lines[example.key]} gives the same output another label.")
            lines.setdefault(example.key, line)
        except InvalidField as error:
            raise InvalidInput(f"{shown(path)}:{line}: {error}") from error
    if not labels:
        raise InvalidInput(f"{shown(path)} holds no label. Fill in its `label` column with pass or fail.")
    return list(labels.values()), blank


def _rows(path: Path) -> Iterator[tuple[int, Row]]:
    if (suffix := path.suffix.lower()) == ".jsonl":
        for number, line in enumerate(read_text(path).split("\n"), 1):
            if line.strip():
                if not isinstance(row := parse_json(line, path, number), dict):
                    raise InvalidInput(
                        f"{shown(path)}:{number}: should be an object with `case`, `output` and `label`."
                    )
                yield number, row
        return
    if suffix == ".xlsx":
        (_, header), *rows = read_sheet(path, "")
    elif suffix in (".csv", ".tsv"):
        (_, header), *rows = read_separated(path, naming="label")
    else:
        raise InvalidInput(f"{shown(path)}: labels can come from a .csv, .tsv, .xlsx or .jsonl file.")
    for number, cells in rows:
        if any(cell.strip() for cell in cells[len(header) :]):
            raise InvalidInput(
                f"{shown(path)}:{number}: a cell is under no column name. Quote a cell that holds the separator."
            )
        yield number, dict(zip(header, [*cells, *[""] * len(header)], strict=False))


def _fields(row: Row) -> Row:
    fields = {name: next(iter(found.values())) for name, names in _COLUMNS.items() if (found := values_for(row, names))}
    if "label" not in fields or not (fields.get("key") or "output" in fields):
        raise InvalidField(
            f"needs `output` and `label`, with `case` or the vars. It has {', '.join(filter(None, row))}."
        )
    return fields


def _own_columns(row: Row) -> Row:
    """A var may be called `label` too, and the person's answer must not become it."""
    taken = {
        next(iter(found.values()))
        for names in _COLUMNS.values()
        if (found := values_for({key: key for key in row}, names))
    }
    return {key: value for key, value in row.items() if key not in taken}


class _Finder:
    """An output that a run stored is labelled as that, with the context and tool calls that came with it."""

    def __init__(self, own: JudgedSuite) -> None:
        self._own = own
        known = [*reversed(own.stored), *(label.example for label in own.labels())]
        self._by_key = {each.key: each for each in known}
        self._by_output = {Example(each.case, each.vars, each.output).key: each for each in known}
        self._names = {name: None for case in own.suite.judged_cases for name in case.vars}
        self._by_vars: dict[tuple[str, ...], dict[str, list[str]]] = {}

    def example_for(self, fields: Row, row: Row) -> Example:
        if written := str(fields.get("key") or "").strip().lower():
            key, *draw = written.removeprefix(_KEY_PREFIX).split("-")
            if key not in self._by_key or not re.fullmatch(r"(\d{1,9} ){2}\d{1,9}", " ".join(draw)):
                raise InvalidField(f"no stored output has the key {written[:60]!r}. Import it where it was exported.")
            return replace(self._by_key[key], draw=list(map(int, draw)))
        given = fields["vars"] if isinstance(fields.get("vars"), dict) else values_for(_own_columns(row), self._names)
        case_id = " ".join(str(fields.get("case") or "").split()) or self._case_with(given)
        case = self._own.suite.by_id.get(case_id or "")
        if case_id and not case:
            raise InvalidField(f"the suite has no case {case_id!r}.{did_you_mean(case_id, self._own.suite.by_id)}")
        own = case.vars if case else {}
        changed = {name: each for name, each in given.items() if name not in own or _differs(each, own[name])}
        example = Example(case_id, dict(sorted((own | changed).items())), text_of(fields["output"]))
        if not self._own.case_of(example):
            raise InvalidField(
                f"no judge grades the case {case_id}." if case else "needs `case`: no rubric is in every case."
            )
        return self._by_output.get(example.key, example)

    def _case_with(self, given: Mapping[str, Any]) -> str | None:
        if (names := tuple(given)) not in self._by_vars:
            self._by_vars[names] = {}
            for case in self._own.suite.judged_cases:
                spelt = str([text_of(case.vars.get(name)).strip() for name in names])
                self._by_vars[names].setdefault(spelt, []).append(case.id)
        found = self._by_vars[names].get(str([text_of(each).strip() for each in given.values()]), [])
        if not given and len(found) > 1:
            raise InvalidField("needs `case`, or the vars that the output answers.")
        return found[0] if len(found) == 1 else None


def _differs(given: Any, own: Any) -> bool:
    """An empty cell leaves the case's own value."""
    return given != "" and text_of(given).strip() != text_of(own).strip()


def write_for_labelling(path: Path, examples: Sequence[Example], own: JudgedSuite) -> None:
    rows = [_row_for(each, own) for each in examples]
    header = [name for name in rows[0] if name == "label" or any(row[name] for row in rows)]
    if path.suffix.lower() == ".jsonl":
        text = "".join(json.dumps({name: row[name] for name in header}, ensure_ascii=False) + "\n" for row in rows)
    elif path.suffix.lower() == ".csv":
        # The mark tells Excel that it is UTF-8.
        text = "\ufeff" + as_csv([header, *([row[name] for name in header] for row in rows)])
    else:
        raise InvalidInput(f"{shown(path)}: outputs can be written to a .csv or .jsonl file.")
    try:
        with path.open("x", encoding="utf-8", newline="") as file:
            file.write(text)
    except OSError as error:
        raise InvalidInput(f"{shown(path)} cannot be written: {error.strerror}.") from error


def _row_for(example: Example, own: JudgedSuite) -> dict[str, str]:
    details = example.details
    return {
        "key": _KEY_PREFIX + "-".join([example.key, *map(str, example.draw or ())]),
        "case": example.case or "",
        "rubrics": "\n".join(rubric_lines(example, own.case_of(example))),
        "inputs": listed(example.vars),
        "retrieved": "\n\n".join(details.get("context", ())),
        "tool_calls": "\n".join(map(text_of, steps_in(details.get("turns", ())))),
        "files": listed(details.get("files", {})),
        "output": example.output,
        "label": "",
    }
