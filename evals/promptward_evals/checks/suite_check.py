"""Runs one suite's plan: the gate on the base's cases, then the cases that the change adds."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from promptward.content.digest import digest_of
from promptward.content.suite import Suite
from promptward.errors import InvalidInput, PromptwardError, Unavailable
from promptward.gate.evidence import BASELINE, CANDIDATE
from promptward.gate.stability import unstable_cases
from promptward.gate.verdict import Outcome
from promptward.registry import Registry
from promptward.results.nights import Night, latest_drift
from promptward.results.runs import Terms
from promptward.store.checks import Precedent, check_rules
from promptward.terminal import a_few
from promptward_evals.checks.baseline_file import fingerprint_of, read_baseline
from promptward_evals.checks.history import History
from promptward_evals.checks.planning import Plan
from promptward_evals.checks.regressions import regressions_in
from promptward_evals.checks.results import Result, SuiteCheck, gravest
from promptward_evals.checks.trees import Trees
from promptward_evals.environment import project_secrets
from promptward_evals.evaluation import complete_eval
from promptward_evals.running.bench import Bench
from promptward_evals.running.gating import serve_gate
from promptward_evals.running.options import RunOptions
from promptward_evals.running.runner import Runner
from promptward_evals.running.targets import set_up

_RESULTS: dict[Outcome, Result] = {Outcome.PASSED: "passed", Outcome.REFUSED: "refused", Outcome.WITHHELD: "withheld"}


def without_calls(plan: Plan) -> SuiteCheck:
    check = SuiteCheck(plan.pair.name, plan.pair.file, why=plan.why, review=plan.review, notes=plan.notes)
    for error in plan.errors:
        add_error(check, error)
    return check


def add_error(check: SuiteCheck, error: PromptwardError) -> None:
    check.errors.append(str(error))
    check.outcome = gravest([check.outcome, "withheld" if isinstance(error, Unavailable) else "invalid"])


@dataclass(frozen=True)
class Checker:
    """`command` gives the words that run one case of a prompt."""

    trees: Trees
    registry: Registry
    history: History
    options: RunOptions
    command: Callable[[str, str], str]

    async def check(self, plan: Plan, chosen: Sequence[str]) -> tuple[SuiteCheck, str | None]:
        """Also returns a digest of the attempt, if the gate ran."""
        check, attempt = without_calls(plan), None
        cases = [case.id for case in plan.suite.gate_cases] if plan.suite and plan.why else []
        check.cases = [case for case in cases if not chosen or case in chosen]
        added = [case for case in plan.added if not chosen or case in chosen]
        try:
            if check.cases:
                attempt = await self._gate(plan, check, bool(chosen))
            if added and not (check.gate and check.gate.effort.stopped and check.outcome == "withheld"):
                await self._run_added(plan, check, added)
        except InvalidInput as error:
            whose = f" The cases are those of {self.trees.base.name}, so merge any change to them first."
            of_the_base = str(error).startswith("The case ") and not check.gate and plan.baseline_file is not None
            add_error(check, InvalidInput(self.trees.fork.placed(str(error)) + whose * of_the_base))
        return check, attempt

    async def _gate(self, plan: Plan, check: SuiteCheck, is_a_selection: bool) -> str:
        assert plan.suite
        suite, registry, options = plan.suite, self.registry, self.options
        selection = check.cases if is_a_selection else None
        terms = Terms(options.timeout, suite.gate.repeats, selection, commit=self.trees.base.tip, suite_file=check.file)
        cases = [suite.by_id[case] for case in check.cases]
        async with set_up(plan.prompts, suite, cases, registry, options, [BASELINE], sites=plan.sites) as bench:
            precedent = Precedent() if selection else await asyncio.to_thread(self._precedent, plan, check, bench)
            started = suite, plan.prompts, bench.endpoints, bench.completed(terms), precedent
            run = await asyncio.to_thread(registry.start_check, *started)
            rules = check_rules(suite, precedent, selection)
            title = f"{check.name} against {self.trees.base.name}"
            stopped = await serve_gate(
                title, Runner(registry, run, bench, options), registry.read_check_evidence, rules
            )
        check.gate = report = await asyncio.to_thread(registry.finish_check, run.id, stopped)
        check.outcome = gravest([check.outcome, _RESULTS[report.verdict.outcome]])
        check.provider_errors += await asyncio.to_thread(registry.read_provider_errors, run.id)
        if regressions := await asyncio.to_thread(regressions_in, report, plan, registry, self.command):
            check.regressions = project_secrets(self.trees.root).removed_from(regressions)
        if "baseline" in report.verdict.accepted:
            check.review.append("the base no longer answers, so only the threshold applies")
        elif report.verdict.written_off:
            check.review.append(f"the base never answers {a_few(report.verdict.written_off)}, which counts as failing")
        return digest_of([plan.prompts[CANDIDATE].digest, bench.watched.get(CANDIDATE)])

    def _precedent(self, plan: Plan, check: SuiteCheck, bench: Bench) -> Precedent:
        assert plan.rules
        if BASELINE not in plan.prompts:
            return Precedent()
        nights = self.history.nights(plan.pair.was, plan.pair.file)
        deciding = [case for case in check.cases if _can_block(plan.rules, case)]
        check.unstable = unstable_cases(deciding, [night.results for night in nights])
        check.drift = latest_drift(nights)
        excused = [each.case for each in check.unstable if each.erratic]
        if plan.at_fork and plan.at_fork is not plan.rules:
            # The change is not to blame for lacking a fix that the base gained after the fork.
            excused += (
                case.id for case in plan.rules.cases if case.required and plan.at_fork.by_id.get(case.id) != case
            )
        precedent = Precedent(unstable=[each.case for each in check.unstable], excused=excused)
        return self._with_stored_baseline(precedent, plan, check, bench, nights)

    def _with_stored_baseline(
        self, precedent: Precedent, plan: Plan, check: SuiteCheck, bench: Bench, nights: Sequence[Night]
    ) -> Precedent:
        assert plan.rules
        try:
            if not (plan.baseline_file and (stored := read_baseline(plan.baseline_file))):
                return precedent
        except InvalidInput as error:
            why = f"it cannot be read: {self.trees.tip.placed(self.trees.fork.placed(str(error)))}".rstrip(".")
        else:
            parts = stored.mismatch(fingerprint_of(plan.prompts[BASELINE], plan.rules, bench, BASELINE), plan.rules)
            if not parts and not stored.is_outdated_by(nights, plan.rules):
                return replace(precedent, runs=stored.runs, passes=stored.passes, code_passes=stored.code_passes)
            why = f"its fingerprint differs in: {', '.join(parts)}" if parts else "the nightly runs differ from it"
        check.notes.append(
            f"the base ran in place of its stored baseline, because {why}; see `prompts baseline update`"
        )
        return precedent

    async def _run_added(self, plan: Plan, check: SuiteCheck, added: list[str]) -> None:
        assert plan.working
        suite, prompt, registry, options = plan.working, plan.prompts[CANDIDATE], self.registry, self.options
        suite = suite if suite.prompt == prompt.name else replace(suite, prompt=prompt.name)
        cases, sites = [suite.by_id[case] for case in added], {"1": plan.own_site} if plan.own_site else None
        async with set_up({"1": prompt}, suite, cases, registry, options, sites=sites) as bench:
            terms = bench.completed(Terms(options.timeout, suite.gate.repeats, added))
            run = await asyncio.to_thread(
                registry.start_eval, suite, [prompt], [bench.endpoints["1"]], terms, kept=True
            )
            check.added = await complete_eval(run, bench, registry, options)
        check.outcome = gravest([check.outcome, "withheld" if check.added.missing else "passed"])
        check.provider_errors += await asyncio.to_thread(registry.read_provider_errors, run.id)


def _can_block(suite: Suite, case: str) -> bool:
    return not suite.standing or suite.standing.decides or suite.by_id[case].code_can_fail
