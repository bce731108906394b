"""Who is calling."""

from base64 import b64decode
from contextlib import suppress
from datetime import UTC, datetime

from fastapi import Request

from promptward.errors import Unauthenticated, Unavailable
from promptward.registry import Actor, Registry, Role
from promptward.store.tokens import Token, hash_of
from promptward_server.feed import Feed

PUBLIC = frozenset({"/healthz", "/readyz", "/openapi.json"})


def secret_in(authorization: bytes) -> str:
    """Langfuse's SDKs send the token as the password of HTTP Basic."""
    scheme, _, value = authorization.decode("latin-1").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return b64decode(value.strip()).decode().partition(":")[2]
    return value.strip() if scheme.lower() == "bearer" else ""


def known_token(feed: Feed, secret: str) -> Token | None:
    token = feed.tokens.get(hash_of(secret))
    return token if token and (token.expires is None or token.works_at(datetime.now(UTC))) else None


async def token_for(feed: Feed, secret: str) -> Token:
    """A token that another process has just made is looked for once more."""
    if not secret:
        raise Unauthenticated("This needs a token. Send it as `Authorization: Bearer TOKEN`, or set PROMPTS_TOKEN.")
    answered = bool(known_token(feed, secret)) or await feed.catch_up()
    if token := known_token(feed, secret):
        return token
    if not answered:
        raise Unavailable("The token cannot be checked, because the database does not answer.")
    raise Unauthenticated("The token is unknown, has expired or was revoked.")


def registry_for(request: Request) -> Registry:
    """Every operation on it checks the caller's role."""
    registry: Registry = request.app.state.registry
    return registry.acting_as(actor_of(request))


def actor_of(request: Request) -> Actor:
    token: Token = request.scope["token"]
    return Actor(token.name, Role.named(token.role), "uploaded")


def feed_of(request: Request) -> Feed:
    feed: Feed = request.app.state.feed
    return feed
