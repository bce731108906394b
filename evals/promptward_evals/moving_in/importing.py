"""Imports a source's prompts one at a time, and says what became of each."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field, replace

from promptward.content.names import check_name, check_note, normal_model
from promptward.errors import InvalidInput
from promptward.registry import Registry
from promptward.store.imports import ImportedLabel, ImportedVersion, SourceVersion
from promptward_evals.moving_in.settings import check_drafts, read_settings
from promptward_evals.moving_in.source import Original, Source
from promptward_evals.running.blocking import blocking


@dataclass(frozen=True)
class ImportOptions:
    """`provider` serves the models that name none. `renames` maps the source's names to ours."""

    provider: str | None = None
    renames: Mapping[str, str] = field(default_factory=dict)
    dry_run: bool = False


@dataclass(frozen=True)
class Note:
    source_versions: list[int]
    text: str


@dataclass(frozen=True)
class PromptReport:
    """`left_behind` has the versions that were not imported, and `notes` what differs in those that were."""

    source_name: str
    name: str
    versions: list[ImportedVersion] = field(default_factory=list)
    labels: list[ImportedLabel] = field(default_factory=list)
    left_behind: list[Note] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)


async def import_prompts_async(
    source: Source,
    registry: Registry,
    options: ImportOptions | None = None,
    on_prompt: Callable[[PromptReport], None] = lambda _: None,
) -> list[PromptReport]:
    """Each prompt is one transaction, so after a failure the same call carries on."""
    options = options or ImportOptions()
    if options.provider:
        normal_model(f"{options.provider}:any")
    renames = {theirs: check_name(ours) for theirs, ours in options.renames.items()}
    reports: list[PromptReport] = []
    taken: dict[str, str] = {}
    async with aclosing(source):
        async for source_name, originals in source.prompts():
            try:
                name = check_name(renames.get(source_name, source_name))
                if taken.setdefault(name, source_name) != source_name:
                    raise InvalidInput(f"{taken[name]!r} is imported under the name {name}.")
            except InvalidInput as error:
                why = Note([each.number for each in originals], f"{error} Give it another with --rename.")
                report = PromptReport(source_name, source_name, left_behind=[why])
            else:
                report = await asyncio.to_thread(_import_one, registry, str(source), name, originals, options)
            reports.append(replace(report, source_name=source_name))
            on_prompt(reports[-1])
    if not reports:
        raise InvalidInput(f"{source} has no prompts. Check the URL, and {source.credentials}.")
    return reports


import_prompts = blocking(import_prompts_async)


def _import_one(
    registry: Registry, source: str, name: str, originals: list[Original], options: ImportOptions
) -> PromptReport:
    versions: list[SourceVersion] = []
    problems: dict[str, list[int]] = {}
    notes: dict[str, list[int]] = {}
    for original in originals:
        try:
            versions.append(_converted(name, original, options.provider))
        except InvalidInput as error:
            problem = str(error).removeprefix(f"prompt {name!r}: ").rstrip(".")
            problems.setdefault(f"{problem}.", []).append(original.number)
        else:
            for note in dict.fromkeys(original.notes):
                notes.setdefault(note, []).append(original.number)
    labels = {label: original.number for original in originals for label in original.labels}
    imported = registry.import_prompt(name, source, versions, labels, dry_run=options.dry_run)
    left_behind, noted = ([Note(numbers, text) for text, numbers in each.items()] for each in (problems, notes))
    return PromptReport(name, name, imported.versions, imported.labels, left_behind, noted)


def _converted(name: str, original: Original, provider: str | None) -> SourceVersion:
    """Checked here, so that one version that cannot be stored does not hold back the others."""
    if original.problem:
        raise InvalidInput(original.problem)
    settings, tools = read_settings(original.settings, provider, original.notes)
    message, author = check_note(original.message, "commit message"), check_note(original.author, "author")
    version = SourceVersion(original.number, settings | original.content, tools, message, author, original.at)
    check_drafts(version.drafts(name))
    return version
