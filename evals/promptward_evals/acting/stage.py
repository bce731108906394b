"""Fits a bench with what a suite runs in place of one call."""

import asyncio
from collections.abc import Collection, Mapping
from contextlib import AsyncExitStack
from dataclasses import replace

from promptward.content.prompt import Prompt
from promptward.content.suite import Case, Suite
from promptward.content.target import Application
from promptward.project import find_root
from promptward.registry import Registry
from promptward_evals.acting.applications import CaseRequest, Command, PythonFunction, RunningApplication
from promptward_evals.acting.service import Service
from promptward_evals.acting.tool_loop import ToolLoop
from promptward_evals.acting.watched import Watched
from promptward_evals.environment import project_secrets
from promptward_evals.running.bench import Bench
from promptward_evals.running.job import Job, Target
from promptward_evals.running.options import RunOptions
from promptward_evals.scripts.runtime import Runtime


class Stage:
    def __init__(
        self, suite: Suite, registry: Registry, runtime: Runtime, options: RunOptions, stack: AsyncExitStack
    ) -> None:
        self._suite, self._registry, self._runtime = suite, registry, runtime
        self._options, self._stack = options, stack
        self._root = find_root()
        self._secrets = project_secrets(self._root)

    async def fitted(self, bench: Bench, prompts: Mapping[str, Prompt], expendable: Collection[str]) -> Bench:
        watched, cases = await asyncio.to_thread(Watched, self._suite, self._root), list(bench.cases.values())
        if target := self._suite.target:
            application = self._application(target, watched)
            self._stack.push_async_callback(application.aclose)
            await application.start([*prompts.values()][-1], cases, self._options.timeout)
            title = f"the target {target}"
            sides = {side: Target(application.for_one_side(), side in expendable, title=title) for side in prompts}

            def job(side: str, case: Case) -> Job:
                return Job(sides[side], CaseRequest(prompts[side], [], None, case=case))

            bench = replace(bench, job=job, endpoints=dict.fromkeys(sides, application.endpoint))
        elif self._suite.agent or any("toolResults" in case.options for case in cases):
            loop = ToolLoop(self._suite.agent, self._runtime, watched, self._secrets, self._options.concurrency)
            self._stack.push_async_callback(loop.aclose)
            watched.add_code(path for path in await loop.check(cases[0]) if not self._runtime.holds(path))
            bench = replace(bench, loop=loop)
        return replace(bench, secrets=self._secrets, watched=await asyncio.to_thread(watched.digest, self._registry))

    def _application(self, target: Application, watched: Watched) -> RunningApplication:
        if target.url:
            return Service(target, watched)
        if target.command:
            return Command(target, watched, self._registry.url, self._secrets)
        return PythonFunction(target, watched, self._registry.url, self._secrets, self._options.concurrency)
