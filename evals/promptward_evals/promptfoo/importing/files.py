"""Names and writes the files of an import. Either all are written or none, and none replaces another."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from promptward.content.lint import lint
from promptward.content.names import check_name
from promptward.errors import InvalidInput
from promptward.files.documents import shown
from promptward.files.yaml_writer import as_yaml
from promptward.gate.rules import GateSettings
from promptward.project import find_root
from promptward_evals.promptfoo.config import Config, find_config
from promptward_evals.promptfoo.importing.judge import judge_heading
from promptward_evals.promptfoo.importing.prompt_file import prompt_file
from promptward_evals.promptfoo.importing.suite_file import SuiteFile
from promptward_evals.promptfoo.plan import Column, Plan, make_plan
from promptward_evals.promptfoo.settings import ConfigSettings
from promptward_evals.running.blocking import blocking

_FOLDERS = ("prompts", "evals")
_SLUG_CHARACTERS = 40
_SCRIPT_NOTES = {
    r"\bopen\(|read_text\(|readFile|sys\.path": (
        "A script reads files, and a suite's scripts see only the modules beside them. "
        "Pass data as a file:// var, and install or move any other module."
    ),
    r"provider\W{1,4}(id|label|config)": (
        "A script reads `context.provider`. In a suite that is the version's model and parameters, with no label."
    ),
}


@dataclass(frozen=True)
class Imported:
    """Each name has a file in prompts/ and one in evals/."""

    names: list[str]
    files: list[str]
    notes: list[str]


async def import_config_async(
    path: str | Path | None = None,
    settings: ConfigSettings | None = None,
    *,
    name: str | None = None,
    threshold: float | None = None,
) -> Imported:
    """Each pair of a prompt and a provider becomes a prompt with its own suite, in the project's root."""
    config = Config(Path(path) if path else find_config(), settings or ConfigSettings())
    try:
        try:
            plan = await make_plan(config)
        finally:
            await config.runtime.aclose()
        return _import(config, plan, name and check_name(name), threshold)
    except InvalidInput as error:
        raise InvalidInput(config.secrets.remover().removed_from(str(error))) from None


import_config = blocking(import_config_async)


def _import(config: Config, plan: Plan, name: str | None, threshold: float | None) -> Imported:
    root, notes = find_root(), []
    if threshold is None:
        threshold = config.threshold / 100
        notes.append(f"The gate's threshold is {100 * threshold:g}%, as in promptfoo. --threshold sets another.")
    gate: dict[str, float] = {"threshold": GateSettings(threshold=threshold).threshold or 0}
    if (config.settings.repeat or 0) > GateSettings().repeats:
        gate["repeats"] = config.settings.repeat or 0
    columns = [column for column in plan.columns if any(column.side in cells for cells in plan.cells.values())]
    names, texts = _names(config, columns, name, root), dict[Path, str]()
    with _made(root / "evals"):
        for column, own in zip(columns, names, strict=True):
            cells = [(each, cell) for each in plan.cases if (cell := plan.cells[each.case.id].get(column.side))]
            file, suite_path = prompt_file(config, column, own, cells), root / "evals" / f"{own}.yaml"
            texts[root / "prompts" / f"{own}.yaml"] = as_yaml({"name": own} | file.document)
            judge = judge_heading(config, plan.judges, [each.case for each, _ in cells], notes)
            suite_file = SuiteFile(config, suite_path, file, cells)
            texts[suite_path] = suite_file.text(plan, {"prompt": own, "gate": gate, **judge})
            if errors := [each for each in lint(suite_file.suite, [file.prompt]) if each.level == "error"]:
                notes.append(
                    f"{shown(suite_path)} needs an edit before approval; `prompts lint` says more. {errors[0]}"
                )
            for tool, document in file.tools.items():
                if texts.setdefault(root / "tools" / f"{tool}.yaml", text := as_yaml(document)) != text:
                    raise InvalidInput(f"Two tools are called {tool!r}. Import one provider, with --filter-providers.")
            notes += file.notes
        _write(config, texts)
    notes += _script_notes([*config.files.code.files.values(), *(str(each.case.assertions) for each in plan.cases)])
    notes = config.secrets.remover().removed_from([*config.warnings.lines(), *dict.fromkeys(notes)])
    return Imported(names, list(map(shown, texts)), notes)


def _script_notes(sources: list[str]) -> list[str]:
    return [note for pattern, note in _SCRIPT_NOTES.items() if any(re.search(pattern, each) for each in sources)]


@contextmanager
def _made(folder: Path) -> Iterator[None]:
    """A suite's paths lead through its folder, so that must exist while they are checked."""
    is_new = not folder.exists()
    try:
        folder.mkdir(exist_ok=True)
        yield
    except OSError as error:
        raise InvalidInput(f"{error.filename} cannot be written: {error.strerror}.") from error
    finally:
        with suppress(OSError):
            if is_new:
                folder.rmdir()


def _write(config: Config, texts: dict[Path, str]) -> None:
    for path, text in texts.items():
        if config.secrets.remover().removed_from(text) != text:
            raise InvalidInput(f"{shown(path)} would hold a secret from the environment or the config. Remove its use.")
        if path.exists() and path.read_bytes() != text.encode():
            raise InvalidInput(f"{shown(path)} exists, and differs. Move it, or choose another --name.")
    for path, text in texts.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", newline="")


def _slug(text: str) -> str:
    return re.sub(r"[^\w.]+", "-", text.lower())[:_SLUG_CHARACTERS].strip("-.")


def _names(config: Config, columns: list[Column], given: str | None, root: Path) -> list[str]:
    several_prompts, several_providers = (len({id(each[part]) for each in columns}) > 1 for part in (1, 2))
    fallback = _slug(config.settings.description or "") or _slug(config.folder.resolve().name) or "prompt"
    inputs, names = {path.resolve() for path in config.inputs}, []
    for _, prompt, provider in columns:
        labelled = prompt.raw not in prompt.label and not prompt.label.startswith(f"{prompt.file}:")
        own = _slug(prompt.label if labelled else Path(prompt.file or "").stem)
        parts = [given, own * several_prompts] if given else [own or fallback]
        parts.append(_slug(provider.label or provider.id.rpartition(":")[2]) * several_providers)
        name = "-".join(filter(None, parts))
        # The config's own files are often just where ours would go.
        is_taken = any((root / folder / f"{name}.yaml").resolve() in inputs for folder in _FOLDERS)
        names.append(f"{name}-imported" if is_taken and not given else name)
    totals, seen = Counter(names), Counter[str]()
    for index, name in enumerate(names):
        seen[name] += 1
        names[index] = check_name(f"{name}-{seen[name]}" if totals[name] > 1 else name)
    return names
