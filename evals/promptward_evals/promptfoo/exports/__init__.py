"""Writes a run's results in the formats of promptfoo's `-o`."""

from importlib import import_module
from pathlib import Path

from promptward.errors import InvalidInput, Unavailable
from promptward.files.writing import check_writable
from promptward.registry import Registry
from promptward.results.reports import EvalReport
from promptward_evals.promptfoo.config import Config
from promptward_evals.promptfoo.plan import Plan

# By the ending of a file's name: the module and the function that give its text.
FORMATS = {
    ".json": ("data", "json_text"),
    ".jsonl": ("data", "jsonl_text"),
    ".yaml": ("data", "yaml_text"),
    ".yml": ("data", "yaml_text"),
    ".csv": ("grids", "csv_text"),
    ".html": ("grids", "html_text"),
    ".txt": ("grids", "plain_text"),
    "junit.xml": ("junit", "junit_text"),
}


def _format_of(name: str) -> tuple[str, str]:
    for ending, found in FORMATS.items():
        if name.lower().endswith(ending):
            return found
    raise InvalidInput(f"The output {name} should end in one of {', '.join(FORMATS)}.")


def check_outputs(config: Config) -> None:
    """Before the first call, so that no run is paid for in vain."""
    inputs = {path.resolve() for path in config.inputs}
    for name in config.settings.outputs:
        _format_of(name)
        if Path(name).resolve() in inputs:
            raise InvalidInput(f"The output {name} would overwrite a file that the config reads.")
        check_writable(Path(name))


def write_outputs(config: Config, plan: Plan, report: EvalReport, registry: Registry) -> None:
    if not config.settings.outputs:
        return
    from promptward_evals.promptfoo.exports.rows import results_of

    results = results_of(config, plan, report, registry)
    for name in config.settings.outputs:
        module, function = _format_of(name)
        text = getattr(import_module(f"{__name__}.{module}"), function)(results)
        try:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text, encoding="utf-8", errors="backslashreplace", newline="")
        except OSError as error:
            raise Unavailable(
                f"Run {report.run.id} is stored, but {name} cannot be written: {error.strerror}."
            ) from error
