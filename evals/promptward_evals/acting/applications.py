"""Runs the user's application on one case, with the version under test."""

import asyncio
import json
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from promptward import limits
from promptward.client import under_test
from promptward.content.judge import flattened
from promptward.content.prompt import Prompt, Request
from promptward.content.suite import Case
from promptward.content.target import Application
from promptward.content.values import values_for
from promptward.errors import InvalidInput, did_you_mean
from promptward.results.samples import REPLIES, Result
from promptward_evals.acting.locations import entry_of, named_file
from promptward_evals.acting.results import is_described, refusal, reply_to
from promptward_evals.acting.watched import Watched
from promptward_evals.acting.workspace import TooMuchLeft, Workspace
from promptward_evals.graders.assertions import filled_value
from promptward_evals.providers.http import decode
from promptward_evals.providers.provider import Provider, Reply
from promptward_evals.redaction import Secrets
from promptward_evals.scripts.programs import run_program
from promptward_evals.scripts.script import ScriptBroke
from promptward_evals.scripts.sessions import Sessions

_SUPPLIED = ("vars", "prompt", "session", "workspace")


@dataclass(frozen=True, slots=True)
class CaseRequest(Request):
    """The application renders the version itself, so it has no `messages`."""

    case: Case = field(kw_only=True)


class RunningApplication:
    """One serves both sides of a run."""

    endpoint: str
    capacity: int | None = None

    def __init__(self, target: Application, watched: Watched) -> None:
        self._target, self._watched = target, watched

    async def start(self, prompt: Prompt, cases: Sequence[Case], timeout: float) -> None:
        """Raises InvalidInput for what would go wrong on every run."""

    def for_one_side(self) -> Provider:
        """A model that is gone, or that limits calls, is then that side's alone."""
        return _Side(self)

    async def run(self, request: CaseRequest) -> Reply:
        try:
            reply = await self._run(request.prompt, request.case)
        except (ScriptBroke, TooMuchLeft, OSError) as error:
            reply = Reply.problem(Result.CRASHED, f"{'the target ' * isinstance(error, ScriptBroke)}{error}")
        if name := await asyncio.to_thread(self._watched.changed):
            reply = Reply.problem(Result.ERROR, f"{name} changed during the run")
            reply.ends_the_run = True
        return reply

    async def _run(self, prompt: Prompt, case: Case) -> Reply:
        raise NotImplementedError

    async def aclose(self) -> None:
        pass


class _Side:
    def __init__(self, application: RunningApplication) -> None:
        self._application, self.endpoint, self.capacity = application, application.endpoint, application.capacity

    def check(self, prompt: Prompt) -> None:
        pass

    async def complete(self, request: Request) -> Reply:
        assert isinstance(request, CaseRequest)
        return await self._application.run(request)

    async def aclose(self) -> None:
        pass


class _OnThisMachine(RunningApplication):
    def __init__(self, target: Application, watched: Watched, registry_url: str, secrets: Secrets) -> None:
        super().__init__(target, watched)
        self._secrets = secrets
        self._root, self._registry_url = watched.root, registry_url
        self._cwd = None if target.cwd is None else self._root / target.cwd
        if self._cwd and not self._cwd.is_dir():
            raise InvalidInput(f"The target's `cwd`, {self._cwd}, is not a folder.")
        if not self._cwd and watched.data_bytes > limits.COPIED_BYTES:
            raise InvalidInput(
                f"The watched files exceed the {limits.COPIED_BYTES // 2**20} MB that is copied into each workspace. "
                "Set `cwd` under `target:`, so that the application reads them where they are."
            )

    async def _prepare(self, workspace: Workspace, prompt: Prompt) -> dict[str, str]:
        """Returns the run's environment variables."""
        if not self._cwd and self._watched.data:
            await asyncio.to_thread(workspace.copy_in, self._root, self._watched.data)
        served = [each.to_json() for each in (prompt, *self._watched.site.companions)]
        (file := workspace.beside / "version.json").write_text(json.dumps(served))
        return workspace.environment | {under_test.VARIABLE: str(file), "PROMPTS_URL": self._registry_url}

    async def _run(self, prompt: Prompt, case: Case) -> Reply:
        with Workspace(case.options.get("files", {})) as workspace:
            environment = await self._prepare(workspace, prompt)
            reply = await self._call(prompt, case, workspace, environment)
            if (workspace.beside / f"version.json{under_test.FETCHED_SUFFIX}").exists():
                reply.version_used = True
            if reply.result in REPLIES:
                reply.transcript.files = await asyncio.to_thread(workspace.left, self._secrets, _files_named(case)) | (
                    reply.transcript.files or {}
                )
            return reply

    async def _call(self, prompt: Prompt, case: Case, workspace: Workspace, environment: dict[str, str]) -> Reply:
        raise NotImplementedError


