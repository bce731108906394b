"""Makes a job of each cell, opening each provider once."""

import asyncio
import json
from collections.abc import Mapping
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from promptward.content.digest import digest_of
from promptward.content.prompt import Prompt, Tool
from promptward.content.suite import Case
from promptward.content.templates import has_tags
from promptward.errors import InvalidField, InvalidInput
from promptward.files.documents import Located
from promptward_evals.graders.assertions import transform_script
from promptward_evals.promptfoo.config import Config
from promptward_evals.promptfoo.connectors.connector import ConfigRequest, Connector, Given
from promptward_evals.promptfoo.models import ModelSetup, model_setup, promptfoo_output
from promptward_evals.promptfoo.plan import Cell, Column
from promptward_evals.promptfoo.prompts import messages_in
from promptward_evals.promptfoo.provider_entries import ProviderEntry
from promptward_evals.providers.built_in import open_provider
from promptward_evals.providers.provider import Provider, Reply
from promptward_evals.running.job import RETRIES, Job, Target
lazy from promptward_evals.promptfoo.connectors.code import Program, ScriptProvider
lazy from promptward_evals.promptfoo.connectors.http import HttpService
lazy from promptward_evals.providers.plugins import open_plugin


class _Opened(NamedTuple):
    """`identity` covers all that decides a reply but the cell itself."""

    target: Target
    prompt: Prompt
    identity: str


def setup_of(config: Config, entry: ProviderEntry, settings: Mapping[str, Any]) -> ModelSetup | None:
    """None for a provider that is not one of the built-in models."""
    place = entry.place / "config"
    with place.locating():
        return model_setup(entry.id, settings, config.env | entry.env, partial(config.warnings.add, place))


