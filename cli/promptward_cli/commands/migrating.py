"""Commands that bring prompts over from another registry."""

from collections.abc import Iterator
from typing import Annotated

import typer

from promptward.errors import InvalidInput
from promptward.terminal import a_few, count, one_line
from promptward_cli import output
from promptward_cli.arguments import Json, open_registry
lazy from promptward_evals.moving_in import ImportOptions, Langfuse, MLflow, PromptReport, import_prompts

app = typer.Typer()

Url = Annotated[str, typer.Argument(help="The server's URL, like https://host:port.", show_default=False)]
Provider = Annotated[
    str | None, typer.Option("--provider", metavar="NAME", help="The provider of models that name none, like openai.")
]
Renames = Annotated[
    list[str] | None, typer.Option("--rename", metavar="THEIRS=OURS", help="Import a prompt under another name.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Report what would happen, and store nothing.")]


@app.command("mlflow")
def import_mlflow(
    url: Url, provider: Provider = None, rename: Renames = None, dry_run: DryRun = False, as_json: Json = False
) -> None:
    """Bring over MLflow's prompts, with their versions and aliases. Again adds only what is new.

    Credentials come from MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN.
    """
    _import(MLflow(url), provider, rename or [], dry_run, as_json)


@app.command("langfuse")
def import_langfuse(
    url: Url, provider: Provider = None, rename: Renames = None, dry_run: DryRun = False, as_json: Json = False
) -> None:
    """Bring over a Langfuse project's prompts, with their versions and labels. Again adds only what is new.

    Credentials come from LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY.
    """
    _import(Langfuse(url), provider, rename or [], dry_run, as_json)


def _import(source: Langfuse | MLflow, provider: str | None, renames: list[str], dry_run: bool, as_json: bool) -> None:
    if any("=" not in each for each in renames):
        raise InvalidInput("Write --rename like 'Their name=our-name'.")
    registry, names = open_registry(), {theirs: ours for theirs, _, ours in (each.rpartition("=") for each in renames)}

    def show(report: PromptReport) -> None:
        if not as_json:
            output.write("".join(f"{one_line(line)}\n" for line in _lines(report)))

    reports = import_prompts(source, registry, ImportOptions(provider, names, dry_run), show)
    for unused in sorted(names.keys() - {each.source_name for each in reports}):
        output.note(f"--rename had no effect: {source} has no prompt called {unused!r}.")
    data = {"source": source.url, "registry": registry.location, "dry_run": dry_run, "prompts": reports}
    output.present(as_json, data, f"\n{_summary(reports, dry_run)}\nRegistry: {registry.location}")
    if any(each.left_behind for each in reports):
        raise typer.Exit(output.REFUSED)


def _lines(report: PromptReport) -> Iterator[str]:
    new = sum(each.new for each in report.versions)
    changes = [count(new, "new version")] * bool(new)
    changes += [f"{each.label} -> v{each.version}" for each in report.labels if each.moved]
    renamed = f" as {report.name}" * (report.name != report.source_name)
    yield f"{report.source_name}{renamed}: {', '.join(changes) or 'nothing new'}"
    for version in report.versions:
        if version.renumbered:
            yield f"  Their v{version.source_version} is v{version.version} here: {version.renumbered}."
    for label in report.labels:
        if label.skipped:
            yield f"  Skipped the label {label.label}. {label.skipped}"
    for heading, notes in (("Left behind their", report.left_behind), ("Their", report.notes)):
        for note in notes:
            yield f"  {heading} {a_few([f'v{number}' for number in note.source_versions])}: {note.text}"


def _summary(reports: list[PromptReport], dry_run: bool) -> str:
    new = sum(version.new for each in reports for version in each.versions)
    labels = [label for each in reports for label in each.labels]
    behind = sum(len(note.source_versions) for each in reports for note in each.left_behind)
    parts = [count(new, "new version"), f"{count(sum(each.moved for each in labels), 'label')} set"]
    parts += [f"{count(skipped, 'label')} skipped"] if (skipped := sum(bool(each.skipped) for each in labels)) else []
    parts += [f"{count(behind, 'version')} left behind"] * bool(behind)
    return f"{count(len(reports), 'prompt')}: {', '.join(parts)}." + " This was a dry run." * dry_run
