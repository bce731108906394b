"""Takes the README's picture of the matrix: python -m docs.take_screenshot"""

import os
import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from promptward.registry import Registry
from tests.fake_model import FakeModel
from tests.pages import showcase
from tests.servers import serving

PICTURE = Path(__file__).with_name("matrix.png")

model = FakeModel()
model.answer = showcase.Model()
os.environ |= {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "none"}
with TemporaryDirectory() as folder, chdir(folder):
    showcase.build(database := f"sqlite:///{folder}/registry.db")
    with serving(database) as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(base_url=server.url, viewport={"width": 1200, "height": 1060})
        page.request.post("/sign-in", form={"token": Registry(database).create_token("release-review", "reviewer")})
        page.goto("/runs/3")
        page.screenshot(path=PICTURE)
