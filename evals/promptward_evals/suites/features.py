"""Reads what a suite runs: its `target:`, `watch:` and `agent:`."""

import os
import re
import shlex
from collections.abc import Mapping
from copy import copy
from pathlib import Path
from typing import Any

from promptward import limits
from promptward.content.judge import ON_CONTEXT, embeds, flattened
from promptward.content.suite import Case, Suite
from promptward.content.target import Agent, Application
from promptward.content.values import values_for
from promptward.errors import InvalidField, under
from promptward.project import find_root
from promptward_evals.acting.locations import names_a_path
from promptward_evals.scripts.script import FILE, PYTHON, Script, script_of
from promptward_evals.suites.code import HeldCode
from promptward_evals.suites.formats import AgentFormat, TargetFormat
from promptward_evals.suites.sources import matching
lazy from promptward_evals.providers.accounts import CREDENTIAL

FROM_THE_ENVIRONMENT = re.compile(r"\{\{\s*env\.(\w+)\s*\}\}")
_FUNCTION = re.compile(r"(?P<place>.+\.py|[\w.]+):(?P<function>[\w.]+)")


class Places:
    """Turns a path from the suite's folder, or else from the project's root, into one from the root."""

    def __init__(self, folder: Path) -> None:
        self._root = find_root(folder)
        self._folders: tuple[Path, ...] = (folder.absolute(), self._root)

    def within(self, folder: str | None) -> Places:
        """A command's words start at its `cwd` first."""
        places = copy(self)
        places._folders = (self._root / folder, *self._folders) if folder else self._folders
        return places

    def of(self, written: str) -> str:
        written = written.removeprefix(FILE)
        for folder in self._folders:
            try:
                if (folder / written).exists() or matching(written, folder) != [written]:
                    return Path(os.path.relpath(folder / written, self._root)).as_posix()
            except InvalidField:
                continue
        raise InvalidField(f"{written} matches nothing in the suite's folder or the project's root")

    def in_a_command(self, word: str) -> str:
        if not any(names_a_path(word, folder) for folder in self._folders):
            return word
        return path if "/" in (path := self.of(word)) or not word.startswith("./") else f"./{path}"


def target_in(written: TargetFormat, places: Places) -> Application:
    if sum(each is not None for each in (written.python, written.command, written.url)) != 1:
        raise InvalidField("needs one of `python`, `command` and `url`")
    if (written.headers and not written.url) or (written.url and written.cwd):
        raise InvalidField("`headers` go only with `url`, and `cwd` only without it")
    with under("cwd"):
        cwd = None if written.cwd is None else places.of(written.cwd)
    if written.python is not None:
        if not (match := _FUNCTION.fullmatch(written.python.removeprefix(FILE).strip())):
            raise InvalidField("names a function, like app.py:answer or app.chain:answer", ("python",))
        place = places.within(cwd).of(match["place"]) if match["place"].endswith(".py") else match["place"]
        return Application(python=f"{place}:{match['function']}", cwd=cwd)
    if written.command is not None:
        return Application(command=list(map(places.within(cwd).in_a_command, _words(written.command))), cwd=cwd)
    _check_for_secrets(written.url or "", written.headers or {})
    return Application(url=written.url, headers=written.headers or {})


def _words(command: Any) -> list[str]:
    try:
        words = shlex.split(command) if isinstance(command, str) else command
    except ValueError as error:
        raise InvalidField(f"cannot be read: {error}", ("command",)) from error
    if not isinstance(words, list) or not words or not all(isinstance(word, str) for word in words):
        raise InvalidField("should be a command line, or a list of its words", ("command",))
    if isinstance(command, str) and {"|", "&&", "||", ">", "<", ";"} & set(words):
        raise InvalidField("runs without a shell. Put it in a script, or write [sh, -c, ...].", ("command",))
    return words


def _check_for_secrets(url: str, headers: dict[str, str]) -> None:
    """A suite is stored for good, and anyone who can read the registry can read it."""
    if not re.match(r"https?://[^@/]+(/|\?|$)|\{\{", url):
        raise InvalidField("should look like https://host/path, with no user or password in it", ("url",))
    for name, value in (*headers.items(), *re.findall(r"[?&]([^=&]+)=([^&]*)", url)):
        if CREDENTIAL.search(name) and not FROM_THE_ENVIRONMENT.search(value):
            raise InvalidField(
                f"{name} would be stored with the suite. Write {{{{ env.NAME }}}} in its secret's place."
            )


def agent_in(written: AgentFormat, code: HeldCode) -> Agent:
    if not 1 <= (turns := Agent.max_turns if written.max_turns is None else written.max_turns) <= limits.TURNS:
        raise InvalidField(f"should be from 1 to {limits.TURNS}", ("max_turns",))
    if written.tools is None:
        return Agent(None, turns)
    with under("tools"):
        script = tools_script(FILE + written.tools.removeprefix(FILE))
        if script.language != PYTHON:
            raise InvalidField("names a Python function, like file://tools.py:call_tool")
        return Agent(code.hold(script), turns)


def tools_script(reference: str) -> Script:
    return script_of(reference, ("name", "arguments", "context"), "call_tool")


def check_needs(case: Case, suite: Suite) -> None:
    """That the suite runs something which can give the case what it sets up and asserts on."""
    assertions = [*case.assertions, *flattened(case.assertions)]
    on_files = "files" in case.options or any("file" in each or "file-exists" in each["type"] for each in assertions)
    if on_files and not (suite.target or (suite.agent and suite.agent.tools)):
        raise InvalidField("only a `target:`, or `tools` under `agent:`, has a workspace with files")
    if suite.target and "toolResults" in case.options:
        raise InvalidField("a target runs its own tools", ("toolResults",))
    for each in case.judged:
        if not suite.target:
            check_context(each, case)
        needed = "embedding" if embeds(each) else "model"
        if not getattr(suite.judge, needed, None):
            example = (
                "{embedding: openai:text-embedding-3-small}" if needed == "embedding" else "anthropic:claude-sonnet-4-5"
            )
            raise InvalidField(
                f"{each['type']} needs a judge. Name its {needed} in the suite, like `judge: {example}`."
            )


def check_context(assertion: Mapping[str, Any], case: Case) -> None:
    has_context = "contextTransform" in assertion or values_for(case.vars, ["context"])
    if assertion["type"].endswith(ON_CONTEXT) and not has_context:
        raise InvalidField(f"{assertion['type']} needs the var `context`, a `contextTransform` or a target to give it")
