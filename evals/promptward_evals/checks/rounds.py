"""Counts a branch's refused attempts, so that whoever makes them stops after three and hands over to a person."""

import json
import re
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime

from promptward.content.diff import difference_text, differences
from promptward.content.digest import digest_of
from promptward.errors import InvalidInput
from promptward.files.writing import write_text
from promptward.gate.evidence import BASELINE, CANDIDATE
from promptward.project import state_folder
from promptward.results.runs import SAMPLES_KEPT
from promptward.terminal import shortened
from promptward_evals.checks.planning import Plan
from promptward_evals.checks.results import MOST_ROUNDS, Round, SuiteCheck
from promptward_evals.checks.trees import Trees
from promptward_evals.environment import project_secrets

_KEPT = 20
_TRIED_CHARACTERS = 6_000
_CASES_NAMED = 20
_FILES_COMPARED = 200


class Rounds:
    """By suite, so that a pass of one leaves the count of another. `asked` is why someone gave up early."""

    def __init__(self, trees: Trees, branch: str) -> None:
        self._trees = trees
        name = f"{re.sub(r'[^A-Za-z0-9-]+', '-', branch)[:60]}-{digest_of(branch)[:6]}"
        folder = state_folder(trees.root, create=False) / "rounds"
        self._file, self.hand_off = folder / f"{name}.json", folder / f"hand-off-{name}.md"
        self._rounds: dict[str, list[Round]] = {}
        self.asked: str | None = None
        # Losing the count costs only more attempts, so a damaged file must not stop a check.
        with suppress(OSError, ValueError, TypeError, KeyError, AttributeError):
            saved, now = json.loads(self._file.read_bytes()), datetime.now(UTC)
            for file, rounds in saved["suites"].items():
                if now - datetime.fromisoformat(rounds[-1]["at"]) < SAMPLES_KEPT:
                    self._rounds[file] = [Round(**each) for each in rounds]
            self.asked = saved["asked"] if self._rounds else None
        self._saved = self._state()

    def count(self, plan: Plan, check: SuiteCheck, attempt: str | None) -> None:
        """A run without a verdict changes nothing, and nor does the same attempt again."""
        if check.outcome in ("passed", "unaffected"):
            self._rounds.pop(check.file, None)
        elif check.outcome == "refused" and check.gate and attempt:
            rounds = self._rounds.setdefault(check.file, [])
            if all(each.attempt != attempt for each in rounds):
                result = "; ".join(objection.message for objection in check.gate.verdict.objections[:_CASES_NAMED])
                at, cases = datetime.now(UTC).isoformat(timespec="seconds"), check.regressions[:_CASES_NAMED]
                rounds.append(Round(attempt, at, self._tried(plan), result, [each.case for each in cases]))
                del rounds[:-_KEPT]
        check.rounds = self._rounds.get(check.file, [])

    def keep_only(self, files: set[str]) -> None:
        self._rounds = {file: rounds for file, rounds in self._rounds.items() if file in files}

    def _tried(self, plan: Plan) -> str:
        before = plan.prompts[BASELINE].body() if BASELINE in plan.prompts else {}
        parts = [difference_text(each).strip() for each in differences(before, plan.prompts[CANDIDATE].body())]
        touched = [self._trees.from_top(path) for path in plan.touched[:_FILES_COMPARED]]
        parts += plan.why if touched or not parts else []
        with suppress(InvalidInput):
            parts.append(self._trees.repository.patch(self._trees.base.fork, touched))
        text = project_secrets(self._trees.root).removed_from("\n".join(parts).strip())
        return shortened(text, _TRIED_CHARACTERS)

    def _state(self) -> str:
        suites = {file: list(map(asdict, rounds)) for file, rounds in self._rounds.items()}
        return json.dumps({"suites": suites, "asked": self.asked if suites else None})

    def save(self) -> None:
        if not self._rounds:
            self._file.unlink(missing_ok=True)
        elif self._state() != self._saved:
            state_folder(self._trees.root)
            write_text(self._file, self._state())
        if not (self._rounds and self.asked) and all(len(each) < MOST_ROUNDS for each in self._rounds.values()):
            self.hand_off.unlink(missing_ok=True)
