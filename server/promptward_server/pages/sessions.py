"""Who a browser is signed in as, and whether a form came from our own pages."""

import hashlib
import hmac
from typing import NamedTuple
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import Response

from promptward.errors import Forbidden, InvalidInput, Unauthenticated
from promptward.registry import Actor, Registry, Role
from promptward.store.sign_ins import SESSION_LASTS
from promptward.store.tokens import Token, hash_of
from promptward_server.access import token_with
from promptward_server.feed import Feed

SIGN_IN = "/sign-in"
_SECURE_COOKIE = "__Host-promptward"
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Owner(NamedTuple):
    """The person who ran `prompts ui`. Their token is in no database, and ends with the process."""

    token_hash: str
    token: Token


class SignedIn(NamedTuple):
    actor: Actor
    secret: str

    @property
    def form_key(self) -> str:
        """Every form carries it. It is derived from the cookie, and does not give that away."""
        return hmac.new(self.secret.encode(), b"form", hashlib.sha256).hexdigest()


def link_with(key: str) -> str:
    return f"{SIGN_IN}?key={key}"


def is_from_another_site(request: Request) -> bool:
    """By the browser's own word, which holds behind a proxy that rewrites the host. Older ones send only the origin."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


def _on_loopback(address: str) -> bool:
    try:
        return (parts := urlsplit(address)).scheme == "http" and parts.hostname in _LOOPBACK
    except ValueError:
        return False


def _plain_cookie(request: Request) -> str | None:
    """Only this machine may do without TLS. Cookies ignore ports, so the name keeps two servers apart."""
    is_local = (
        _on_loopback(f"http://{request.headers.get('host')}") and request.headers.get("x-forwarded-proto") != "https"
    )
    return f"promptward-{request.scope['server'][1]}" if is_local else None


class Sessions:
    def __init__(self, registry: Registry, feed: Feed, owner: Owner | None) -> None:
        self.registry, self.feed, self.owner = registry, feed, owner

    def of(self, request: Request) -> SignedIn | None:
        secret = request.cookies.get(_SECURE_COOKIE) or request.cookies.get(_plain_cookie(request) or _SECURE_COOKIE)
        actor = self._actor(self.registry.read_sign_in(secret)) if secret else None
        return SignedIn(actor, secret) if actor and secret else None

    def _actor(self, token_hash: str | None) -> Actor | None:
        if self.owner and token_hash == self.owner.token_hash:
            return Actor(self.owner.token.name, Role.ADMIN, "local")
        token = token_with(self.feed, token_hash or "")
        return Actor(token.name, Role.named(token.role), "uploaded") if token else None

    def token_behind(self, key: str) -> str | None:
        """The hash of the token that a link stands for. A token itself is no key, as links end up in logs."""
        if self.owner and hash_of(key) == self.owner.token_hash:
            return self.owner.token_hash
        return self.registry.read_sign_in(key, is_a_link=True) and self.registry.end_sign_in(key, is_a_link=True)

    def begin(self, request: Request, token_hash: str | None) -> SignedIn:
        if not (actor := self._actor(token_hash)) or not token_hash:
            raise Unauthenticated("That token or link is unknown, has expired or was revoked.")
        if actor.role < Role.EDITOR:
            raise Forbidden("An app token can only fetch prompts. The pages take the editor role or a higher one.")
        if (origin := request.headers.get("origin", "")).startswith("http:") and not _on_loopback(origin):
            raise InvalidInput("Signing in needs HTTPS, or localhost. Put a TLS proxy in front of the server.")
        if earlier := self.of(request):
            self.registry.end_sign_in(earlier.secret)
        return SignedIn(actor, self.registry.begin_sign_in(token_hash))

    def remember(self, request: Request, response: Response, who: SignedIn | None) -> Response:
        """Lax, so that a link from a chat opens signed in. No GET changes anything."""
        plain = None if request.headers.get("origin", "").startswith("https:") else _plain_cookie(request)
        seconds = int(SESSION_LASTS.total_seconds()) if who else 0
        name, value = plain or _SECURE_COOKIE, who.secret if who else ""
        response.set_cookie(name, value, seconds, secure=not plain, httponly=True, samesite="lax")
        return response
