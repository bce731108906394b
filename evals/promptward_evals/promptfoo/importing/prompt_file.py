"""One column of a config as a prompt file and its tool files."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from promptward.content.draft import Draft
from promptward.content.names import Kind, split_model
from promptward.content.prompt import Prompt
from promptward.content.resolution import Resolver
from promptward.content.templates import has_tags
from promptward.errors import InvalidInput, NotFound
from promptward.results.samples import Transcript
from promptward_evals.promptfoo.cases import ConfigCase
from promptward_evals.promptfoo.config import Config
from promptward_evals.promptfoo.connectors.jobs import setup_of
from promptward_evals.promptfoo.importing.messages import structure_for, text_keys
from promptward_evals.promptfoo.models import ModelSetup, promptfoo_output
from promptward_evals.promptfoo.plan import Cell, Column
from promptward_evals.promptfoo.prompts import messages_in

_PARSE_JSON = "try { return JSON.parse(output); } catch { return output; }"
_PARSE_CALLS = "context.providerResponse.toolCalls ? JSON.parse(output) : output"
_SHOW_THINKING = (
    "const thought = typeof output == 'string' && context.providerResponse.reasoning; "
    "thought ? `Thinking: ${thought}\\n\\n${output}` : output"
)


class PromptFile(NamedTuple):
    """`transforms` make a suite see each output as the config did."""

    document: dict[str, Any]
    tools: dict[str, dict[str, Any]]
    prompt: Prompt
    transforms: list[str]
    notes: list[str]


def prompt_file(config: Config, column: Column, name: str, cells: Sequence[tuple[ConfigCase, Cell]]) -> PromptFile:
    (first, cell), provider = cells[0], column.provider
    for each, other in cells:
        _check_alike(each, other, first, cell)
    settings = provider.config | cell.config
    setup = _setup(config, column, settings)
    tools = {tool.name: tool.definition() for tool in setup.tools} if setup else {}
    document: dict[str, Any] = {"model": setup.model if setup else "echo", "tools": list(tools)}
    document |= {"params": setup.params, "response_format": setup.response_format} if setup else {}
    source = first.own.get("prefix", "") + column.prompt.raw + first.own.get("suffix", "")
    try:
        is_chat = messages_in(cell.text) != [{"role": "user", "content": cell.text}]
        structure = config.templates.with_env(structure_for(source, is_chat=is_chat), column.prompt.place)
        document = {key: value for key, value in document.items() if value}
        document |= text_keys(structure, [each.case.vars for each, _ in cells])
        drafts = [Draft(Kind.PROMPT, name, document), *(Draft(Kind.TOOL, *each) for each in tools.items())]
        content = Resolver(drafts, _nothing).resolve(drafts[0])
    except InvalidInput as error:
        raise column.prompt.place.error(f"cannot be imported: {error}") from error
    prompt = Prompt.assemble(name, None, content.digest, content.body, content.details)
    transforms = [*(_parsing(setup, settings) if setup else ()), *filter(None, [provider.transform])]
    return PromptFile(document, tools, prompt, transforms, _notes(setup, prompt))


def _nothing(kind: Kind, name: str, version: int | None) -> Draft:
    raise NotFound(f"there is no {kind} {name!r}")


def _check_alike(each: ConfigCase, cell: Cell, first: ConfigCase, first_cell: Cell) -> None:
    for key in each.own.keys() & {"provider", "providerOutput"}:
        if each.own[key] != "":
            raise (each.place / key).error("cannot be imported: a suite runs every case on the version's own model.")
    affixes = ([case.own.get(key, "") for key in ("prefix", "suffix")] for case in (each, first))
    if cell.config != first_cell.config or next(affixes) != next(affixes):
        raise (each.place / "options").error(
            "cannot be imported: it changes the prompt or its settings for this test alone. Use a variable instead."
        )


def _setup(config: Config, column: Column, settings: dict[str, Any]) -> ModelSetup | None:
    provider = column.provider
    if column.prompt.is_computed:
        raise column.prompt.place.error("cannot be imported: a version is a template, and runs no code.")
    if provider.kind == "echo":
        return None
    if provider.kind != "model" or not (setup := setup_of(config, provider, settings)):
        raise provider.place.error(
            "cannot be imported: a version names a model, never code or a URL. "
            "Give the model behind it, as in --provider openai:gpt-4o-mini."
        )
    if has_tags(json.dumps(settings)):
        raise (provider.place / "config").error("cannot be imported: tools and settings cannot hold variables.")
    return setup


def _parsing(setup: ModelSetup, settings: dict[str, Any]) -> list[str]:
    _, parses_json = promptfoo_output(setup, settings, Transcript("{}"))
    parsing = [_PARSE_JSON] if parses_json else [_PARSE_CALLS] if setup.tools else []
    return parsing + [_SHOW_THINKING] * (settings.get("showThinking") is True)


def _notes(setup: ModelSetup | None, prompt: Prompt) -> list[str]:
    if setup is None:
        return ["`echo` answers a chat prompt with its messages' contents, not their JSON."] * bool(prompt.messages)
    notes, connection = [], setup.connection
    if connection.base_url or connection.key or connection.headers:
        notes.append(
            f"A version holds no endpoint, key or header. Those of {setup.model} come from its provider's "
            "environment variables, so set there any that the config gave."
        )
    if setup.tools and split_model(setup.model)[0] in ("anthropic", "google", "ollama", "openai:responses"):
        notes.append("In a suite, tool calls have OpenAI's shape on every model. Check the assertions on them.")
    return notes
