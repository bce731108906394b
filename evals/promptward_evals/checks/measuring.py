"""Runs each of a tree's suites on its own version, for a stored baseline or a night of history."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Literal

from promptward.content.prompt import Prompt
from promptward.content.suite import Suite
from promptward.errors import InvalidInput, NotFound, did_you_mean
from promptward.files import names_a_file
from promptward.registry import Registry
from promptward.results.reports import EvalReport
from promptward.results.runs import Terms
from promptward_evals.acting.site import Site
from promptward_evals.checks.baseline_file import Fingerprint, fingerprint_of, of_a_night
from promptward_evals.checks.reach import Reach, runs_an_application
from promptward_evals.checks.snapshot import Snapshot
from promptward_evals.evaluation import complete_eval
from promptward_evals.running.options import RunOptions
from promptward_evals.running.targets import set_up

_SIDE = "1"


def suites_named(snapshot: Snapshot, names: Sequence[str], root: Path) -> dict[str, str]:
    """The prompt of each file. By default, all whose prompt is a file too. Paths in `names` are under `root`."""
    broken = {path: PurePosixPath(path).stem for path in snapshot.unreadable}
    suites = snapshot.suite_files | {path: name for path, name in broken.items() if name in snapshot.prompt_files}
    chosen = {path: name for path, name in suites.items() if not names and name in snapshot.prompt_files}
    for wanted in names:
        file = Path(wanted).resolve() if names_a_file(wanted) else None
        if not (found := {path: name for path, name in suites.items() if wanted == name or file == root / path}):
            raise NotFound(f"No suite under evals/ is for {wanted!r}.{did_you_mean(wanted, suites.values())}")
        chosen |= found
    if not chosen:
        raise NotFound(f"There is no suite under {snapshot.placed(f'{snapshot.root}/evals')} with a prompt's file.")
    return chosen


def subject_of(snapshot: Snapshot, path: str) -> tuple[Suite, Prompt, Site | None]:
    suite = snapshot.suite(path)
    if suite.prompt not in snapshot.prompt_files:
        raise InvalidInput(f"No file in a `prompts` folder holds {suite.prompt}, so {path} cannot run.")
    if not suite.gate_cases:
        raise InvalidInput(f"{path} has no case that asserts something.")
    site = Reach(snapshot, suite.prompt, suite, suite).site if runs_an_application(suite) else None
    return suite, snapshot.prompt(suite.prompt), site


@dataclass(frozen=True)
class Measurer:
    snapshot: Snapshot
    kind: Literal["baseline", "nightly"]
    registry: Registry
    options: RunOptions
    commit: str | None = None

    async def measure(self, path: str, runs: int | None = None) -> tuple[EvalReport, Fingerprint] | None:
        """None for a night of a suite in which only an uncalibrated judge can fail a case."""
        snapshot, registry, options = self.snapshot, self.registry, self.options
        suite, prompt, site = await asyncio.to_thread(subject_of, snapshot, path)
        is_a_night, sites = self.kind == "nightly", {_SIDE: site} if site else None
        by_code = is_a_night and bool(suite.standing and not suite.standing.decides)
        if not (cases := [case for case in suite.gate_cases if not by_code or case.code_can_fail]):
            return None
        runs = runs or suite.gate.repeats
        async with set_up({_SIDE: prompt}, suite, cases, registry, options, judged=not by_code, sites=sites) as bench:
            fingerprint = fingerprint_of(prompt, suite, bench, _SIDE)
            terms = Terms(options.timeout, runs, [case.id for case in cases], commit=self.commit, suite_file=path)
            terms = replace(bench.completed(terms), fingerprint=of_a_night(fingerprint, suite))
            started = suite, [prompt], [bench.endpoints[_SIDE]], terms
            run = await asyncio.to_thread(registry.start_eval, *started, kind=self.kind, fresh=is_a_night)
            return await complete_eval(run, bench, registry, options), fingerprint
