"""Reads prompt, tool and fragment files, with the tool and fragment files that they refer to."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from promptward.content.draft import Content, Draft
from promptward.content.names import Kind
from promptward.content.prompt import Prompt
from promptward.content.resolution import Resolver
from promptward.errors import InvalidField, InvalidInput, NotFound, did_you_mean
from promptward.files import TEXT_SUFFIXES, YAML_SUFFIXES, names_a_file
from promptward.files.documents import Document, shown
from promptward.files.reading import read_document, read_text
from promptward.project import find_root

FOLDERS = {Kind.PROMPT: "prompts", Kind.TOOL: "tools", Kind.FRAGMENT: "fragments"}
_PROMPT_KEYS = {"messages", "template", "model", "params", "tools"}
_FRONT_MATTER = re.compile(r"---\n(?:(?!---).*\n)*?(?:name|model|params|tools|temperature):[^{\n]*\n(?:.*\n)*?---")

Stored = Callable[[Kind, str, int | None], Content]
# The files of each `prompts` folder, by stem. Whoever reads many prompts one by one passes the same one each time.
Stems = dict[Path, defaultdict[str, list[Path]]]


def files_under(paths: Iterable[str | Path]) -> list[Path]:
    files = []
    for path in map(Path, paths):
        found = [path]
        if path.is_dir():
            found = [
                each
                for each in sorted(path.rglob("*"))
                if names_a_file(each) and "/." not in f"/{each.relative_to(path).as_posix()}"
            ]
            found = [each for each in found if each.is_file() and each.stem.lower() != "readme"]
        if not found:
            raise InvalidInput(f"{path} holds no prompt, tool or fragment file.")
        files += found
    return list(dict.fromkeys(files))


class DraftFiles:
    """Reads and checks everything at once, so that an error names its file and line before anything is stored."""

    def __init__(self, paths: Iterable[str | Path], stored: Stored, stems: Stems | None = None) -> None:
        self._stored = stored
        self._documents: dict[int, Document] = {}
        self._stems: Stems = {} if stems is None else stems
        files = files_under(paths)
        given = [self._read(path) for path in files]
        resolver = Resolver(given, self._find, locate=self._locate)
        self.given: list[Content] = []
        for path, draft in zip(files, given, strict=True):
            self._beside = path.absolute().parent
            self.given.append(resolver.resolve(draft))
        self.drafts = resolver.drafts

    def _locate(self, draft: Draft) -> AbstractContextManager[None]:
        return self._documents[id(draft.document)].locating()

    def _read(self, path: Path, kind: Kind | None = None, name: str | None = None) -> Draft:
        folder_kind, stem = _place(path)
        kind = kind or folder_kind
        if path.suffix.lower() in YAML_SUFFIXES:
            document = read_document(path)
        elif path.suffix.lower() in TEXT_SUFFIXES:
            value = {"template": read_text(path)}
            if _FRONT_MATTER.match(value["template"][:4000]):
                raise InvalidInput(
                    f"{shown(path)}:1: front matter would be sent as text. Use a .yaml file for settings."
                )
            document = Document(path, value, {id(value): {"template": 1}}, {(id(value), "template"): 0})
        else:
            raise InvalidInput(f"{shown(path)} should end in one of {', '.join(YAML_SUFFIXES + TEXT_SUFFIXES)}.")
        with document.locating():
            if not isinstance(document.value, dict):
                raise InvalidField("should be a mapping, with `messages` or `template` for a prompt")
            if "tests" in document.value:
                raise InvalidField("is a suite. It goes to `prompts suite approve`, or to `prompts eval NAME --suite`.")
            keys = document.value.keys()
            if kind != Kind.FRAGMENT and not keys & _PROMPT_KEYS and keys & {"description", "parameters"}:
                kind = Kind.TOOL
            if kind == Kind.PROMPT and "name" not in keys:
                self._refuse_namesakes(path.parent.resolve() / path.name)
            own_name = document.value.get("name", name or stem)
            if not isinstance(own_name, str) or (name and own_name != name):
                raise InvalidField(f"should be {name!r}, like the file" if name else "should be text", ("name",))
        self._documents[id(document.value)] = document
        return Draft(kind or Kind.PROMPT, own_name, document.value)

    def _refuse_namesakes(self, path: Path) -> None:
        """team/greet.yaml and sales/greet.yaml would become versions of one prompt, which cannot be undone."""
        folder = next((parent for parent in path.parents if parent.name == FOLDERS[Kind.PROMPT]), path.parent)
        if path.parent == folder:
            return
        if folder not in self._stems:
            self._stems[folder] = defaultdict(list)
            for file in files_under([folder]):
                self._stems[folder][file.stem].append(file)
        for other in self._stems[folder][path.stem]:
            if other.parent != path.parent and not _names_itself(other):
                name = path.relative_to(folder).with_suffix("").as_posix()
                raise InvalidField(
                    f"{shown(other)} would be called {path.stem!r} too. Add `name: {name}`, or rename it."
                )

    def _find(self, kind: Kind, name: str, version: int | None) -> Draft | Content:
        if version is not None:
            return self._stored(kind, name, version)
        if path := file_for(kind, name, self._beside):
            return self._read(path, kind, name)
        try:
            return self._stored(kind, name, None)
        except NotFound:
            nearby = [each.stem for folder in _folders(kind, self._beside) for each in folder.glob("*")]
            raise NotFound(
                f"there is no {kind} {name!r} in {FOLDERS[kind]}/ or in the registry.{did_you_mean(name, nearby)}"
            ) from None


def _folders(kind: Kind, beside: Path) -> list[Path]:
    """Without a project mark, the folder above the prompt's own is as far as its tools can be."""
    ancestors = (beside, *beside.parents)
    return [each / FOLDERS[kind] for each in ancestors[: max(ancestors.index(find_root(beside)) + 1, 2)]]


def file_for(kind: Kind, name: str, beside: Path) -> Path | None:
    """The tool or fragment file that a prompt in that folder would use."""
    suffixes = (*YAML_SUFFIXES, *TEXT_SUFFIXES)
    paths = (folder / f"{name}{suffix}" for folder in _folders(kind, beside) for suffix in suffixes)
    return next(filter(Path.is_file, paths), None)


def _names_itself(path: Path) -> bool:
    value = read_document(path).value if path.suffix.lower() in YAML_SUFFIXES else None
    return isinstance(value, dict) and "name" in value


def _place(path: Path) -> tuple[Kind | None, str]:
    """The kind that a file's folder implies, and its default name. Fragments are named by their path in the folder."""
    path = path.absolute()
    root = find_root(path.parent)
    for parent in path.parents:
        for kind, folder in FOLDERS.items():
            if parent.name == folder:
                nested = path.relative_to(parent).with_suffix("").as_posix()
                return kind, nested if kind == Kind.FRAGMENT else path.stem
        if parent == root:
            break
    return None, path.stem


def read_prompt(path: str | Path, stored: Stored, stems: Stems | None = None) -> Prompt:
    """A working file, built exactly as a push would build it."""
    content, *more = DraftFiles([path], stored, stems).given
    if more or content.kind != Kind.PROMPT:
        raise InvalidInput(f"{path} is not one prompt file.")
    return replace(content, version=None).as_prompt()
