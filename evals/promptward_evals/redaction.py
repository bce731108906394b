"""Keeps secrets out of text that is stored or printed."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from functools import cached_property, partial
from typing import Any, cast
from urllib.parse import quote, quote_plus

REDACTED = "[redacted]"
# A shorter key is a stand-in such as "none", which may well occur in honest text.
REAL_KEY_CHARACTERS = 16
_TRACE = 10
_SECRET_NAME = re.compile("KEY|TOKEN(?!IZER)|SECRET|PASSWORD", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"(?:^|://)[^/:@\s]*:([^/@\s]{6,})@")


def is_distinctive(secret: str) -> bool:
    return len(secret) >= REAL_KEY_CHARACTERS or (len(secret) >= 8 and not secret.isalpha())


def _spellings(secret: str) -> list[str]:
    """Errors quote URLs and strings, each escaping them in its own way."""
    in_urls = [quote(secret, safe=safe) for safe in ("", "/", "/?:@!$'()*,")]
    return [secret, repr(secret)[1:-1], json.dumps(secret)[1:-1], quote_plus(secret), *in_urls]


def redactor(secrets: Iterable[str]) -> Callable[[str], str]:
    forms = sorted({form for secret in secrets for form in _spellings(secret)}, key=len, reverse=True)

    def redact(text: str) -> str:
        for form in forms:
            text = text.replace(form, REDACTED)
        return text

    return redact


def environment_secrets(variables: Mapping[str, str | None] = os.environ) -> Iterator[str]:
    for name, value in variables.items():
        if value and value.isascii():
            yield from _URL_PASSWORD.findall(value)
            if _SECRET_NAME.search(name) and len(value.strip()) >= REAL_KEY_CHARACTERS:
                yield value.strip()


class Secrets:
    """Removes known secrets from nested data."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._known: set[str] = set()
        self.add(secrets)

    def add(self, secrets: Iterable[str]) -> None:
        known = self._known.union(secrets)
        if known and known == self._known:
            return
        self._known = known
        self._redact = redactor(known)
        vars(self).pop("distinctive", None)
        self._printed = {repr(form)[1:-1] for secret in known for form in _spellings(secret)}

    def __bool__(self) -> bool:
        return bool(self._printed)

    @cached_property
    def distinctive(self) -> Secrets:
        """For text that is still to be graded: a password such as `postgres` occurs in honest text too."""
        return Secrets(filter(is_distinctive, self._known))

    def removed_from[T](self, value: T) -> T:
        """Whatever held no secret is returned as the same object."""
        printed = repr(value) if self._printed else ""
        holds_one = any(form in printed for form in self._printed)
        return _changed(value, self._redact, self.removed_from) if holds_one else value

    def traces_removed_from[T](self, value: T, source: str) -> T:
        """For what was made from `source`, where a secret may have been cut short or had its letter case changed."""
        held = [secret for secret in self._known if secret in source]
        parts = {each[start:][:_TRACE] for each in held for start in range(max(len(each) - _TRACE, 0) + 1)}
        if not parts:
            return value
        # A trace goes with the rest of its word, which may be the rest of the secret.
        trace = re.compile(rf"(?:{'|'.join(map(re.escape, parts))})[^\s\"']*", re.IGNORECASE)

        def removed(part: Any) -> Any:
            return _changed(part, partial(trace.sub, REDACTED), removed)

        return cast(T, removed(value))


def _changed(value: Any, text: Callable[[str], str], part: Callable[[Any], Any]) -> Any:
    if isinstance(value, dict):
        return {part(key): part(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(part, value))
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{each.name: part(getattr(value, each.name)) for each in fields(value)})
    return text(value) if isinstance(value, str) else value
