"""Jobs for pull requests and for the night."""

import json
import re
from contextlib import suppress
from importlib import metadata
from textwrap import indent
from urllib.parse import urlsplit

from promptward.errors import InvalidInput
from promptward.files.reading import read_text
from promptward_cli.edits import Edits, example
from promptward_evals.providers import accounts

_SERVICES = (accounts.OPENAI, accounts.AZURE, accounts.OPENROUTER, accounts.ANTHROPIC, accounts.GOOGLE, accounts.OLLAMA)
_UNKNOWN_SOURCE = "Set the CI variable PROMPTWARD to what pip should install, like: promptward @ git+URL@COMMIT"


def add_github(edits: Edits, install: str | None, model: str) -> list[str]:
    """Returns the files that define the jobs, from the top."""
    suffix, requirement, keys = _suffix(edits), _requirement(edits, install), _keys(edits, model)
    values = {
        "suffix": suffix,
        "folder": json.dumps(edits.folder or ".", ensure_ascii=False),
        "state": json.dumps(f"{edits.folder}.prompts", ensure_ascii=False),
        "history": indent(example("wiring/github-history.sh", suffix=suffix), " " * 10).strip(),
        "requirement": json.dumps(requirement) if requirement else "${{ vars.PROMPTWARD }}",
        "keys": "".join(f"\n          {key}: ${{{{ secrets.{key} }}}}" for key in keys),
    }
    values["setup"] = example("wiring/github-setup.yml", **values).rstrip()
    paths = [f".github/workflows/prompts-{job}{suffix}.yml" for job in ("check", "nightly")]
    for job, path in zip(("check", "nightly"), paths, strict=True):
        edits.create(edits.top / path, example(f"wiring/github-{job}.yml", **values))
    edits.notes += [f"Add {', '.join(keys)} to the repository's secrets."] * bool(keys)
    edits.notes.append("Protect the default branch: require the check, and a review from code owners.")
    return paths


def add_gitlab(edits: Edits, install: str | None, model: str) -> list[str]:
    suffix, requirement, keys = _suffix(edits), _requirement(edits, install), _keys(edits, model)
    path, main = f".gitlab/prompts{suffix}.yml", edits.top / ".gitlab-ci.yml"
    values = {
        "suffix": suffix,
        "folder": json.dumps(edits.folder or ".", ensure_ascii=False),
        "requirement": f"\n    PROMPTWARD: {json.dumps(requirement)}" * bool(requirement),
    }
    edits.create(edits.top / path, example("wiring/gitlab.yml", **values))
    text = read_text(main) if main.exists() else ""
    if path not in text and re.search(r"(?m)^(include\s*:|---|\{)", text):
        edits.keep(main)
        edits.notes.append(f"Add `- local: {path}` under `include:` in .gitlab-ci.yml.")
    else:
        edits.append(main, f"include:\n  - local: {path}\n", unless=path)
    if text and path not in text:
        edits.notes.append("The jobs run in the stage `test`, in merge request pipelines. Run your own jobs there too.")
    edits.notes += [f"Add {', '.join(keys)} to the project's CI variables, masked."] * bool(keys)
    edits.notes.append("Add a nightly pipeline schedule on the default branch, and require code owners' approval.")
    return [path, main.name]


def _suffix(edits: Edits) -> str:
    """So that each project in one repository has its own jobs."""
    return "".join(f"-{word}" for word in re.findall(r"[a-z0-9]+", edits.folder.lower()))


def _requirement(edits: Edits, given: str | None) -> str | None:
    """Where this copy came from, if CI could fetch that. A bare name might be somebody else's package."""
    source = json.loads(metadata.distribution("promptward").read_text("direct_url.json") or "{}")
    url = urlsplit(source.get("url", ""))
    if not given and url.scheme == "https" and (commit := source.get("vcs_info", {}).get("commit_id")):
        given = f"promptward @ git+https://{url.netloc.rpartition('@')[2]}{url.path}@{commit}"
    edits.notes += [_UNKNOWN_SOURCE] * (not given)
    return given


def _keys(edits: Edits, model: str) -> list[str]:
    """Only those of the providers that the project names, as a pull request's code can read them."""
    texts = [model]
    for path in (path for folder in ("prompts", "evals") for path in (edits.root / folder).rglob("*")):
        with suppress(InvalidInput):
            texts += [read_text(path)] if path.suffix.lower() in (".yaml", ".yml", ".json") else []
    text = "\n".join(texts)
    used = [each for each in _SERVICES if re.search(rf"(?i)\b{each.name}:\S", text)]
    return [name for each in used for name in (next(iter(each.keys)), *each.urls[: not each.default_url])]
