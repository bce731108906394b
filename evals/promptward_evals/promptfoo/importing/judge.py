"""The providers that judge a column's cases, as a suite's one `judge:`."""

from collections.abc import Sequence
from typing import Any

from promptward.content.judge import embeds
from promptward.content.suite import Case
from promptward_evals.judge.setups import embedding_model
from promptward_evals.promptfoo.config import Config
from promptward_evals.promptfoo.connectors.jobs import setup_of
from promptward_evals.promptfoo.judges import ConfigJudges
from promptward_evals.promptfoo.provider_entries import ProviderEntry


def judge_heading(config: Config, judges: ConfigJudges, cases: Sequence[Case], notes: list[str]) -> dict[str, Any]:
    judge: dict[str, Any] = {}
    if chat := _only(judges, cases, embedding=False):
        if chat.kind != "model" or not (setup := setup_of(config, chat, chat.config)):
            raise chat.place.error("cannot be imported: a suite's judge is a built-in model. Name one with --grader.")
        judge = {"model": setup.model} | ({"params": setup.params} if setup.params else {})
        if chat.config.keys() & {"apiBaseUrl", "apiHost", "apiKey", "apiKeyEnvar", "headers"}:
            notes.append(f"The endpoint and key of the judge, {setup.model}, now come from its environment variables.")
        notes.append(
            f"The judge is {setup.model}. Until it is calibrated its grades are advice, and a promotion on which "
            "they would change the outcome needs --accept judge or --accept code."
        )
    if embedder := _only(judges, cases, embedding=True):
        with embedder.place.locating():
            judge["embedding"] = embedding_model(embedder.id)
    return {"judge": judge["model"] if judge.keys() == {"model"} else judge} if judge else {}


def _only(judges: ConfigJudges, cases: Sequence[Case], *, embedding: bool) -> ProviderEntry | None:
    names = list({each["provider"]: None for case in cases for each in case.judged if embeds(each) == embedding})
    if len(names) > 1:
        raise judges.entries[names[1]].place.error(
            f"cannot be imported: a suite has one judge, and the tests use {' and '.join(names[:2])}. Keep one."
        )
    return judges.entries[names[0]] if names else None
