"""For load balancers and monitors."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from promptward_server.access import feed_of
from promptward_server.feed import FRESH_SECONDS
from promptward_server.responses import as_json

router = APIRouter(tags=["health"])


@router.get("/healthz")
async def health() -> Response:
    """The process is serving, if only from memory. Needs no token."""
    return as_json({"status": "ok"})


@router.get("/readyz")
async def readiness(request: Request) -> Response:
    """The database answers, and the server is not shutting down. Needs no token."""
    feed = feed_of(request)
    if feed.closing or feed.failing or feed.age > FRESH_SECONDS:
        why = "The server is shutting down." if feed.closing else "The server's database cannot be used."
        return as_json({"error": {"code": "unavailable", "message": why}}, 503)
    return as_json({"status": "ready"})


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(request: Request) -> Response:
    """For Prometheus, with a token of any role."""
    return Response(generate_latest(request.app.state.metrics.collected), media_type=CONTENT_TYPE_PLAIN_0_0_4)
