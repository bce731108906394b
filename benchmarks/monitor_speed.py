"""Times the intake of observations beside fetches, and `prompts monitor` on a million. Needs wrk.

python -m benchmarks.monitor_speed [--database URL] [--mlflow PROGRAM]
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from benchmarks.fetch_speed import TEXT, Target, load, mlflow, warm
from benchmarks.peer_servers import free_port, started
from benchmarks.runner_speed import PROMPTS
from promptward import Client
from promptward.registry import Registry
from promptward_evals import load_suite, promote

BATCH, TAGS, DAYS, VERSIONS = 500, 20, 30, 3
RATE_GOAL = 5_000


def batches(total: int, days: int, size: int = BATCH) -> Iterator[bytes]:
    """Spread evenly over the last days. Ids are random, which is the worst case for the index."""
    rng, now = random.Random(total), time.time()
    for start in range(0, total, size):
        share = start / total if days else 1
        observations = [
            {
                "id": uuid.uuid4().hex,
                "prompt": "p0",
                "version": min(VERSIONS, 1 + int(share * VERSIONS)),
                "at": now - (1 - share) * (days - 1) * 86_400,
                "latency_ms": rng.lognormvariate(6.5, 0.6),
                "first_token_ms": rng.lognormvariate(5, 0.5),
                "model": "gpt-4o-mini",
                "input_tokens": rng.randrange(200, 2_000),
                "output_tokens": rng.randrange(20, 400),
                "error": "APITimeoutError" if rng.random() < 0.005 else None,
                "scores": {"quality": rng.random() < 0.9},
                "tags": [f"topic-{rng.randrange(TAGS)}"],
            }
            for _ in range(size)
        ]
        yield json.dumps({"observations": observations}).encode()


def release_versions(registry: Registry, folder: Path) -> None:
    suite = {"prompt": "p0", "gate": {"threshold": 1, "policy": "not_worse"}}
    suite["tests"] = [{"vars": {"context": "c", "question": "q"}, "assert": [{"type": "contains", "value": "q"}]}]
    (folder / "suite.json").write_text(json.dumps(suite))
    registry.approve_suite(load_suite(folder / "suite.json"))
    for version in range(1, VERSIONS + 1):
        (folder / "p0.json").write_text(json.dumps({"model": "echo", "template": TEXT + "." * version}))
        registry.push_files(folder / "p0.json")
        assert promote("p0", version, registry=registry).promoted


def send(target: Target, bodies: list[bytes], senders: int) -> float:
    """Returns observations a second."""
    began, size = time.perf_counter(), len(json.loads(bodies[0])["observations"])
    with httpx.Client(base_url=target.url, headers=target.headers, trust_env=False, timeout=60) as client:

        def post(number: int) -> int:
            return client.post("/v1/observations", content=bodies[number]).raise_for_status().json()["stored"]

        with ThreadPoolExecutor(senders) as pool:
            stored = sum(pool.map(post, range(len(bodies))))
    assert stored == size * len(bodies)
    return stored / (time.perf_counter() - began)


def beside_fetches(target: Target, folder: Path, seconds: int, rest_ms: int) -> str:
    bodies = list(batches(seconds * 2 * RATE_GOAL, 0))
    with ThreadPoolExecutor(1) as pool:
        taken = pool.submit(send, target, bodies, 4)
        fetches = load(target, folder, seconds, 16, rest_ms)
    return f"{taken.result():,.0f} a second, with {fetches.rate:,.0f} fetches a second at p99 {fetches.p99_ms:.1f} ms"


def command_seconds(environment: dict[str, str], *words: str) -> str:
    def once() -> float:
        began = time.perf_counter()
        assert subprocess.run([PROMPTS, *words], env=os.environ | environment, capture_output=True).returncode < 2
        return time.perf_counter() - began

    return f"{statistics.median(once() for _ in range(5)):.2f} s"


def observing(url: str, token: str) -> str:
    usage = {"prompt_tokens": 100, "completion_tokens": 10}
    reply = {
        "model": "gpt-4o-mini",
        "choices": [{"finish_reason": "stop", "message": {"content": "x"}}],
        "usage": usage,
    }
    with Client(url, token=token, cache_dir=None) as client:
        prompt, times = client.get("p0"), []
        for _ in range(5_000):
            began = time.perf_counter()
            with prompt.observe() as call:
                call.record(reply)
            times.append(time.perf_counter() - began)
        assert client.flush(60) and client.reported().sent == len(times)
    return f"{1e6 * statistics.median(times):.0f} µs"


def measure(options: argparse.Namespace, folder: Path) -> Iterator[tuple[str, str]]:
    if options.mlflow:
        with mlflow(options.mlflow, folder) as target:
            warm(target)
            yield "MLflow's fetch p99, with no other work", f"{load(target, folder, options.seconds, 16).p99_ms:.0f} ms"
    database, port = options.database or f"sqlite:///{folder}/registry.db", free_port()
    with Registry(database) as registry:
        release_versions(registry, folder)
        token, editor = (registry.create_token(role, role) for role in ("app", "editor"))
    with started(
        [str(PROMPTS), "serve", "--port", str(port)], port, "/readyz", folder, {"PROMPTS_URL": database}
    ) as url:
        warm(target := Target(url, ["/v1/prompts/p0"], token))
        yield (
            f"Intake of the first {options.observations:,}",
            f"{send(target, list(batches(options.observations, DAYS)), 4):,.0f} a second",
        )
        yield "`prompts monitor`, on the database", command_seconds({"PROMPTS_URL": database}, "monitor", "p0")
        remote = {"PROMPTS_URL": url, "PROMPTS_TOKEN": editor}
        yield "`prompts monitor`, through the server", command_seconds(remote, "monitor", "p0")
        began = time.perf_counter()
        Registry(url, token=editor).read_monitor("p0")
        yield "`read_monitor`, through the server", f"{time.perf_counter() - began:.2f} s"
        yield "Intake beside fetchers that rest 10 ms", beside_fetches(target, folder, options.seconds, 10)
        yield "Intake beside fetchers that never rest", beside_fetches(target, folder, options.seconds, 0)
        yield (
            "Intake of one to a request, from 32 senders",
            f"{send(target, list(batches(3_000, 0, 1)), 32):,.0f} a second",
        )
        yield "`observe` and `record`, in the application", observing(url, token)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--mlflow", type=Path, help="MLflow's program")
    parser.add_argument("--database", help="an empty PostgreSQL database; by default SQLite")
    parser.add_argument("--observations", type=int, default=1_000_000)
    parser.add_argument("--seconds", type=int, default=10, help="of each run beside fetches")
    print("| Work | Result |\n| --- | --- |")
    with TemporaryDirectory() as folder:
        for work, result in measure(parser.parse_args(), Path(folder)):
            print(f"| {work} | {result} |", flush=True)


if __name__ == "__main__":
    main()
