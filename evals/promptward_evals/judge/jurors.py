"""The models that judge, set up to be called."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import AsyncExitStack
from dataclasses import asdict, dataclass, replace
from typing import Any

from promptward.content.digest import digest_of
from promptward.content.judge import Judge, embeds
from promptward.content.names import split_model
from promptward.content.prompt import Prompt, Request
from promptward.content.suite import Case, Price
from promptward.content.templates import as_data, render
from promptward.errors import InvalidInput
from promptward_evals.judge.questions import Question, Render, with_instructions
from promptward_evals.providers.built_in import open_provider
from promptward_evals.providers.provider import Connection, Provider
from promptward_evals.running.job import Job, Target
lazy from promptward_evals.providers.embeddings import open_embedder

_THINKING_TOKENS = {"low": 1_024, "medium": 4_096, "high": 16_384}
# Later ones choose their own budget from the effort.
_THINKS_ON_A_BUDGET = re.compile(r"claude-(3|[a-z]+-4(-[015])?(-\d{8}|-latest)?$)")
_LOCAL_TOKENS = 1_024


def _render(source: str, values: Mapping[str, Any]) -> str:
    return render(source, as_data(values))


@dataclass(frozen=True)
class Juror:
    """`described` is stored with each run. A job's digest, if it has one, lets its verdicts be kept."""

    described: dict[str, Any]
    job: Callable[[Question, Case], Awaitable[Job]]
    votes: int = Judge.votes
    render: Render = _render
    price: Price | None = None


@dataclass(frozen=True)
class Jury:
    """`jurors` are by what `juror_name` gives."""

    jurors: Mapping[str, Juror]

    def juror_for(self, assertion: Mapping[str, Any]) -> Juror:
        return self.jurors[juror_name(assertion)]

    @property
    def described(self) -> list[dict[str, Any]]:
        return [self.jurors[name].described for name in sorted(self.jurors)]


def juror_name(assertion: Mapping[str, Any]) -> str:
    """Only in a promptfoo config does an assertion name its own."""
    return f"{'embedding' if embeds(assertion) else 'model'} {assertion.get('provider', '')}".strip()


def bare_prompt(model: str | None, params: dict[str, Any] | None = None) -> Prompt:
    return Prompt("the judge", None, "", model, params or {}, (), None, "", None, (), (), (), {})


async def open_jury(judge: Judge, cases: Iterable[Case], prices: Mapping[str, Price], stack: AsyncExitStack) -> Jury:
    """Opens only the models that these cases need."""
    jurors = {}
    for name in {juror_name(assertion) for case in cases for assertion in case.judged}:
        if not (model := judge.embedding if name == "embedding" else judge.model):
            raise InvalidInput(f"The suite's assertions need `{name}` under `judge:`.")
        try:
            opening = embedding_juror(model, Connection(), stack) if name == "embedding" else _chat(judge, model, stack)
            jurors[name] = replace(await opening, price=prices.get(model))
        except InvalidInput as error:
            raise InvalidInput(f"The judge cannot be used: {error}") from error
    return Jury(jurors)


async def _opened(opener: Callable[..., Provider], model: str, connection: Connection, stack: AsyncExitStack) -> Target:
    provider = await asyncio.to_thread(opener, model, connection)
    stack.push_async_callback(provider.aclose)
    return Target(provider, title=f"the judge {model}")


async def embedding_juror(model: str, connection: Connection, stack: AsyncExitStack) -> Juror:
    target, prompt = await _opened(open_embedder, model, connection, stack), bare_prompt(model)
    described = {"model": model, "endpoint": target.provider.endpoint}

    async def job(question: Question, _: Case) -> Job:
        return Job(target, Request(prompt, question.messages, None), digest_of([described, question.messages]))

    return Juror(described, job, votes=1)


async def _chat(judge: Judge, model: str, stack: AsyncExitStack) -> Juror:
    target, prompt = await _opened(open_provider, model, Connection(), stack), bare_prompt(model, _params(judge, model))
    target.provider.check(replace(prompt, response_format=_format({"type": "object"}) if judge.structured else None))
    described = asdict(judge) | {"endpoint": target.provider.endpoint, "params": prompt.params}
    del described["embedding"]
    identity = digest_of([model, target.provider.endpoint, prompt.params, judge.structured])

    async def job(question: Question, _: Case) -> Job:
        assert question.form
        messages = with_instructions(question.messages, judge.instructions) if judge.instructions else question.messages
        asked = replace(prompt, response_format=_format(question.form.schema)) if judge.structured else prompt
        return Job(target, Request(asked, messages, None), digest_of([identity, messages]))

    return Juror(described, job, judge.votes)


def _format(schema: dict[str, Any]) -> dict[str, Any]:
    return {"type": "json_schema", "json_schema": {"name": "verdict", "strict": True, "schema": schema}}


def _params(judge: Judge, model: str) -> dict[str, Any]:
    """Each API switches thinking on in its own way. The judge's own parameters go over that."""
    api, name = split_model(model)
    params: dict[str, Any] = {"max_tokens": _LOCAL_TOKENS} if api == "local" else {}
    extra: dict[str, Any] = {}
    if effort := judge.thinking:
        if api == "anthropic" and _THINKS_ON_A_BUDGET.match(name):
            extra = {"thinking": {"type": "enabled", "budget_tokens": _THINKING_TOKENS[effort]}}
        elif api == "google" and name.startswith("gemini-2"):
            extra = {"generationConfig": {"thinkingConfig": {"thinkingBudget": _THINKING_TOKENS[effort]}}}
        elif api == "anthropic":
            params = {"reasoning_effort": effort, "max_tokens": 4_096 + _THINKING_TOKENS[effort]}
            extra = {"thinking": {"type": "adaptive"}}
        else:
            params["reasoning_effort"] = effort
    extra |= judge.params.get("extra_body", {})
    return params | judge.params | ({"extra_body": extra} if extra else {})
