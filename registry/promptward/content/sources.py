"""Gives a stored version back as the document that someone would write."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import deepcopy
from typing import Any

from promptward.content.draft import Content, Draft
from promptward.content.names import Kind, split_pin
from promptward.content.resolution import INCLUDE, Resolver
from promptward.errors import InvalidInput

Find = Callable[[Kind, str, int | None], Content]


def source_of(content: Content, stored: Find, current: Callable[[Kind, str], Content]) -> dict[str, Any]:
    """It resolves to the same content. A tool or fragment is pinned only if the `current` one of its name differs."""

    def find(kind: Kind, name: str, version: int | None) -> Content:
        return current(kind, name) if version is None else stored(kind, name, version)

    def pinned(kind: Kind, reference: str) -> str:
        name, pin = split_pin(reference)
        version = content.details[f"{kind}s"].get(name)
        with suppress(InvalidInput):
            if pin or current(kind, name).digest == stored(kind, name, version).digest:
                return reference
        return f"{name}@v{version}"

    def pinned_include(match: re.Match[str]) -> str:
        if not match["name"]:
            return match[0]
        start, end = (index - match.start() for index in match.span("name"))
        return match[0][:start] + pinned(Kind.FRAGMENT, match["name"]) + match[0][end:]

    document: dict[str, Any] = deepcopy(content.details["source"])
    if document.get("tools"):
        document["tools"] = [pinned(Kind.TOOL, each) for each in document["tools"]]
    for holder, key in _templates(document):
        holder[key] = INCLUDE.sub(pinned_include, holder[key])
    draft = Draft(Kind.PROMPT, content.name, document)
    if Resolver([draft], find).resolve(draft).digest != content.digest:
        # It holds one fragment at two versions, and only one of them is on record.
        for (holder, key), (whole, _) in zip(_templates(document), _templates(content.body), strict=True):
            holder[key] = whole[key]
    return document


def _templates(document: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
    if document.get("template"):
        yield document, "template"
    yield from ((each, "content") for each in document.get("messages") or () if each.get("content") is not None)
