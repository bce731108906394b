"""Reads a Langfuse project's prompts."""

import os
import re
from collections.abc import AsyncIterator
from datetime import datetime
from itertools import count
from typing import Any
from urllib.parse import quote

from pydantic import BaseModel, Field

from promptward.content.names import LATEST
from promptward.errors import InvalidField, InvalidInput, NotFound
from promptward.terminal import a_few
from promptward_evals.moving_in.source import PAGE, Original, Source, basic
from promptward_evals.moving_in.texts import as_content, as_template, shown

_PROMPTS = "/api/public/v2/prompts"
# As its Python SDK reads: from `{{` to the next `}}`. A tag that is never closed is text.
_TAGS = re.compile(r"\{\{(?:(.*?)\}\}|.*)", re.DOTALL)
_MUSTACHE = re.compile(r"\{\{\s*[#^/&{]\s*[\w.-]+\s*\}\}\}?")
_INCLUDE = re.compile(r"@@@langfusePrompt:[^@]*@@@")


class _Listed(BaseModel):
    name: str
    versions: list[int]


class _Meta(BaseModel):
    pages: int = Field(alias="totalPages")


class _Page(BaseModel):
    data: list[_Listed]
    meta: _Meta


class _Version(BaseModel):
    prompt: Any
    config: Any = None
    labels: list[str] = []
    tags: list[str] = []
    message: str | None = Field(None, alias="commitMessage")
    author: str | None = Field(None, alias="createdBy")
    at: datetime | None = Field(None, alias="createdAt")
    included: Any = Field(None, alias="resolutionGraph")


class Langfuse(Source):
    title = "Langfuse"
    credentials = "LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY"

    def __init__(self, url: str) -> None:
        public, secret = (os.environ.get(f"LANGFUSE_{key}_KEY", "").strip() for key in ("PUBLIC", "SECRET"))
        if not (public and secret):
            raise InvalidInput(f"Set {self.credentials} to the keys of the project to import.")
        super().__init__(url, {"Authorization": basic(public, secret)}, secret)

    async def prompts(self) -> AsyncIterator[tuple[str, list[Original]]]:
        listed: dict[str, list[int]] = {}
        for number in count(1):
            page = await self._get(_Page, _PROMPTS, page=number, limit=PAGE)
            listed |= {each.name: each.versions for each in page.data}
            if number >= page.meta.pages or not page.data:
                break
        for name, numbers in sorted(listed.items()):
            yield name, [await self._version(name, number) for number in sorted(set(numbers))]

    async def _version(self, name: str, number: int) -> Original:
        """The server flattens the prompts that it includes, as it does for applications."""
        try:
            read = await self._get(_Version, f"{_PROMPTS}/{quote(name, safe='', errors='replace')}", version=number)
        except NotFound as error:
            return Original(number, problem=str(error))
        labels = [label for label in read.labels if label != LATEST]
        original = Original(number, read.message or "", read.author or "", read.at, labels, settings=read.config)
        notes = original.notes
        notes += [f"Its tags are left out: {a_few(read.tags, 20)}."] * bool(read.tags)
        notes += ["The prompts that it includes are copied in, as they are now."] * bool(read.included)
        prompt = [_message(each, notes) for each in read.prompt] if isinstance(read.prompt, list) else read.prompt
        try:
            original.content = as_content(prompt, lambda text: _template(text, notes))
        except InvalidField as error:
            original.problem = str(error)
        return original


def _message(message: Any, notes: list[str]) -> Any:
    if not isinstance(message, dict):
        return message
    if message.get("type") == "placeholder":
        return {"placeholder": message.get("name")}
    if dropped := sorted(message.keys() - {"type", "role", "content"}):
        notes.append(f"Keys of a message that Langfuse's SDKs drop are left out: {a_few(dropped, 20)}.")
    return {"role": message.get("role"), "content": message.get("content")}


def _template(text: str, notes: list[str]) -> str:
    if found := _INCLUDE.search(text):
        raise InvalidField(f"Langfuse did not expand {shown(found[0])}")
    if found := _MUSTACHE.search(text):
        raise InvalidField(f"{shown(found[0])} is Mustache, which Langfuse's own SDKs render differently")
    return as_template(text, _TAGS, notes)
