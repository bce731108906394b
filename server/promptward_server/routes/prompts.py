"""What applications call."""

import json
from functools import lru_cache
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict

from promptward.content.canary import Canary
from promptward.content.names import optional_version
from promptward.content.prompt import Prompt
from promptward.errors import InvalidInput
from promptward.wire import encode
from promptward_server.access import feed_of, registry_for, secret_in, token_for
from promptward_server.front import FETCH, freshness
from promptward_server.responses import as_json
from promptward_server.routes.operations import PAGE, Limit, Offset, page_of

LONGEST_WAIT = 60

router = APIRouter(tags=["prompts"])


class FetchedPrompt(BaseModel):
    """It has `messages` or `template`. `event` numbers the label's last move, and is null for a version."""

    model_config = ConfigDict(extra="allow", protected_namespaces=())

    name: str
    version: int
    digest: str
    model: str | None
    params: dict[str, Any]
    tools: list[dict[str, Any]]
    messages: list[dict[str, Any]] | None = None
    template: str | None = None
    response_format: dict[str, Any] | None
    variables: list[str]
    event: int | None = None
    canary: FetchedCanary | None = None


class FetchedCanary(BaseModel):
    """The version for `percent` of the keys."""

    percent: float
    prompt: FetchedPrompt


class LabelMove(BaseModel):
    name: str
    label: str
    event: int
    prompt: FetchedPrompt | None
    canary: FetchedCanary | None


class Moves(BaseModel):
    """With `reset`, there were too many to list: fetch every label again. A null `prompt` is a label's removal."""

    last: int
    reset: bool
    moves: list[LabelMove]


@router.get("/v1/prompts")
def list_prompts(request: Request, offset: Offset = 0, limit: Limit = PAGE) -> Response:
    """The prompts with their labels, by name. Needs the editor role."""
    return as_json(page_of(registry_for(request).list_names(), offset, limit))


@router.get(FETCH + "{name:path}", response_model=FetchedPrompt)
async def fetch_prompt(
    request: Request, name: str, label: str | None = None, version: str | None = None, key: str | None = None
) -> Response:
    """By label or by version. The default is the label `production`.

    With a `key`, such as a user's id, a canary's share of the keys get the canary in the stable version's place.
    """
    if label is not None and version is not None:
        raise InvalidInput("Ask for a label or a version, not both.")
    feed = feed_of(request)
    # Taken first, so that it promises no more than the answer holds.
    headers = freshness(feed)
    fetched = await feed.fetch(name, label, optional_version(version))
    if key and (split := _split(fetched)):
        canary, for_the_canary, for_the_rest = split
        fetched = for_the_canary if canary.takes(key) else for_the_rest
    return as_json(fetched, headers=headers)


@lru_cache(maxsize=1024)
def _split(fetched: bytes) -> tuple[Canary, bytes, bytes] | None:
    if not (given := (body := json.loads(fetched))["canary"]):
        return None
    answers = (encode(each | {"event": body["event"], "canary": None}) for each in (given["prompt"], body))
    return Canary(Prompt.from_json(given["prompt"]), given["percent"]), next(answers), next(answers)


@router.get("/v1/moves", response_model=Moves)
async def wait_for_moves(
    request: Request,
    after: Annotated[int | None, Query(ge=0, lt=2**31, description="The `last` of the answer before.")] = None,
    wait: Annotated[float, Query(ge=0, le=LONGEST_WAIT, description="Seconds to wait for a move.")] = 0,
) -> Response:
    """Answers as soon as any label has moved after that event, with the prompts that the labels now point at."""
    feed = feed_of(request)
    with request.app.state.metrics.waiting.track_inprogress():
        body = await feed.moves(after, wait)
    await token_for(feed, secret_in(request.headers.get("authorization", "").encode("latin-1")))
    return as_json(body, headers=freshness(feed))
