"""Where a target's code is. A stored suite has no folder, so its paths start at the project's root."""

from itertools import pairwise
from pathlib import Path

from promptward.content.target import Application


def module_file(module: str, root: Path) -> Path | None:
    parts = module.split(".")
    bases = [folder.joinpath(*parts) for folder in (root, root / "src")]
    paths = (
        path
        for base in bases
        for path in (base.with_name(f"{base.name}.py"), base / "__main__.py", base / "__init__.py")
    )
    return next(filter(Path.is_file, paths), None)


def entry_of(target: Application, root: Path) -> tuple[str, str]:
    """What to import, and the function's name. A file in a package goes by its module, so relative imports work."""
    place, _, function = (target.python or "").rpartition(":")
    if not place.endswith(".py"):
        return place, function
    path = root / place
    parts = path.with_suffix("").relative_to(_above_packages(path)).parts
    return ".".join(parts) if len(parts) > 1 else str(path), function


def _above_packages(path: Path) -> Path:
    return next(folder for folder in path.parents if not (folder / "__init__.py").is_file())


def names_a_path(word: str, folder: Path) -> bool:
    """A bare word such as `test` is an argument, whatever files there are."""
    try:
        return ("/" in word or "." in word) and not Path(word).is_absolute() and (folder / word).is_file()
    except (OSError, ValueError):
        return False


def code_files(target: Application, root: Path) -> list[Path]:
    words = target.command or []
    modules = [word for before, word in pairwise(words) if before == "-m"]
    files = [root / word for word in words if names_a_path(word, root)]
    if target.python:
        place = target.python.rpartition(":")[0]
        files, modules = ([root / place], []) if place.endswith(".py") else ([], [place])
    return [*files, *filter(None, (module_file(module, root) for module in modules))]


def import_roots(target: Application, root: Path) -> list[Path]:
    own = (_above_packages(path) for path in code_files(target, root) if path.suffix == ".py")
    return list(dict.fromkeys([*own, root, *filter(Path.is_dir, [root / "src"])]))
