"""A folder and a session id that belong to one run of one case."""

import os
import shutil
import uuid
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any, Self

from promptward import limits
from promptward_evals.redaction import Secrets

NEVER_READ = frozenset({"__pycache__", ".git", ".prompts", ".DS_Store"})


class TooMuchLeft(Exception):
    pass


def is_inside(path: str) -> bool:
    parts = PurePosixPath(path).parts
    return bool(parts) and not path.startswith("/") and ".." not in parts and not set(path) & set("\\\0")


class Workspace:
    """`files` are by path: text, or {"base64": ...}. `beside` is a folder for what the run must not find as its own."""

    def __init__(self, files: Mapping[str, Any]) -> None:
        self._files = files
        self._copied: dict[str, tuple[int, int]] = {}

    def __enter__(self) -> Self:
        self._temporary = TemporaryDirectory(prefix="promptward-run-", ignore_cleanup_errors=True)
        self.beside, self.session = Path(self._temporary.name).resolve(), uuid.uuid4().hex
        self.folder = self.beside / "workspace"
        self.folder.mkdir()
        for name, content in self._files.items():
            data = content.encode(errors="replace") if isinstance(content, str) else b64decode(content["base64"])
            if is_inside(name):
                self._place(name).write_bytes(data)
        return self

    def __exit__(self, *_: object) -> None:
        self._temporary.cleanup()

    @property
    def environment(self) -> dict[str, str]:
        return {"PROMPTS_WORKSPACE": str(self.folder), "PROMPTS_SESSION": self.session}

    def copy_in(self, root: Path, names: Iterable[str]) -> None:
        for name in names:
            if name not in self._files and is_inside(name):
                stat = Path(shutil.copy2(root / name, self._place(name))).stat()
                self._copied[name] = stat.st_mtime_ns, stat.st_size

    def left(self, secrets: Secrets, wanted: Sequence[str] = ()) -> dict[str, Any]:
        """A copy that is unchanged counts only if it matches one of `wanted`.

        Links are not followed: what they lead to is not the run's, and may be a secret.
        """
        files: dict[str, Any] = {}
        size = 0
        for path in sorted(files_under(self.folder)) if not self.folder.is_symlink() else ():
            name, stat = path.relative_to(self.folder).as_posix(), path.lstat()
            is_a_copy = self._copied.get(name) == (stat.st_mtime_ns, stat.st_size)
            if path.is_symlink() or (is_a_copy and not any(fnmatchcase(name, each) for each in wanted)):
                continue
            if (size := size + stat.st_size) > limits.WORKSPACE_BYTES or len(files) == limits.WORKSPACE_FILES:
                most = f"{limits.WORKSPACE_FILES:,} files or {limits.WORKSPACE_BYTES // 2**20} MB"
                raise TooMuchLeft(f"the run left more than the limit of {most} in its workspace")
            if not isinstance(content := stored_form(data := path.read_bytes()), str):
                # Once it is encoded, nothing would recognise a secret in it.
                content = stored_form(secrets.removed_from(data.decode("latin-1")).encode("latin-1"))
            files[name] = content
        return files

    def _place(self, name: str) -> Path:
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        return path


def stored_form(data: bytes) -> Any:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return {"base64": b64encode(data).decode()}


def files_under(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in NEVER_READ]
        yield from filter(Path.is_file, (Path(parent, name) for name in names if name not in NEVER_READ))
