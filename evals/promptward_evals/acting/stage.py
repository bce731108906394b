"""Fits a bench with what a suite runs in place of one call."""

import asyncio
from collections.abc import Collection, Mapping
from contextlib import AsyncExitStack
from dataclasses import replace

from promptward.content.prompt import Prompt
from promptward.content.suite import Case
from promptward.content.target import Agent, Application
from promptward.errors import InvalidInput
from promptward.project import find_root
from promptward.registry import Registry
from promptward_evals.acting.applications import CaseRequest, Command, PythonFunction, RunningApplication
from promptward_evals.acting.service import Service
from promptward_evals.acting.site import Site
from promptward_evals.acting.tool_loop import ToolLoop
from promptward_evals.acting.watched import Watched
from promptward_evals.environment import project_secrets
from promptward_evals.providers.built_in import Gone
from promptward_evals.providers.provider import Provider
from promptward_evals.running.bench import Bench
from promptward_evals.running.job import Job, Target
from promptward_evals.running.options import RunOptions
from promptward_evals.scripts.runtime import Runtime


class Stage:
    def __init__(
        self, agent: Agent | None, registry: Registry, runtime: Runtime, options: RunOptions, stack: AsyncExitStack
    ) -> None:
        self._agent, self._registry, self._runtime = agent, registry, runtime
        self._options, self._stack = options, stack
        self._secrets = project_secrets(find_root())

    async def fitted(
        self, bench: Bench, site: Site, prompts: Mapping[str, Prompt], expendable: Collection[str]
    ) -> Bench:
        """For the sides in `prompts`. The others stay as they are."""
        watched, cases = await asyncio.to_thread(Watched, site), list(bench.cases.values())
        if target := site.target:
            providers = await self._started(target, watched, prompts, cases, expendable)
            title, of_others = f"the target {target}", bench.job
            sides = {side: Target(each, side in expendable, title=title) for side, each in providers.items()}

            def job(side: str, case: Case) -> Job:
                if side not in sides:
                    return of_others(side, case)
                return Job(sides[side], CaseRequest(prompts[side], [], None, case=case))

            bench = replace(
                bench,
                job=job,
                endpoints={**bench.endpoints, **{side: each.endpoint for side, each in providers.items()}},
            )
        elif self._agent or any("toolResults" in case.options for case in cases):
            loop = ToolLoop(self._agent, self._runtime, watched, self._secrets, self._options.concurrency)
            self._stack.push_async_callback(loop.aclose)
            watched.add_code(path for path in await loop.check(cases[0]) if not self._runtime.holds(path))
            bench = replace(bench, loops={**bench.loops, **dict.fromkeys(prompts, loop)})
        watched.refuse_foreign_code()
        digest = await asyncio.to_thread(watched.digest, self._registry, next(iter(prompts.values())).name)
        return replace(bench, secrets=self._secrets, watched={**bench.watched, **dict.fromkeys(prompts, digest)})

    async def _started(
        self,
        target: Application,
        watched: Watched,
        prompts: Mapping[str, Prompt],
        cases: list[Case],
        expendable: Collection[str],
    ) -> dict[str, Provider]:
        try:
            application = self._application(target, watched)
            self._stack.push_async_callback(application.aclose)
            await application.start([*prompts.values()][-1], cases, self._options.timeout)
        except InvalidInput as error:
            if not all(side in expendable for side in prompts):
                raise
            if not watched.site.replaced:
                raise InvalidInput(f"On the base, in a temporary checkout: {error}") from error
            return dict.fromkeys(prompts, Gone(f"On the base: {error}"))
        return {side: application.for_one_side() for side in prompts}

    def _application(self, target: Application, watched: Watched) -> RunningApplication:
        if target.url:
            return Service(target, watched)
        if target.command:
            return Command(target, watched, self._registry.url, self._secrets)
        return PythonFunction(target, watched, self._registry.url, self._secrets, self._options.concurrency)
