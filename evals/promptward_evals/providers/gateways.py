"""Azure OpenAI and OpenRouter, which speak chat completions under accounts of their own."""

import os
from collections.abc import Iterable

from promptward_evals.providers.accounts import AZURE, OPENROUTER
from promptward_evals.providers.answers import Json
from promptward_evals.providers.openai import OpenAIChat
from promptward_evals.providers.provider import Connection, Reply

_AZURE_API_VERSION = "2024-12-01-preview"


def azure_route(deployment: str, operation: str, connection: Connection) -> tuple[str, dict[str, str]]:
    version = connection.api_version or os.environ.get("OPENAI_API_VERSION", "").strip() or _AZURE_API_VERSION
    if version == "v1":
        return f"/openai/v1/{operation}", {}
    return f"/openai/deployments/{deployment}/{operation}", {"api-version": version}


class AzureChat(OpenAIChat):
    service = AZURE

    def _route(self, connection: Connection) -> tuple[str, dict[str, str]]:
        return azure_route(self._id, "chat/completions", connection)

    def _priced_model(self, reply: Reply) -> str:
        """A deployment may have any name, even another model's."""
        return reply.transcript.model or ""


class OpenRouterChat(OpenAIChat):
    service = OPENROUTER

    def _objections(self, body: Json) -> Iterable[str]:
        """It adapts parameters to each model itself."""
        return ()
