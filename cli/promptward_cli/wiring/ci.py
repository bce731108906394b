"""Jobs for pull requests and for the night."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from textwrap import indent
from urllib.parse import urlsplit

import yaml

from promptward.errors import InvalidInput
from promptward.files.reading import read_text
from promptward_cli.edits import Edits, example
from promptward_evals.providers import accounts

_SERVICES = (accounts.OPENAI, accounts.AZURE, accounts.OPENROUTER, accounts.ANTHROPIC, accounts.GOOGLE, accounts.OLLAMA)
_UNKNOWN_SOURCE = "Set the CI variable PROMPTWARD to what pip should install, like: promptward @ git+URL@COMMIT"


def add_github(edits: Edits, install: str | None, keys: Sequence[str]) -> list[str]:
    """Returns the files that define the jobs, from the top."""
    suffix, requirement = _suffix(edits), _requirement(edits, install)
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
        _write_jobs(edits, path, example(f"wiring/github-{job}.yml", **values))
    edits.notes += [f"Add {', '.join(keys)} to the repository's secrets."] * bool(keys)
    edits.notes.append("Protect the default branch: require the check, and a review from code owners.")
    return paths


def add_gitlab(edits: Edits, install: str | None, keys: Sequence[str]) -> list[str]:
    suffix, requirement = _suffix(edits), _requirement(edits, install)
    path, main = f".gitlab/prompts{suffix}.yml", edits.top / ".gitlab-ci.yml"
    sections = _sections(text := read_text(main) if main.exists() else "")
    values = {
        "suffix": suffix,
        "stage": json.dumps(_stage(sections.get("stages")), ensure_ascii=False),
        "folder": json.dumps(edits.folder or ".", ensure_ascii=False),
        "requirement": f"\n    PROMPTWARD: {json.dumps(requirement)}" * bool(requirement),
    }
    _write_jobs(edits, path, example("wiring/gitlab.yml", **values))
    included = f"include:\n  - local: {path}\n"
    if path not in text and ("include" in sections or "include" not in _sections(f"{text}\n{included}")):
        edits.keep(main)
        edits.notes.append(f"Add `- local: {path}` under `include:` in .gitlab-ci.yml.")
    else:
        edits.append(main, included, unless=path)
    if text and path not in text:
        edits.notes.append("The check runs in merge request pipelines. Make sure that your own jobs run in them too.")
    edits.notes += [f"Add {', '.join(keys)} to the project's CI variables: masked, and not protected."] * bool(keys)
    edits.notes.append("Add a nightly pipeline schedule on the default branch.")
    edits.notes.append("For a merge, require a pipeline that succeeds, and code owners' approval.")
    return [path, main.name]


def _sections(text: str) -> dict[str, yaml.Node]:
    """As nodes, since GitLab has tags of its own."""
    with suppress(yaml.YAMLError):
        if isinstance(root := yaml.compose(text, yaml.SafeLoader), yaml.MappingNode):
            return {str(key.value): node for key, node in root.value}
    return {}


def _stage(stages: yaml.Node | None) -> str:
    """A job in a stage that is not listed would fail the whole pipeline."""
    listed = stages.value if isinstance(stages, yaml.SequenceNode) else []
    names = [each.value for each in listed if isinstance(each.value, str) and not each.value.startswith(".")]
    return "test" if "test" in names or not names else names[0]


def _write_jobs(edits: Edits, path: str, text: str) -> None:
    edits.create(file := edits.top / path, text)
    if file.is_file() and read_text(file) != text:
        edits.notes.append(f"{edits.name(file)} differs from what would be written now. To get that, move it away.")


def _suffix(edits: Edits) -> str:
    """So that each project in one repository has its own jobs."""
    return "".join(f"-{word}" for word in re.findall(r"[a-z0-9]+", edits.folder.lower()))


def _requirement(edits: Edits, given: str | None) -> str | None:
    """Where this copy came from, if CI could fetch that. A bare name might be somebody else's package."""
    if given and re.search(r"https?://[^/\s$]+@", given):
        raise InvalidInput("--install would write its credentials into the jobs. Leave them to git's own settings.")
    source = json.loads(metadata.distribution("promptward").read_text("direct_url.json") or "{}")
    url = urlsplit(source.get("url", ""))
    if not given and url.scheme == "https" and (commit := source.get("vcs_info", {}).get("commit_id")):
        given = f"promptward @ git+https://{url.netloc.rpartition('@')[2]}{url.path}@{commit}"
    edits.notes += [_UNKNOWN_SOURCE] * (not given)
    return given


def variables_for(root: Path, files: Sequence[str], model: str) -> list[str]:
    """Only those of the providers that the project names, as a pull request's code can read them.

    A server's address goes with its key, which would otherwise be sent to the default one.
    """
    texts = [model]
    for path in {*(root / each for each in files), *(root / "prompts").rglob("*.y*ml")}:
        with suppress(InvalidInput):
            texts.append(read_text(path))
    text, variables = "\n".join(texts), []
    for service in _SERVICES:
        if re.search(rf"(?i)\b{service.name}:\S", text):
            keys, urls = ([name for name in names if os.environ.get(name)] for names in (service.keys, service.urls))
            needs_a_url = not (service.default_url and service.key_required)
            variables += [(keys or list(service.keys))[0], *(urls or service.urls[:needs_a_url])[:1]]
    return variables
