"""The file beside a suite that holds its version's passes on each case."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from promptward import limits
from promptward.content.digest import digest_of
from promptward.content.prompt import Prompt
from promptward.content.strict import Strict
from promptward.content.suite import Suite
from promptward.errors import InvalidField
from promptward.files.reading import read_document
from promptward.files.writing import write_text
from promptward.files.yaml_writer import as_yaml
from promptward.gate.evidence import Tally
from promptward.gate.stability import NIGHTS, drift
from promptward.results.nights import Night, results_like
from promptward_evals.running.bench import Bench

_HEADING = "# Written by `prompts baseline update`. `prompts check` reads the base branch's copy while it matches.\n"
_COUNT = re.compile(r"(\d{1,4})/(\d{1,4})")

Fingerprint = dict[str, str]


def fingerprint_of(prompt: Prompt, suite: Suite, bench: Bench, side: str) -> Fingerprint:
    """All that a side's results depend on, in parts, so that a mismatch can be named. It is alike on every machine."""
    judge = bench.jury and [asdict(suite.judge) if suite.judge else None, bench.jury.described]
    parts = {
        "prompt": prompt.digest,
        "endpoint": digest_of(bench.endpoints[side]),
        "cases": suite.sampling_digest([case.id for case in suite.gate_cases]),
        "judge": judge and digest_of([judge, suite.standing and suite.standing.decides]),
        "application": bench.watched.get(side),
    }
    return {part: digest[:16] for part, digest in parts.items() if digest}


def of_a_night(fingerprint: Fingerprint, suite: Suite) -> str:
    """A night does not hear an uncalibrated judge."""
    decides = suite.standing and suite.standing.decides
    return digest_of({part: digest for part, digest in fingerprint.items() if part != "judge" or decides})[:16]


@dataclass(frozen=True)
class Baseline:
    """`code_passes` leave the judge out, and are there while it is not calibrated."""

    model: str
    measured: str
    fingerprint: Fingerprint
    runs: int
    passes: dict[str, int]
    code_passes: dict[str, int]

    @property
    def shares(self) -> dict[str, float]:
        return {case: passes / self.runs for case, passes in (self.code_passes or self.passes).items()}

    def is_outdated_by(self, nights: Sequence[Night], suite: Suite) -> bool:
        """Counts that a provider has since outgrown would let a regression pass."""
        if not (alike := results_like(of_a_night(self.fingerprint, suite), nights)):
            return False
        deciding = self.code_passes or self.passes
        counts = {case: Tally(deciding[case], self.runs) for case in alike[-1] if case in deciding}
        return any(drift(alike[-last:], counts) for last in (1, NIGHTS))

    def mismatch(self, fingerprint: Fingerprint, suite: Suite) -> list[str]:
        own = self.fingerprint
        parts = [part for part in own | fingerprint if own.get(part) != fingerprint.get(part)]
        tables = [self.passes, *[self.code_passes] * bool(suite.standing and not suite.standing.decides)]
        return parts or ["cases"] * any(case.id not in table for table in tables for case in suite.gate_cases)


class _FileFormat(Strict):
    model: str
    measured: str
    fingerprint: dict[str, str]
    runs: Annotated[int, Field(ge=1, le=limits.REPEATS)]
    cases: dict[str, str]
    by_code: dict[str, str] | None = None


def read_baseline(path: Path) -> Baseline | None:
    if not path.exists():
        return None
    document = read_document(path)
    with document.locating():
        written = _FileFormat.read(document.value)
        passes = _passes(written.cases, written.runs, "cases"), _passes(written.by_code or {}, written.runs, "by_code")
    return Baseline(written.model, written.measured, written.fingerprint, written.runs, *passes)


def _passes(counts: dict[str, str], runs: int, key: str) -> dict[str, int]:
    passes = {}
    for case, count in counts.items():
        if not (match := _COUNT.fullmatch(count)) or not int(match[1]) <= int(match[2]) == runs:
            raise InvalidField(f"should be passes out of {runs} runs, like {runs}/{runs}", (key, case))
        passes[case] = int(match[1])
    return passes


def write_baseline(path: Path, baseline: Baseline) -> None:
    """Cases are sorted, so that an update is a small diff."""
    value: dict[str, Any] = {name: getattr(baseline, name) for name in ("model", "measured", "fingerprint", "runs")}
    for key, passes in (("cases", baseline.passes), ("by_code", baseline.code_passes)):
        if passes:
            value[key] = {case: f"{passes[case]}/{baseline.runs}" for case in sorted(passes)}
    write_text(path, _HEADING + as_yaml(value))
