"""Reads a provider's id as promptfoo does."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from promptward.content.names import normal_model, split_model
from promptward.errors import InvalidField
from promptward_evals.promptfoo.models import anthropic, google, ollama, openai
from promptward_evals.promptfoo.models.config import Config
from promptward_evals.promptfoo.models.connections import connection_to
from promptward_evals.promptfoo.models.setups import SAME_NAMES, Call, ModelSetup
from promptward_evals.providers import accounts
from promptward_evals.providers.provider import Connection

_PREFIXES = ("openai", "azure", "azureopenai", "anthropic", "google", "gemini", "ollama", "openrouter", "local")
_APIS: dict[str, tuple[accounts.Service, Callable[[str, Config], Call]]] = {
    "openai": (accounts.OPENAI, openai.chat),
    "openai:responses": (accounts.OPENAI, openai.responses_api),
    "azure": (accounts.AZURE, openai.azure),
    "openrouter": (accounts.OPENROUTER, openai.openrouter),
    "anthropic": (accounts.ANTHROPIC, anthropic.messages_api),
    "google": (accounts.GOOGLE, google.generate_content),
    "ollama": (accounts.OLLAMA, ollama.chat),
    "ollama:completion": (accounts.OLLAMA, ollama.completion),
}
_ON_RESPONSES = re.compile(
    r"gpt-(5\.([6-9]|\d\d)|[6-9](\.\d+)?)(-|$)|(o[13]|gpt-5(\.\d)?)-pro|gpt-5(\.\d)?-codex|codex-mini"
    r"|o\d(-mini)?-deep-research|computer-use-preview|gpt-daybreak-|gpt-rosalind-research"
)
_NOT_FOR_CHAT = re.compile(
    r"openai:((agents(-api)?|chatkit|codex(-sdk|-app-server|-desktop|-security)?|decisions|assistant|completion"
    r"|embeddings?|image|moderation|realtime|live|speech|transcription|tts|video)(:|$)"
    r"|text-(embedding|moderation)-|omni-moderation|gpt-3\.5-turbo-instruct|(davinci|babbage)-002|tts-1|whisper-1"
    r"|dall-e|gpt-(image|live)|(chat:)?gpt-[\w.-]*(audio|realtime|transcribe|tts))"
    r"|(google|gemini):(imagen|veo|chat-bison|gemini-omni|gemini-[\w.-]*-(tts|image|live|transcribe))"
)


def model_setup(
    provider_id: str, config: Mapping[str, Any], env: Mapping[str, str], warn: Callable[[InvalidField], None]
) -> ModelSetup | None:
    """None for an id that names no built-in model. A key need not be present until the provider is opened."""
    prefix, colon, _ = provider_id.partition(":")
    if not colon or prefix not in _PREFIXES:
        return None
    settings = Config(config, env, warn)
    model = normal_model(_with_api(provider_id, settings))
    api, name = split_model(model)
    retries = settings.take("maxRetries", int)
    if retries is not None and retries < 0:
        raise InvalidField("should be 0 or more", ("maxRetries",))
    if api == "local":
        call, connection = openai.chat_call(settings.take_all(*SAME_NAMES, "tools", "response_format")), Connection()
    else:
        service, translate = _APIS[api]
        call, connection = translate(name, settings), connection_to(service, settings)
    settings.finish()
    return ModelSetup(model, *call, connection, retries)


def embedding_connection(
    model: str, config: Mapping[str, Any], env: Mapping[str, str], warn: Callable[[InvalidField], None]
) -> Connection:
    settings, api = Config(config, env, warn), model.partition(":")[0]
    connection = connection_to(_APIS[api][0], settings) if api in _APIS else Connection()
    settings.finish()
    return connection


def _with_api(provider_id: str, config: Config) -> str:
    """Spells out the API that promptfoo picks for an id that names none."""
    prefix, _, name = provider_id.partition(":")
    if _NOT_FOR_CHAT.match(provider_id):
        raise InvalidField(f"{provider_id} is not supported: only models that chat in text are.")
    if prefix == "openai" and name.rstrip(":") in ("chat", "responses"):
        if not (configured := config.take("model", str)):
            raise InvalidField(f"{provider_id} names no model. Write {provider_id.rstrip(':')}:<model>.")
        return f"{provider_id.rstrip(':')}:{configured}"
    if prefix == "openai" and _ON_RESPONSES.match(name):
        return f"openai:responses:{name}"
    if prefix == "ollama" and split_model(provider_id) == ("ollama", name):
        return f"ollama:completion:{name}"
    return provider_id