class Jobs:
    """`digests` has one for each job that was made, which covers all that decides its reply."""

    def __init__(self, config: Config, stack: AsyncExitStack, *, stream: bool, cache: bool) -> None:
        self._config, self._stack, self._stream, self._cache = config, stack, stream, cache
        self.digests: list[str] = []
        self._opened: dict[Any, _Opened] = {}
        self._providers: dict[Any, Provider] = {}
        self._templated: dict[ProviderEntry, bool] = {}

    async def of(self, cell: Cell, case: Case) -> Job:
        entry = cell.provider
        target, prompt, identity = await self._open(cell, case)
        if isinstance(target.provider, Connector):
            messages, payload = [{"role": "user", "content": cell.text}], await target.provider.payload(cell, case)
        else:
            try:
                messages, payload = messages_in(cell.text), None
            except InvalidField as error:
                raise cell.column.prompt.place.error(f"for the case {case.id}, {error}") from error
        digest = digest_of([identity, cell.text, payload])
        self.digests.append(digest)
        is_cached = self._cache and getattr(target.provider, "is_cached", True)
        described = {"id": entry.id, "label": entry.label, "config": entry.config}
        return Job(
            target, ConfigRequest(prompt, messages, cell.text, described, payload), digest if is_cached else None
        )

    async def subject(self, column: Column) -> tuple[Prompt, str]:
        """What a column is stored as: its prompt, with its provider's own settings, and the endpoint."""
        provider, settings = column.provider, column.provider.config | column.prompt.config
        setup = setup_of(self._config, provider, settings) if provider.kind == "model" else None
        prompt = self._prompt(column, provider, setup, settings)
        params = self._config.secrets.learn(prompt.params)
        params |= {"transform": provider.transform} if provider.transform else {}
        prompt = self._config.secrets.remover().removed_from(replace(prompt, params=params))
        used = (each for key, each in self._opened.items() if key[0] is provider and not key[2])
        endpoint = next((each.target.provider.endpoint for each in used), "not called")
        return replace(prompt, digest=digest_of(prompt.body())), self._config.secrets.remover().removed_from(endpoint)

    async def _open(self, cell: Cell, case: Case) -> _Opened:
        entry, given, settings = cell.provider, cell.output is not None, cell.provider.config
        if entry.kind == "model":
            settings = settings | cell.config if cell.config else settings
            if entry not in self._templated:
                self._templated[entry] = has_tags(json.dumps(entry.config))
            if cell.config or self._templated[entry]:
                with (entry.place / "config").locating():
                    settings = self._config.templates.render_all(settings, case.vars)
        key = entry, cell.column.side, given, None if settings is entry.config else json.dumps(settings)
        if key not in self._opened:
            self._opened[key] = await self._open_anew(cell, settings)
        return self._opened[key]

    async def _open_anew(self, cell: Cell, settings: dict[str, Any]) -> _Opened:
        entry = cell.provider
        setup = setup_of(self._config, entry, settings) if entry.kind == "model" else None
        prompt = self._prompt(cell.column, entry, setup, settings)
        transform = transform_script(entry.transform) if entry.transform else None
        delay = (entry.delay or self._config.settings.delay or 0) / 1000
        if cell.output is not None:
            return _Opened(Target(Given("providerOutput"), transform=transform), prompt, "")
        try:
            provider = await self._provider(entry, setup, settings)
            provider.check(prompt)
        except Located:
            raise
        except InvalidInput as error:
            raise entry.place.error(str(error)) from error
        target = Target(provider, delay=delay, transform=transform)
        identity: Any = [entry.id, provider.endpoint, settings, entry.env, prompt.params, self._stream]
        if isinstance(provider, Connector):
            target = replace(target, retries=provider.retries)
            identity = [identity, provider.identity, self._config.own_env]
        elif setup:
            retries = RETRIES if setup.retries is None else setup.retries
            target = replace(target, retries=retries, reshape=partial(_reshape, setup, settings))
        return _Opened(target, prompt, digest_of(identity))

    async def _provider(self, entry: ProviderEntry, setup: ModelSetup | None, settings: dict[str, Any]) -> Provider:
        """Columns on one model share it, and so share what is learnt of its limits."""
        key: Any = (entry, json.dumps(settings))
        if setup:
            connection = replace(setup.connection, stream=setup.connection.stream or self._stream)
            key = setup.model, json.dumps(vars(connection), default=dict)
        if key not in self._providers:
            if setup:
                provider = await asyncio.to_thread(open_provider, setup.model, connection)
            else:
                provider = self._connector(entry, settings)
            self._stack.push_async_callback(provider.aclose)
            self._providers[key] = provider
            if isinstance(provider, Connector):
                await provider.start()
        return self._providers[key]

    def _connector(self, entry: ProviderEntry, settings: dict[str, Any]) -> Provider:
        if entry.kind == "echo":
            return Given("echo")
        if entry.kind == "http":
            return HttpService(self._config, entry)
        if entry.kind in ("exec", "script"):
            return (Program if entry.kind == "exec" else ScriptProvider)(self._config, entry)
        if not (plugin := open_plugin(entry.id, settings)):
            raise InvalidInput(
                f"the provider {entry.id.partition(':')[0]!r} is not supported, and no installed package offers it."
            )
        return plugin

    def _prompt(self, column: Column, entry: ProviderEntry, setup: ModelSetup | None, settings: Any) -> Prompt:
        model = setup.model if setup else self._config.secrets.learn(entry.id)
        tools = setup.tools if setup else _tools_in(settings)
        params, response_format = (setup.params, setup.response_format) if setup else (settings, None)
        name, raw = self._config.name, column.prompt.raw
        return Prompt(name, None, "", model, params, tools, None, raw, response_format, (), (), (), {})


def _tools_in(settings: Mapping[str, Any]) -> tuple[Tool, ...]:
    """Those of a provider that is no model, for the assertions on tool calls."""
    listed = settings.get("tools") or settings.get("functions")
    functions = (
        [each.get("function", each) for each in listed if isinstance(each, dict)] if type(listed) is list else []
    )
    return tuple(
        Tool(each["name"], None, each.get("description", ""), each.get("parameters", {}))
        for each in functions
        if isinstance(each, dict) and "name" in each
    )


def _reshape(setup: ModelSetup, settings: Mapping[str, Any], reply: Reply) -> None:
    reply.transcript.output, reply.transcript.parsed = promptfoo_output(setup, settings, reply.transcript)
