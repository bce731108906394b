"""Chooses the provider for a model id."""

import json
from importlib import import_module, metadata

from promptward.content.names import split_model
from promptward.content.prompt import Prompt, Request
from promptward.errors import InvalidInput
from promptward.results.samples import Result, Transcript
from promptward_evals.providers.provider import Connection, Provider, Reply
lazy from promptward_evals.providers.local import LocalModel

_ADAPTERS = {
    "openai": ("openai", "OpenAIChat"),
    "openai:responses": ("responses", "OpenAIResponses"),
    "azure": ("gateways", "AzureChat"),
    "openrouter": ("gateways", "OpenRouterChat"),
    "anthropic": ("anthropic", "AnthropicMessages"),
    "google": ("gemini", "Gemini"),
    "ollama": ("ollama", "OllamaChat"),
    "ollama:completion": ("ollama", "OllamaCompletion"),
}
_FROM_THE_ENVIRONMENT = Connection()


def open_provider(model: str, connection: Connection = _FROM_THE_ENVIRONMENT) -> Provider:
    api, model_id = split_model(model)
    if api == "echo":
        return Echo()
    if api == "local":
        require_local_extra()
        return LocalModel(model_id)
    module, name = _ADAPTERS[api]
    provider: Provider = getattr(import_module(f"{__package__}.{module}"), name)(model_id, connection)
    return provider


def require_local_extra() -> None:
    try:
        import promptward_evals.providers.local  # noqa: F401
    except ImportError as error:
        wanted = [each.partition(";")[0] for each in metadata.requires("promptward") or () if "'local'" in each]
        raise InvalidInput(
            f"Local models need promptward's `local` extra ({error}). Install it again with [local], "
            f"or run: pip install {' '.join(repr(each.strip()) for each in wanted)}"
        ) from error


class Echo:
    """Answers with the rendered prompt: the contents of its messages, a line apart."""

    endpoint = "echo"
    capacity: int | None = None

    def check(self, prompt: Prompt) -> None:
        pass

    async def complete(self, request: Request) -> Reply:
        contents = [message["content"] for message in request.messages if message.get("content") is not None]
        output = "\n".join(each if isinstance(each, str) else json.dumps(each) for each in contents)
        return Reply(Result.ANSWERED, Transcript(output, finish_reason="stop", model="echo"), cost=0.0)

    async def aclose(self) -> None:
        pass


class Gone(Echo):
    """Stands in for a baseline whose provider can no longer be set up, so that the fact is stored like any other."""

    endpoint = "unavailable"

    def __init__(self, reason: str) -> None:
        self._reason = reason

    async def complete(self, request: Request) -> Reply:
        return Reply.problem(Result.MODEL_GONE, self._reason)
