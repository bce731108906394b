"""The part of `eval` that runs a promptfoo config, and the import of one."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any
lazy from tempfile import TemporaryDirectory

import typer

from promptward.errors import InvalidInput
from promptward.terminal import command
from promptward_cli import output
from promptward_cli.arguments import Json, open_registry
lazy from promptward.gate.verdict import percent
lazy from promptward.registry import Registry
lazy from promptward_evals import RunOptions
lazy from promptward_evals.environment import load_env_files
lazy from promptward_evals.promptfoo import ConfigResult, ConfigSettings, Filters, import_config
lazy from promptward_evals.reports.matrix import ending_text, matrix_text

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Bring prompts and tests over from another tool.")

_FOR_A_CONFIG = "For a config:"


def _option(*names: str, about: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=f"{_FOR_A_CONFIG} {about}", metavar=metavar, show_default=False)


Texts = list[str] | None
ConfigPath = Annotated[
    list[Path] | None, typer.Option("--config", "-c", help="A promptfoo config. Default: promptfooconfig.yaml.")
]
Outputs = Annotated[
    Texts,
    _option("--output", "-o", about="write .json, .jsonl, .yaml, .csv, .html, .txt or junit.xml.", metavar="FILE"),
]
Prompts = Annotated[Texts, _option("--prompts", "-p", about="run this prompt instead of its own.")]
Providers = Annotated[Texts, _option("--providers", "-r", about="run this provider instead of its own.")]
Tests = Annotated[str | None, _option("--tests", "-t", about="run the tests in this file instead.", metavar="FILE")]
Variables = Annotated[Texts, _option("--var", about="a default for every test.", metavar="NAME=VALUE")]
Grader = Annotated[str | None, _option("--grader", about="the judge of model-graded assertions that name none.")]
Description = Annotated[str | None, _option("--description", about="a note that is stored with the run.")]
Delay = Annotated[float | None, _option("--delay", about="call one at a time, and rest after each.", metavar="MS")]
Cache = Annotated[
    bool | None, _option("--cache/--no-cache", about="whether to replay stored replies, and keep new ones.")
]
Resume = Annotated[bool, _option("--resume", "--retry-errors", about="finish its last run, if that is unfinished.")]
NoWrite = Annotated[bool, _option("--no-write", about="store nothing, and use no cache.")]
Table = Annotated[bool | None, _option("--table/--no-table", about="whether to print the matrix.")]
First = Annotated[int | None, _option("--filter-first-n", "-n", about="only the first N tests.", metavar="N")]
Pattern = Annotated[
    str | None, _option("--filter-pattern", about="only tests whose description matches.", metavar="REGEX")
]
Metadata = Annotated[Texts, _option("--filter-metadata", about="only tests with this metadata.", metavar="KEY=VALUE")]
Range = Annotated[str | None, _option("--filter-range", about="only these tests, from 0.", metavar="START:END")]
Sample = Annotated[int | None, _option("--filter-sample", about="only N tests, at random.", metavar="N")]
Seed = Annotated[int | None, _option("--filter-sample-seed", about="makes that sample repeatable.", metavar="N")]
OnlyPrompts = Annotated[str | None, _option("--filter-prompts", about="only prompts that match.", metavar="REGEX")]
OnlyProviders = Annotated[
    str | None, _option("--filter-providers", "--filter-targets", about="only providers that match.", metavar="REGEX")
]
Failing = Annotated[
    str | None,
    _option("--filter-failing", about="only cases that did not pass in this run or JSON file.", metavar="RUN"),
]
Failed = Annotated[str | None, _option("--filter-failing-only", about="likewise, those that failed.", metavar="RUN")]
Errors = Annotated[
    str | None, _option("--filter-errors-only", about="likewise, those that were missing.", metavar="RUN")
]
# CI scripts pass these. Nothing is ever shared, and a log gets no progress bar anyway.
Ignored = Annotated[bool, typer.Option("--no-share", "--no-progress-bar", "--verbose", hidden=True)]
IgnoredWidth = Annotated[int | None, typer.Option("--table-cell-max-length", hidden=True)]

_TAKE_SEVERAL = ("-c", "--config", "-o", "--output", "-p", "--prompts", "-r", "--providers")


def with_flags_repeated(arguments: Sequence[str]) -> list[str]:
    """promptfoo takes `-o a.json b.html`, where the parser here needs `-o` before each."""
    words, flag = list(arguments[:1]), None
    for before, word in pairwise(arguments):
        if arguments[0] != "eval" or word.startswith("-"):
            flag = word if word in _TAKE_SEVERAL else None
        elif flag and before != flag:
            words.append(flag)
        words.append(word)
    return words


def refuse_config_options(context: typer.Context) -> None:
    for option in context.command.params:
        is_ours = (getattr(option, "help", None) or "").startswith(_FOR_A_CONFIG) or option.name == "config"
        if is_ours and context.params[option.name or ""] not in (option.default, (), []):
            raise InvalidInput(f"{option.opts[0]} is for a promptfoo config, so it cannot go with a prompt's name.")


def _pairs(given: Sequence[str]) -> dict[str, str]:
    for each in given:
        if "=" not in each[1:]:
            raise InvalidInput(f"--var takes NAME=VALUE, not {each!r}.")
    return dict(each.split("=", 1) for each in given)


def _settings(given: Mapping[str, Any]) -> ConfigSettings:
    # In promptfoo, `--tag key=value` describes the run.
    notes = [each for each in given["tags"] or () if "=" in each]
    filters = Filters(
        **{name: given[name] for name in ("first", "pattern", "sample", "seed", "failing", "failed", "errors")},
        metadata=given["metadata"] or (),
        range=given["range_"],
        prompts=given["only_prompts"],
        providers=given["only_providers"],
        cases=given["cases"] or (),
        tags=[each for each in given["tags"] or () if each not in notes],
    )
    return ConfigSettings(
        prompts=given["prompts"] or (),
        providers=given["providers"] or (),
        outputs=given["outputs"] or (),
        **{name: given[name] for name in ("tests", "concurrency", "repeat", "delay", "timeout", "resume", "grader")},
        cache=False if given["no_write"] else given["cache"],
        variables=_pairs(given["variables"] or ()),
        description=" ".join(filter(None, [given["description"], *notes])) or None,
        filters=filters,
    )


def _load_default_env_file() -> None:
    load_env_files(filter(Path.is_file, [Path(".env")]), override=False)


def evaluate_config(given: Mapping[str, Any], options: RunOptions) -> None:
    """`given` holds the options of `eval`, by name."""
    from promptward_evals.promptfoo import evaluate_config

    if len(paths := given["config"] or [None]) > 1:
        raise InvalidInput("Several configs in one run are not supported. Run each on its own.")
    if given["suite"]:
        raise InvalidInput("--suite needs the name of a prompt to run it on.")
    _load_default_env_file()
    with TemporaryDirectory() as scratch:
        registry = Registry(f"sqlite:///{scratch}/unkept.db") if given["no_write"] else open_registry()
        with registry:
            result = evaluate_config(paths[0], _settings(given), registry=registry, options=options)
    counts = {name: getattr(result, name) for name in ("passed", "failed", "outputs")}
    output.present(given["as_json"], counts | vars(result.report), lambda: _text(result, given))
    raise typer.Exit(result.exit_code)


def _text(result: ConfigResult, given: Mapping[str, Any]) -> str:
    report, graded = result.report, result.passed + result.failed
    body = ending_text(report) if given["table"] is False else matrix_text(report, all_rows=given["all_rows"])
    lines = body.split("\n")[: -1 if given["no_write"] and not result.missing else None]
    lines += [f"Wrote {name}" for name in result.outputs]
    counts = f"{result.passed:,} passed, {result.failed:,} failed"
    if result.missing:
        return "\n".join([*lines, f"{counts}, {result.missing:,} missing. There is no verdict."])
    rate, needed = result.passed / graded, result.threshold / 100
    against = f"{'under' if result.is_under else 'meeting'} the threshold of {percent(needed, rate)}"
    return "\n".join([*lines, f"{counts}: {percent(rate, needed)}, {against}."])


@app.command("promptfoo")
def import_promptfoo(
    config: Annotated[Path | None, typer.Argument(help="Default: promptfooconfig.yaml.", show_default=False)] = None,
    name: Annotated[str | None, typer.Option(help="The prompt's name. Default: its label or its file's stem.")] = None,
    threshold: Annotated[
        float | None, typer.Option(metavar="SHARE", help="The gate's threshold, like 0.85. Default: promptfoo's.")
    ] = None,
    provider: Annotated[
        Texts, typer.Option("--provider", "-r", metavar="MODEL", help="A model to use instead of its providers.")
    ] = None,
    only_prompts: Annotated[
        str | None, typer.Option("--filter-prompts", metavar="REGEX", help="Only the prompts that match.")
    ] = None,
    only_providers: Annotated[
        str | None, typer.Option("--filter-providers", metavar="REGEX", help="Only the providers that match.")
    ] = None,
    grader: Annotated[str | None, typer.Option(metavar="MODEL", help="The judge. Default: the config's.")] = None,
    as_json: Json = False,
) -> None:
    """Write a config's prompts and tests as files that are ready to push, approve and promote."""
    _load_default_env_file()
    filters = Filters(prompts=only_prompts, providers=only_providers)
    settings = ConfigSettings(providers=provider or (), filters=filters, grader=grader)
    imported = import_config(config, settings, name=name, threshold=threshold)
    for note in imported.notes:
        output.note(note)
    prompt, suite = imported.files[:2]
    steps = command("push", prompt), command("suite", "approve", suite), command("promote", imported.names[0], "v1")
    following = "Next:" if len(imported.names) == 1 else "Next, for each prompt that you mean to release:"
    lines = [*(f"Wrote {file}" for file in imported.files), "", following, *(f"  {step}" for step in steps)]
    output.present(as_json, imported, "\n".join(lines))
