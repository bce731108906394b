"""What a config asks for: its columns, its cases, and the prompt in each cell. No provider is opened here."""

import asyncio
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from promptward import limits
from promptward.errors import InvalidField, InvalidInput, did_you_mean
from promptward.registry import Registry
from promptward_evals.graders.expectation import compact_json
from promptward_evals.promptfoo.cases import ConfigCase, ConfigCases
from promptward_evals.promptfoo.config import Config
from promptward_evals.promptfoo.filters import CaseFilter, chosen_tests, matching_pattern
from promptward_evals.promptfoo.judges import ConfigJudges
from promptward_evals.promptfoo.places import Place
from promptward_evals.promptfoo.prompts import ConfigPrompt, read_prompts, structure_of
from promptward_evals.promptfoo.provider_entries import ProviderEntry, read_providers
from promptward_evals.promptfoo.tests import ConfigTest, read_config_tests, read_defaults
from promptward_evals.scripts.runtime import FILE_SECONDS
from promptward_evals.scripts.script import ScriptBroke
lazy from promptward_evals.scripts.programs import run_program

_TABLES = (".csv", ".tsv", ".xlsx")


class Column(NamedTuple):
    side: str
    prompt: ConfigPrompt
    provider: ProviderEntry


class Cell(NamedTuple):
    """`config` goes over the provider's. With an `output`, no provider is called."""

    column: Column
    text: str
    provider: ProviderEntry
    config: dict[str, Any]
    output: Any


@dataclass
class Plan:
    """`cells` are by case id, then by side."""

    columns: list[Column]
    defaults: ConfigTest
    tests: list[ConfigTest]
    judges: ConfigJudges
    cases: list[ConfigCase] = field(default_factory=list)
    cells: dict[str, dict[str, Cell]] = field(default_factory=dict)


async def make_plan(config: Config, registry: Registry | None = None) -> Plan:
    """`registry` holds the earlier runs that a filter may name."""
    filters = config.settings.filters
    every_prompt, every_provider = read_prompts(config), read_providers(config)
    prompts = matching_pattern(every_prompt, filters.prompts, "--filter-prompts", _names)
    providers = matching_pattern(every_provider, filters.providers, "--filter-providers", _names)
    for provider in providers:
        _check_references(provider.place / "prompts", provider.prompts, every_prompt)
    pairs = [(prompt, each) for each in providers for prompt in prompts if _is_named(prompt, each.prompts)]
    columns = [Column(str(side), *pair) for side, pair in enumerate(pairs, 1)]
    defaults, tests = read_defaults(config), chosen_tests(await read_config_tests(config), filters)
    cases, chosen = ConfigCases(config, defaults, prompts), CaseFilter(filters, registry, config.secrets.remover())
    plan = Plan(columns, defaults, tests, cases.judges)
    characters = 0
    for number, test in enumerate(plan.tests):
        for each in await cases.of(test, number):
            _check_references(each.place / "prompts", each.own.get("prompts"), every_prompt)
            _check_references(each.place / "providers", each.own.get("providers"), every_provider)
            is_kept = chosen.keeps(each.case, plan.defaults.shared["vars"] | test.shared.get("vars", {}))
            wanted = [column for column in columns if is_kept and _runs(each, column)]
            if cells := {column.side: await _cell(config, column, each) for column in wanted}:
                plan.cases.append(each)
                plan.cells[each.case.id] = cells
                characters += sum(len(cell.text) for cell in cells.values())
        if characters > 4 * limits.SUITE_CHARACTERS:
            raise InvalidInput(f"The prompts add up to more than the limit of {limits.SUITE_CHARACTERS // 2**18:,} MB.")
    if chosen.unmatched:
        problem = (
            f"{len(chosen.unmatched)} of the earlier run's cases match no test, such as {min(chosen.unmatched)[:80]}"
        )
        config.warnings.add(config.place / "tests", problem)
    if not plan.cases:
        raise InvalidInput("No case matches the filters.")
    return plan


def _names(item: ConfigPrompt | ProviderEntry) -> tuple[str, str]:
    return item.label, item.id or ""


