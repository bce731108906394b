"""Commands that evaluate a change against its base branch."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from promptward.errors import InvalidInput, PromptwardError
from promptward_cli import output
from promptward_cli.arguments import Json
from promptward_cli.commands.evals import Concurrency, EnvFiles, MaxCalls, Timeout, run_options
lazy from promptward.files.writing import check_writable, write_text
lazy from promptward_evals import update_baselines
lazy from promptward_evals.checks.results import EXIT_CODES, CheckReport, gravest
lazy from promptward_evals.checks.trees import in_the_project
lazy from promptward_evals.reports.check import check_text, closing_lines, headline
lazy from promptward_evals.reports.history import baselines_text, nightly_headline, nightly_text
lazy from promptward_evals.reports.junit import check_junit

baseline = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Store a version's results for `check`.")

_BLOCK_THE_STOP = 2

Names = Annotated[list[str] | None, typer.Argument(metavar="[NAME...]", help="Prompts, or suite files. Default: all.")]
Base = Annotated[
    str | None, typer.Option(metavar="REF", help="Default: the pull request's target, else the default branch.")
]
HistoryFile = Annotated[
    Path | None, typer.Option("--history", metavar="FILE", help="The nightly history. Default: the registry's.")
]
Markdown = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write Markdown. It is added to GITHUB_STEP_SUMMARY in any case.")
]


def check(
    context: typer.Context,
    names: Names = None,
    base: Base = None,
    cases: Annotated[list[str] | None, typer.Option("--case", metavar="ID", help="Compare only this case.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Run suites that the change does not affect too.")] = False,
    history: HistoryFile = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML.")] = None,
    markdown: Markdown = None,
    hand_off: Annotated[
        str | None, typer.Option(metavar="REASON", help="If it fails, write the hand-off for a person now.")
    ] = None,
    hook: Annotated[bool, typer.Option("--hook", help="Act as a coding agent's stop hook.")] = False,
    concurrency: Concurrency = None,
    timeout: Timeout = None,
    max_calls: MaxCalls = None,
    env_files: EnvFiles = None,
    as_json: Json = False,
) -> None:
    """Compare the working tree with the base branch, by the base's rules. Exits 1 if it is worse.

    Only the suites that the change can affect are run.
    """
    from promptward_evals import check

    if hook and (junit or markdown or as_json):
        raise InvalidInput("--hook has its own output, so it takes no --junit, --markdown or --json.")
    (junit, markdown), history = _outputs(junit, markdown), history and history.absolute()

    def checked() -> CheckReport:
        asked: dict[str, Any] = {"base": base, "cases": cases or (), "history": history, "hand_off": hand_off}
        options = run_options(context.params)
        with in_the_project(names or ()) as chosen:
            return check(chosen, **asked, everything=everything, options=options)

    if hook:
        raise typer.Exit(_as_a_stop_hook(checked))
    report = checked()
    output.present(as_json, _check_json(report), lambda: check_text(report))
    if junit:
        write_text(junit, check_junit(report))
    _write_markdown(markdown, lambda reports: reports.check_markdown(report))
    raise typer.Exit(report.exit_code)


def _outputs(*files: Path | None) -> list[Path | None]:
    for file in filter(None, files):
        check_writable(file)
    return [file and file.absolute() for file in files]


def _check_json(report: CheckReport) -> dict[str, Any]:
    summary = {"outcome": report.outcome, "summary": headline(report), "advice": closing_lines(report)}
    return summary | vars(report)


def _as_a_stop_hook(checked: Callable[[], CheckReport]) -> int:
    """A regression holds the agent until the hand-off. Bad input holds it once, as it may not be the agent's."""
    held_before = _was_held_before()
    try:
        report = checked()
    except PromptwardError as error:
        holds, text = isinstance(error, InvalidInput) and not held_before, f"The prompts were not checked: {error}"
        brief = text
    else:
        if report.outcome in ("passed", "unaffected"):
            return 0
        holds = not report.hand_off if report.outcome == "refused" else report.outcome == "invalid" and not held_before
        text, brief = check_text(report), " ".join([headline(report), *closing_lines(report)])
        if held_before:
            text += "\nIf only a person can settle this, run: prompts check --hand-off 'why'"
    if holds:
        output.note(text)
        return _BLOCK_THE_STOP
    output.present(True, {"systemMessage": brief}, "")
    return 0


def _was_held_before() -> bool:
    try:
        return not sys.stdin.isatty() and json.load(sys.stdin)["stop_hook_active"] is True
    except OSError, ValueError, KeyError, TypeError:
        return False


def _write_markdown(file: Path | None, render: Callable[[Any], str]) -> None:
    if not ((summary := os.environ.get("GITHUB_STEP_SUMMARY")) or file):
        return
    from promptward_evals.reports import markdown

    text = render(markdown)
    if file and not (summary and file == Path(summary).absolute()):
        write_text(file, text)
    if summary:
        try:
            with Path(summary).open("a", encoding="utf-8", errors="backslashreplace") as opened:
                opened.write(f"\n{text}")
        except OSError as error:
            output.note(f"GITHUB_STEP_SUMMARY cannot be written: {error.strerror}.")


def nightly(
    context: typer.Context,
    names: Names = None,
    base: Base = None,
    history: HistoryFile = None,
    markdown: Markdown = None,
    concurrency: Concurrency = None,
    timeout: Timeout = None,
    max_calls: MaxCalls = None,
    env_files: EnvFiles = None,
    as_json: Json = False,
) -> None:
    """Run the base branch's versions and record each case's results. Exits 1 if one got worse unchanged."""
    from promptward_evals import nightly

    options, (markdown, history) = run_options(context.params), _outputs(markdown, history)
    with in_the_project(names or ()) as chosen:
        report = nightly(chosen, base=base, history=history, options=options)
    text = nightly_text(report)
    output.present(as_json, {"outcome": report.outcome, "summary": nightly_headline(report)} | vars(report), text)
    _write_markdown(markdown, lambda reports: f"## Nightly evals\n\n{reports.block(text, most=500_000)}\n")
    raise typer.Exit(report.exit_code)


@baseline.command()
def update(
    context: typer.Context,
    names: Names = None,
    concurrency: Concurrency = None,
    timeout: Timeout = None,
    max_calls: MaxCalls = None,
    env_files: EnvFiles = None,
    as_json: Json = False,
) -> None:
    """Run each case 12 times on the working prompt, and write the counts beside its suite."""
    options = run_options(context.params)
    with in_the_project(names or ()) as chosen:
        updates = update_baselines(chosen, options=options)
    output.present(as_json, updates, lambda: baselines_text(updates))
    raise typer.Exit(EXIT_CODES[gravest(each.outcome for each in updates)])
