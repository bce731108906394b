"""Keeps secrets out of text that is stored or printed."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from urllib.parse import quote, quote_plus

# A shorter key is a stand-in such as "none", which may well occur in honest text.
REAL_KEY_CHARACTERS = 16
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"(?:^|://)[^/:@\s]*:([^/@\s]{6,})@")


def _spellings(secret: str) -> list[str]:
    """Errors quote URLs and strings, each escaping them in its own way."""
    in_urls = [quote(secret, safe=safe) for safe in ("", "/", "/?:@!$'()*,")]
    return [secret, repr(secret)[1:-1], json.dumps(secret)[1:-1], quote_plus(secret), *in_urls]


def redactor(secrets: Iterable[str]) -> Callable[[str], str]:
    forms = sorted({form for secret in secrets for form in _spellings(secret)}, key=len, reverse=True)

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