class PythonFunction(_OnThisMachine):
    """Its parameters are filled by name: from the case's vars, else from `_SUPPLIED`."""

    def __init__(
        self, target: Application, watched: Watched, registry_url: str, secrets: Secrets, concurrency: int
    ) -> None:
        super().__init__(target, watched, registry_url, secrets)
        self._entry, self.endpoint = entry_of(target, self._root), f"python:{target.python}"
        self._sessions = Sessions(watched.import_roots, None if self._cwd else self._root, secrets, concurrency)
        self.capacity = self._sessions.capacity

    async def start(self, prompt: Prompt, cases: Sequence[Case], timeout: float) -> None:
        try:
            with Workspace(cases[0].options.get("files", {})) as workspace:
                environment = await self._prepare(workspace, prompt)
                self._loaded = await self._sessions.load(
                    self._sessions.open(workspace, environment, self._cwd), self._entry, timeout
                )
        except ScriptBroke as error:
            raise InvalidInput(f"The target {self._target} cannot be loaded: {self._explained(str(error))}") from error
        await asyncio.to_thread(self._watched.add_code, self._loaded.files, self._loaded.path)
        for case in cases:
            for name in self._loaded.required:
                if name not in _SUPPLIED and not values_for(case.vars, [name]):
                    advice = did_you_mean(name, case.vars) or f" It can also take {', '.join(_SUPPLIED)}."
                    raise InvalidInput(f"The target needs {name!r}, and the case {case.id} has no such var.{advice}")

    def _explained(self, error: str) -> str:
        lost = error.startswith("FileNotFoundError") and not self._cwd
        advice = ". It runs in a new folder, which holds only the files under `watch:` and the case's `files`"
        return error + advice * lost

    async def _call(self, prompt: Prompt, case: Case, workspace: Workspace, environment: dict[str, str]) -> Reply:
        names = self._loaded.names
        supplied = {"vars": case.vars, "session": workspace.session, "workspace": str(workspace.folder)}
        named = {name: supplied[name] for name in names if name in supplied} | values_for(case.vars, names)
        named = case.vars | named if self._loaded.takes_any else named
        call: dict[str, Any] = {
            "arguments": [],
            "named": named,
            "prompt": prompt.name if "prompt" in {*names} - {*named} else None,
        }
        async with self._sessions.open(workspace, environment, self._cwd) as session:
            answer = await session.ask(*self._entry, call)
        if name := self._watched.unwatched(answer.get("files", ()), workspace.beside):
            reply = Reply.problem(Result.ERROR, f"the target imports {name} as it runs, so that must be under `watch:`")
            reply.ends_the_run = True
        elif "status" in answer:
            reply = refusal(prompt, answer["status"], answer["body"])
        elif "raised" in answer:
            result = {"outage": Result.ERROR, "reply": Result.REJECTED}.get(answer["kind"], Result.CRASHED)
            reply = Reply.problem(result, f"the target failed: {self._explained(answer['raised'])}")
            reply.ends_the_run = answer["kind"] == "denied"
        else:
            reply = reply_to(prompt, answer["returned"])
            reply.latency_ms = round(answer["ms"], 3)
        reply.version_used = bool(reply.version_used)
        return reply

    async def aclose(self) -> None:
        await self._sessions.aclose()


class Command(_OnThisMachine):
    """It reads the case as JSON on stdin, and prints its output."""

    def __init__(self, target: Application, watched: Watched, registry_url: str, secrets: Secrets) -> None:
        super().__init__(target, watched, registry_url, secrets)
        self._words = [str(named_file(each, target, self._root) or each) for each in target.command or ()]
        self.endpoint = f"command:{target}"
        folders = [*map(str, watched.import_roots), *filter(None, [os.environ.get("PYTHONPATH")])]
        self._environment = dict(os.environ, PYTHONPATH=os.pathsep.join(folders))
        if not shutil.which(self._words[0]):
            raise InvalidInput(f"The target's command {self._words[0]} is not an executable program.")

    async def _call(self, prompt: Prompt, case: Case, workspace: Workspace, environment: dict[str, str]) -> Reply:
        given = json.dumps(sent(prompt, case, workspace.session) | {"workspace": str(workspace.folder)}).encode()
        printed = await run_program(self._words, self._cwd or workspace.folder, self._environment | environment, given)
        with suppress(ValueError, RecursionError):
            if is_described(value := decode(printed)):
                return reply_to(prompt, value)
        return reply_to(prompt, printed)


def _files_named(case: Case) -> list[str]:
    assertions = [*case.assertions, *flattened(case.assertions)]
    named = (each.get("value") if "file-exists" in each["type"] else each.get("file") for each in assertions)
    return [str(filled_value(name, case)).removeprefix("./") for name in named if name]


def sent(prompt: Prompt, case: Case, session: str) -> dict[str, Any]:
    return {"vars": case.vars, "prompt": prompt.to_json(), "session": session}
