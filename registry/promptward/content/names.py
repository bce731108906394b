"""The spelling of names, labels, version numbers and model ids."""

import re
import unicodedata
from enum import StrEnum

from promptward import limits
from promptward.errors import InvalidField, InvalidInput, did_you_mean

PRODUCTION = "production"
LATEST = "latest"
PROVIDERS = ("openai", "azure", "anthropic", "google", "ollama", "openrouter", "local", "echo")
# It goes into the text of alerts, so it holds nothing that a chat service would take for markup.
SCORE_NAME = r"\w[\w ./-]{0,79}"

_PROVIDER_ALIASES = {"azureopenai": "azure", "gemini": "google"}
_APIS = {
    "openai:chat": "openai",
    "openai:responses": "openai:responses",
    "azure:chat": "azure",
    "anthropic:messages": "anthropic",
    "google:chat": "google",
    "ollama:chat": "ollama",
    "ollama:completion": "ollama:completion",
}
_OTHER_APIS = frozenset(
    {"assistant", "completion", "embedding", "embeddings", "image", "live", "moderation", "realtime", "responses"}
    | {"speech", "transcription", "tts", "video"}
)
_PATH_SEGMENT = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]*")
_VERSION = re.compile(r"[vV]?([0-9]+)")
_HIGHEST_NUMBER = 2**31 - 1


class Kind(StrEnum):
    PROMPT = "prompt"
    TOOL = "tool"
    FRAGMENT = "fragment"
    SUITE = "suite"


def _is_word(text: str) -> bool:
    def is_letter(character: str) -> bool:
        # Marks count, because many scripts write their vowels with them.
        return character == "_" or unicodedata.category(character)[0] in "LNM"

    return bool(text) and is_letter(text[0]) and all(is_letter(each) or each in "-." for each in text)


def check_name(name: str) -> str:
    """Returns the composed form, so that a name typed and a name taken from a macOS file agree."""
    name = unicodedata.normalize("NFC", name)
    if len(name) > limits.NAME_CHARACTERS or not all(map(_is_word, name.split("/"))):
        raise InvalidField(
            f"{name[:80]!r} is not a valid name. Use up to {limits.NAME_CHARACTERS} letters, digits, '_', '-' and '.', "
            "with '/' between parts."
        )
    return name


def check_label(label: str) -> str:
    label = unicodedata.normalize("NFC", label)
    if _VERSION.fullmatch(label) or label.lower() == LATEST:
        raise InvalidInput(f"{label!r} cannot be a label: it would read as a version.")
    # One letter case, so that an unprotected `Production` cannot pass for `production`.
    if len(label) > limits.NAME_CHARACTERS or not _is_word(label) or label != label.lower():
        raise InvalidInput(f"{label[:80]!r} is not a valid label. Use lower-case letters, digits, '_', '-' and '.'.")
    return label


def is_version(text: str) -> bool:
    return _VERSION.fullmatch(text) is not None


def version_number(version: int | str) -> int:
    match = _VERSION.fullmatch(str(version))
    if not match or len(match[1]) > 10 or int(match[1]) > _HIGHEST_NUMBER:
        raise InvalidField(f"{str(version)[:80]!r} is not a version. Write it like v7.")
    return int(match[1])


def optional_version(version: int | str | None) -> int | None:
    return None if version is None else version_number(version)


def split_pin(reference: str) -> tuple[str, int | None]:
    """`lookup@v2` names one version; `lookup` names the current one."""
    name, pinned, version = reference.partition("@")
    return check_name(name), version_number(version) if pinned else None


def split_model(model: str) -> tuple[str, str]:
    """The API, such as `anthropic` or `openai:responses`, and the model's name there."""
    prefix, _, name = model.partition(":")
    provider = _PROVIDER_ALIASES.get(prefix, prefix)
    if provider not in PROVIDERS:
        raise InvalidField(
            f"{prefix!r} is not a built-in provider. Write <provider>:<model> with one of {', '.join(PROVIDERS)}. "
            f"openai: also serves any compatible server.{did_you_mean(prefix, PROVIDERS)}"
        )
    word, _, rest = name.partition(":")
    api = _APIS.get(f"{provider}:{word}")
    api, name = (api, rest.strip()) if api else (provider, name.strip())
    if api == "google":
        name = name.removeprefix("models/")
    if (provider == "echo") != (not name) or not name.isprintable():
        raise InvalidField("Write the model as <provider>:<model>, like openai:gpt-4o-mini, or as plain echo.")
    if rest and word in _OTHER_APIS and f"{provider}:{word}" not in _APIS:
        raise InvalidField(f"{provider}:{word}: is not supported. Write a chat model as {provider}:<model>.")
    # These names become part of a URL, where anything else could send the key to another path.
    if api in ("azure", "google") and not _PATH_SEGMENT.fullmatch(name):
        raise InvalidField(f"{name[:80]!r} is not a name at {api}. Use letters, digits, '_', '-' and '.'.")
    return api, name


def normal_model(model: str) -> str:
    api, name = split_model(model)
    # Without its `chat:`, a model that is itself called `completion` would read as another API.
    if f"{api}:{name.partition(':')[0]}" in _APIS or (":" in name and name.partition(":")[0] in _OTHER_APIS):
        return model
    return f"{api}:{name}" if name else api


def check_note(text: str, what: str) -> str:
    """Free text that the history keeps. PostgreSQL can hold neither a NUL nor a lone surrogate."""
    if re.search("[\0\ud800-\udfff]", text):
        raise InvalidInput(f"The {what} holds bytes that are not text.")
    return text.strip()
