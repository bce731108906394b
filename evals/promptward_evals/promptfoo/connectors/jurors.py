"""Opens the providers that a config names as judges."""

import json
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial

from promptward.content.judge import Judge, embeds
from promptward.content.suite import Case
from promptward.errors import InvalidInput
from promptward.files.documents import Located
from promptward_evals.graders.assertions import FOR_A_RUBRIC_PROMPT
from promptward_evals.judge.jurors import Juror, Jury, embedding_juror, juror_name
from promptward_evals.judge.questions import Question
from promptward_evals.judge.setups import embedding_model
from promptward_evals.promptfoo import nunjucks
from promptward_evals.promptfoo.config import Config
from promptward_evals.promptfoo.connectors.jobs import Jobs, setup_of
from promptward_evals.promptfoo.models import embedding_connection
from promptward_evals.promptfoo.plan import Cell, Column, Plan
from promptward_evals.promptfoo.prompts import ConfigPrompt
from promptward_evals.promptfoo.provider_entries import ProviderEntry
from promptward_evals.running.job import Job


async def open_config_jury(config: Config, plan: Plan, stack: AsyncExitStack, *, cache: bool) -> Jury | None:
    jurors: dict[str, Juror] = {}
    jobs = Jobs(config, stack, stream=False, cache=cache)
    for each in plan.cases:
        for assertion in each.case.judged:
            with each.place.locating():
                for message in assertion.get("rubricPrompt", ()):
                    unset = nunjucks.parse(message["content"]).printed - each.case.vars.keys() - FOR_A_RUBRIC_PROMPT
                    for name in sorted(unset - {"env"}):
                        config.warnings.add(
                            each.place, f"the variable {name} is not set, so it is empty in the rubricPrompt."
                        )
            if (name := juror_name(assertion)) not in jurors:
                entry = plan.judges.entries[assertion["provider"]]
                opening = (
                    _embedder(config, entry, stack) if embeds(assertion) else _chat(config, entry, jobs, each.case)
                )
                jurors[name] = await opening
                _warn_of_own_judge(config, plan, entry, jurors[name])
    return Jury(jurors) if jurors else None


async def _embedder(config: Config, entry: ProviderEntry, stack: AsyncExitStack) -> Juror:
    try:
        model = embedding_model(entry.id)
        warn = partial(config.warnings.add, entry.place / "config")
        return await embedding_juror(
            model, embedding_connection(model, entry.config, config.env | entry.env, warn), stack
        )
    except InvalidInput as error:
        raise entry.place.error(f"`similar` cannot use {entry.id}: {error}") from error


async def _chat(config: Config, entry: ProviderEntry, jobs: Jobs, first: Case) -> Juror:
    if entry.transform:
        raise (entry.place / "transform").error("is not supported for a judge.")
    column = Column("judge", ConfigPrompt(entry.place, "", "judge"), entry)

    async def job(question: Question, case: Case) -> Job:
        made = await jobs.of(Cell(column, json.dumps(question.messages, ensure_ascii=False), entry, {}, None), case)
        return made._replace(target=replace(made.target, title=f"the judge {made.request.prompt.model}"))

    try:
        await jobs.of(Cell(column, "?", entry, {}, None), first)
    except Located as error:
        raise Located(f"{error} It is the judge of the model-graded assertions; --grader names another.") from error
    prompt, endpoint = await jobs.subject(column)
    described = {"model": prompt.model, "endpoint": endpoint, "params": prompt.params}
    return Juror(described, job, render=config.templates.render)


def _warn_of_own_judge(config: Config, plan: Plan, entry: ProviderEntry, juror: Juror) -> None:
    if entry.kind != "model" or "params" not in juror.described or not (own := setup_of(config, entry, entry.config)):
        return
    for provider in {column.provider for column in plan.columns if column.provider.kind == "model"}:
        if (setup := setup_of(config, provider, provider.config)) and Judge(own.model).is_model(setup.model):
            config.warnings.add(entry.place, f"{own.model} judges its own outputs, which it will tend to favour.")
