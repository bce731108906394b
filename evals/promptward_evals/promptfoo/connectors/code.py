"""Providers that are the user's own code: a program, or a Python or JavaScript file."""

import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from promptward.content.digest import digest_of
from promptward.errors import InvalidField
from promptward_evals.graders.expectation import compact_json
from promptward_evals.promptfoo.config import Config
from promptward_evals.promptfoo.connectors.connector import Connector, held
from promptward_evals.promptfoo.provider_entries import ProviderEntry
from promptward_evals.providers.provider import Reply
from promptward_evals.providers.scripted import reply_from
from promptward_evals.scripts.programs import run_program
from promptward_evals.scripts.runtime import Runtime
from promptward_evals.scripts.script import FILE, PYTHON, ScriptBroke, ScriptRaised, names_a_script, script_of

_MOST_WORKERS = 32
_SOURCE_BYTES = 2**20


def _options(config: Config, entry: ProviderEntry) -> dict[str, Any]:
    settings = {"basePath": str(config.folder.absolute()), **entry.config}
    return {"id": entry.id, "label": entry.label, "config": settings, "env": entry.env}


def _variables_in(config: Config, sources: Iterable[str]) -> list[tuple[str, str]]:
    """The environment variables that the code names, which may decide its replies."""
    named = {word for source in sources for word in re.findall(r"\w+", source)} - {"_", "PWD", "OLDPWD"}
    return sorted((name, config.env[name]) for name in named & config.env.keys())


class Program(Connector):
    """It gets the prompt, its options and the case's context as three more arguments."""

    def __init__(self, config: Config, entry: ProviderEntry) -> None:
        self._command = entry.place.command(entry.id.removeprefix("exec:"))
        self._folder, self._environment = config.folder, config.env | entry.env
        self._options, self._redact = compact_json(_options(config, entry)), config.runtime.redact
        program = self._command[0]
        if not shutil.which(
            config.folder.absolute() / program if "/" in program else program, path=self._environment.get("PATH")
        ):
            raise entry.place.error(f"{program} is not an executable program.")
        code = {path: text for word in self._command for path, text in self._code(config, word).items()}
        self.endpoint = f"exec@{digest_of(code)[:12]}"
        # With none of its code in sight, as in `python -m app`, a change to it could not be noticed.
        self.is_cached = any(not Path(path).is_absolute() for path in code) and "-m" not in self._command
        self.identity = [self.endpoint, _variables_in(config, code.values())]

    def _code(self, config: Config, word: str) -> dict[str, str]:
        """The source of the file that the word names, if any. A large one stands as its size and time."""
        with suppress(InvalidField):
            if names_a_script(FILE + word):
                return held(config, script_of(FILE + word, (), None))
        with suppress(OSError, ValueError):
            if (path := config.folder / word).is_file():
                stat = path.stat()
                small = stat.st_size < _SOURCE_BYTES
                return {word: path.read_text("latin-1") if small else f"{stat.st_size} {stat.st_mtime_ns}"}
        return {}

    async def answer(self, text: str, payload: Any) -> Reply:
        command = [*self._command, text, self._options, compact_json(payload)]
        try:
            return reply_from({"output": await run_program(command, self._folder, self._environment)}, self._redact)
        except ScriptBroke as error:
            return reply_from({"error": f"the program {error}"}, self._redact)


class ScriptProvider(Connector):
    """Python's `call_api(prompt, options, context)`, or a JavaScript class with `callApi(prompt, context)`."""

    def __init__(self, config: Config, entry: ProviderEntry) -> None:
        self._script = script_of(entry.script_reference, ("prompt", "options", "context"), "call_api")
        self._options = _options(config, entry)
        with entry.place.locating():
            code = held(config, self._script)
        self.endpoint = f"{self._script.language}@{digest_of(code)[:12]}"
        # promptfoo does not cache JavaScript providers, so their users do not expect it.
        self.is_cached = self._script.language == PYTHON
        self.identity = [digest_of(code), _variables_in(config, code.values())]
        # As in promptfoo, Python gets one process unless more were asked for, as a script may keep state.
        usual = config.settings.concurrency or (1 if self._script.language == PYTHON else 4)
        workers = (entry.place / "config" / "workers").number(entry.config.get("workers", usual), 1)
        self.capacity = min(workers, _MOST_WORKERS)
        python, environment = str(entry.config.get("pythonExecutable", config.python)), config.env | entry.env
        self._runtime = Runtime(
            config.folder, python=python, workers=self.capacity, timed=False, environment=environment
        )
        self._construct = None if self._script.language == PYTHON else self._options

    async def start(self) -> None:
        """Every worker loads the script now, so that loading is not counted as a call's latency."""
        await self._runtime.check([self._script], self._construct, everywhere=True)

    async def answer(self, text: str, payload: Any) -> Reply:
        arguments = (text, payload) if self._construct else (text, self._options, payload)
        try:
            result = await self._runtime.call(self._script, *arguments, construct=self._construct)
        except (ScriptBroke, ScriptRaised) as error:
            result = {"error": f"{self._script} {error}"}
        return reply_from(result, self._runtime.redact)

    async def aclose(self) -> None:
        await self._runtime.aclose()
