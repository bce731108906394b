"""Lints a project's suite files against their prompts."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from promptward.content.lint import Remark, lint
from promptward.content.prompt import Prompt
from promptward.content.suite import Suite
from promptward.errors import InvalidInput, NoRegistry, NotFound, Unavailable
from promptward.files import YAML_SUFFIXES
from promptward.files.documents import shown
from promptward.project import find_root
from promptward.registry import Registry
from promptward_evals.suites.loading import load_suite
from promptward_evals.suites.working import is_a_suite, project_documents, suite_file


@dataclass(frozen=True)
class Linted:
    file: str
    remarks: list[Remark]

    @property
    def errors(self) -> int:
        return sum(each.level == "error" for each in self.remarks)


def prompts_for(suite: Suite, near: Path, registry: Registry, *, working_too: bool = True) -> list[Prompt]:
    """The versions that approval lints against, then the working file. That always counts if none is pushed."""
    prompts: list[Prompt] = []
    # A commit must not wait for the team's registry. Approval asks it again.
    with suppress(NoRegistry, Unavailable):
        prompts += registry.versions_in_play(suite.prompt)
    paths = (find_root(near) / "prompts" / f"{suite.prompt}{suffix}" for suffix in YAML_SUFFIXES)
    if (working_too or not prompts) and (path := next(filter(Path.is_file, paths), None)):
        prompts.append(registry.find_prompt(suite.prompt, path))
    return prompts


def lint_suite(suite: str | Path, *, registry: Registry | None = None) -> Linted:
    """`suite` is a suite's file, or its prompt's name. It calls no model, and runs none of the suite's code."""
    path = suite_file(suite)
    try:
        loaded = load_suite(path)
        loaded.check_approvable()
        prompts = prompts_for(loaded, path.parent, registry or Registry())
    except InvalidInput as error:
        return Linted(shown(path), [Remark("error", "invalid", str(error))])
    unknown = Remark("note", "no-prompt", f"{loaded.prompt} is not pushed, so its variables and tools are not checked.")
    return Linted(shown(path), [*lint(loaded, prompts), *[unknown] * (not prompts)])


def project_suites() -> list[Path]:
    """The files under evals/ that are suites, and not the cases, schemas or calibrations beside them."""
    documents = project_documents(find_root())
    if not (suites := [path for path, document in documents if document is None or is_a_suite(document.value)]):
        raise NotFound("There is no suite under evals/. Name a suite's file.")
    return suites
