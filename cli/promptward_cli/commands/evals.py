"""Commands that call models."""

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
    Reason,
    References,
    Version,
    name_and_versions,
    open_registry,
)

if TYPE_CHECKING:
    from promptward.results.reports import EvalReport, GateReport
    from promptward_evals import RunOptions

Concurrency = Annotated[int, typer.Option("--concurrency", "-j", help="Calls in flight at once.")]
Timeout = Annotated[float, typer.Option(metavar="SECONDS", help="The time allowed for one call.")]
MaxCalls = Annotated[int | None, typer.Option(help="Stop after this many calls, retries included, and exit 3.")]


def _options(concurrency: int, timeout: float, max_calls: int | None) -> "RunOptions":
    from promptward_cli.progress import terminal_progress
    from promptward_evals import RunOptions

    return RunOptions(concurrency, timeout, max_calls, terminal_progress())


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
    name: Name,
    versions: References = None,
    suite: Annotated[Path | None, typer.Option(help="A suite file to use instead of the approved suite.")] = None,
    cases: Annotated[list[str] | None, typer.Option("--case", metavar="ID", help="Run only this case.")] = None,
    tags: Annotated[
        list[str] | None, typer.Option("--tag", metavar="TAG", help="Run only cases with this tag.")
    ] = None,
    repeat: Annotated[int | None, typer.Option(help="Runs of each case. Default: the suite's repeats.")] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Start again instead of resuming an unfinished eval.")] = False,
    concurrency: Concurrency = 8,
    timeout: Timeout = 120,
    max_calls: MaxCalls = None,
    all_rows: AllRows = False,
    as_json: Json = False,
) -> None:
    """Run the suite on versions or working files, side by side. It moves no label."""
    from promptward_evals import evaluate

    registry = open_registry()
    name, versions = name_and_versions(registry, name, *versions or ())
    options = _options(concurrency, timeout, max_calls)
    selection: dict[str, Any] = {"suite": suite, "cases": cases or (), "tags": tags or (), "repeats": repeat}
    report = evaluate(name, versions, **selection, fresh=fresh, registry=registry, options=options)
    output.present(as_json, *describe(report, all_rows))
    raise typer.Exit(output.WITHHELD if report.missing else 0)


def promote(
    name: Name,
    version: Version,
    label: Label = PRODUCTION,
    accept: Annotated[
        list[str] | None,
        typer.Option(metavar="WHAT", help="Settle an objection: case:ID, loss:POINTS, variables or baseline."),
    ] = None,
    reason: Reason = "",
    concurrency: Concurrency = 8,
    timeout: Timeout = 120,
    max_calls: MaxCalls = None,
    as_json: Json = False,
) -> None:
    """Run the gate against the live version, and move the label only if this one passes."""
    from promptward_evals import promote

    registry, number, options = open_registry(), version_number(version), _options(concurrency, timeout, max_calls)
    report = promote(name, number, label=label, accept=accept or (), reason=reason, registry=registry, options=options)
    if report is None:
        data = {"name": name, "version": number, "label": label, "outcome": "unchanged", "promoted": False}
        return output.present(as_json, data, f"Nothing to do: {name} {label} is at v{number}.")
    data, text = describe(report)
    output.present(
        as_json, data | {"registry": registry.location}, text + f"\nRegistry: {registry.location}" * report.promoted
    )
    raise typer.Exit({"passed": 0, "refused": output.REFUSED, "withheld": output.WITHHELD}[report.verdict.outcome])
