"""Sets a bench up for prompt versions, with the checks that come before the first call."""

import asyncio
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from promptward.content.prompt import Prompt, Request
from promptward.content.suite import Case, Suite
from promptward.content.values import values_for
from promptward.errors import InvalidInput, MissingVariables, did_you_mean
from promptward.project import find_root
from promptward.registry import Registry
from promptward_evals.acting.site import Site
from promptward_evals.graders.grading import Grader
from promptward_evals.providers.built_in import Gone, open_provider
from promptward_evals.providers.provider import Connection, ModelUnavailable, Provider
from promptward_evals.running.bench import Bench
from promptward_evals.running.job import Job, Target
from promptward_evals.running.options import RunOptions
from promptward_evals.scripts.runtime import Runtime
lazy from promptward_evals.acting.stage import Stage
lazy from promptward_evals.judge.jurors import open_jury


def request_for(prompt: Prompt, case: Case) -> Request:
    return prompt.render(values_for(case.vars, prompt.variables + prompt.optional_variables + prompt.placeholders))


@asynccontextmanager
async def set_up(
    prompts: Mapping[str, Prompt],
    suite: Suite,
    cases: Sequence[Case],
    registry: Registry,
    options: RunOptions,
    expendable: Collection[str] = (),
    *,
    judged: bool = True,
    sites: Mapping[str, Site] | None = None,
) -> AsyncIterator[Bench]:
    """Raises for anything that would go wrong whatever the model said. The cheapest checks come first.

    By default, every side's application is the project's own.
    """
    for prompt in () if suite.target else prompts.values():
        check_cases(prompt, cases)
    async with AsyncExitStack() as stack:
        runtime = Runtime(suite.code)
        stack.push_async_callback(runtime.aclose)
        grader = Grader(cases, runtime, suite.prices)
        await grader.check()
        jury = None
        if judged and suite.judge and any(case.judged for case in cases):
            jury = await open_jury(suite.judge, cases, suite.prices, stack)
        providers = {} if suite.target else await _models(prompts, expendable, options, stack)
        targets = {side: Target(each, expendable=side in expendable) for side, each in providers.items()}

        def job(side: str, case: Case) -> Job:
            return Job(targets[side], request_for(prompts[side], case))

        endpoints = {side: each.endpoint for side, each in providers.items()}
        bench = Bench({case.id: case for case in cases}, endpoints, job, grader, jury=jury)
        if suite.target or suite.watch or suite.agent or any("toolResults" in case.options for case in cases):
            sites = sites or dict.fromkeys(prompts, Site(find_root(), suite.target, suite.watch))
            stage = Stage(suite.agent, registry, runtime, options, stack)
            for site in dict.fromkeys(sites[side] for side in prompts):
                own = {side: prompt for side, prompt in prompts.items() if sites[side] is site}
                bench = await stage.fitted(bench, site, own, expendable)
        yield bench


async def _models(
    prompts: Mapping[str, Prompt], expendable: Collection[str], options: RunOptions, stack: AsyncExitStack
) -> dict[str, Provider]:
    opened: dict[str, Provider] = {}
    providers = {}
    for side, prompt in prompts.items():
        model = prompt.model or ""
        try:
            if model not in opened:
                opened[model] = await asyncio.to_thread(open_provider, model, Connection(stream=options.stream))
                stack.push_async_callback(opened[model].aclose)
            providers[side] = opened[model]
            opened[model].check(prompt)
        except InvalidInput as error:
            # Once open, it is the version's own settings that its model no longer takes.
            if side not in expendable or not (model in opened or isinstance(error, ModelUnavailable)):
                raise
            providers[side] = Gone(str(error))
    return providers


def check_cases(prompt: Prompt, cases: Sequence[Case]) -> None:
    if prompt.model is None:
        raise InvalidInput(f"{prompt} names no model, so it cannot be evaluated. Add `model:` and push it again.")
    lacking: list[tuple[Case, tuple[str, ...]]] = []
    for case in cases:
        try:
            request = request_for(prompt, case)
        except MissingVariables as error:
            lacking.append((case, error.names))
            continue
        except InvalidInput as error:
            raise InvalidInput(f"The case {case.id}: {error}") from error
        if not request.messages:
            raise InvalidInput(f"The case {case.id} gives {prompt} no message to send.")
        for name, value in values_for(case.vars, prompt.list_variables).items():
            if isinstance(value, str):
                raise InvalidInput(
                    f"{prompt} loops over {name}, but the case {case.id} gives it text. A list of strings makes one "
                    "case for each; to pass it whole, add `options: {disableVarExpansion: true}`."
                )
    if lacking:
        case, names = lacking[0]
        more = f" {len(lacking) - 1:,} more cases lack variables too." if len(lacking) > 1 else ""
        has = did_you_mean(names[0], case.vars).replace("Did you mean", "Is it misspelt as")
        raise InvalidInput(
            f"The case {case.id} lacks the variable {', '.join(names)}, which {prompt} needs.{has}{more}"
        )
