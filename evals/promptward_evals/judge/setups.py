"""Reads a judge's set-up, as a suite or a command line writes it."""

import re

from promptward.content.judge import Judge
from promptward.content.names import normal_model, split_model
from promptward.errors import InvalidField, under
from promptward_evals.suites.formats import JudgeFormat

_MOST_VOTES = 9
_USUAL_EMBEDDINGS = {"openai": "openai:text-embedding-3-large", "google": "google:gemini-embedding-001"}


def judge_in(written: JudgeFormat) -> Judge:
    if written.model is None and written.embedding is None:
        raise InvalidField("needs a `model`")
    if (votes := Judge.votes if written.votes is None else written.votes) not in range(1, _MOST_VOTES + 1, 2):
        raise InvalidField(f"should be an odd number up to {_MOST_VOTES}, so that there is a majority", ("votes",))
    with under("model"):
        model = None if written.model is None else normal_model(written.model.strip())
    with under("embedding"):
        embedding = None if written.embedding is None else embedding_model(written.embedding)
    params = written.params.given() if written.params else {}
    instructions = (written.instructions or "").strip()
    return Judge(model, params, written.thinking, instructions, votes, bool(written.structured), embedding)


def embedding_model(model: str) -> str:
    """With or without promptfoo's `embedding:` after the provider."""
    api, name = split_model(re.sub(r"^(\w+):embeddings?:", r"\1:", model.strip()))
    if api not in ("openai", "azure", "openrouter", "google", "ollama", "local"):
        raise InvalidField(f"{api} has no embedding models. Write one like openai:text-embedding-3-small.")
    return f"{api}:{name}"


def usual_embedding(judge_model: str | None) -> str | None:
    """Only from the judge's own maker, so that no output goes to a service which the suite does not name."""
    return _USUAL_EMBEDDINGS.get((judge_model or "").partition(":")[0])
