"""Gives a model the results of its tool calls until it answers."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from promptward.content.prompt import Message
from promptward.content.suite import Case
from promptward.content.target import Agent
from promptward.errors import InvalidInput
from promptward.results.samples import MAX_TURNS, REPLIES, Result
from promptward_evals.acting.watched import Watched
from promptward_evals.acting.workspace import TooMuchLeft, Workspace
from promptward_evals.graders.expectation import compact_json
from promptward_evals.graders.tool_calls import Call, calls_in, fault_in, holds
from promptward_evals.providers.answers import made_up_id
from promptward_evals.providers.provider import Reply
from promptward_evals.redaction import Secrets
from promptward_evals.running.caller import Caller, Record
from promptward_evals.running.job import Job
from promptward_evals.scripts.runtime import FILE_SECONDS, Runtime
from promptward_evals.scripts.script import ScriptBroke
from promptward_evals.scripts.sessions import Sessions
from promptward_evals.suites.features import tools_script

Compute = Callable[[Call], Awaitable[Any]]


class ToolLoop:
    def __init__(
        self, agent: Agent | None, runtime: Runtime, watched: Watched, secrets: Secrets, concurrency: int
    ) -> None:
        self._watched, self._secrets, root = watched, secrets, watched.root
        self._always, self._agent = agent is not None, agent or Agent()
        self._script = tools_script(self._agent.tools) if self._agent.tools else None
        self._file = str(runtime.path_of(self._script.file or "")) if self._script else ""
        self._sessions = Sessions([root, root / "src", *watched.site.imports], root, secrets, concurrency)

    def runs(self, case: Case) -> bool:
        return self._always or "toolResults" in case.options

    async def check(self, case: Case) -> list[Path]:
        """Returns the Python files that the function imports."""
        if not (script := self._script):
            return []
        try:
            with Workspace(case.options.get("files", {})) as workspace:
                entry = self._file, str(script.function)
                loaded = await self._sessions.load(
                    self._sessions.open(workspace, workspace.environment), entry, FILE_SECONDS
                )
        except ScriptBroke as error:
            raise InvalidInput(f"{script} cannot be loaded: {error}") from error
        if len(loaded.names) != len(script.parameters):
            raise InvalidInput(f"{script} should take the parameters {', '.join(script.parameters)}.")
        return loaded.files

    async def run(self, case: Case, job: Job, caller: Caller, record: Record) -> bool:
        """Records every call, and last the reply that stands for the whole loop, if there is one."""
        try:
            async with AsyncExitStack() as stack:
                workspace, compute = await self._begin(case, stack)
                if not (reply := await self._converse(case, job, caller, record, compute)):
                    return False
                reply.transcript.files = await asyncio.to_thread(workspace.left, self._secrets) if workspace else None
        except (ScriptBroke, TooMuchLeft, OSError) as error:
            who = f"{self._script} " * isinstance(error, ScriptBroke)
            record(Reply.problem(Result.CRASHED, f"{who}{error}"))
            return False
        if name := await asyncio.to_thread(self._watched.changed):
            caller.stop(f"{name} changed during the run")
            return False
        record(reply)
        return True

    async def _begin(self, case: Case, stack: AsyncExitStack) -> tuple[Workspace | None, Compute | None]:
        if not (script := self._script):
            return None, None
        workspace = stack.enter_context(Workspace(case.options.get("files", {})))
        session = await stack.enter_async_context(self._sessions.open(workspace, workspace.environment))
        context = {"vars": case.vars, "workspace": str(workspace.folder), "session": workspace.session}

        async def compute(call: Call) -> Any:
            asked: dict[str, Any] = {"arguments": [*call, context], "named": {}, "prompt": None}
            try:
                async with asyncio.timeout(FILE_SECONDS):
                    answer = await session.ask(self._file, str(script.function), asked)
            except TimeoutError:
                raise ScriptBroke(f"ran for more than {FILE_SECONDS:g} s") from None
            if "raised" in answer and answer.get("kind") not in ("arguments", "reply"):
                raise ScriptBroke(f"raised {answer['raised']}")
            return {"error": answer["raised"].rpartition(" (")[0]} if "raised" in answer else answer["returned"]

        return workspace, compute

    async def _converse(
        self, case: Case, job: Job, caller: Caller, record: Record, compute: Compute | None
    ) -> Reply | None:
        scripted, turns, replies = _Scripted(case.options.get("toolResults", ())), list[Message](), list[Reply]()
        while True:
            asked = job._replace(request=replace(job.request, messages=[*job.request.messages, *turns]))
            if not (reply := await caller.call(asked, lambda each: each.result in REPLIES or record(each))):
                return None
            replies.append(reply)
            if not (calls := reply.transcript.tool_calls):
                break
            if len(replies) == self._agent.max_turns:
                reply.transcript.finish_reason = MAX_TURNS
                reply.transcript.error = f"it was still calling tools after the limit of {len(replies)} turns"
                break
            record(replace(reply, result=Result.TURN))
            calls = [{**each, "id": each.get("id") or made_up_id(len(turns) + n)} for n, each in enumerate(calls)]
            turns.append({"role": "assistant", **reply.turn, "tool_calls": calls})
            for written in calls:
                call = next(calls_in(written), Call("", {}))
                result = await _result(call, asked, scripted, compute)
                text = result if isinstance(result, str) else compact_json(result)
                turns.append({"role": "tool", "tool_call_id": written["id"], "content": text})
        return _summed(replies, turns)

    async def aclose(self) -> None:
        await self._sessions.aclose()


class _Scripted:
    """Entries for the same tool and arguments are used in turn, and the last of them again and again."""

    def __init__(self, entries: Sequence[Mapping[str, Any]]) -> None:
        self._entries = list(entries)

    def entry_for(self, call: Call) -> Mapping[str, Any] | None:
        fitting = [each for each in self._entries if each["tool"] == call.name and holds(call.arguments, each["args"])]
        if any(each["args"] == fitting[0]["args"] for each in fitting[1:]):
            self._entries.remove(fitting[0])
        return fitting[0] if fitting else None


async def _result(call: Call, job: Job, scripted: _Scripted, compute: Compute | None) -> Any:
    """A call that no application could run gets an error, as it would there, and the model may try again."""
    if fault := fault_in(call, job.request.prompt):
        return {"error": fault.replace("the prompt has", "there is")}
    if entry := scripted.entry_for(call):
        return entry["result"]
    return await compute(call) if compute else {"error": f"{call.name} has no result for these arguments"}


def _summed(replies: Sequence[Reply], turns: list[Message]) -> Reply:
    def summed(name: str) -> Any:
        values = [getattr(each, name) for each in replies if each.result == Result.ANSWERED]
        return None if None in values or not values else sum(values)

    last = replies[-1]
    calls = [call for each in replies for call in each.transcript.tool_calls or ()]
    return replace(
        last,
        transcript=replace(last.transcript, tool_calls=calls or None, turns=turns),
        first_token_ms=replies[0].first_token_ms,
        **{name: summed(name) for name in ("input_tokens", "output_tokens", "cost", "latency_ms")},
    )
