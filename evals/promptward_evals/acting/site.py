from dataclasses import dataclass
from pathlib import Path

from promptward.content.prompt import Prompt
from promptward.content.target import Application


@dataclass(frozen=True, eq=False)
class Site:
    """Where one side's application is. It gets its `companions`, other prompts, in place of the registry's.

    It must not import any of the `foreign` files, which belong to the other side. `imports` are more folders to
    import from. `suspected` files are not under `watch:`, but enter the fingerprint. If the other side has
    `replaced` its code or its dependencies, it may fail to start.
    """

    root: Path
    target: Application | None
    watch: tuple[str, ...]
    imports: tuple[Path, ...] = ()
    suspected: tuple[str, ...] = ()
    companions: tuple[Prompt, ...] = ()
    foreign: frozenset[Path] = frozenset()
    replaced: bool = False
