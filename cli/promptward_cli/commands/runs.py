"""Commands that read stored results."""

from typing import Annotated, Any

import typer

from promptward.errors import NoRegistry, NotFound
from promptward.terminal import local_time, table
from promptward_cli import output
from promptward_cli.arguments import AllRows, Json, OptionalName, open_registry
from promptward_cli.commands.evals import describe
lazy from promptward_evals.reports.samples import provenance_text, samples_text


def runs(
    name: OptionalName = None,
    limit: Annotated[int, typer.Option(min=1, max=10_000, metavar="N", help="How many to list.")] = 20,
    as_json: Json = False,
) -> None:
    """List evals, checks and promotions, newest first."""
    try:
        found = open_registry().list_runs(name, limit)
    except NoRegistry as error:
        output.note(str(error))
        found = []
    rows = (
        [
            run.id,
            local_time(run.at),
            run.kind,
            run.name,
            (" -> " if run.is_a_gate else ", ").join(subject.title for subject in run.subjects),
            run.outcome or "unfinished",
            run.actor,
        ]
        for run in found
    )
    output.present(as_json, found, lambda: table(["run", "when", "kind", "prompt", "versions", "outcome", "who"], rows))


def show(
    run: Annotated[str, typer.Argument(help="A run's number, or a prompt's name for its latest run.")],
    case: Annotated[str | None, typer.Option(metavar="ID", help="Show this case's outputs and grades.")] = None,
    samples: Annotated[bool, typer.Option("--samples", help="Show every case's outputs and grades.")] = False,
    all_rows: AllRows = False,
    as_json: Json = False,
) -> None:
    """Show a run's report and what produced it. With --json it holds the cases and every sample too."""
    registry = open_registry()
    found = [registry.read_run(int(run[:20]))] if run.isdecimal() else registry.list_runs(run, 1)
    if not found:
        raise NotFound(f"{run} has no runs. `prompts runs` lists them.")
    [record] = found
    report = registry.read_report(record.id)
    data: dict[str, Any] = {"run": record}
    text = "This run has not finished. The command that started it carries on from its samples."
    if report:
        data, text = describe(report, all_rows)
    if as_json or samples or case is not None:
        stored, suite = registry.read_samples(record.id, case), registry.read_run_suite(record.id)
        data = data | {"cases": suite.cases if case is None else [suite.by_id[case]], "samples": stored}
        text = "" if as_json else samples_text(record, suite, stored)
    output.present(as_json, data, f"{provenance_text(record)}\n\n{text}")
