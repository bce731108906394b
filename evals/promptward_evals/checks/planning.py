"""Works out, without a call, what a change affects and whose rules judge it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from promptward.content.diff import differences
from promptward.content.prompt import Prompt
from promptward.content.suite import Suite
from promptward.content.values import values_for
from promptward.errors import InvalidInput, PromptwardError
from promptward.gate.evidence import BASELINE, CANDIDATE
from promptward.project import CONFIG_FILE
from promptward_evals.acting.locations import code_files
from promptward_evals.acting.site import Site
from promptward_evals.checks.pairing import Pair
from promptward_evals.checks.reach import Reach, runs_an_application
from promptward_evals.checks.review import baseline_edits, suite_edits
from promptward_evals.checks.trees import Trees
from promptward_evals.running.targets import check_cases
from promptward_evals.suites.loading import baseline_path

_FILES_NAMED = 5


@dataclass
class Plan:
    """Without a reason in `why`, the gate does not run.

    `rules` is the base's suite, and `suite` the same with any variables that only the change supplies.
    `touched` are the application's changed files, and `unwatched` is a digest of those that no fingerprint covers.
    `own_site` is where the working suite runs.
    """

    pair: Pair
    why: list[str] = field(default_factory=list)
    review: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    errors: list[PromptwardError] = field(default_factory=list)
    rules: Suite | None = None
    suite: Suite | None = None
    working: Suite | None = None
    added: list[str] = field(default_factory=list)
    prompts: dict[str, Prompt] = field(default_factory=dict)
    sites: dict[str, Site] = field(default_factory=dict)
    own_site: Site | None = None
    touched: list[str] = field(default_factory=list)
    unwatched: str | None = None
    baseline_file: Path | None = None


class Planner:
    """A `forced` plan runs whether or not the change affects it."""

    def __init__(self, trees: Trees, pair: Pair, forced: bool) -> None:
        self._trees, self._pair, self._forced, self._plan = trees, pair, forced, Plan(pair)
        self._base = trees.base.name
        self._at_fork: Suite | None = None

    def plan(self) -> Plan:
        try:
            self._fill()
        except PromptwardError as error:
            self._plan.errors.append(error)
            self._plan.why, self._plan.added = [], []
        return self._plan

    def _fill(self) -> None:
        plan, pair, trees = self._plan, self._pair, self._trees
        if pair.name not in trees.working.prompt_files:
            return self._without_a_prompt()
        self._compare_prompts()
        if not (plan.why or self._forced or self._suites_matter()):
            return None
        self._read_suites()
        if (rules := plan.rules) and runs_an_application(rules):
            self._compare_applications(rules)
        if CONFIG_FILE in trees.changed and trees.from_top(CONFIG_FILE) in trees.checkout.entries:
            plan.why.append(f"{CONFIG_FILE} changed, and what that affects cannot be told")
        if self._forced and not plan.why:
            plan.why.append("it was asked for")
        if plan.why or plan.added:
            self._ready()
        return None

    def _without_a_prompt(self) -> None:
        pair, trees = self._pair, self._trees
        if pair.was in trees.fork.prompt_files:
            left = f", but {pair.working} is still there" if pair.working else ", with its suite"
            self._plan.review.append(f"the prompt is deleted{left}")
        elif self._forced or any(
            PurePosixPath(path).stem == pair.name and path != pair.working and _may_be_a_prompt(trees.root / path)
            for path in trees.changed
        ):
            raise InvalidInput(f"No file in a `prompts` folder holds {pair.name}, so {pair.file} cannot run.")
        elif pair.working:
            self._plan.notes.append(f"no file in a `prompts` folder holds {pair.name}, so {pair.file} never runs")

    def _compare_prompts(self) -> None:
        plan, pair, trees = self._plan, self._pair, self._trees
        if pair.was != pair.name:
            plan.review.append(f"the prompt {pair.was} is renamed, and its rules still apply")
        if pair.was not in trees.fork.prompt_files:
            plan.why.append("the prompt is new")
            return
        if not trees.prompt_may_differ(pair.was, pair.name):
            return
        after = trees.working.prompt(pair.name)
        try:
            before = trees.fork.prompt(pair.was)
        except InvalidInput:
            plan.why.append("the prompt is repaired")
            return
        if before.digest != after.digest:
            plan.why.append(f"{_listed([each.part for each in differences(before.body(), after.body())])} changed")
            breaking = after.breaks_callers_of(before)
            plan.review += (f"the prompt's callers must change: {change}" for change in breaking)

    def _suites_matter(self) -> bool:
        """Reading a large suite takes a while, and most changes are about something else."""
        trees = self._trees
        touches = any(path == CONFIG_FILE or path.startswith("evals") for path in trees.changed)
        return touches or not trees.is_self_contained or trees.tip is not trees.fork

    def _read_suites(self) -> None:
        plan, pair, trees = self._plan, self._pair, self._trees
        if pair.working:
            try:
                plan.working = trees.working.suite(pair.working)
            except InvalidInput as error:
                plan.errors.append(error)
        else:
            plan.review += ["the suite is deleted"] * bool(pair.at_fork)
        if pair.at_fork:
            with suppress(InvalidInput):
                self._at_fork = trees.fork.suite(pair.at_fork)
        plan.rules = self._rules_of_the_base()
        known = [each for each in (self._at_fork, plan.rules) if each]
        if plan.working and plan.rules:
            plan.review += suite_edits(known[0], plan.rules, plan.working)
        plan.review += baseline_edits(trees, pair)
        if plan.working and not (plan.rules and plan.rules.gate_cases):
            plan.review.append(f"{self._base} has no rules for it, so the change sets its own")
            plan.rules, plan.baseline_file, known = plan.working, None, []
        if plan.working:
            plan.added = [case.id for case in plan.working.cases if all(case.id not in each.by_id for each in known)]

    def _rules_of_the_base(self) -> Suite | None:
        """From its tip, so that an old fork escapes no newer case."""
        pair, trees = self._pair, self._trees
        if not (path := pair.at_tip or pair.at_fork):
            return None
        snapshot = trees.tip if pair.at_tip else trees.fork
        self._plan.baseline_file = baseline_path(snapshot.root / path)
        try:
            return snapshot.suite(path)
        except InvalidInput as error:
            if self._plan.why:
                advice = "Repair that suite in a change of its own, and merge it first."
                raise InvalidInput(f"The rules on {self._base} cannot be read: {error} {advice}") from error
            return None

    def _compare_applications(self, rules: Suite) -> None:
        plan, pair, trees = self._plan, self._pair, self._trees
        now = plan.working if plan.working and (plan.working.target or not rules.target) else rules
        then = self._at_fork if self._at_fork and (self._at_fork.target or not rules.target) else rules
        after = Reach(trees.working, pair.name, now, rules)
        trees.checkout.take(lambda _: True)
        trees.checkout.open_up(map(trees.from_top, after.files))
        before = self._reach_of_the_base(then, rules)
        reaches = [after, before] if before else [after]
        surely = sorted({path for each in reaches for path in each.surely(trees.changed)})
        perhaps = sorted({path for each in reaches for path in each.perhaps(trees.changed)} - set(surely))
        others = {name for name, _ in before.fetches().items() ^ after.fetches().items()} if before else set()
        why = [f"{_listed(surely)} changed"] * bool(surely)
        why += [f"{_listed(perhaps)} changed, which the application may use"] * bool(perhaps)
        why += [f"{_listed(sorted(others))} changed, which the application fetches"] * bool(others)
        why += ["the target changed"] * bool(before and before.site.target != after.site.target)
        plan.why += why
        plan.touched, plan.sites = surely + perhaps, {CANDIDATE: after.site}
        plan.unwatched = trees.digest(perhaps) if perhaps else None
        if before and why:
            foreign = frozenset((trees.root / path).resolve() for path in trees.changed)
            plan.sites[BASELINE] = replace(before.site, foreign=foreign)
            plan.review += self._shared_parts(after)
        elif before:
            plan.sites[BASELINE] = plan.sites[CANDIDATE]

    def _reach_of_the_base(self, suite: Suite, rules: Suite) -> Reach | None:
        """None where the application is new."""
        trees, is_new = self._trees, self._at_fork is None
        try:
            reach = Reach(trees.fork, self._pair.was, suite, rules)
        except InvalidInput:
            if is_new:
                return None
            raise
        absent = suite.target and not all(map(Path.is_file, code_files(suite.target, trees.fork.root)))
        return None if is_new and absent else reach

    def _shared_parts(self, reach: Reach) -> Iterator[str]:
        """A change in what both sides share cannot show as a difference."""
        trees = self._trees
        if reach.site.target and reach.site.target.url:
            yield "both sides call the same service, so a change in its code or its other prompts is not compared"
        ignored = tuple(map(trees.from_root, trees.checkout.ignored))
        if shared := [path for path in reach.files if path.startswith(ignored)]:
            yield f"git ignores {_listed(shared)}, so the base runs with the working tree's copy"

    def _ready(self) -> None:
        plan, pair, trees = self._plan, self._pair, self._trees
        plan.prompts = {CANDIDATE: trees.working.prompt(pair.name)}
        if plan.working and plan.added and runs_an_application(plan.working):
            plan.own_site = Reach(trees.working, pair.name, plan.working, plan.working).site
        if not (rules := plan.rules) or not plan.why:
            plan.why = []
            return
        if not rules.gate_cases:
            raise InvalidInput(f"{pair.file} has no case that asserts something, so it cannot judge the change.")
        if rules is plan.working and not (pair.at_fork or pair.at_tip):
            plan.added = []
        plan.suite = self._with_new_variables(rules)
        if baseline := self._baseline(plan.suite):
            plan.prompts = {BASELINE: baseline, **plan.prompts}

    def _baseline(self, suite: Suite) -> Prompt | None:
        plan, pair, trees = self._plan, self._pair, self._trees
        if pair.was not in trees.fork.prompt_files or (plan.sites and BASELINE not in plan.sites):
            return None
        try:
            prompt = trees.fork.prompt(pair.was)
            if not suite.target:
                check_cases(prompt, suite.gate_cases)
        except InvalidInput as error:
            if trees.tip is not trees.fork and self._at_fork and self._at_fork != plan.rules:
                advice = f"The suite on {self._base} has changed since this branch left it. Merge or rebase first."
                raise InvalidInput(f"{error} {advice}") from error
            plan.review.append(f"the base's version cannot run, so only the threshold applies: {error}")
            return None
        return prompt

    def _with_new_variables(self, rules: Suite) -> Suite:
        """The base's cases cannot know of a variable that the change introduces, so they take it from their twins."""
        plan, working = self._plan, self._plan.working
        if not working or working is rules:
            return rules
        cases, borrowed = [], set[str]()
        for case in rules.cases:
            twin = working.by_id[case.id].vars if case.id in working.by_id else {}
            wanted = list(twin) if rules.target and plan.touched else plan.prompts[CANDIDATE].variables
            new = values_for(twin, [name for name in wanted if not values_for(case.vars, [name])])
            cases.append(replace(case, vars=dict(sorted((case.vars | new).items()))) if new else case)
            borrowed |= new.keys()
        if not borrowed:
            return rules
        plan.review.append(f"the base's cases take {_listed(sorted(borrowed))} from the change")
        return replace(rules, cases=tuple(cases))


def _may_be_a_prompt(path: Path) -> bool:
    with suppress(OSError):
        return path.suffix in (".yaml", ".yml", ".json") and b"model" in path.read_bytes()
    return False


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_FILES_NAMED]) + f" and {len(names) - _FILES_NAMED:,} more" * (len(names) > _FILES_NAMED)
