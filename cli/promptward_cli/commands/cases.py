"""Commands for the cases in a suite's file."""

from typing import Annotated

import typer

from promptward.content.names import optional_version
from promptward.terminal import a_few, command, count, one_line, shortened
from promptward_cli import output
from promptward_cli.arguments import Json, Name, OptionalVersion, SuiteFile, VersionOption, named_values, open_registry
from promptward_cli.commands.observations import inputs_line, outcome
lazy from promptward_evals import add_case, suggest_cases
lazy from promptward_evals.linting import lint_suite, project_suites
lazy from promptward_evals.probes.writing import add_probes
lazy from promptward_evals.production.proposing import pull_cases

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    help="Add cases to a suite's file: failures from production, or attacks.",
)


def lint(
    suites: Annotated[
        list[str] | None,
        typer.Argument(metavar="FILE|NAME...", help="Suite files, or their prompts. Default: all under evals/."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Check suites for faults that stop approval, and note what their cases leave out. Exits 2 on a fault."""
    registry = open_registry()
    results = [lint_suite(each, registry=registry) for each in suites or project_suites()]
    lines = []
    for each in results:
        lines.append(f"{each.file}: {count(each.errors, 'error')}, {count(len(each.remarks) - each.errors, 'note')}")
        lines += (f"  {remark}" for remark in each.remarks)
    output.present(as_json, results, "\n".join(lines))
    raise typer.Exit(output.BAD_INPUT if any(each.errors for each in results) else 0)


@app.command()
def add(
    suite: SuiteFile,
    observation: Annotated[str, typer.Option("--from", metavar="OBSERVATION", help="The id of an observed call.")],
    assertions: Annotated[
        list[str] | None,
        typer.Option("--assert", metavar="ASSERTION", help="Like 'contains: 30 days', or a mapping in braces."),
    ] = None,
    case_id: Annotated[str | None, typer.Option("--id", metavar="ID", help="The case's id.")] = None,
    pairs: Annotated[list[str] | None, typer.Option("--var", metavar="NAME=TEXT", help="Replace an input.")] = None,
    required: Annotated[bool, typer.Option("--required", help="Every promotion must pass it.")] = False,
    as_json: Json = False,
) -> None:
    """Append an observed call's inputs to the suite's file, as a case."""
    values, registry = named_values(pairs), open_registry()
    added = add_case(
        suite, observation, assertions or (), case_id=case_id, values=values, required=required, registry=registry
    )
    verdict = {True: " The observed output fails it.", False: " The observed output PASSES it, so check the assertion."}
    lines = [
        one_line(
            f"Added the case {added.case} to {added.file}.{'' if added.catches is None else verdict[added.catches]}"
        ),
        f"It guards releases once approved: {command('suite', 'approve', added.file)}",
    ]
    output.present(as_json, added, "\n".join(lines))


@app.command()
def pull(suite: SuiteFile, version: OptionalVersion = None, as_json: Json = False) -> None:
    """Append the cases that were proposed in the web pages to the suite's file. The default is the approved suite's."""
    pulled = pull_cases(suite, optional_version(version), registry=open_registry())
    added = f"Added {count(len(pulled.cases), 'case')} of suite v{pulled.suite} to {pulled.file}: {a_few(pulled.cases)}"
    nothing = f"{pulled.file} has every case that suite v{pulled.suite} took from an observation."
    output.present(as_json, pulled, one_line(added if pulled.cases else nothing))


@app.command()
def suggest(
    name: Name,
    days: Annotated[float, typer.Option(metavar="N", help="How far to look back.")] = 7,
    version: VersionOption = None,
    limit: Annotated[int, typer.Option(min=1, max=200, metavar="N", help="How many.")] = 10,
    as_json: Json = False,
) -> None:
    """List the worst recent calls, without near-duplicates of each other or of the suite's cases."""
    found, lines = suggest_cases(name, days=days, version=version, most=limit, registry=open_registry()), []
    for each in found:
        seen = each.observation
        lines += [f"{seen.id}  v{seen.version}  {outcome(seen)}" + f"  (and {each.alike:,} like it)" * bool(each.alike)]
        said = [
            inputs_line(seen, 200),
            *[f"output: {seen.output}"] * bool(seen.output),
            *(seen.findings or {}).values(),
        ]
        lines += [f"  {shortened(one_line(part[:201]), 200)}" for part in said]
    if found:
        words = "cases", "add", name, "--from", found[0].observation.id, "--assert", "contains: TEXT"
        lines += ["", f"To make one a case: {command(*words)}"]
    nothing = (
        f"No call of the last {days:g} days did badly on new inputs. Inputs are kept only with the client's `capture`."
    )
    output.present(as_json, found, "\n".join(lines) or nothing)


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
    probed = add_probes(suite, variable, context=context, registry=open_registry())
    lines = [f"Added {count(len(probed.added), 'adversarial case')} to {probed.file}."]
    lines += [f"It already had {len(probed.kept)}."] * bool(probed.kept)
    if probed.added:
        lines += [
            *(f"  {one_line(each)}" for each in probed.added),
            f"Next: {command('suite', 'approve', probed.file)}",
        ]
    output.present(as_json, probed, "\n".join(lines))
