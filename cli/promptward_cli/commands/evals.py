"""Commands that call models."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from promptward.content.names import PRODUCTION, version_number
from promptward.errors import Refused
from promptward.terminal import local_time, table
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
lazy from promptward.content.canary import check_percent
lazy from promptward.results.reports import EvalReport, GateReport
lazy from promptward_cli.progress import terminal_progress
lazy from promptward_evals import RunOptions
lazy from promptward_evals.environment import load_env_files
lazy from promptward_evals.reports.gate import gate_text, next_steps, verdict_sentence
lazy from promptward_evals.reports.matrix import matrix_text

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


def load_environment(files: list[str] | None) -> None:
    load_env_files([Path(name) for each in files or () for name in each.split(",")], override=True)


def run_options(given: Mapping[str, Any]) -> RunOptions:
    """From the options that the commands which call models share. It loads their environment too."""
    load_environment(given["env_files"])
    names = ("concurrency", "timeout", "max_calls", "stream")
    return RunOptions(
        **{name: given[name] for name in names if given.get(name) is not None}, progress=terminal_progress()
    )


def describe(report: GateReport | EvalReport, all_rows: bool = False) -> tuple[dict[str, Any], str]:
    """A report for `--json`, and for people."""
    if isinstance(report, EvalReport):
        return vars(report), matrix_text(report, all_rows=all_rows)
    summary = {
        "name": report.run.name,
        "version": report.run.subjects[-1].version,
        "label": report.run.terms.label,
        "outcome": report.verdict.outcome,
        "promoted": report.promoted,
        "canary": report.run.terms.canary if report.released else None,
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
    canary: Annotated[
        str | None, typer.Option(metavar="PERCENT", help="If it passes, give it only this share of the calls.")
    ] = None,
    detach: Annotated[bool, typer.Option("--detach", help="Leave it to a worker, and print its request.")] = False,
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
    percent, report = None if canary is None else check_percent(canary), None
    if not detach:
        report = promote(
            name,
            number,
            label=label,
            accept=accept or (),
            reason=reason,
            canary=percent,
            registry=registry,
            options=options,
        )
    elif request := registry.request_promotion(name, number, label, accept or (), reason, options.limits, percent):
        output.note(f"A worker will run it. For the verdict: prompts follow {request.id}")
        return output.present(
            as_json, {"request": request.id, "outcome": "requested", "promoted": False}, str(request.id)
        )
    if report is None:
        data = {"name": name, "version": number, "label": label, "outcome": "unchanged", "promoted": False}
        return output.present(as_json, data, f"Nothing to do: {name} {label} is at v{number}.")
    return _present_verdict(report, registry.location, as_json)


def _present_verdict(report: GateReport, location: str, as_json: bool) -> None:
    data, text = describe(report)
    output.present(as_json, data | {"registry": location}, text + f"\nRegistry: {location}" * report.released)
    raise typer.Exit({"passed": 0, "refused": output.REFUSED, "withheld": output.WITHHELD}[report.verdict.outcome])


def follow(
    request: Annotated[int | None, typer.Argument(help="Without one, list the open requests.")] = None,
    as_json: Json = False,
) -> None:
    """Follow a promotion that a worker runs, and exit as `promote` would."""
    registry = open_registry()
    if request is None:
        found = registry.list_requests()
        rows = (
            [
                each.id,
                local_time(each.at),
                f"{each.name} {'try-out' if each.tryout else f'v{each.version}'}",
                each.terms.label,
                each.actor,
            ]
            for each in found
        )
        return output.present(as_json, found, lambda: table(["request", "when", "version", "label", "who"], rows))
    from promptward_evals import follow

    return _present_verdict(
        follow(request, registry=registry, progress=terminal_progress()), registry.location, as_json
    )


def cancel(request: Annotated[int, typer.Argument(help="As `promote` printed it.")], as_json: Json = False) -> None:
    """Stop a promotion that a worker runs. Its samples are kept."""
    if not open_registry().cancel_request(request):
        raise Refused(f"Request {request} had ended already. To see how: prompts follow {request}")
    output.present(as_json, {"request": request, "cancelled": True}, f"Cancelled request {request}. No label moved.")
