"""Keeps secrets out of text that is stored or printed."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from urllib.parse import quote, quote_plus

# A shorter key is a stand-in such as "none", which may well occur in honest text.
REAL_KEY_CHARACTERS = 16
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^/:@]*:([^/@]{6,})@")


def redactor(secrets: Iterable[str]) -> Callable[[str], str]:
    """Libraries quote URLs in their errors, each escaping them in its own way."""
    escapes = (str, quote, quote_plus, lambda text: quote(text, safe=""), lambda text: quote(text, safe="/?:@!$'()*,"))
    forms = sorted({escape(secret) for secret in secrets for escape in escapes}, key=len, reverse=True)

    def redact(text: str) -> str:
        for form in forms:
            text = text.replace(form, "[redacted]")
        return text

    return redact


def environment_secrets() -> Iterator[str]:
    for name, value in os.environ.items():
        if value.isascii():
            yield from _URL_PASSWORD.findall(value)
            if _SECRET_NAME.search(name) and len(value.strip()) >= REAL_KEY_CHARACTERS:
                yield value.strip()
