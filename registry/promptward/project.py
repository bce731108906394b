"""Finds the project and its registry."""

import os
from collections.abc import Iterable
from pathlib import Path

from promptward.errors import InvalidField, InvalidInput, did_you_mean
lazy from promptward.files.reading import read_document

CONFIG_FILE = "prompts.yaml"
STATE_FOLDER = ".prompts"
DEFAULT_REGISTRY = f"{STATE_FOLDER}/registry.db"
_SQLITE = "sqlite:///"


def find_root(start: Path | None = None) -> Path:
    """The nearest folder upwards that has a config, a registry or a git repository; else where the search began."""
    start = (start or Path.cwd()).absolute()
    marks = (CONFIG_FILE, DEFAULT_REGISTRY, ".git")
    return next((at for at in (start, *start.parents) if any((at / mark).exists() for mark in marks)), start)


def state_folder(root: Path, *, create: bool = True) -> Path:
    """It ignores itself, so that nothing in it is committed by accident."""
    folder = root / STATE_FOLDER
    if create:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / ".gitignore").write_text("*\n")
    return folder


def is_a_server(url: str) -> bool:
    return url.lower().startswith(("http://", "https://"))


def _url_from_environment() -> str:
    return os.environ.get("PROMPTS_URL", "").strip()


def registry_url() -> str:
    if url := _url_from_environment():
        return url
    root = find_root()
    url = _configured_url(root / CONFIG_FILE) or _SQLITE + DEFAULT_REGISTRY
    # A committed relative path means the same file from every subfolder.
    return _SQLITE + str(root / url.removeprefix(_SQLITE)) if url.startswith(_SQLITE) else url


def refuse_other_projects(files: Iterable[Path]) -> None:
    """Otherwise a command run beside a project would quietly start a second registry for its files."""
    if _url_from_environment() or ((root := find_root()) / CONFIG_FILE).exists():
        return
    for file in files:
        if ((own := find_root(file.resolve())) / CONFIG_FILE).is_file() and own != root:
            raise InvalidInput(f"{file} belongs to the project in {own}. Run the command there.")


def _configured_url(path: Path) -> str | None:
    if not path.is_file():
        return None
    document = read_document(path)
    with document.locating():
        config = document.value or {}
        if not isinstance(config, dict):
            raise InvalidField("should be a mapping, like `registry: postgresql://host/database`")
        for key in config.keys() - {"registry"}:
            raise InvalidField(f"unknown key {key!r}.{did_you_mean(key, ['registry'])}", (key,))
        if not isinstance(url := config.get("registry"), str | None):
            raise InvalidField("should be a URL", ("registry",))
    return url
