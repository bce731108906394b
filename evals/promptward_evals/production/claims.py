"""The judge's estimate of the claims that an output's context does not support, on a sample and within a budget."""

import asyncio
from collections.abc import Mapping
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from typing import Any

from promptward.content.digest import digest_of
from promptward.content.judge import WORDING
from promptward.content.prompt import Prompt
from promptward.content.suite import Case, Suite
from promptward.content.values import values_for
from promptward.errors import InvalidInput, NotFound, Unavailable
from promptward.monitoring.signals import SUPPORTED
from promptward.pricing import usual_cost
from promptward.registry import Registry
from promptward.store.monitoring.online_checks import Checked
from promptward.store.monitoring.reading import Observed
from promptward.terminal import dollars
from promptward_evals.judge.jurors import Jury, open_jury
from promptward_evals.judge.panel import Panel
from promptward_evals.judge.retrieval import NOTHING_TO_CHECK
from promptward_evals.production.outputs import fault_of, grade_observed
from promptward_evals.running.caller import Caller
from promptward_evals.running.options import Progress, RunOptions
from promptward_evals.running.writer import Writer
from promptward_evals.scripts.runtime import Runtime

_FAITHFULNESS = [{"type": "context-faithfulness", "threshold": 1}]
# What a call is taken to cost until it is known: the question around the material, and a long answer.
_QUESTION_TOKENS, _CHARACTERS_A_TOKEN, _ANSWER_TOKENS = 1_000, 2, 2_000
_AT_ONCE = 4


class OverBudget(InvalidInput):
    pass


class Claims:
    """One vote for each output: the estimate is a mean over many, so more votes would only shrink the sample."""

    def __init__(self, suite: Suite, registry: Registry) -> None:
        assert suite.judge and suite.monitor.judge_budget
        self._suite, self._registry = suite, registry
        self._judge, self._budget = replace(suite.judge, votes=1), suite.monitor.judge_budget
        self.signal = SUPPORTED + digest_of([vars(self._judge), WORDING])[:8]

    def sample(self, outputs: list[Observed]) -> list[Observed]:
        """By id, so that it does not depend on which worker asks, or on how the output turned out."""
        share = self._suite.monitor.judge_sample * 16**8
        drawn = (each for each in outputs if int(digest_of(each.id)[:8], 16) < share)
        return [each for each in drawn if (each.output or "").strip() and not each.tool_calls]

    async def estimate(self, sample: list[Observed], prompts: Mapping[int, Prompt]) -> None:
        """Stores what it finds. Raises, for the report, what kept any of the sample from being judged."""
        usable = [
            each
            for each in sample
            if each.context or values_for(each.inputs or {}, ["context"]).get("context") is not None
        ]
        if not usable:
            raise InvalidInput("The judge needs each call's context: an input called `context`, or `call.context`.")
        async with AsyncExitStack() as stack:
            cases = [Case("", {}, _FAITHFULNESS)]
            jury, caller = await open_jury(self._judge, cases, self._suite.prices, stack), Caller(RunOptions())
            queue, runtime, problems = iter(usable), Runtime({}), list[Exception]()
            stack.push_async_callback(runtime.aclose)

            async def work() -> None:
                for each in queue:
                    try:
                        await self._judge_one(each, prompts[each.version], jury, caller, runtime)
                    except (InvalidInput, Unavailable) as error:
                        problems.append(error)
                        if isinstance(error, OverBudget) or caller.stopped:
                            return

            await asyncio.gather(*(work() for _ in range(_AT_ONCE)))
        if problems:
            raise problems[0]

    async def _judge_one(
        self, observed: Observed, prompt: Prompt, jury: Jury, caller: Caller, runtime: Runtime
    ) -> None:
        registry, name, reserved = self._registry, self._suite.prompt, self._most_cost(observed)
        if not await asyncio.to_thread(self._is_kept, observed):
            return
        if not (day := await asyncio.to_thread(registry.reserve_budget, name, reserved, self._budget)):
            raise OverBudget(f"The judge's budget of {dollars(self._budget)} does not allow another call today.")
        # Nothing serves this writer: a judge's calls quote the output, and would be stored for good.
        writer = Writer(registry, None, Progress(), None)
        panel = Panel(jury, caller, registry, writer, None, recent=True)

        async def assess(*asked: Any) -> Any:
            return await panel.assess("", *asked)

        case = Case(observed.id, observed.inputs or {}, _FAITHFULNESS)
        grade = await grade_observed(observed, case, prompt, runtime, {}, assess)
        # A call that timed out may still be charged.
        paid = (call for call in writer.judge_calls if call.outcome in ("answered", "timeout"))
        spent = sum(reserved if call.cost is None else call.cost for call in paid)
        await asyncio.to_thread(registry.settle_budget, name, day, reserved - spent, int(grade.passed is not None))
        if grade.passed is None:
            # Only in our own words, since this is kept for longer than the output.
            outcomes = ", ".join(sorted({call.outcome for call in writer.judge_calls} - {"answered"}))
            raise Unavailable(f"The judge {self._judge} gave no verdict ({outcomes or 'its reply was not one'}).")
        if NOTHING_TO_CHECK not in (reason := fault_of(grade)):
            await asyncio.to_thread(
                registry.record_checks, [Checked(observed.id, self.signal, grade.score or 0, reason)]
            )

    def _is_kept(self, observed: Observed) -> bool:
        """It may have been forgotten, or its time may have run out, while it waited for the judge."""
        with suppress(NotFound):
            return self._registry.read_observation(observed.id).kept_until is not None
        return False

    def _most_cost(self, observed: Observed) -> float:
        judge, material = self._judge, len(str([observed.inputs, observed.context, observed.output]))
        asked = _QUESTION_TOKENS + (2 * material + len(judge.instructions)) // _CHARACTERS_A_TOKEN
        answer = judge.params.get("max_tokens") or _ANSWER_TOKENS * (10 if judge.thinking else 1)
        if (cost := usual_cost(judge.model, None, self._suite.prices, asked, answer)) is None:
            raise OverBudget(f"{judge.model} has no known price, so no budget can hold it. Add one under `prices:`.")
        return cost
