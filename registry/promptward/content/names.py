"""The spelling of names, labels, version numbers and model ids."""

import re
import unicodedata
from enum import StrEnum

from promptward import limits
from promptward.errors import InvalidField, InvalidInput, did_you_mean

PRODUCTION = "production"
LATEST = "latest"
PROVIDERS = ("openai", "local", "echo")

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
    provider, _, model_id = model.partition(":")
    if provider not in PROVIDERS:
        raise InvalidField(
            f"{provider!r} is not a built-in provider. Write openai:<model> (for any compatible server), "
            f"local:<Hugging Face id or folder> or echo.{did_you_mean(provider, PROVIDERS)}"
        )
    if provider == "openai":
        model_id = model_id.removeprefix("chat:")
    if (provider == "echo") != (not model_id.strip()) or not model_id.isprintable():
        raise InvalidField("Write the model as openai:<model>, local:<Hugging Face id or folder> or plain echo.")
    return provider, model_id.strip()


def normal_model(model: str) -> str:
    return ":".join(filter(None, split_model(model)))


def check_note(text: str, what: str) -> str:
    """Free text that the history keeps. PostgreSQL can hold neither a NUL nor a lone surrogate."""
    if re.search("[\0\ud800-\udfff]", text):
        raise InvalidInput(f"The {what} holds bytes that are not text.")
    return text.strip()
