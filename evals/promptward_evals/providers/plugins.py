"""Providers from other packages. Only a promptfoo config can name one, because a version must not choose code."""

import inspect
import json
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from importlib import metadata
from typing import Any

from promptward.content.prompt import Prompt, Request
from promptward.errors import InvalidInput, PromptwardError
from promptward.results.samples import Result, Transcript
from promptward_evals.providers.answers import count
from promptward_evals.providers.provider import Provider, Reply
from promptward_evals.redaction import environment_secrets, redactor

GROUP = "promptward.providers"
_TRANSCRIPT_TYPES = {
    "turns": list,
    "context": list,
    "files": dict,
    "composed": bool,
    "tool_calls": list,
    "metadata": dict,
    "refused": bool,
    "parsed": bool,
}


def open_plugin(provider_id: str, config: Mapping[str, Any]) -> Provider | None:
    name, _, model_id = provider_id.partition(":")
    entries = {entry.value: entry for entry in metadata.entry_points(group=GROUP, name=name)}
    if len(entries) > 1:
        raise InvalidInput(f"Several packages offer the provider {name!r} ({', '.join(entries)}). Keep only one.")
    return _Plugin(name, entries.popitem()[1], model_id, config) if entries else None


class _Plugin:
    """Holds a plugin to the Provider protocol, so that its bugs cost samples and never the run."""

    def __init__(self, name: str, entry: metadata.EntryPoint, model_id: str, config: Mapping[str, Any]) -> None:
        self._name = name
        keys = [value for key, value in config.items() if "key" in str(key).lower() and isinstance(value, str)]
        self._redact = redactor(secret for secret in (*keys, *environment_secrets()) if len(secret) >= 6)
        try:
            self._provider: Provider = entry.load()(model_id, config)
            if not inspect.iscoroutinefunction(self._provider.complete):
                raise TypeError("`complete` should be async")
            self.endpoint = self._redact(str(self._provider.endpoint))
            self.capacity = count(self._provider.capacity) or None
        except PromptwardError:
            raise
        except Exception as error:
            raise InvalidInput(self._blame(f"cannot be set up: {error!r}")) from error

    def _blame(self, problem: str) -> str:
        return self._redact(f"The provider plugin {self._name!r} {problem}")

    def check(self, prompt: Prompt) -> None:
        try:
            self._provider.check(prompt)
        except PromptwardError:
            raise
        except Exception as error:
            raise InvalidInput(self._blame(f"failed to check {prompt}: {error!r}")) from error

    async def complete(self, request: Request) -> Reply:
        try:
            reply = await self._provider.complete(request)
        except (Exception, SystemExit) as error:
            return Reply.problem(Result.ERROR, self._blame(f"raised {error!r}"))
        if flaw := _flaw_in(reply):
            return Reply.problem(Result.ERROR, self._blame(f"returned {flaw}"))
        if reply.transcript.error:
            reply.transcript.error = self._redact(reply.transcript.error)
        return reply

    async def aclose(self) -> None:
        # The samples are in by now, and are worth more than a tidy exit.
        with suppress(Exception):
            await self._provider.aclose()


def _flaw_in(reply: Any) -> str | None:
    if not isinstance(reply, Reply) or not isinstance(reply.transcript, Transcript):
        return f"a {type(reply).__name__}, not a Reply with a Transcript"
    if not isinstance(reply.result, Result) or reply.result in (Result.SURPLUS, Result.TURN):
        return f"the result {reply.result!r}"
    if reply.result == Result.ANSWERED and reply.transcript.output is None:
        return "an answer without output"
    if any(each is not None and count(each) is None for each in (reply.input_tokens, reply.output_tokens)):
        return "a count of tokens that is not a whole number"
    for measure in (reply.cost, reply.retry_after, reply.first_token_ms):
        if measure is not None and not (isinstance(measure, int | float) and 0 <= measure < math.inf):
            return f"{measure!r} as a cost or a time"
    for name, value in vars(reply.transcript).items():
        if value is not None and not isinstance(value, _TRANSCRIPT_TYPES.get(name, str)):
            return f"a {type(value).__name__} as the transcript's {name}"
    try:
        json.dumps(asdict(reply.transcript), allow_nan=False)
    except TypeError, ValueError, RecursionError:
        return "a transcript that is not JSON"
    return None
