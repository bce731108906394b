"""Who is calling, and how much they may send."""

from base64 import b64decode
from contextlib import suppress
from datetime import UTC, datetime

from fastapi import Request
from starlette.types import Message, Receive

from promptward.errors import TooLarge, Unauthenticated, Unavailable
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
    return token_with(feed, hash_of(secret))


def token_with(feed: Feed, token_hash: str) -> Token | None:
    token = feed.tokens.get(token_hash)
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


def limited(receive: Receive, most: int, announced: int) -> Receive:
    error, size = TooLarge(f"The request is larger than the limit of {most // 2**20} MB."), 0
    if announced > most:
        raise error

    async def receiving() -> Message:
        nonlocal size
        message = await receive()
        if (size := size + len(message.get("body", b""))) > most:
            raise error
        return message

    return receiving
