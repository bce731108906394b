"""Commands for the cases in a suite's file."""

from typing import Annotated

import typer

from promptward.terminal import command, count, one_line
from promptward_cli import output
from promptward_cli.arguments import Json, SuiteFile, open_registry

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Add cases to a suite's file.")


def lint(
    suites: Annotated[
        list[str] | None,
        typer.Argument(metavar="FILE|NAME...", help="Suite files, or their prompts. Default: all under evals/."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Check suites for faults that stop approval, and note what their cases leave out. Exits 2 on a fault."""
    from promptward_evals.linting import lint_suite, project_suites

    registry = open_registry()
    results = [lint_suite(each, registry=registry) for each in suites or project_suites()]
    lines = []
    for each in results:
        lines.append(f"{each.file}: {count(each.errors, 'error')}, {count(len(each.remarks) - each.errors, 'note')}")
        lines += (f"  {remark}" for remark in each.remarks)
    output.present(as_json, results, "\n".join(lines))
    raise typer.Exit(output.BAD_INPUT if any(each.errors for each in results) else 0)


@app.command()
def probe(
    suite: SuiteFile,
    variable: Annotated[str, typer.Option("--var", metavar="NAME", help="The variable that users' text goes in.")],
    context: Annotated[
        str | None,
        typer.Option("--context-var", metavar="NAME", help="The one for third parties' text. Default: `context`."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Write harmless starter attacks under `adversarial:` in the suite's file."""
    from promptward_evals.probes.writing import add_probes

    probed = add_probes(suite, variable, context=context, registry=open_registry())
    lines = [f"Added {count(len(probed.added), 'adversarial case')} to {probed.file}."]
    lines += [f"It already had {len(probed.kept)}."] * bool(probed.kept)
    if probed.added:
        lines += [
            *(f"  {one_line(each)}" for each in probed.added),
            f"Next: {command('suite', 'approve', probed.file)}",
        ]
    output.present(as_json, probed, "\n".join(lines))
