"""Assembles the HTTP application."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI

from promptward.registry import Actor, Registry, Role
from promptward_server.access import PUBLIC
from promptward_server.feed import Feed
from promptward_server.front import Front
from promptward_server.intake import Intake
from promptward_server.metrics import Metrics
from promptward_server.pages.sessions import Owner, Sessions
from promptward_server.pages.site import create_site
from promptward_server.responses import ERRORS, handle_errors
from promptward_server.routes import health, langfuse, observations, operations, prompts, sign_in_links, transfer


def create_app(registry: Registry, owner: Owner | None = None) -> Front:
    """An ASGI application. `registry` is on a database."""
    feed = Feed(registry)
    intake = Intake(registry.acting_as(Actor("application", Role.APP)), feed)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        await feed.start()
        watching = asyncio.create_task(feed.watch())
        yield
        watching.cancel()
        feed.close()
        intake.close()

    # The pages of /docs would load their scripts from a CDN, and telemetry would follow any OTEL_ variable.
    app = FastAPI(
        title="promptward",
        version=version("promptward"),
        lifespan=lifespan,
        responses=ERRORS,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )
    app.state.registry, app.state.feed, app.state.metrics = registry, feed, Metrics(feed)
    app.state.intake = intake
    app.include_router(observations.as_langfuse)
    for module in (prompts, observations, operations, langfuse, transfer, sign_in_links, health):
        app.include_router(module.router)
    handle_errors(app, registry.location)
    usual = app.openapi
    app.openapi = cache(lambda: _completed(usual()))  # type: ignore[method-assign]
    return Front(app, create_site(Sessions(registry, feed, owner)), feed, app.state.metrics, registry.location)


def _completed(document: dict[str, Any]) -> dict[str, Any]:
    operations.describe(document)
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    for path, routes in document["paths"].items():
        for route in routes.values():
            route["security"] = [] if path in PUBLIC else [{"token": []}]
    return document
