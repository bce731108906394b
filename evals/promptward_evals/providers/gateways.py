"""Azure OpenAI and OpenRouter, which speak chat completions under accounts of their own."""

import os
from collections.abc import Iterable

from promptward_evals.providers.accounts import AZURE, OPENROUTER
from promptward_evals.providers.answers import Json
from promptward_evals.providers.openai import OpenAIChat
from promptward_evals.providers.provider import Connection, Reply

AZURE_API_VERSION = "2024-12-01-preview"


class AzureChat(OpenAIChat):
    service = AZURE

    def _route(self, connection: Connection) -> tuple[str, dict[str, str]]:
        version = connection.api_version or os.environ.get("OPENAI_API_VERSION", "").strip() or AZURE_API_VERSION
        if version == "v1":
            return "/openai/v1/chat/completions", {}
        return f"/openai/deployments/{self._id}/chat/completions", {"api-version": version}

    def _priced_model(self, reply: Reply) -> str:
        """A deployment may have any name, even another model's."""
        return reply.transcript.model or ""


class OpenRouterChat(OpenAIChat):
    service = OPENROUTER

    def _objections(self, body: Json) -> Iterable[str]:
        """It adapts parameters to each model itself."""
        return ()
