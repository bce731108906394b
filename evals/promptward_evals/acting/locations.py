"""Where a target's code is. A stored suite has no folder, so its paths start at the project's root."""

from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from promptward.content.target import Application


def _module_file(module: str, folders: list[Path]) -> Path | None:
    parts = module.split(".")
    bases = [folder.joinpath(*parts) for folder in folders]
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
    above = above_packages(path)
    with suppress(OSError):
        # A folder needs no __init__.py to be a package.
        above = (
            root
            if above == path.parent != root and root in above.parents and b"\nfrom ." in b"\n" + path.read_bytes()
            else above
        )
    parts = path.with_suffix("").relative_to(above).parts
    return ".".join(parts) if len(parts) > 1 else str(path), function


def above_packages(path: Path) -> Path:
    return next(folder for folder in path.parents if not (folder / "__init__.py").is_file())


def names_a_path(word: str, folder: Path) -> bool:
    """A bare word such as `test` is an argument, whatever files there are."""
    try:
        return ("/" in word or "." in word) and not Path(word).is_absolute() and (folder / word).is_file()
    except OSError, ValueError:
        return False


def named_file(word: str, target: Application, root: Path) -> Path | None:
    folders = (root, root / (target.cwd or ""))
    return next((folder / word for folder in folders if names_a_path(word, folder)), None)


def _usual_roots(target: Application, root: Path) -> list[Path]:
    folders = dict.fromkeys([root / (target.cwd or ""), root])
    return [each for folder in folders for each in (folder, folder / "src") if each.is_dir()]


def code_files(target: Application, root: Path) -> list[Path]:
    words = target.command or []
    modules = [word for before, word in pairwise(words) if before == "-m"]
    files = list(filter(None, (named_file(word, target, root) for word in words)))
    if target.python:
        place = target.python.rpartition(":")[0]
        files, modules = ([root / place], []) if place.endswith(".py") else ([], [place])
    return [*files, *filter(None, (_module_file(module, _usual_roots(target, root)) for module in modules))]


def import_roots(target: Application, root: Path) -> list[Path]:
    own = (above_packages(path) for path in code_files(target, root) if path.suffix == ".py")
    return list(dict.fromkeys([*own, *_usual_roots(target, root)]))
