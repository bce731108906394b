"""Where nights are kept: in the registry, or in a file that CI carries from one run to the next."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from promptward.content.strict import Strict
from promptward.errors import InvalidField, NoRegistry
from promptward.files.documents import Document
from promptward.files.reading import parse_json, read_text
from promptward.files.writing import write_text
from promptward.gate.evidence import Tally
from promptward.gate.stability import NIGHTS
from promptward.registry import Registry
from promptward.results.nights import Night, recent

# Tonight is compared with as many nights as stability looks at.
_KEPT = NIGHTS + 1


class _NightFormat(Strict):
    at: str
    commit: str
    fingerprint: str
    models: list[str]
    complete: bool
    runs: Annotated[int, Field(ge=1)]
    passes: Annotated[dict[str, Annotated[int, Field(ge=0)]], Field(min_length=1)]


class _FileFormat(Strict):
    format: Literal[1]
    suites: dict[str, list[_NightFormat]]


class History:
    """A file that does not exist yet is an empty history."""

    def __init__(self, registry: Registry, file: Path | None) -> None:
        self._registry, self.file = registry, file
        self._in_file = _read(file) if file and file.exists() else {}

    def nights(self, name: str, suite_file: str) -> list[Night]:
        if self.file:
            return recent(self._in_file.get(suite_file, []), datetime.now(UTC))
        with suppress(NoRegistry):
            return self._registry.read_nights(name, suite_file, _KEPT)
        return []

    def add(self, suite_file: str, night: Night) -> None:
        """The registry has it already, as a run."""
        if self.file:
            self._in_file = _read(self.file) if self.file.exists() else {}
            self._in_file.setdefault(suite_file, []).append(night)
            _write(self.file, {file: recent(each, night.at)[-_KEPT:] for file, each in self._in_file.items()})


def _read(path: Path) -> dict[str, list[Night]]:
    with (document := Document(path, parse_json(read_text(path), path))).locating():
        suites = _FileFormat.read(document.value).suites
        return {file: [_night(each, file) for each in nights] for file, nights in suites.items()}


def _night(written: _NightFormat, file: str) -> Night:
    try:
        at = datetime.fromisoformat(written.at).astimezone(UTC)
    except ValueError, OverflowError:
        raise InvalidField(f"{written.at!r} is not a time, like 2027-01-31T03:00:00Z", ("suites", file)) from None
    if max(written.passes.values()) > written.runs:
        raise InvalidField("a case has more passes than runs", ("suites", file))
    results = {case: Tally(passes, written.runs) for case, passes in written.passes.items()}
    return Night(at, written.commit, written.fingerprint, tuple(written.models), written.complete, results)


def _write(path: Path, suites: Mapping[str, Sequence[Night]]) -> None:
    def entry(night: Night) -> dict[str, object]:
        heading = {name: getattr(night, name) for name in ("commit", "fingerprint", "models", "complete")}
        runs, passes = next(iter(night.results.values())).graded, {c: t.passed for c, t in night.results.items()}
        return {"at": night.at.isoformat(), **heading, "runs": runs, "passes": passes}

    kept = {file: list(map(entry, nights)) for file, nights in suites.items() if nights}
    write_text(path, json.dumps({"format": 1, "suites": kept}) + "\n")
