"""Copies grader files into a suite, so that an edit to them changes nothing until it is approved."""

import ast
import os
from pathlib import Path

from promptward.errors import InvalidField, InvalidInput, did_you_mean
from promptward.files.documents import shown
from promptward.files.reading import read_text

DEFAULT_FUNCTION = "get_assert"


class GraderCode:
    """`files` maps paths, relative to the suite, to source. It includes the modules beside a grader that it imports."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._names: dict[str, set[str]] = {}
        self._imported: dict[str, Path] = {}
        self.files: dict[str, str] = {}

    def hold(self, reference: str) -> str:
        """Takes `path.py` or `path.py:function`, and returns the full form."""
        file, found, function = reference.rpartition(".py:")
        path = self._folder / (f"{file}.py" if found else reference)
        function = function if found else DEFAULT_FUNCTION
        key = self._add(path, path.parent)
        if function not in self._names[key] and "*" not in self._names[key]:
            raise InvalidField(f"{shown(path)} has no function {function!r}.{did_you_mean(function, self._names[key])}")
        return f"{key}:{function}"

    def _add(self, path: Path, beside: Path) -> str:
        key = Path(os.path.relpath(path, self._folder)).as_posix()
        if key in self.files:
            return key
        try:
            self.files[key] = read_text(path)
            tree = ast.parse(self.files[key])
        except InvalidInput as error:
            raise InvalidField(str(error)) from error
        except (SyntaxError, RecursionError, MemoryError) as error:
            raise InvalidField(f"{shown(path)} is not valid Python: {error}") from error
        self._names[key] = names = set[str]()
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                names.add(node.name)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                names.add(node.id)
            elif isinstance(node, ast.Import | ast.ImportFrom):
                names.update(alias.asname or alias.name for alias in node.names)
                modules = [alias.name for alias in node.names] if isinstance(node, ast.Import) else [node.module or ""]
                for module in filter(None, modules):
                    self._add_import(module.partition(".")[0], beside)
        return key

    def _add_import(self, module: str, beside: Path) -> None:
        single = beside / f"{module}.py"
        paths = [single] if single.is_file() else sorted((beside / module).rglob("*.py"))
        if paths and not self._imported.setdefault(module, beside).samefile(beside):
            raise InvalidField(f"graders in two folders import different modules called {module!r}. Rename one.")
        for path in paths:
            self._add(path, beside)
