"""Copies script files into a suite, so that an edit to them changes nothing until it is approved."""

import ast
import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from promptward.errors import InvalidField, InvalidInput, did_you_mean
from promptward.files.documents import shown
from promptward.files.reading import read_text
from promptward_evals.scripts.script import FILE, PYTHON, Script

_RELATIVE_IMPORT = re.compile(r"""(?:require\s*\(|import\s*\(?|from)\s*["'](\.\.?/[^"'\n]+)["']""")
_IMPLIED_ENDINGS = ("", ".js", ".json", ".ts", "/index.js")


def imported_by(tree: ast.AST) -> list[str]:
    """The top-level names of the modules."""
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    listed = ([each.name for each in node.names] if isinstance(node, ast.Import) else [node.module] for node in imports)
    return [name.partition(".")[0] for names in listed for name in names if name]


def required_by(path: Path, source: str) -> Iterator[Path]:
    """The files that a JavaScript file imports by a relative path."""
    for relative in _RELATIVE_IMPORT.findall(source):
        paths = (Path(f"{path.parent / relative}{ending}") for ending in _IMPLIED_ENDINGS)
        yield from islice(filter(Path.is_file, paths), 1)


class HeldCode:
    """`files` maps paths, relative to the suite, to source. It includes the modules beside a script that it imports."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._names: dict[str, set[str]] = {}
        self._imported: dict[str, Path] = {}
        self.files: dict[str, str] = {}

    def hold(self, script: Script) -> str:
        """The script as a suite writes it: its code, or the full form of its file's reference."""
        if script.file is None:
            return script.code or ""
        path = self._folder / script.file
        key = self._add_python(path, path.parent) if script.language == PYTHON else self._add_javascript(path)
        if script.language == PYTHON and script.function:
            name, known = script.function.partition(".")[0], self._names[key]
            if name not in known and "*" not in known:
                raise InvalidField(f"{shown(path)} has no function {name!r}.{did_you_mean(name, known)}")
        return FILE + str(script._replace(file=key))

    def _read(self, path: Path) -> tuple[str, bool]:
        """The file's key, and whether it is new."""
        key = Path(os.path.relpath(path, self._folder)).as_posix()
        if key in self.files:
            return key, False
        try:
            self.files[key] = read_text(path)
        except InvalidInput as error:
            raise InvalidField(str(error)) from error
        return key, True

    def _add_javascript(self, path: Path) -> str:
        key, new = self._read(path)
        for imported in required_by(path, self.files[key]) if new else ():
            self._add_javascript(imported)
        return key

    def _add_python(self, path: Path, beside: Path) -> str:
        key, new = self._read(path)
        if not new:
            return key
        try:
            tree = ast.parse(self.files[key])
        except (SyntaxError, RecursionError, MemoryError) as error:
            raise InvalidField(f"{shown(path)} is not valid Python: {error}") from error
        self._names[key] = names = set[str]()
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                names.add(node.name)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                names.add(node.id)
            elif isinstance(node, ast.Import | ast.ImportFrom):
                names.update(alias.asname or alias.name for alias in node.names)
        for module in imported_by(tree):
            self._add_import(module, beside)
        return key

    def _add_import(self, module: str, beside: Path) -> None:
        single = beside / f"{module}.py"
        paths = [single] if single.is_file() else sorted((beside / module).rglob("*.py"))
        if paths and not self._imported.setdefault(module, beside).samefile(beside):
            raise InvalidField(f"scripts in two folders import different modules called {module!r}. Rename one.")
        for path in paths:
            self._add_python(path, beside)
