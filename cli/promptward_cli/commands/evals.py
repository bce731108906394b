"""Commands that call models."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from promptward.content.names import PRODUCTION, version_number
from promptward_cli import output
from promptward_cli.arguments import (
    AllRows,
    Json,
    Label,
    Name,
    OptionalName,
    Reason,
    References,
    Version,
    name_and_versions,
    open_registry,
)
from promptward_cli.commands import promptfoo

if TYPE_CHECKING:
    from promptward.results.reports import EvalReport, GateReport
    from promptward_evals import RunOptions

Concurrency = Annotated[
    int | None,
    typer.Option("--concurrency", "--max-concurrency", "-j", help="The most calls at once. Default: 8, or a config's."),
]
Timeout = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="The time allowed for one call. Default: 120, or a config's.")
]
MaxCalls = Annotated[int | None, typer.Option(help="Stop after this many calls, retries included, and exit 3.")]
Stream = Annotated[bool, typer.Option("--stream", help="Stream replies, and measure the time to first token.")]
EnvFiles = Annotated[
    list[str] | None,
    typer.Option("--env-file", "--env-path", metavar="FILE", help="Read environment variables from it."),
]


def run_options(given: Mapping[str, Any]) -> "RunOptions":
    """From the options that the commands which call models share. It loads their environment too."""
    from promptward_cli.progress import terminal_progress
    from promptward_evals import RunOptions
    from promptward_evals.environment import load_env_files

    load_env_files([Path(name) for each in given["env_files"] or () for name in each.split(",")], override=True)
    names = ("concurrency", "timeout", "max_calls", "stream")
    return RunOptions(
        **{name: given[name] for name in names if given.get(name) is not None}, progress=terminal_progress()
    )


def describe(report: "GateReport | EvalReport", all_rows: bool = False) -> tuple[dict[str, Any], str]:
    """A report for `--json`, and for people."""
    from promptward.results.reports import EvalReport
    from promptward_evals.reports.gate import gate_text, next_steps, verdict_sentence
    from promptward_evals.reports.matrix import matrix_text

    if isinstance(report, EvalReport):
        return vars(report), matrix_text(report, all_rows=all_rows)
    summary = {
        "name": report.run.name,
        "version": report.run.subjects[-1].version,
        "label": report.run.terms.label,
        "outcome": report.verdict.outcome,
        "promoted": report.promoted,
        "summary": verdict_sentence(report),
        "next": [command for _, command in next_steps(report)],
    }
    return summary | vars(report), gate_text(report)


def evaluate(
    context: typer.Context,
    name: OptionalName = None,
    versions: References = None,
    suite: Annotated[Path | None, typer.Option(help="A suite file to use instead of the approved suite.")] = None,
    cases: Annotated[list[str] | None, typer.Option("--case", metavar="ID", help="Run only this case.")] = None,
    tags: Annotated[
        list[str] | None, typer.Option("--tag", metavar="TAG", help="Run only cases with this tag.")
    ] = None,
    repeat: Annotated[int | None, typer.Option(help="Runs of each case. Default: the suite's or config's.")] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Start again instead of resuming an unfinished eval.")] = False,
    concurrency: Concurrency = None,
    timeout: Timeout = None,
    max_calls: MaxCalls = None,
    stream: Stream = False,
    env_files: EnvFiles = None,
    all_rows: AllRows = False,
    as_json: Json = False,
    config: promptfoo.ConfigPath = None,
    outputs: promptfoo.Outputs = None,
    prompts: promptfoo.Prompts = None,
    providers: promptfoo.Providers = None,
    tests: promptfoo.Tests = None,
    variables: promptfoo.Variables = None,
    grader: promptfoo.Grader = None,
    description: promptfoo.Description = None,
    delay: promptfoo.Delay = None,
    cache: promptfoo.Cache = None,
    resume: promptfoo.Resume = False,
    no_write: promptfoo.NoWrite = False,
    table: promptfoo.Table = None,
    first: promptfoo.First = None,
    pattern: promptfoo.Pattern = None,
    metadata: promptfoo.Metadata = None,
    range_: promptfoo.Range = None,
    sample: promptfoo.Sample = None,
    seed: promptfoo.Seed = None,
    only_prompts: promptfoo.OnlyPrompts = None,
    only_providers: promptfoo.OnlyProviders = None,
    failing: promptfoo.Failing = None,
    failed: promptfoo.Failed = None,
    errors: promptfoo.Errors = None,
    ignored: promptfoo.Ignored = False,
    ignored_width: promptfoo.IgnoredWidth = None,
) -> None:
    """Run the suite on versions or working files, side by side. Without a name, run a promptfoo config.

    It moves no label.
    """
    if name is None:
        return promptfoo.evaluate_config(context.params, run_options(context.params))
    promptfoo.refuse_config_options(context)
    from promptward_evals import evaluate

    options, registry = run_options(context.params), open_registry()
    name, versions = name_and_versions(registry, name, *versions or ())
    selection: dict[str, Any] = {"suite": suite, "cases": cases or (), "tags": tags or (), "repeats": repeat}
    report = evaluate(name, versions, **selection, fresh=fresh, registry=registry, options=options)
    output.present(as_json, *describe(report, all_rows))
    raise typer.Exit(output.WITHHELD if report.missing else 0)


def promote(
    context: typer.Context,
    name: Name,
    version: Version,
    label: Label = PRODUCTION,
    accept: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WHAT", help="Settle an objection: case:ID, loss:POINTS, variables, baseline, judge or code."
        ),
    ] = None,
    reason: Reason = "",
    concurrency: Concurrency = None,
    timeout: Timeout = None,
    max_calls: MaxCalls = None,
    stream: Stream = False,
    env_files: EnvFiles = None,
    as_json: Json = False,
) -> None:
    """Run the gate against the live version, and move the label only if this one passes."""
    from promptward_evals import promote

    options, registry, number = run_options(context.params), open_registry(), version_number(version)
    report = promote(name, number, label=label, accept=accept or (), reason=reason, registry=registry, options=options)
    if report is None:
        data = {"name": name, "version": number, "label": label, "outcome": "unchanged", "promoted": False}
        return output.present(as_json, data, f"Nothing to do: {name} {label} is at v{number}.")
    data, text = describe(report)
    output.present(
        as_json, data | {"registry": registry.location}, text + f"\nRegistry: {registry.location}" * report.promoted
    )
    raise typer.Exit({"passed": 0, "refused": output.REFUSED, "withheld": output.WITHHELD}[report.verdict.outcome])
