"""Builds requests, and calls a provider once."""

import asyncio
from contextlib import aclosing

from promptward.content.prompt import Prompt, Request, Tool
from promptward_evals.providers.built_in import open_provider
from promptward_evals.providers.provider import Connection
from tests.conftest import KEY

SCHEMA = {"type": "object", "properties": {"number": {"type": "integer"}}, "required": ["number"]}
LOOKUP = Tool("lookup", 1, "Finds an order", SCHEMA)
FORCED = {"type": "function", "function": {"name": "lookup"}}
STRUCTURED = {"type": "json_schema", "json_schema": {"name": "order", "schema": SCHEMA}}
HELLO = [{"role": "user", "content": "Hello"}]


def request(model, messages=HELLO, tools=(), response_format=None, **params):
    prompt = Prompt("p", 1, "", model, params, tuple(tools), None, None, response_format, (), (), (), {})
    return Request(prompt, messages, "Hello" if messages is HELLO else None)


def complete(provider, asked):
    async def call():
        async with aclosing(provider):
            provider.check(asked.prompt)
            return await provider.complete(asked)

    return asyncio.run(call())


def ask(url, asked, **connection):
    return complete(open_provider(asked.prompt.model, Connection(**{"base_url": url, "key": KEY, **connection})), asked)
