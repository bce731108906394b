"""Commands that measure a judge against people's labels."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from promptward.errors import InvalidInput, NotFound
from promptward.files.documents import shown
from promptward.terminal import command, count, one_line
from promptward_cli import output
from promptward_cli.arguments import Json, SuiteFile, open_registry
from promptward_cli.commands.evals import Concurrency, EnvFiles, MaxCalls, Timeout, run_options
lazy from promptward.files.yaml_parser import parse_yaml
lazy from promptward.results.examples import Example
lazy from promptward_evals.judge.calibrating import Measurement
lazy from promptward_evals.judge.label_files import read_labels, write_for_labelling
lazy from promptward_evals.judge.labelling import JudgedSuite
lazy from promptward_evals.reports.judge import calibration_text, example_text, labels_line

app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Label outputs, and calibrate a suite's judge against them."
)

_CHOICES = {"p": "pass", "f": "fail", "s": "skip", "b": "back", "q": "quit"}


@app.command()
def label(
    suite: SuiteFile,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, metavar="N", help="The most outputs to show.")] = 100,
    source: Annotated[
        Path | None, typer.Option("--import", metavar="FILE", help="Read labels from a CSV, xlsx or JSONL file.")
    ] = None,
    export: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the outputs to a CSV or JSONL file, to label there.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show stored outputs without the judge's grade, and record whether each passes."""
    if source and export:
        raise InvalidInput("Give --import or --export, not both.")
    own, following = JudgedSuite(suite, open_registry()), command("judge", "calibrate", suite)
    if source:
        labels, blank = read_labels(source, own)
        own.add_labels(labels)
        done = f"Imported {count(len(labels), 'label')}"
        if blank:
            done += f", and passed over {count(blank, 'row')} with none"
    elif not (examples := own.to_label(limit)):
        more = command("eval", own.suite.prompt, "VERSION", "--suite", shown(own.file))
        raise NotFound(
            f"No stored output is left to label. Add cases, --import your own, or run a weaker version: {more}"
        )
    elif export:
        write_for_labelling(export, examples, own)
        done = f"Wrote {count(len(examples), 'output')} to {export}. Fill in `label` with pass or fail"
        following = command("judge", "label", suite, "--import", export)
    else:
        done = f"Recorded {count(_ask_about(examples, own), 'label')}"
    kinds = [each.passed for each in own.labels()]
    totals = {"passes": kinds.count(True), "failures": kinds.count(False)}
    output.present(
        as_json, {"name": own.suite.prompt, **totals}, f"{done}.\n{labels_line(**totals)}\nNext: {following}"
    )


def _ask_about(examples: list[Example], own: JudgedSuite) -> int:
    """Each label is stored as it is given, so that stopping loses none."""
    index, labelled = 0, set[int]()
    while index < len(examples):
        example = examples[index]
        output.note(f"\n--- {index + 1} of {len(examples)}: {one_line(example.case or '')}")
        output.note(example_text(example, own.case_of(example)))
        if (choice := _choice()) == "quit":
            break
        if choice in ("pass", "fail") or (choice == "skip" and index in labelled):
            own.add_labels([(example, None if choice == "skip" else choice == "pass")])
            labelled = labelled - {index} if choice == "skip" else labelled | {index}
        index = max(0, index - 1) if choice == "back" else index + 1
    return len(labelled)


def _choice() -> str:
    while True:
        print("[p]ass, [f]ail, [s]kip, [b]ack or [q]uit? ", end="", file=sys.stderr, flush=True)
        word = (sys.stdin.readline() or "quit").strip().lower()
        if (choice := _CHOICES.get(word, word)) in _CHOICES.values():
            return choice


@app.command()
def calibrate(
    context: typer.Context,
    suite: SuiteFile,
    compare: Annotated[
        list[str] | None,
        typer.Option(metavar="SETUP", help="Measure this too: a model, `thinking`, or YAML like '{votes: 1}'."),
    ] = None,
    concurrency: Concurrency = None,
    timeout: Timeout = None,
    max_calls: MaxCalls = None,
    env_files: EnvFiles = None,
    as_json: Json = False,
) -> None:
    """Measure the judge on the labelled outputs, and write the result beside the suite. Exits 1 if it falls short."""
    from promptward_evals import calibrate

    options, others = run_options(context.params), list(map(_setup, compare or ()))
    report = calibrate(suite, others, registry=open_registry(), options=options)
    data = {**vars(report), "calibrated": report.calibrated, "measurements": list(map(_described, report.measurements))}
    output.present(as_json, data, lambda: calibration_text(report))
    raise typer.Exit(0 if report.calibrated else output.REFUSED)


def _setup(text: str) -> Any:
    if text == "thinking":
        return {"thinking": True}
    return parse_yaml(text, Path("--compare")).value if text.lstrip().startswith("{") else text


def _described(measurement: Measurement) -> dict[str, Any]:
    calibration = measurement.calibration
    agreements = {"passes": calibration.passes, "failures": calibration.failures}
    return {
        **{name: getattr(measurement, name) for name in ("judge", "cost", "latency_ms", "calls")},
        **{kind: vars(each) | {"lower_bound": each.lower_bound} for kind, each in agreements.items()},
        "kappa": calibration.kappa,
        "calibrated": not calibration.shortfalls,
        "shortfalls": calibration.shortfalls,
        "disagreements": [
            {"case": label.example.case, "output": label.example.output, "label": label.passed, "reason": reason}
            for label, _, reason in measurement.disagreements
        ],
    }
