"""Langfuse's routes for reading prompts."""

import json
import math
from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import AwareDatetime, Field

from promptward.content.names import LATEST, PRODUCTION, optional_version
from promptward.content.prompt import Prompt
from promptward.errors import InvalidInput, Refused
from promptward.store.catalogue import Found, Search, search_prompts
from promptward.wire import encode
from promptward_server.access import feed_of, registry_for
from promptward_server.langfuse.errors import LANGFUSE_ERRORS, PREFIX, LangfuseRoute
from promptward_server.langfuse.portable import config_of, portable, type_of
from promptward_server.responses import as_json

_PAGE, _LARGEST_PAGE = 50, 100
_APP, _EDITOR = {"x-role": "app"}, {"x-role": "editor"}

# The first and last days of the calendar cannot all be converted to UTC.
Time = Annotated[AwareDatetime, Field(gt=datetime(1, 1, 2, tzinfo=UTC), lt=datetime(9999, 12, 31, tzinfo=UTC))]
Count = Annotated[int, Query(ge=1, lt=2**31)]

router = APIRouter(prefix=PREFIX.rstrip("/"), tags=["langfuse"], route_class=LangfuseRoute, responses=LANGFUSE_ERRORS)


@router.get("/projects", openapi_extra=_APP)
async def langfuse_projects() -> Response:
    """For the SDKs' `auth_check`. A registry is one project."""
    named = {"id": "promptward", "name": "promptward"}
    return as_json({"data": [named | {"metadata": {}, "organization": named}]})


@router.get("/v2/prompts/{name:path}", openapi_extra=_APP)
async def langfuse_fetch(request: Request, name: str, label: str | None = None, version: str | None = None) -> Response:
    """By label or by version. A prompt that the SDKs would render differently is refused."""
    if label is not None and version is not None:
        raise InvalidInput("Ask for a label or a version, not both.")
    fetched = await feed_of(request).fetch(name, label, optional_version(version))
    answer = _converted(fetched, (label or PRODUCTION) if version is None else None)
    if isinstance(answer, str):
        raise Refused(answer)
    return as_json(answer)


@lru_cache(maxsize=4096)
def _converted(fetched: bytes, label: str | None) -> bytes | str:
    """The body, or the reason for refusing. An SDK asks again and again for a prompt that it is refused."""
    prompt = Prompt.from_json(json.loads(fetched))
    try:
        content = {"type": type_of(prompt), "prompt": portable(prompt), "config": config_of(prompt)}
    except Refused as refusal:
        return str(refusal)
    own = {"name": prompt.name, "version": prompt.version, "digest": prompt.digest, "model": prompt.model}
    return encode(own | content | {"labels": [label] if label else [], "tags": []})


def _search(
    name: str | None = None,
    label: str | None = None,
    tag: str | None = None,
    version: str | None = None,
    since: Annotated[Time | None, Query(alias="fromUpdatedAt")] = None,
    before: Annotated[Time | None, Query(alias="toUpdatedAt")] = None,
    expression: Annotated[str | None, Query(alias="filter", include_in_schema=False)] = None,
) -> Search:
    if expression:
        raise InvalidInput("`filter` is not supported. Use name, label, fromUpdatedAt and toUpdatedAt.")
    if tag:
        raise InvalidInput("Prompts have no tags here. Use name, label, fromUpdatedAt and toUpdatedAt.")
    return Search(name or None, label or None, optional_version(version), since, before)


Searched = Annotated[Search, Depends(_search)]


@router.get("/v2/prompts", openapi_extra=_EDITOR)
def langfuse_list(request: Request, search: Searched, page: Count = 1, limit: Count = _PAGE) -> Response:
    """By name, without archived versions."""
    limit = min(limit, _LARGEST_PAGE)
    found, total = registry_for(request).call(search_prompts, search, limit, offset=(page - 1) * limit)
    meta = {"page": page, "limit": limit, "totalItems": total, "totalPages": math.ceil(total / limit)}
    return as_json({"data": [_summary(each) | _matches(each) for each in found], "meta": meta})


@router.get("/v3/prompts", openapi_extra=_EDITOR)
def langfuse_list_by_cursor(request: Request, search: Searched, cursor: str = "", limit: Count = _PAGE) -> Response:
    """By name, without archived versions."""
    limit = min(limit, _LARGEST_PAGE)
    found, total = registry_for(request).call(search_prompts, search, limit, after=cursor)
    following = {"cursor": found[-1].latest.name} if found and total > limit else {}
    return as_json({"data": [_summary(each) | _heads(each) for each in found], "meta": {"limit": limit, **following}})


def _summary(found: Found) -> dict[str, Any]:
    return {"name": found.latest.name, "type": type_of(found.latest), "tags": []}


def _matches(found: Found) -> dict[str, Any]:
    labels = [label for each in found.matches for label in each.labels]
    return {
        "versions": [each.version for each in reversed(found.matches)],
        "labels": sorted(labels + [LATEST] * (found.matches[0] == found.versions[0])),
        "lastUpdatedAt": max(each.at for each in found.matches),
        "lastConfig": config_of(found.latest),
    }


def _heads(found: Found) -> dict[str, Any]:
    heads = {"latestVersion": found.versions[0].version, "latestVersionCreatedAt": found.versions[0].at}
    for each in found.versions:
        if PRODUCTION in each.labels:
            heads |= {"productionVersion": each.version, "productionVersionCreatedAt": each.at}
    return heads


async def _refuse(rest: str) -> Response:
    """Always refused: of Langfuse's API, only spans and the reading of prompts are served."""
    if rest.startswith("v2/prompts"):
        raise Refused(
            "Prompts cannot be changed through Langfuse's API, which has no eval gate. "
            "Use: prompts push, prompts label, prompts promote, prompts rollback or prompts archive."
        )
    raise Refused(
        "This is promptward, which serves only the part of Langfuse's API that gets and lists prompts, and takes spans."
    )


for _method in ("GET", "POST", "PUT", "PATCH", "DELETE"):
    router.add_api_route(
        "/{rest:path}", _refuse, methods=[_method], name=f"langfuse_refuse_{_method.lower()}", openapi_extra=_APP
    )
