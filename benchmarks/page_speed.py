"""Times the web pages in Chromium, from asking for one until it has loaded. Needs chromium on the PATH.

python -m benchmarks.page_speed [--cases N] [--versions N] [--postgres URL]
"""

import argparse
import json
import shutil
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Page, sync_playwright

from benchmarks.peer_servers import free_port, started
from benchmarks.registries import add_versions, database_in
from benchmarks.runner_speed import PROMPTS
from promptward.content.draft import Draft
from promptward.content.names import Kind
from promptward.registry import Registry
from promptward_evals import evaluate, load_suite, promote

PAGES = {
    "A verdict, with its matrix": "/runs/2",
    "The same, filtered": "/runs/2?only=regressed&tag=topic-3",
    "An eval of both versions": "/runs/3",
    "One case's samples": "/runs/2/case?id=case-7",
    "The suite": "/suite/support",
    "The editor": "/edit/support",
    "The prompt": "/prompts/support",
    "A prompt with all the other versions": "/prompts/long",
    "The list of prompts": "/",
    "A search in their text": "/?q=edition+77",
}


def fill(registry: Registry, folder: Path, cases: int, versions: int) -> None:
    """The candidate breaks every tenth case."""
    tests = [
        {
            "id": f"case-{number}",
            "tags": [f"topic-{number % 7}"],
            "vars": {"question": f"Where is order {number}? " * 10, "number": number},
            "assert": [{"type": "contains", "value": value} for value in ("Hello", str(number), "order")],
        }
        for number in range(cases)
    ]
    (folder / "support.json").write_text(json.dumps({"gate": {"threshold": 0.5}, "tests": tests}))
    registry.approve_suite(load_suite(folder / "support.json"))
    for version, greeting in enumerate(("Hello", "{{ 'Hello' if number % 10 else 'Hi' }}"), 1):
        registry.push([Draft(Kind.PROMPT, "support", {"model": "echo", "template": greeting + " {{ question }}"})])
        promote("support", version, accept=["variables"] * (version > 1), reason="a benchmark", registry=registry)
    evaluate("support", [1, 2], registry=registry)
    add_versions(registry, versions)


def seconds_to_open(page: Page, path: str) -> float:
    began = time.perf_counter()
    response = page.goto(path)
    assert response and response.ok
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", type=int, default=5_000)
    parser.add_argument("--versions", type=int, default=2_000)
    parser.add_argument("--postgres", help="a PostgreSQL URL whose role may create databases; by default SQLite")
    options, port = parser.parse_args(), free_port()
    with TemporaryDirectory() as folder, database_in(Path(folder), options.postgres) as database:
        with Registry(database) as registry:
            fill(registry, Path(folder), options.cases, options.versions)
            token = registry.create_token("reviewer", "reviewer")
        serve = [str(PROMPTS), "serve", "--no-worker", "--port", str(port)]
        with started(serve, port, "/readyz", Path(folder), {"PROMPTS_URL": database}) as url, sync_playwright() as tool:
            page = tool.chromium.launch(executable_path=shutil.which("chromium")).new_page(base_url=url)
            page.request.post("/sign-in", form={"token": token})
            page.goto("/runs")
            assert "sign-in" not in page.url
            print("| Page | The first time | The median of five more |\n| --- | --- | --- |")
            for title, path in PAGES.items():
                first, *more = (seconds_to_open(page, path) for _ in range(6))
                print(f"| {title} | {first:.2f} s | {statistics.median(more):.2f} s |", flush=True)


if __name__ == "__main__":
    main()
