"""Signing in with a token or a link, and out."""

import re
from dataclasses import replace
from urllib.parse import parse_qsl

from starlette.responses import RedirectResponse, Response

from promptward.errors import Forbidden, InvalidInput
from promptward.store.tokens import hash_of
from promptward_server.pages.sessions import SIGN_IN
from promptward_server.pages.visits import Page, Visit, go_to

# Browsers read `//host` and `/\host` as another site.
_OWN_PATH = re.compile(r"/(?!/)[\w./?=&%+~-]*", re.ASCII)


def form(visit: Visit, following: str, held: str | None = None, status: int = 200, error: str = "") -> Response:
    """`held` is a form that was sent without a session."""
    return replace(visit, who=None).show("sign_in.html", status, following=following, held=held, error=error)


def send_again(visit: Visit, path: str, held: str, status: int = 200) -> Response:
    return visit.show("send_again.html", status, path=path, fields=parse_qsl(held, keep_blank_values=True))


def _begin(visit: Visit, token_hash: str | None) -> Response:
    following = visit.text("next") if _OWN_PATH.fullmatch(visit.text("next")) else "/"
    held = visit.fields.get("held") if visit.request.method == "POST" else None
    try:
        who = visit.sessions.begin(visit.request, token_hash)
    except (InvalidInput, Forbidden) as error:
        return form(visit, following, held, 403 if isinstance(error, Forbidden) else 401, str(error))
    done = RedirectResponse(following, 303) if held is None else send_again(replace(visit, who=who), following, held)
    return visit.sessions.remember(visit.request, done, who)


def arrive(visit: Visit) -> Response:
    if not (key := visit.text("key")):
        return form(visit, visit.text("next"))
    token_hash = visit.sessions.token_behind(key)
    return go_to() if visit.who and not token_hash else _begin(visit, token_hash)


def sign_in(visit: Visit) -> Response:
    return _begin(visit, hash_of(visit.text("token").strip()))


def sign_out(visit: Visit) -> Response:
    assert visit.who
    visit.sessions.registry.end_sign_in(visit.who.secret)
    return visit.sessions.remember(visit.request, go_to("sign-in"), None)


PAGES = [Page("GET", SIGN_IN, arrive, True), Page("POST", SIGN_IN, sign_in, True), Page("POST", "/sign-out", sign_out)]
