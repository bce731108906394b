"""Works out, without a call, what a change affects and whose rules judge it."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath

from promptward.content.diff import differences
from promptward.content.prompt import Prompt
from promptward.content.suite import Suite
from promptward.errors import InvalidInput, PromptwardError
from promptward.files import YAML_SUFFIXES
from promptward.gate.evidence import BASELINE, CANDIDATE
from promptward.project import CONFIG_FILE
from promptward.terminal import a_few
from promptward_evals.acting.site import Site
from promptward_evals.checks.applications import compare_applications
from promptward_evals.checks.pairing import Pair
from promptward_evals.checks.reach import Reach, runs_an_application
from promptward_evals.checks.review import baseline_edits, suite_edits
from promptward_evals.checks.snapshot import Snapshot
from promptward_evals.checks.trees import Trees
from promptward_evals.checks.twins import with_new_variables, with_the_old_ids
from promptward_evals.running.targets import check_cases
from promptward_evals.suites.loading import baseline_path
from promptward_evals.suites.working import EVALS


@dataclass
class Plan:
    """Without a reason in `why`, the gate does not run.

    `rules` is the base's suite, and `suite` the same with any variables that only the change supplies.
    `touched` are the application's changed files, and `own_site` is where the working suite runs.
    """

    pair: Pair
    why: list[str] = field(default_factory=list)
    review: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    errors: list[PromptwardError] = field(default_factory=list)
    at_fork: Suite | None = None
    rules: Suite | None = None
    suite: Suite | None = None
    working: Suite | None = None
    added: list[str] = field(default_factory=list)
    prompts: dict[str, Prompt] = field(default_factory=dict)
    sites: dict[str, Site] = field(default_factory=dict)
    own_site: Site | None = None
    touched: list[str] = field(default_factory=list)
    baseline_file: Path | None = None


class Planner:
    """A `forced` plan runs whether or not the change affects it."""

    def __init__(self, trees: Trees, pair: Pair, forced: bool) -> None:
        self._trees, self._pair, self._forced, self._plan = trees, pair, forced, Plan(pair)
        self._base = trees.base.name
        self._unreadable: InvalidInput | None = None

    def plan(self) -> Plan:
        try:
            if self._pair.name in self._trees.working.prompt_files:
                self._fill()
            else:
                self._without_a_prompt()
        except PromptwardError as error:
            self._plan.errors.append(error)
            self._plan.why, self._plan.added = [], []
        return self._plan

    def _fill(self) -> None:
        plan, trees = self._plan, self._trees
        self._compare_prompts()
        if not (plan.why or self._forced or self._suites_matter()):
            return
        self._read_suites()
        if plan.rules and runs_an_application(plan.rules):
            found = compare_applications(trees, self._pair, plan.rules, plan.at_fork, plan.working)
            plan.sites, plan.touched = found.sites, found.touched
            plan.why += found.why
            plan.review += found.review
        if CONFIG_FILE in trees.changed and trees.from_top(CONFIG_FILE) in trees.checkout.entries:
            plan.why.append(f"{CONFIG_FILE} changed, and what that affects cannot be told")
        if self._forced and not plan.why:
            plan.why.append("it was asked for")
        if plan.why and self._unreadable:
            advice = "Repair that suite in a change of its own, and merge it first."
            raise InvalidInput(f"The rules on {self._base} cannot be read: {self._unreadable} {advice}")
        plan.why = plan.why if plan.rules else []
        if plan.why or plan.added:
            plan.prompts = {CANDIDATE: trees.working.prompt(self._pair.name)}
        if plan.why:
            self._ready_the_gate()
        if plan.working and plan.added and runs_an_application(plan.working):
            plan.own_site = Reach(trees.working, self._pair.name, plan.working, plan.working).site

    def _without_a_prompt(self) -> None:
        pair, trees = self._pair, self._trees
        if pair.was in trees.fork.prompt_files:
            left = f", but {pair.working} is still there" if pair.working else ", with its suite"
            self._plan.review.append(f"the prompt is deleted{left}")
        elif pair.working:
            absent = f"No file in a `prompts` folder holds {pair.name}, so {pair.file} cannot run."
            namesakes = (
                path for path in trees.changed if PurePosixPath(path).stem == pair.name and path != pair.working
            )
            if self._forced or any(_may_be_a_prompt(trees.root / path) for path in namesakes):
                raise InvalidInput(absent)
            self._plan.notes.append(absent)

    @cached_property
    def _before(self) -> Snapshot | None:
        """Where the base's prompt is. A branch that goes on after a squash merge has left the fork behind."""
        trees, name = self._trees, self._pair.was
        at_fork = name in trees.fork.prompt_files
        if trees.tip is not trees.fork and (files := trees.tip.prompt_files.get(name)):
            return trees.fork if at_fork and not trees.was_merged(files[0]) else trees.tip
        return trees.fork if at_fork else None

    def _compare_prompts(self) -> None:
        plan, pair, trees = self._plan, self._pair, self._trees
        if pair.was != pair.name:
            plan.review.append(f"the prompt {pair.was} is renamed, and its rules still apply")
        if self._before is None:
            plan.why.append("the prompt is new")
            return
        if self._before is trees.fork and not trees.prompt_may_differ(pair.was, pair.name):
            return
        after = trees.working.prompt(pair.name)
        try:
            before = self._before.prompt(pair.was)
        except InvalidInput:
            plan.why.append("the prompt is repaired")
            return
        if before.digest != after.digest:
            plan.why.append(f"{a_few([each.part for each in differences(before.body(), after.body())])} changed")
            plan.review += (f"the prompt's callers must change: {each}" for each in after.breaks_callers_of(before))

    def _suites_matter(self) -> bool:
        """Reading a large suite takes a while, and most changes are about something else."""
        trees = self._trees
        touches = any(path == CONFIG_FILE or path.startswith(EVALS) for path in trees.changed)
        return touches or not trees.is_self_contained

    def _read_suites(self) -> None:
        plan, pair, trees = self._plan, self._pair, self._trees
        if pair.at_fork:
            with suppress(InvalidInput):
                plan.at_fork = trees.fork.suite(pair.at_fork)
        plan.rules = self._rules_of_the_base()
        known = [each for each in (plan.at_fork, plan.rules) if each]
        try:
            plan.working = trees.working.suite(pair.working) if pair.working else None
        except InvalidInput as error:
            plan.errors.append(error)
        plan.review += ["the suite is deleted"] * bool(pair.at_fork and not pair.working)
        if plan.working and plan.rules:
            plan.working = with_the_old_ids(plan.working, plan.rules)
            plan.review += suite_edits(known[0], plan.rules, plan.working)
        plan.review += baseline_edits(trees, pair)
        if plan.working:
            plan.added = [case.id for case in plan.working.cases if all(case.id not in each.by_id for each in known)]
        has_another = not (pair.at_fork or pair.at_tip) and pair.was in trees.tip.suite_files.values()
        if plan.working and not (plan.rules and plan.rules.gate_cases) and not has_another:
            plan.review.append(f"{self._base} has no rules for it, so the change sets its own")
            plan.rules, plan.baseline_file = plan.working, None

    def _rules_of_the_base(self) -> Suite | None:
        """From its tip, so that an old fork escapes no newer case."""
        pair, snapshot = self._pair, self._trees.tip if self._pair.at_tip else self._trees.fork
        if path := pair.at_tip or pair.at_fork:
            self._plan.baseline_file = baseline_path(snapshot.root / path)
            try:
                return snapshot.suite(path)
            except InvalidInput as error:
                self._unreadable = error
        return None

    def _ready_the_gate(self) -> None:
        plan, rules = self._plan, self._plan.rules
        if not (rules and rules.gate_cases):
            raise InvalidInput(f"{self._pair.file} has no case that asserts something, so it cannot judge the change.")
        plan.suite, plan.added = rules, plan.added if plan.baseline_file else []
        if plan.working and plan.working is not rules:
            wanted = None if rules.target and plan.touched else plan.prompts[CANDIDATE].variables
            plan.suite, taken = with_new_variables(rules, plan.working, wanted)
            plan.review += [f"the base's cases take {a_few(taken)} from the change"] * bool(taken)
        if baseline := self._baseline(plan.suite):
            plan.prompts = {BASELINE: baseline, **plan.prompts}
        elif rules.gate.threshold is None:
            raise InvalidInput(
                f"With nothing to compare with, {self._pair.file} needs a threshold. Add `gate: {{threshold: 0.85}}`."
            )

    def _baseline(self, suite: Suite) -> Prompt | None:
        plan = self._plan
        if self._before is None or (plan.sites and BASELINE not in plan.sites):
            return None
        try:
            prompt = self._before.prompt(self._pair.was)
            if not suite.target:
                check_cases(prompt, suite.gate_cases)
        except InvalidInput as error:
            if plan.baseline_file and plan.at_fork and plan.at_fork != plan.rules:
                advice = f"The suite on {self._base} has changed since this branch left it. Merge or rebase first."
                raise InvalidInput(f"{error} {advice}") from error
            plan.review.append(f"the base's version cannot run, so only the threshold applies: {error}")
            return None
        return prompt


def _may_be_a_prompt(path: Path) -> bool:
    with suppress(OSError):
        return path.suffix in YAML_SUFFIXES and b"model" in path.read_bytes()
    return False
