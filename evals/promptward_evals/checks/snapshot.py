"""A project's prompts and suites in one folder: the working tree, or a checkout. Each is read when it is asked for."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path, PurePosixPath

from promptward.content.names import Kind, check_name
from promptward.content.prompt import Prompt
from promptward.content.suite import Suite
from promptward.errors import InvalidInput
from promptward.files import YAML_SUFFIXES, names_a_file
from promptward.files.documents import Document, shown
from promptward.files.drafts import FOLDERS, Stems, Stored, files_under, read_prompt
from promptward.files.reading import read_document, read_text
from promptward.project import CONFIG_FILE
from promptward_evals.suites.loading import calibrated_suite_in
from promptward_evals.suites.working import is_a_suite, project_documents

_PROMPTS = FOLDERS[Kind.PROMPT]


def is_a_definition(path: str) -> bool:
    """Whether it could hold a prompt, a tool or a fragment."""
    return names_a_file(path) and any(folder in FOLDERS.values() for folder in path.split("/")[:-1])


class Snapshot:
    """Paths start at `root`, and `known` are those that git has. `place` stands for the root in errors.

    `imported` gives the repository's folders that this machine's Python imports from.
    """

    def __init__(
        self, root: Path, known: list[str], stored: Stored, imported: Callable[[], list[str]], place: str = ""
    ) -> None:
        self.root, self.known, self._stored, self._imported, self._place = root, known, stored, imported, place
        self._prompts: dict[str, Prompt] = {}
        self._stems: Stems = {}
        self._suites: dict[str, Suite] = {}

    def share_suites(self, other: Snapshot) -> None:
        """For one whose suites are known to be the same, so that large ones are read once."""
        self._documents, self._suites = other._documents, other._suites

    @cached_property
    def import_paths(self) -> tuple[Path, ...]:
        return tuple(Path(os.path.normpath(self.root / each)) for each in self._imported())

    @cached_property
    def prompt_files(self) -> dict[str, list[str]]:
        """By name. Another `prompts` folder in the project counts only for a name that the root's does not have."""
        own: list[str] = []
        with suppress(InvalidInput):
            own = [path.relative_to(self.root).as_posix() for path in files_under([self.root / _PROMPTS])]
        known = [path for path in self.known if is_a_definition(path) or path.endswith(f"/{CONFIG_FILE}")]
        nested = tuple(path.removesuffix(CONFIG_FILE) for path in known if path.endswith(f"/{CONFIG_FILE}"))
        elsewhere = [path for path in known if not path.startswith((f"{_PROMPTS}/", *nested))]
        return self._by_name(elsewhere) | self._by_name(own)

    def _by_name(self, paths: Iterable[str]) -> dict[str, list[str]]:
        named = defaultdict(list)
        for path in paths:
            folders = [folder for folder in path.split("/")[:-1] if folder in FOLDERS.values()]
            if folders[-1:] == [_PROMPTS] and (self.root / path).is_file():
                named[self._name_of(path)].append(path)
        return dict(named)

    def _name_of(self, path: str) -> str:
        name = PurePosixPath(path).stem
        with suppress(InvalidInput):
            if path.lower().endswith(YAML_SUFFIXES) and re.search(r"\bname\W? *:", read_text(self.root / path)):
                value = read_document(self.root / path).value
                name = value["name"] if isinstance(value, dict) and isinstance(value.get("name"), str) else name
        return _normal(name)

    def prompt(self, name: str) -> Prompt:
        if name not in self._prompts:
            path, *others = self.prompt_files[name]
            with self._placing():
                if others:
                    raise InvalidInput(f"{self.root / path} and {others[0]} both hold the prompt {name!r}. Rename one.")
                self._prompts[name] = read_prompt(self.root / path, self._stored, self._stems)
        return self._prompts[name]

    @cached_property
    def _documents(self) -> dict[str, Document | None]:
        return {
            path.relative_to(self.root).as_posix(): document
            for path, document in project_documents(self.root)
            if document is None or is_a_suite(document.value)
        }

    @cached_property
    def suite_files(self) -> dict[str, str]:
        """The name of each one's prompt."""
        return {
            path: _normal(str(document.value.get("prompt") or PurePosixPath(path).stem))
            for path, document in self._documents.items()
            if document
        }

    @property
    def unreadable(self) -> list[str]:
        """The files under evals/ that may or may not be suites."""
        return [path for path, document in self._documents.items() if document is None]

    def suite(self, path: str) -> Suite:
        if path not in self._suites:
            with self._placing():
                self._suites[path] = calibrated_suite_in(self._documents.get(path) or read_document(self.root / path))
        return self._suites[path]

    @contextmanager
    def _placing(self) -> Iterator[None]:
        try:
            yield
        except InvalidInput as error:
            if not self._place:
                raise
            raise InvalidInput(self.placed(str(error))) from error

    def placed(self, message: str) -> str:
        return message.replace(f"{shown(self.root)}/", self._place).replace(f"{self.root}/", self._place)


def _normal(name: str) -> str:
    with suppress(InvalidInput):
        return check_name(name)
    return name
