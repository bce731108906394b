"""Assembles the pages, and guards each: the session, the form's origin and key, its size, and the headers."""

import hmac
import logging
from urllib.parse import parse_qsl, urlencode

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import ImmutableMultiDict
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.staticfiles import StaticFiles

from promptward import limits
from promptward.errors import Forbidden, InvalidInput, NotFound, PromptwardError, Unavailable
from promptward_server.access import limited
from promptward_server.pages import editor, judge, monitoring, prompts, releases, runs, sign_in, suites
from promptward_server.pages.rendering import STATIC
from promptward_server.pages.sessions import Sessions, is_from_another_site
from promptward_server.pages.visits import Page, Visit, go_to
from promptward_server.responses import problem_of

PAGES = [page for each in (sign_in, prompts, releases, runs, editor, suites, judge, monitoring) for page in each.PAGES]
FORM_KEY = "form-key"
_MOST_FIELDS = 10_000
_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}

log = logging.getLogger("promptward")


def create_site(sessions: Sessions) -> Starlette:
    files = StaticFiles(directory=STATIC)

    async def static(request: Request) -> Response:
        response = await files.get_response(request.path_params["file"], request.scope)
        response.headers.update(_HEADERS | {"cache-control": "max-age=31536000, immutable"})
        return response

    def route(page: Page) -> Route:
        async def endpoint(request: Request) -> Response:
            return await _answer(page, request, sessions)

        return Route(page.path, endpoint, methods=[page.method])

    async def no_page(request: Request, _: Exception) -> Response:
        return await _answer(Page("GET", "", _no_page), request, sessions)

    routes = [Route("/static/{file}", static), *map(route, PAGES)]
    site = Starlette(routes=routes, exception_handlers={HTTPException: no_page})
    site.router.redirect_slashes = False
    return site


def _no_page(_: Visit) -> Response:
    raise NotFound("There is no such page.")


async def _answer(page: Page, request: Request, sessions: Sessions) -> Response:
    visit = Visit(request, sessions, None, request.query_params)
    try:
        visit = Visit(request, sessions, await run_in_threadpool(sessions.of, request), visit.fields)
        if page.method == "POST":
            if is_from_another_site(request):
                raise Forbidden("That form was sent from another site, so nothing was done.")
            visit = Visit(request, sessions, visit.who, await _form(visit))
            # A token that another process has just made or revoked.
            await sessions.feed.catch_up()
        response = await run_in_threadpool(_guarded, page, visit)
        if page.method == "POST":
            await sessions.feed.catch_up()
    except ClientDisconnect:
        response = Response(status_code=400)
    except PromptwardError as error:
        response = _problem(visit, error)
    except Exception:
        log.exception("The page %s failed.", page.path)
        response = _problem(visit, Unavailable("This is a fault in promptward. See the server's log."), 500)
    response.headers.update(_HEADERS)
    return response


async def _form(visit: Visit) -> ImmutableMultiDict[str, str]:
    """Browsers send every line end as CRLF, which would make each edited prompt differ from its file."""
    request, most = visit.request, limits.FORM_BYTES if visit.who else limits.APP_REQUEST_BYTES
    body = await Request(
        request.scope, limited(request.receive, most, int(request.headers.get("content-length", 0)))
    ).body()
    try:
        pairs = await run_in_threadpool(parse_qsl, body.decode(), True, errors="strict", max_num_fields=_MOST_FIELDS)
    except ValueError as error:
        raise InvalidInput(f"The form cannot be read: {error}.") from error
    return ImmutableMultiDict([(field, value.replace("\r\n", "\n")) for field, value in pairs])


def _guarded(page: Page, visit: Visit) -> Response:
    """A form that outlived its session is handed back to be sent again, so that nothing typed is lost."""
    if page.public or (visit.who and page.method == "GET"):
        return page.view(visit)
    if visit.who and hmac.compare_digest(visit.text(FORM_KEY).encode(), visit.who.form_key.encode()):
        return page.view(visit)
    if visit.wants_a_part:
        return visit.show("parts/signed_out.html", 401)
    if page.method == "GET":
        return go_to("sign-in", next=None if visit.here() == "/" else visit.here(start=visit.text("start")))
    held = urlencode([pair for pair in visit.fields.multi_items() if pair[0] != FORM_KEY])
    return (
        sign_in.send_again(visit, visit.here(), held, 403)
        if visit.who
        else sign_in.form(visit, visit.here(), held, 401)
    )


def _problem(visit: Visit, error: PromptwardError, status: int | None = None) -> Response:
    own, problem = (
        problem_of(error, visit.sessions.registry.location) if status is None else (status, {"message": str(error)})
    )
    return visit.show(
        "parts/problem.html" if visit.wants_a_part else "problem.html", own, code=own, error=problem["message"]
    )