def _is_named(item: ConfigPrompt | ProviderEntry, references: Sequence[str] | None) -> bool:
    """A reference is a label or an id, the part of one before a colon, or a start followed by `*`."""
    return references is None or any(
        name == each or name.startswith(each[:-1] if each.endswith("*") else f"{each}:")
        for each in references
        for name in _names(item)
    )


def _check_references(place: Place, references: Sequence[str] | None, items: Sequence[Any]) -> None:
    for reference in references or ():
        if not any(_is_named(item, [reference]) for item in items):
            advice = did_you_mean(reference, filter(None, (name for item in items for name in _names(item))))
            raise place.error(f"nothing is called {reference!r}.{advice}")


def _runs(each: ConfigCase, column: Column) -> bool:
    named = _is_named(column.prompt, each.own.get("prompts")) and _is_named(column.provider, each.own.get("providers"))
    return named and any(column.prompt is prompt for prompt in each.prompts)


async def _cell(config: Config, column: Column, each: ConfigCase) -> Cell:
    prompt, own, values = column.prompt, each.own, each.case.vars
    provider, settings = own.get("provider", column.provider), prompt.config
    if prompt.is_computed:
        source, returned = await _computed(config, prompt, provider, values)
        settings = settings | returned
    else:
        source = own.get("prefix", "") + prompt.raw + own.get("suffix", "")
        _check_variables(config, prompt, each)
    if provider.id.startswith("anthropic:") and re.search(r"(?m)^\s*(system|user|assistant|thinking):", source):
        raise prompt.place.error("lines that start with a role are not supported. Put the messages in a .json file.")
    try:
        text = config.templates.render_all(structure_of(source), values)
    except InvalidField as error:
        raise prompt.place.error(
            InvalidField(f"for the case {each.case.id}, {error.problem}", (), error.line)
        ) from None
    text = text if isinstance(text, str) else json.dumps(text, indent=2, ensure_ascii=False)
    if "[object Object]" in text and "[object Object]" not in source + str(values):
        config.warnings.add(prompt.place, "a mapping is printed as [object Object]. Write `| dump` after its name.")
    output = own.get("providerOutput")
    return Cell(column, text, provider, settings | own.get("config", {}), None if output == "" else output)


def _check_variables(config: Config, prompt: ConfigPrompt, each: ConfigCase) -> None:
    values = each.case.vars
    if "_conversation" in prompt.variables:
        raise prompt.place.error("_conversation is not supported: each case runs alone.")
    if not (lacking := sorted(prompt.printed - values.keys() - {"env"})) or "providerOutput" in each.own:
        return
    # A table that supplies nothing has had its title or its first case taken for the header.
    if each.place.document.path.suffix.lower() in _TABLES and values and prompt.variables.isdisjoint(values):
        raise each.place.error(
            f"the prompt needs {', '.join(lacking)}, and the columns are {', '.join(values)}. "
            "Check the header row, and remove any title above it."
        )
    for name in lacking:
        config.warnings.add(each.place, f"the variable {name} is not set, so it is empty.{did_you_mean(name, values)}")


async def _computed(
    config: Config, prompt: ConfigPrompt, provider: ProviderEntry, values: dict[str, Any]
) -> tuple[str, dict[str, Any]]:
    """A template, and any settings that came with it."""
    context = {"vars": values, "provider": {"id": provider.id, "label": provider.label}, "config": prompt.config}
    if prompt.script is None:
        try:
            async with asyncio.timeout(FILE_SECONDS):
                command = [*(prompt.command or ()), compact_json(context)]
                return await run_program(command, config.folder, config.env), {}
        except (ScriptBroke, TimeoutError) as error:
            problem = config.runtime.redact(str(error)) or f"ran for more than {FILE_SECONDS:g} s"
            raise prompt.place.error(f"the program {problem}") from error
    result, settings = await config.run(prompt.place, prompt.script, context), {}
    if isinstance(result, dict) and "prompt" in result:
        result, settings = result["prompt"], prompt.place.mapping(result.get("config"))
    if not isinstance(result, str | list | dict):
        raise prompt.place.error(f"{prompt.script} should return text or messages")
    return result if isinstance(result, str) else compact_json(result), settings
