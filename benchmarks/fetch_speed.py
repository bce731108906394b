"""Times fetches by label, beside MLflow and Phoenix: one server at a time, with one worker, on SQLite.

Ours checks a token on every request, and the peers check nothing. Needs wrk. The peers report usage, so:

unshare -rn sh -c 'ip link set lo up && python -m benchmarks.fetch_speed --mlflow PROGRAM --phoenix PROGRAM'
"""

import argparse
import json
import random
import shutil
import statistics
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from benchmarks.operation_speed import VERSIONS_EACH, fill
from benchmarks.peer_servers import free_port, mlflow_server, phoenix_server, started
from benchmarks.runner_speed import PROMPTS
from promptward.registry import Registry

TEXT = "Version 0. {{ context }} {{ question }}"
RATE_GOALS = {"MLflow": 50, "Phoenix": 25}
P99_GOAL = 10

# Each request is built once.
SCRIPT = """
local requests, sent = {}, 0
function init(arguments)
  for path in io.lines(arguments[1]) do requests[#requests + 1] = wrk.format(nil, path) end
end
function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end
function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print(string.format("[%d, %d, %d, %d]", summary.requests, summary.duration, latency:percentile(99), failed))
end
"""


@dataclass(frozen=True)
class Target:
    url: str
    paths: list[str]
    token: str | None = None

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"} if self.token else {}


@dataclass(frozen=True)
class Speed:
    rate: float
    p99_ms: float


def load(target: Target, folder: Path, seconds: int, connections: int, rest_ms: int = 0) -> Speed:
    """Each connection waits `rest_ms` between its requests."""
    (folder / "paths").write_text("\n".join(target.paths))
    (folder / "load.lua").write_text(SCRIPT + f"function delay() return {rest_ms} end" * bool(rest_ms))
    headers = [f"--header={name}: {value}" for name, value in target.headers.items()]
    options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=30s", "--script=load.lua", *headers]
    printed = subprocess.check_output(["wrk", *options, target.url, "paths"], cwd=folder, text=True)
    requests, microseconds, p99, failed = json.loads(printed.splitlines()[-1])
    if failed or not requests:
        raise SystemExit(f"{failed} of {requests} requests to {target.url} failed:\n{printed}")
    return Speed(1e6 * requests / microseconds, p99 / 1000)


def warm(target: Target) -> None:
    """Fetches each prompt once, and checks that the answer holds it."""
    with httpx.Client(base_url=target.url, headers=target.headers, trust_env=False, timeout=60) as client:
        for path in target.paths:
            if TEXT not in client.get(path).raise_for_status().text:
                raise SystemExit(f"{path} did not answer with the prompt.")


def post(url: str, body: object) -> httpx.Response:
    return httpx.post(url, json=body, trust_env=False, timeout=60).raise_for_status()


@contextmanager
def ours(prompts: int, folder: Path) -> Iterator[Target]:
    database, port = f"sqlite:///{folder}/{prompts}.db", free_port()
    with Registry(database) as registry:
        fill(registry, range(prompts))
        token = registry.create_token("benchmark", "app")
    paths = [f"/v1/prompts/p{number}?label=staging" for number in random.Random(0).sample(range(prompts), prompts)]
    with started(
        [str(PROMPTS), "serve", "--port", str(port)], port, "/readyz", folder, {"PROMPTS_URL": database}
    ) as url:
        yield Target(url, paths, token)


@contextmanager
def mlflow(program: Path, folder: Path) -> Iterator[Target]:
    with mlflow_server(program, folder) as url:
        api, tags = "/api/2.0/mlflow", [{"key": "mlflow.prompt.is_prompt", "value": "true"}]
        post(f"{url}{api}/registered-models/create", {"name": "p0", "tags": tags})
        tags.append({"key": "mlflow.prompt.text", "value": TEXT})
        post(f"{url}{api}/model-versions/create", {"name": "p0", "source": "dummy-source", "tags": tags})
        post(f"{url}{api}/registered-models/alias", {"name": "p0", "alias": "staging", "version": "1"})
        yield Target(url, [f"{api}/registered-models/alias?name=p0&alias=staging"])


@contextmanager
def phoenix(program: Path, folder: Path) -> Iterator[Target]:
    version = {
        "model_provider": "OPENAI",
        "model_name": "gpt-4o-mini",
        "template": {"type": "chat", "messages": [{"role": "user", "content": TEXT}]},
        "template_type": "CHAT",
        "template_format": "MUSTACHE",
        "invocation_parameters": {"type": "openai", "openai": {}},
    }
    with phoenix_server(program, folder) as url:
        made = post(f"{url}/v1/prompts", {"prompt": {"name": "p0"}, "version": version}).json()["data"]
        post(f"{url}/v1/prompt_versions/{made['id']}/tags", {"name": "staging"})
        yield Target(url, ["/v1/prompts/p0/tags/staging"])


def measure(options: argparse.Namespace, folder: Path) -> dict[str, Speed]:
    def median(target: Target) -> Speed:
        warm(target)
        runs = [load(target, folder, options.seconds, options.connections) for _ in range(options.runs)]
        return Speed(statistics.median(run.rate for run in runs), statistics.median(run.p99_ms for run in runs))

    speeds = {}
    for name, peer, program in (("MLflow", mlflow, options.mlflow), ("Phoenix", phoenix, options.phoenix)):
        if program:
            with peer(program, folder) as target:
                speeds[name] = median(target)
    with ours(1, folder) as target:
        speeds["promptward"] = median(target)
        paths = [path.replace("/v1/", "/api/public/v2/") for path in target.paths]
        speeds["promptward, Langfuse's route"] = median(replace(target, paths=paths))
    with ours(options.prompts, folder) as target:
        large = f"promptward, {options.prompts:,} prompts and {options.prompts * VERSIONS_EACH:,} versions"
        # wrk walks through the names in turn, so its first second finds none of them in memory.
        first = load(target, folder, 1, options.connections)
        speeds |= {large: median(target), f"{large}, first second after a start": first}
    return speeds


def table(speeds: dict[str, Speed]) -> str:
    peers = {name: speeds[name] for name in RATE_GOALS if name in speeds}
    header = ["Server", "Fetches a second", "p99"]
    for name in peers:
        header += [f"Times {name}'s rate (goal {RATE_GOALS[name]})", f"{name}'s p99 over this (goal {P99_GOAL})"]
    rows = [header, ["---"] * len(header)]
    for name, speed in speeds.items():
        ratios = [ratio for peer in peers.values() for ratio in (speed.rate / peer.rate, peer.p99_ms / speed.p99_ms)]
        cells = ["" if name in peers else f"{ratio:,.1f}" for ratio in ratios]
        rows.append([name, f"{speed.rate:,.0f}", f"{speed.p99_ms:,.1f} ms", *cells])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--mlflow", type=Path, help="MLflow's program")
    parser.add_argument("--phoenix", type=Path, help="Phoenix's program")
    parser.add_argument("--seconds", type=int, default=10, help="of each run")
    parser.add_argument("--runs", type=int, default=3, help="of which the median is shown")
    parser.add_argument("--connections", type=int, default=16)
    parser.add_argument("--prompts", type=int, default=10_000, help="in the large registry")
    options = parser.parse_args()
    if not shutil.which("wrk"):
        parser.error("wrk is needed: apt-get install wrk")
    with TemporaryDirectory() as folder:
        print(table(measure(options, Path(folder))))


if __name__ == "__main__":
    main()
