"""One request for a page: what it asks, and the ways to answer it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from starlette.datastructures import ImmutableMultiDict
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from promptward.content.names import check_name, version_number
from promptward.errors import InvalidInput
from promptward.registry import Registry, Role
from promptward_server.pages.rendering import html, url
from promptward_server.pages.sessions import Sessions, SignedIn

PAGE = 100


class Paging(NamedTuple):
    """`total` is None where only the next page is known to exist."""

    start: int
    shown: int
    more: bool
    total: int | None = None


@dataclass(frozen=True)
class Visit:
    """`fields` are the form's, or else the query's."""

    request: Request
    sessions: Sessions
    who: SignedIn | None
    fields: ImmutableMultiDict[str, str]

    @property
    def registry(self) -> Registry:
        """Every operation on it checks the visitor's role."""
        assert self.who
        return self.sessions.registry.acting_as(self.who.actor)

    @property
    def name(self) -> str:
        return check_name(self.request.path_params["name"])

    @property
    def is_a_reviewer(self) -> bool:
        return bool(self.who and self.who.actor.role >= Role.REVIEWER)

    @property
    def wants_a_part(self) -> bool:
        """The page's script asks for just the part that it will put in place."""
        return "x-part" in self.request.headers

    def text(self, field: str) -> str:
        return self.fields.get(field, "")

    def number(self, field: str) -> int:
        text = self.request.path_params.get(field) or self.text(field) or "0"
        if not (text.isascii() and text.isdecimal() and len(text) < 10):
            raise InvalidInput(f"The {field} should be a whole number, not {text[:40]!r}.")
        return int(text)

    def version(self, field: str) -> int | None:
        return version_number(text) if (text := self.text(field).strip()) else None

    def page_of[T](self, items: Sequence[T]) -> tuple[Sequence[T], Paging]:
        shown = items[(start := self.number("start")) : start + PAGE]
        return shown, Paging(start, len(shown), start + PAGE < len(items), len(items))

    def here(self, **changes: object) -> str:
        """This page with some of its query changed, from the first row unless `start` is among them."""
        query: dict[str, Any] = {**self.request.query_params, "start": None, "done": None, **changes}
        return url(self.request.scope["path"].removeprefix("/"), **query)

    def show(self, template: str, status: int = 200, /, **values: Any) -> Response:
        return Response(html(template, visit=self, **values), status, media_type="text/html")


def go_to(*parts: object, **query: object) -> Response:
    return RedirectResponse(url(*parts, **query), 303)


View = Callable[[Visit], Response]


class Page(NamedTuple):
    method: str
    path: str
    view: View
    public: bool = False
