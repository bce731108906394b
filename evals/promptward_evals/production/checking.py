"""Runs the online checks on the outputs that applications have sent. Only an approved suite's code is run."""

import asyncio
import logging
from contextlib import aclosing
from dataclasses import dataclass

from promptward.content.prompt import Prompt
from promptward.content.suite import Suite
from promptward.errors import InvalidInput, Unavailable
from promptward.registry import Registry
from promptward.store.monitoring.online_checks import Checked
from promptward.store.monitoring.reading import Observed
from promptward_evals.production.claims import Claims
from promptward_evals.production.formats import Format
from promptward_evals.production.outputs import fault_of, grade_observed
from promptward_evals.running.blocking import blocking
from promptward_evals.scripts.runtime import Runtime

_MOST_AWAITING_THE_JUDGE = 1_000

log = logging.getLogger("promptward")


@dataclass
class _Plan:
    approval: int | None
    suite: Suite
    format: Format
    claims: Claims | None


class OnlineChecks:
    """The judge works beside the format check, which a slow judge must not hold up."""

    AT_ONCE = 500

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._plans: dict[str, _Plan] = {}
        self._judging: dict[str, asyncio.Task[None]] = {}
        self._samples: dict[str, list[Observed]] = {}

    async def check_some(self, name: str) -> int:
        """Returns how many outputs it took."""
        plan = await asyncio.to_thread(self._plan_for, name)
        outputs = await asyncio.to_thread(self._registry.claim_outputs, name, self.AT_ONCE)
        prompts = await asyncio.to_thread(self._prompts_of, name, outputs)
        results, problem = await self._formats(plan, outputs, prompts)
        if results:
            await asyncio.to_thread(self._registry.record_checks, results)
        if problem:
            await asyncio.to_thread(self._registry.note_check_problem, name, problem)
        if plan.claims and (sample := plan.claims.sample(outputs)):
            self._samples[name] = [*self._samples.get(name, ()), *sample][-_MOST_AWAITING_THE_JUDGE:]
            if name not in self._judging or self._judging[name].done():
                self._judging[name] = asyncio.create_task(self._judge(name))
        return len(outputs)

    async def wait_for_the_judge(self) -> None:
        await asyncio.gather(*self._judging.values())

    def stop(self) -> None:
        for task in self._judging.values():
            task.cancel()

    def _plan_for(self, name: str) -> _Plan:
        approval = self._registry.current_approval(name)
        if name not in self._plans or self._plans[name].approval != (approval and approval.id):
            suite = self._registry.read_suite(name, approval.version) if approval else Suite(name, ())
            claims = Claims(suite, self._registry) if suite.judge and suite.monitor.judge_budget else None
            self._plans[name] = _Plan(approval.id if approval else None, suite, Format(suite), claims)
        return self._plans[name]

    def _prompts_of(self, name: str, outputs: list[Observed]) -> dict[int, Prompt]:
        return {version: self._registry.fetch(name, version=version).prompt for version in {o.version for o in outputs}}

    async def _formats(
        self, plan: _Plan, outputs: list[Observed], prompts: dict[int, Prompt]
    ) -> tuple[list[Checked], str | None]:
        """A check that breaks leaves the output unchecked, never failed."""
        results, problem = [], None
        async with aclosing(Runtime(plan.suite.code)) as runtime:
            for position, each in enumerate(outputs):
                if not (case := plan.format.case_for(each, prompts[each.version])):
                    continue
                try:
                    grade = await grade_observed(each, case, prompts[each.version], runtime, plan.suite.prices)
                except InvalidInput:
                    problem = f"The format of {each.id} was not checked: it lacks an input that an assertion needs."
                    continue
                if grade.passed is None:
                    problem = (
                        f"The format of {each.id} was not checked: the assertion {grade.checks[0].assertion} broke."
                    )
                else:
                    results.append(Checked(each.id, plan.format.signal, float(grade.passed), fault_of(grade)))
                if position % 32 == 0:
                    # A gate shares this loop, and its calls are being timed.
                    await asyncio.sleep(0)
        return results, problem

    async def _judge(self, name: str) -> None:
        while (sample := self._samples.pop(name, None)) and (claims := self._plans[name].claims):
            try:
                await claims.estimate(sample, await asyncio.to_thread(self._prompts_of, name, sample))
                problem = None
            except (InvalidInput, Unavailable) as error:
                problem = str(error)
            try:
                await asyncio.to_thread(self._registry.note_check_problem, name, problem, of_the_judge=True)
            except Unavailable as error:
                log.warning("%s", error)


async def check_outputs_async(name: str, *, registry: Registry | None = None) -> int:
    """Does what a worker would, for a registry that has none. Returns how many outputs were waiting."""
    registry = registry or Registry()
    if registry.is_remote:
        raise InvalidInput(f"{registry.location} is a server, whose workers run the online checks.")
    checks, total = OnlineChecks(registry), 0
    try:
        while await asyncio.to_thread(registry.forget_expired):
            pass
        while taken := await checks.check_some(name):
            total += taken
            await checks.wait_for_the_judge()
    finally:
        checks.stop()
    return total


check_outputs = blocking(check_outputs_async)
