"""Embedding models, as providers: each message's text becomes one vector in the transcript's `extras["vectors"]`."""

import sys
from typing import Any

from promptward.content.dialects import gemini
from promptward.content.prompt import Prompt, Request
from promptward.pricing import list_price, seller
from promptward.results.samples import Result, Transcript
from promptward_evals.providers.accounts import AZURE, GOOGLE, OLLAMA, OPENAI, OPENROUTER
from promptward_evals.providers.answers import Json, count
from promptward_evals.providers.built_in import require_local_extra
from promptward_evals.providers.gateways import azure_route
from promptward_evals.providers.ollama import CLOUD_MODEL
from promptward_evals.providers.provider import Connection, ModelUnavailable, Provider, Reply
from promptward_evals.providers.remote import RemoteEndpoint
lazy from promptward_evals.providers.local_embeddings import LocalEmbedder

_FROM_THE_ENVIRONMENT = Connection()


def open_embedder(model: str, connection: Connection = _FROM_THE_ENVIRONMENT) -> Provider:
    provider, _, model_id = model.partition(":")
    if provider == "local":
        require_local_extra()
        return LocalEmbedder(model_id)
    if provider not in _EMBEDDERS:
        raise ModelUnavailable(f"{model} cannot embed text. Use a model of {', '.join(_EMBEDDERS)} or local.")
    return _EMBEDDERS[provider](model_id, connection)


class RemoteEmbedder(RemoteEndpoint):
    def check(self, prompt: Prompt) -> None:
        pass

    async def complete(self, request: Request) -> Reply:
        reply = await super().complete(request)
        if reply.result == Result.ANSWERED:
            vectors, asked = (reply.transcript.extras or {})["vectors"], len(request.messages)
            if len(vectors) != asked:
                return Reply.problem(Result.ERROR, f"asked for {asked} vectors, and got {len(vectors)}")
        return reply

    def _embedded(self, vectors: list[Any], model: Any, tokens: int | None, cost: float | None) -> Reply:
        if not all(isinstance(vector, list) and vector and all(map(_is_finite, vector)) for vector in vectors):
            return Reply.problem(Result.ERROR, "a vector is empty, or holds something other than finite numbers")
        if len(set(map(len, vectors))) > 1:
            return Reply.problem(Result.ERROR, "the vectors differ in length")
        extras = {"vectors": [list(map(float, vector)) for vector in vectors]}
        return Reply(Result.ANSWERED, Transcript(model=str(model or self._id), extras=extras), tokens, 0, cost)


class OpenAIEmbedder(RemoteEmbedder):
    service = OPENAI

    def __init__(self, model_id: str, connection: Connection) -> None:
        super().__init__(model_id, connection)
        self._seller = seller(model_id, self._http.public_url, self.service.name)

    def _route(self, connection: Connection) -> tuple[str, dict[str, str]]:
        return "/embeddings", {}

    def _body(self, request: Request) -> Json:
        # Not every compatible server has base64.
        return {"model": self._id, "input": _texts(request), "encoding_format": "float"}

    def _read(self, body: Json) -> Reply:
        items = body["data"]
        # Some compatible servers leave the index out.
        by_index = {item.get("index", position): item["embedding"] for position, item in enumerate(items)}
        usage = body.get("usage") or {}
        tokens, cost = count(usage.get("prompt_tokens")), usage.get("cost")
        if not (isinstance(cost, int | float) and 0 <= cost < 1e6):
            cost = list_price(self._seller, self._priced_model(body), tokens, 0)
        return self._embedded([by_index[index] for index in range(len(items))], body.get("model"), tokens, cost)

    def _priced_model(self, body: Json) -> str:
        return self._id


class AzureEmbedder(OpenAIEmbedder):
    service = AZURE

    def _route(self, connection: Connection) -> tuple[str, dict[str, str]]:
        return azure_route(self._id, "embeddings", connection)

    def _priced_model(self, body: Json) -> str:
        """A deployment may have any name, even another model's."""
        return str(body.get("model") or "")


class OpenRouterEmbedder(OpenAIEmbedder):
    service = OPENROUTER


class GeminiEmbedder(RemoteEmbedder):
    service = GOOGLE

    def _route(self, connection: Connection) -> tuple[str, dict[str, str]]:
        return f"/{connection.api_version or gemini.API_VERSION}/models/{self._id}:batchEmbedContents", {}

    def _body(self, request: Request) -> Json:
        contents = [{"role": "user", "parts": [{"text": text}]} for text in _texts(request)]
        return {"requests": [{"model": f"models/{self._id}", "content": content} for content in contents]}

    def _read(self, body: Json) -> Reply:
        tokens = count((body.get("usageMetadata") or {}).get("promptTokenCount"))
        vectors = [each["values"] for each in body["embeddings"]]
        return self._embedded(vectors, None, tokens, list_price("google", self._id, tokens, 0))


class OllamaEmbedder(RemoteEmbedder):
    service = OLLAMA

    def _route(self, connection: Connection) -> tuple[str, dict[str, str]]:
        return "/api/embed", {}

    def _body(self, request: Request) -> Json:
        # By default it cuts long text without a word.
        return {"model": self._id, "input": _texts(request), "truncate": False}

    def _read(self, body: Json) -> Reply:
        hosted = self._url.host == "ollama.com" or body.get("remote_host") or CLOUD_MODEL.search(self._id)
        tokens = count(body.get("prompt_eval_count"))
        return self._embedded(body["embeddings"], body.get("model"), tokens, None if hosted else 0.0)


_EMBEDDERS: dict[str, type[RemoteEmbedder]] = {
    "openai": OpenAIEmbedder,
    "azure": AzureEmbedder,
    "openrouter": OpenRouterEmbedder,
    "google": GeminiEmbedder,
    "ollama": OllamaEmbedder,
}


def _texts(request: Request) -> list[str]:
    return [message["content"] for message in request.messages]


def _is_finite(value: Any) -> bool:
    """An integer in JSON can be too large for a float."""
    return type(value) in (int, float) and abs(value) <= sys.float_info.max
