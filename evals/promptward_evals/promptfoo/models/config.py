"""A provider's `config`, read so that every key is used, refused or reported as ignored."""

import json
import re
from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

from promptward.errors import InvalidField

Json = dict[str, Any]

# promptfoo acts on these in some of its model providers.
_UNSUPPORTED = {
    "Tools are not run, only recorded": ("mcp", "functionToolCallbacks", "tool_resources"),
    "Only text replies are read": ("audio", "modalities"),
    "Each call waits for its reply": ("background", "backgroundCompletionWindow", "webhook_url"),
    "Write the retrieved text into the prompt": ("dataSources", "data_sources"),
    "Write it as the prompt's system message": ("systemPrompt",),
    "Gemini's role is always `model`": ("useAssistantRole",),
    "Give an API key, or a token in AZURE_OPENAI_AD_TOKEN": (
        *("azureClientId", "azureClientSecret", "azureTenantId", "azureAuthorityHost", "azureTokenScope"),
    ),
    "Cost comes from list prices, or from a suite's `prices`": (
        *("cost", "inputCost", "outputCost", "cacheReadCost", "cacheReadInputCost"),
        *("audioCost", "audioInputCost", "audioOutputCost", "imageInputCost"),
    ),
}
_RENDERED_FOR_EACH_TEST = (
    *("tools", "functions", "response_format", "output_format", "responseSchema"),
    *("systemInstruction", "reasoning", "reasoning_effort"),
)
_TEMPLATE_TAG = re.compile(r"\{\{|\{%")
_KINDS: dict[type, str] = {dict: "a mapping", list: "a list", str: "text", bool: "true or false", int: "a whole number"}


class Config:
    def __init__(self, given: Mapping[str, Any], env: Mapping[str, str], warn: Callable[[InvalidField], None]) -> None:
        self.env, self._warn = env, warn
        self._unread = {key: deepcopy(value) for key, value in given.items() if value is not None}
        for advice, keys in _UNSUPPORTED.items():
            for key in keys:
                value = self._unread.pop(key, False)
                if value is not False and not (key == "mcp" and isinstance(value, dict) and not value.get("enabled")):
                    raise InvalidField(f"is not supported. {advice}.", (key,))
        for key in _RENDERED_FOR_EACH_TEST:
            if _TEMPLATE_TAG.search(json.dumps(self._unread.get(key), default=str)):
                raise InvalidField("cannot use a test's variables: a model's settings are the same for all.", (key,))

    def __contains__(self, key: str) -> bool:
        return key in self._unread

    def take(self, key: str, kind: type = object) -> Any:
        value = self._unread.pop(key, None)
        if value is not None and not isinstance(value, kind):
            raise InvalidField(f"should be {_KINDS[kind]}", (key,))
        return value

    def take_all(self, *keys: str) -> Json:
        return {key: self._unread.pop(key) for key in keys if key in self._unread}

    def number(self, key: str, variable: str, default: float | None = None) -> Any:
        """From the config, else the environment."""
        if key in self._unread:
            return self._unread.pop(key)
        if not (text := self.env.get(variable, "").strip()):
            return default
        try:
            return int(text) if text.isdecimal() else float(text)
        except ValueError:
            raise InvalidField(f"{variable} should be a number, not {text[:40]!r}", (key,)) from None

    def drop(self, body: Json, *keys: str) -> None:
        """Takes out of a request what promptfoo does."""
        for key in keys:
            if body.pop(key, None) is not None:
                self.warn(key, "is left out for this model, as promptfoo leaves it out.")

    def warn(self, key: str, problem: str) -> None:
        self._warn(InvalidField(problem, (key,)))

    def finish(self) -> None:
        self.take_all("showThinking", "basePath")
        for key in self._unread:
            self.warn(key, "is ignored, as promptfoo ignores it for this model.")
