"""Reads an MLflow server's prompts, which it stores as registered models."""

import os
import re
from collections.abc import AsyncIterator
from datetime import datetime
from typing import Any

from pydantic import BaseModel

from promptward.errors import InvalidField, Unavailable
from promptward.terminal import a_few
from promptward_evals.moving_in.source import PAGE, Original, Source, basic
from promptward_evals.moving_in.texts import as_content, as_template
from promptward_evals.providers.http import decode

# A search leaves prompts out unless its filter names this tag.
_IS_PROMPT = "tags.`mlflow.prompt.is_prompt` = 'true'"
_TAGS = re.compile(r"\{\{([^{}]*)\}\}")
_JINJA = "It is Jinja. Here a missing variable is an error, and MiniJinja's filters may format values differently."


class _Tag(BaseModel):
    key: str
    value: str = ""


class _Alias(BaseModel):
    alias: str
    version: int


class _Described(BaseModel):
    name: str
    description: str = ""
    tags: list[_Tag] = []

    @property
    def own_tags(self) -> set[str]:
        return {tag.key for tag in self.tags if not tag.key.startswith(("mlflow.", "_mlflow"))}


class _Prompt(_Described):
    aliases: list[_Alias] = []


class _Version(_Described):
    version: int
    user_id: str = ""
    creation_timestamp: datetime | None = None


class _Page(BaseModel):
    registered_models: list[_Prompt] = []
    model_versions: list[_Version] = []
    next_page_token: str = ""


class MLflow(Source):
    title = "MLflow"
    credentials = "MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN"

    def __init__(self, url: str) -> None:
        user, password, token = (
            os.environ.get(f"MLFLOW_TRACKING_{key}", "") for key in ("USERNAME", "PASSWORD", "TOKEN")
        )
        headers = {"X-MLFLOW-WORKSPACE": os.environ.get("MLFLOW_WORKSPACE", "").strip()}
        headers["Authorization"] = basic(user, password) if user and password else token and f"Bearer {token.strip()}"
        super().__init__(url, {name: value for name, value in headers.items() if value}, password)

    async def prompts(self) -> AsyncIterator[tuple[str, list[Original]]]:
        pages = await self._search("registered-models", _IS_PROMPT)
        for name, prompt in sorted({each.name: each for page in pages for each in page.registered_models}.items()):
            pages = await self._search("model-versions", f"{_IS_PROMPT} AND name = {name!r}")
            # MySQL would also match the name in another letter case.
            versions = {each.version: each for page in pages for each in page.model_versions if each.name == name}
            yield name, [_original(prompt, versions[number], versions) for number in sorted(versions)]

    async def _search(self, what: str, condition: str) -> list[_Page]:
        pages: dict[str, _Page] = {}
        token = ""
        while token not in pages:
            query: dict[str, Any] = {"filter": condition, "max_results": PAGE} | (
                {"page_token": token} if token else {}
            )
            pages[token] = await self._get(_Page, f"/api/2.0/mlflow/{what}/search", **query)
            token = pages[token].next_page_token
        if token:
            raise Unavailable(f"{self} gives the same page again and again.")
        return list(pages.values())


def _original(prompt: _Prompt, version: _Version, siblings: dict[int, _Version]) -> Original:
    tags = {tag.key: tag.value for tag in version.tags}
    labels = [each.alias for each in prompt.aliases if each.version == version.version]
    author = version.user_id or tags.get("mlflow.user", "")
    original = Original(version.version, version.description, author, version.creation_timestamp, labels)
    if own := sorted(prompt.own_tags | version.own_tags):
        original.notes.append(f"Its tags are left out: {a_few(own, 20)}.")
    # MLflow's SDK describes a new prompt with its first commit message.
    if prompt.description and all(each.description != prompt.description for each in siblings.values()):
        original.notes.append("The prompt's description is left out.")
    try:
        original.content, original.settings = _content(tags, original.notes), _settings(tags)
    except InvalidField as error:
        original.problem = str(error)
    return original


def _json(tags: dict[str, str], key: str) -> Any:
    try:
        return decode(tags.get(key, "null"))
    except ValueError, RecursionError:
        raise InvalidField(f"its tag {key} is not JSON") from None


def _content(tags: dict[str, str], notes: list[str]) -> dict[str, Any]:
    key = "mlflow.prompt.text"
    prompt = _json(tags, key) if tags.get("_mlflow_prompt_type") == "chat" else tags.get(key)
    as_written = as_content(prompt, str)
    texts = [str(each.get("content")) for each in as_written.get("messages", [{"content": prompt}])]
    if not any("{%" in text and "%}" in text for text in texts):
        return as_content(prompt, lambda text: as_template(text, _TAGS, notes))
    notes.append(_JINJA)
    # Jinja2 does this to its source, and our renderer does not.
    return as_content(prompt, lambda text: re.sub(r"\r\n?", "\n", text).removesuffix("\n"))


def _settings(tags: dict[str, str]) -> Any:
    settings = _json(tags, "_mlflow_prompt_model_config") or {}
    if not isinstance(settings, dict):
        return settings
    if isinstance(settings.get("extra_params"), dict):
        settings = settings.pop("extra_params") | settings
    if schema := _json(tags, "_mlflow_prompt_response_format"):
        is_a_format = isinstance(schema, dict) and schema.get("type") in ("json_schema", "json_object", "text")
        wrapped = {"type": "json_schema", "json_schema": {"name": "response", "schema": schema}}
        settings["response_format"] = schema if is_a_format else wrapped
    return settings
