"""Commands for single observed calls."""

import json
from typing import Annotated

import typer

from promptward.terminal import count, dollars, local_time, milliseconds, one_line, shortened, table
from promptward_cli import output
from promptward_cli.arguments import Json, Name, VersionOption, moment, open_registry
lazy from promptward.store.monitoring.reading import Observed

app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Read and delete the calls that applications report."
)

Id = Annotated[str, typer.Argument(metavar="ID", help="The observation's id.")]


def outcome(observed: Observed) -> str:
    scores = (f"{name.partition(':')[0]} {score:.3g}" for name, score in observed.scores.items())
    return ", ".join([*scores, *filter(None, [observed.error])])


def inputs_line(observed: Observed, width: int) -> str:
    """The short ones first, as a long context would leave no room for the question."""
    parts = (f"{name}: {value}" for name, value in (observed.inputs or {}).items())
    return shortened(one_line("; ".join(sorted(parts, key=len))[: width + 1]), width)


@app.command("list")
def list_(
    name: Name,
    version: VersionOption = None,
    poor: Annotated[bool, typer.Option("--poor", help="Only those with an error, or a score under 1.")] = False,
    trace: Annotated[str | None, typer.Option(metavar="ID", help="Only those of this trace.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=10_000, metavar="N", help="How many.")] = 20,
    as_json: Json = False,
) -> None:
    """List the latest calls."""
    found = open_registry().list_observations(name, version=version, poor=poor, trace_id=trace, most=limit)
    rows = (
        [
            each.id,
            local_time(each.at),
            f"v{each.version}",
            "" if each.latency_ms is None else milliseconds(each.latency_ms),
            outcome(each),
            ", ".join(each.tags),
            inputs_line(each, 50),
        ]
        for each in found
    )
    header = ["id", "when", "version", "latency", "outcome", "tags", "inputs"]
    output.present(as_json, found, lambda: table(header, rows) if found else "No such observation.")


@app.command()
def show(observation: Id, as_json: Json = False) -> None:
    """Show one call, with its inputs and output if they are kept."""
    found = open_registry().read_observation(observation)
    tokens = f"{found.input_tokens} in, {found.output_tokens} out" if found.input_tokens is not None else None
    facts = {
        "when": local_time(found.at),
        "label": found.label,
        "model": found.model,
        "latency": None if found.latency_ms is None else milliseconds(found.latency_ms),
        "first token": None if found.first_token_ms is None else milliseconds(found.first_token_ms),
        "tokens": tokens,
        "cost": None if found.cost is None else dollars(found.cost),
        "finish reason": found.finish_reason,
        "outcome": outcome(found),
        "tags": ", ".join(found.tags),
        "trace": found.trace_id,
        **{f"check {name}": reason for name, reason in (found.findings or {}).items()},
        **{f"input {name}": value for name, value in (found.inputs or {}).items()},
        "context": found.context,
        "tool calls": found.tool_calls,
        "output": found.output,
        "kept until": found.kept_until and local_time(found.kept_until),
    }
    texts = {
        key: fact if isinstance(fact, str) else json.dumps(fact, ensure_ascii=False)
        for key, fact in facts.items()
        if fact not in (None, "")
    }
    lines = [f"{one_line(key)}: {text}".replace("\n", "\n    ") for key, text in texts.items()]
    output.present(as_json, found, "\n".join([f"{found.id}: {found.prompt} v{found.version}", *lines]))


@app.command()
def forget(observation: Id, as_json: Json = False) -> None:
    """Delete one call's inputs and output now. Its measures stay."""
    registry = open_registry()
    registry.read_observation(observation)
    had = registry.forget_content(observation)
    output.present(as_json, {"id": observation, "forgotten": had}, "Deleted." if had else "It had no inputs or output.")


@app.command()
def prune(
    name: Name,
    before: Annotated[str, typer.Option(metavar="TIME", help="Local unless zoned.", show_default=False)],
    as_json: Json = False,
) -> None:
    """Delete the calls before a time, for good. The daily figures and the alerts stay."""
    registry, end = open_registry(), moment(before)
    total = sum(iter(lambda: registry.prune_observations(name, end), 0))
    output.present(as_json, {"name": name, "deleted": total}, f"Deleted {count(total, 'observation')} of {name}.")
