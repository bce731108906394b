"""Opens the pages in a browser, for the person at this machine."""

import secrets
import threading
import webbrowser
from collections.abc import Callable
from datetime import UTC, datetime

from promptward.registry import Registry, local_user
from promptward.store.database import Database
from promptward.store.tokens import Token, hash_of
from promptward_server.pages.sessions import Owner, link_with
from promptward_server.serving import run_server


def open_pages(registry: Registry, port: int, browser: bool, announce: Callable[[str], None]) -> None:
    """Other users of the machine can read a browser's arguments, so it gets a link that works only once."""
    if not isinstance(registry.backend, Database):
        connection = registry.backend.connection
        link = registry.location + connection.read(connection.open("/v1/sign-in-links", b"", timeout=30))["path"]
        if browser and webbrowser.open(link):
            return announce(f"Opened {registry.location}")
        return announce(f"This link signs you in once, within 5 minutes: {link}")
    secret, name = secrets.token_urlsafe(32), local_user()
    owner = Owner(hash_of(secret), Token(name, "admin", None, None, name, datetime.now(UTC)))
    once = registry.begin_sign_in(owner.token_hash, is_a_link=True)
    # A worker on a team's database would take everyone's promotions, and run them on this working copy.
    is_own = registry.url.startswith("sqlite")

    def started(address: str) -> None:
        announce(f"The pages for {registry.location} are at {address}{link_with(secret)}")
        announce("The link signs you in until you press Ctrl-C.")
        if not is_own:
            announce("Promotions and try-outs are left to the database's workers. To add one: prompts worker")
        if browser:
            threading.Thread(target=webbrowser.open, args=[address + link_with(once)], daemon=True).start()

    return run_server(registry, "127.0.0.1", port, ["--local"] if is_own else None, started, owner)
