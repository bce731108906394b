"""Instructions and a stop hook for coding agents, and a hook for commits."""

import json
import re
import shlex
import sys
from pathlib import Path

from promptward.errors import InvalidInput
from promptward.files.documents import shown
from promptward.files.reading import parse_json, read_text
from promptward_cli.edits import Edits, example
from promptward_evals.suites.working import EVALS

_HOOK_SECONDS = 1800


def add_agent(edits: Edits) -> None:
    where = f" in `{edits.folder}`" * bool(edits.folder)
    mark = f"<!-- prompts check{where} -->"
    edits.append(edits.top / "AGENTS.md", example("wiring/agents.md", mark=mark, where=where), unless=mark)
    if (
        (claude := edits.top / "CLAUDE.md").is_file()
        and not claude.is_symlink()
        and "AGENTS.md" not in read_text(claude)
    ):
        edits.notes.append("Add the line @AGENTS.md to CLAUDE.md, so that Claude Code reads it too.")
    path = edits.top / ".claude/settings.json"
    text = read_text(path) if path.exists() else ""
    settings = parse_json(text, path) if text.strip() else {}
    try:
        hooks = settings.setdefault("hooks", {}).setdefault("Stop", [])
        commands = [str(hook.get("command")) for group in hooks for hook in group.get("hooks", ())]
        command = _in_the_project(edits, '"${CLAUDE_PROJECT_DIR:-.}"', "prompts check --hook")
        hooks.append({"hooks": [{"type": "command", "command": command, "timeout": _HOOK_SECONDS}]})
    except AttributeError, TypeError:
        raise InvalidInput(f"{shown(path)} has `hooks` in a shape that is not known. Nothing was written.") from None
    if any(_runs_here(edits, each, "check --hook") for each in commands):
        edits.keep(path)
    else:
        write = edits.rewrite if path.exists() else edits.create
        write(path, json.dumps(settings, indent=2, ensure_ascii=False) + "\n")


def add_pre_commit(edits: Edits) -> None:
    if not (hooks := edits.repository.ask("rev-parse", "--git-path", "hooks")):
        raise InvalidInput("A pre-commit hook needs a git repository. Run: git init")
    path, command = edits.top / hooks / "pre-commit", _in_the_project(edits, ".", f"[ ! -d {EVALS} ] || prompts lint")
    own = (edits.top, edits.top / edits.repository.run("rev-parse", "--git-common-dir"))
    # Hooks elsewhere run for every repository.
    if is_own := any(path.resolve().is_relative_to(each.resolve()) for each in own):
        edits.create(path, f"#!/bin/sh\n{command}\n", executable=True)
    if not is_own or (path.exists() and not _runs_here(edits, read_text(path), "lint")):
        edits.notes.append(f"To lint before each commit, run this from a pre-commit hook: ({command}) || exit")


def _runs_here(edits: Edits, script: str, words: str) -> bool:
    lines = (line for line in script.splitlines() if f"prompts {words}" in line)
    return any(_entering(edits) in line if edits.folder else not re.search(r"cd '?\./", line) for line in lines)


def _entering(edits: Edits) -> str:
    return f"cd {shlex.quote(f'./{edits.folder}')} && " * bool(edits.folder)


def _in_the_project(edits: Edits, start: str, command: str) -> str:
    """A hook runs without the virtual environment, so one in the repository is put on the PATH."""
    programs = Path(sys.prefix).resolve() / "bin"
    path = ""
    if programs.is_relative_to(edits.top):
        path = f'PATH="$PWD"/{shlex.quote(programs.relative_to(edits.top).as_posix())}:"$PATH" && '
    # A shell's own exit code for a missing folder, 2, would hold an agent for ever.
    return f'cd "$(git -C {start} rev-parse --show-toplevel)" && {path}{_entering(edits)}true || exit 1; {command}'
