"""Times the client beside Langfuse's SDK, and how soon a rollback reaches many clients. Everything is on loopback.

python -m benchmarks.client_speed [--clients 500] [--rollbacks 10] [--url postgresql://.../an_empty_database]
"""

import argparse
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from multiprocessing.connection import Connection
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.operation_speed import call_microseconds
from promptward import Client
from promptward.client.entry import Entry
from promptward.content.draft import Draft
from promptward.content.names import Kind
from promptward.registry import Registry
from tests.servers import Server, server_process

IMPORTS, CALLS, APPLICATIONS = 7, 50_000, 4
NAME, LABEL = "support", "staging"
TEMPLATE = "You answer for a shop. Use this context only: {{context}}\nQuestion: {{question}}"
VALUES = {"context": "Refunds within 30 days. " * 10, "question": "How long do I have?"}
SETTLE_SECONDS = 1.5


def import_ms(statement: str) -> float:
    """In new processes, without the interpreter's own start."""
    script = f"import time; started = time.perf_counter(); {statement}; print(time.perf_counter() - started)"
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    runs = [subprocess.check_output([sys.executable, "-c", script], env=environment) for _ in range(IMPORTS + 1)]
    return 1000 * statistics.median(map(float, runs[1:]))


class LangfusePrompt(BaseHTTPRequestHandler):
    """The SDK asks once, and answers from its cache from then on."""

    def do_GET(self) -> None:
        prompt = {
            "name": NAME,
            "version": 1,
            "type": "text",
            "prompt": TEMPLATE,
            "config": {},
            "labels": [],
            "tags": [],
        }
        self.send_response_only(200)
        self.end_headers()
        self.wfile.write(json.dumps(prompt).encode())


def render_microseconds(server: Server) -> tuple[float, float]:
    from langfuse import Langfuse

    with HTTPServer(("127.0.0.1", 0), LangfusePrompt) as stand_in, Client(server.url, token=server.token) as client:
        threading.Thread(target=stand_in.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{stand_in.server_port}"
        sdk = Langfuse(public_key="pk", secret_key="sk", base_url=url, tracing_enabled=False)

        def ours() -> str | None:
            return client.get(NAME, label=LABEL).render(**VALUES).text

        def theirs() -> Any:
            return sdk.get_prompt(NAME, label=LABEL, cache_ttl_seconds=3600).compile(**VALUES)

        assert ours() == theirs()
        return call_microseconds(ours, CALLS), call_microseconds(theirs, CALLS)


def application(urls: list[str], token: str, pipe: Connection) -> None:
    """Holds a client for each URL. Given a version, it reports when each client began to serve it."""
    arrivals: dict[Entry, tuple[int | None, float]] = {}
    hold = Entry.hold

    # Reading every client in a loop would take the processor from the listeners, so the change itself is timed.
    def timed(entry: Entry, copy: Any) -> None:
        before = entry.prompt
        hold(entry, copy)
        if entry.prompt is not before:
            arrivals[entry] = copy.prompt.version, time.monotonic()

    Entry.hold = timed  # type: ignore[method-assign]
    clients = [Client(url, token=token) for url in urls]
    pipe.send([client.get(NAME, label=LABEL).version for client in clients])
    while version := pipe.recv():
        give_up = time.monotonic() + 60
        while any(client.get(NAME, label=LABEL).version != version for client in clients):
            assert time.monotonic() < give_up, "a client never saw the rollback"
            time.sleep(0.1)
        pipe.send([moment for held, moment in arrivals.values() if held == version])


def rollback_ms(servers: list[Server], clients: int, rollbacks: int) -> list[float]:
    """From just before the request is sent to one of the servers, for each client and rollback."""
    urls, token = [servers[number % 2].url for number in range(clients)], servers[0].token
    context, pipes, delays = multiprocessing.get_context("spawn"), [], []
    for number in range(APPLICATIONS):
        ours, theirs = context.Pipe()
        share = urls[number * clients // APPLICATIONS : (number + 1) * clients // APPLICATIONS]
        context.Process(target=application, args=(share, token, theirs), daemon=True).start()
        theirs.close()
        pipes.append(ours)
    assert {version for pipe in pipes for version in pipe.recv()} == {rollbacks + 1}
    registries = [Registry(server.url, token=token) for server in servers]
    for registry in registries:
        registry.history(NAME)
    for version in range(rollbacks, 0, -1):
        time.sleep(SETTLE_SECONDS)
        started = time.monotonic()
        registries[version % 2].rollback(NAME, label=LABEL)
        time.sleep(SETTLE_SECONDS)
        for pipe in pipes:
            pipe.send(version)
        delays += [1000 * (moment - started) for pipe in pipes for moment in pipe.recv()]
    for pipe in pipes:
        pipe.send(None)
    assert len(delays) == clients * rollbacks
    return delays


def measure(url: str, clients: int, rollbacks: int) -> list[tuple[str, str, str, str]]:
    with Registry(url) as registry:
        for version in range(1, rollbacks + 2):
            registry.push([Draft(Kind.PROMPT, NAME, {"template": TEMPLATE + "." * (version - 1)})])
            registry.set_label(NAME, LABEL, version)
    with ExitStack() as stack:
        first = stack.enter_context(server_process(url, "--no-worker"))
        second = stack.enter_context(server_process(url, "--no-worker", token=first.token))
        delays = rollback_ms([first, second], clients, rollbacks)
        ours, theirs = render_microseconds(first)
    sdk = import_ms("from langfuse import Langfuse")
    light = import_ms("from promptward import Client")
    whole = import_ms("import promptward.client.opening, platformdirs")
    percentiles = statistics.quantiles(delays, n=100, method="inclusive")
    reach = f"A rollback reaches {clients} clients of two servers"
    return [
        ("Import", f"{light:.0f} ms", f"{sdk:.0f} ms", f"{light / sdk:.2f}"),
        ("Import, with all that the first `get` loads", f"{whole:.0f} ms", f"{sdk:.0f} ms", f"{whole / sdk:.2f}"),
        ("Cached get and render of a text prompt", f"{ours:.1f} µs", f"{theirs:.1f} µs", f"{ours / theirs:.2f}"),
        (f"{reach}, median", f"{percentiles[49]:.0f} ms", "", ""),
        (f"{reach}, p99", f"{percentiles[98]:.0f} ms", "", ""),
        (f"{reach}, slowest", f"{max(delays):.0f} ms", "", ""),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=500)
    parser.add_argument("--rollbacks", type=int, default=10)
    parser.add_argument("--url", help="an empty database; the default is a new SQLite file")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        os.environ.update(PROMPTS_CACHE_DIR=f"{folder}/cache", no_proxy="127.0.0.1")
        rows = measure(options.url or f"sqlite:///{folder}/registry.db", options.clients, options.rollbacks)
    for row in [("", "promptward", "Langfuse SDK", "Ratio"), ("---",) * 4, *rows]:
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
