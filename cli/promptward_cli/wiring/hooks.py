"""Instructions and a stop hook for coding agents, and a hook for commits."""

import json
import shlex
import sys
from pathlib import Path

from promptward.errors import InvalidInput
from promptward.files.documents import shown
from promptward.files.reading import parse_json, read_text
from promptward_cli.edits import Edits, example

_HOOK_SECONDS = 1800


def add_agent(edits: Edits) -> None:
    where = f" in `{edits.folder}`" * bool(edits.folder)
    mark = f"<!-- prompts check{where} -->"
    edits.append(edits.top / "AGENTS.md", example("wiring/agents.md", mark=mark, where=where), unless=mark)
    path = edits.top / ".claude/settings.json"
    text = read_text(path) if path.exists() else ""
    settings = parse_json(text, path) if text.strip() else {}
    try:
        hooks = settings.setdefault("hooks", {}).setdefault("Stop", [])
        commands = [str(hook.get("command")) for group in hooks for hook in group.get("hooks", ())]
        command = _in_the_project(edits, '"${CLAUDE_PROJECT_DIR:-.}"', "check --hook")
        hooks.append({"hooks": [{"type": "command", "command": command, "timeout": _HOOK_SECONDS}]})
    except (AttributeError, TypeError):
        raise InvalidInput(f"{shown(path)} has `hooks` in a shape that is not known. Nothing was written.") from None
    if any("prompts check --hook" in each and edits.folder in each for each in commands):
        edits.keep(path)
    else:
        write = edits.rewrite if path.exists() else edits.create
        write(path, json.dumps(settings, indent=2, ensure_ascii=False) + "\n")


def add_pre_commit(edits: Edits) -> None:
    if not (hooks := edits.repository.ask("rev-parse", "--git-path", "hooks")):
        raise InvalidInput("A pre-commit hook needs a git repository. Run: git init")
    path, command = edits.top / hooks / "pre-commit", _in_the_project(edits, ".", "lint")
    edits.create(path, f"#!/bin/sh\n{command}\n", executable=True)
    if path.exists() and "prompts lint" not in read_text(path):
        edits.notes.append(f"To lint before each commit, add this to {edits.name(path)}: ({command}) || exit")


def _in_the_project(edits: Edits, start: str, words: str) -> str:
    """A hook runs without the virtual environment, so one in the repository is put on the PATH."""
    programs = Path(sys.prefix).resolve() / "bin"
    path = ""
    if programs.is_relative_to(edits.top):
        path = f'PATH="$PWD"/{shlex.quote(programs.relative_to(edits.top).as_posix())}:"$PATH" && '
    folder = f"cd {shlex.quote(f'./{edits.folder}')} && " * bool(edits.folder)
    return f'cd "$(git -C {start} rev-parse --show-toplevel)" && {path}{folder}prompts {words}'
