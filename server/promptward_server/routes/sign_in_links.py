"""How `prompts ui` signs a browser in without handing it the token."""

from fastapi import APIRouter, Request, Response

from promptward.registry import Role
from promptward.store.tokens import hash_of
from promptward_server.access import actor_of, secret_in
from promptward_server.pages.sessions import link_with
from promptward_server.responses import as_json

router = APIRouter(tags=["pages"])


@router.post("/v1/sign-in-links", openapi_extra={"x-role": "editor"})
def sign_in_link(request: Request) -> Response:
    """A `path` that signs one browser in to the web pages as this token, within 5 minutes. Needs the editor role."""
    actor_of(request).require(Role.EDITOR, "use the web pages")
    token_hash = hash_of(secret_in(dict(request.scope["headers"])[b"authorization"]))
    return as_json({"path": link_with(request.app.state.registry.begin_sign_in(token_hash, is_a_link=True))})
