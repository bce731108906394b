import os
import shutil

import pytest

from tests.pages.visitor import Visitor


@pytest.fixture
def visitor(server):
    """Makes one with a role, or else the admin."""
    made = []

    def make(role=None):
        made.append(Visitor(server.url, server.token_for(role) if role else server.token))
        return made[-1]

    yield make
    for each in made:
        each.client.close()


@pytest.fixture
def chromium():
    """Ask for it last: while it runs, this thread has an event loop."""
    from playwright.sync_api import sync_playwright

    if not (program := os.environ.get("TEST_CHROMIUM") or shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH, or its path in TEST_CHROMIUM; .ci/run installs it")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])
