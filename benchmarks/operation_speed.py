"""Times everyday commands and library calls on a small and a large registry.

python -m benchmarks.operation_speed [--url postgresql://.../an_empty_database]
"""

import argparse
import statistics
import subprocess
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.runner_speed import PROMPTS, environment_for
from promptward import Client
from promptward.content.draft import Draft
from promptward.content.names import Kind
from promptward.registry import Registry

RUNS = 5
VERSIONS_EACH = 10
COMMANDS = (
    "--help",
    "get p0 --label staging",
    "list",
    "history p0",
    "diff p0 v1 v2",
    "push p0.yaml",
    "rollback p0 --label staging",
)


def fill(registry: Registry, names: range) -> None:
    for version in range(VERSIONS_EACH):
        document = {
            "model": "openai:gpt-4o-mini",
            "template": f"Version {version}. {{{{ context }}}} {{{{ question }}}}",
        }
        registry.push([Draft(Kind.PROMPT, f"p{name}", document) for name in names])
    for name in names:
        registry.set_label(f"p{name}", "staging", 1)


def command_ms(words: str, folder: Path, url: str, program: str = PROMPTS) -> float:
    seconds = []
    for _ in range(RUNS):
        started = time.perf_counter()
        environment = environment_for(folder, 0) | {"PROMPTS_URL": url}
        subprocess.run([program, *words.split()], cwd=folder, env=environment, check=True, capture_output=True)
        seconds.append(time.perf_counter() - started)
    return 1000 * statistics.median(seconds)


def call_microseconds(call: Callable[[], object], number: int) -> float:
    return 1e6 * statistics.median(timeit.repeat(call, number=number, repeat=RUNS)) / number


def measure(registry: Registry, folder: Path, url: str) -> dict[str, str]:
    for version in range(2, VERSIONS_EACH + 1):
        registry.set_label("p0", "staging", version)
    times = {f"`prompts {words}`": f"{command_ms(words, folder, url):.0f} ms" for words in COMMANDS}
    with Client(url, cache_dir=None) as client:
        calls: dict[str, tuple[Callable[[], object], int]] = {
            "Fetch by label from the database": (lambda: registry.fetch("p0", label="staging"), 200),
            "`Client.get`": (lambda: client.get("p0", label="staging"), 500_000),
            "`get` and `render`": (
                lambda: client.get("p0", label="staging").render(context="a", question="b"),
                100_000,
            ),
        }
        return times | {name: f"{call_microseconds(*call):.1f} µs" for name, call in calls.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", help="an empty database; the default is a temporary SQLite file")
    parser.add_argument("--promptfoo", type=Path, help="its executable, to time its start beside ours")
    options = parser.parse_args()
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "p0.yaml").write_text("template: Hello {{ name }}")
        url = options.url or f"sqlite:///{folder}/registry.db"
        columns = []
        with Registry(url) as registry:
            for names in (range(1), range(1, 10_000)):
                fill(registry, names)
                columns.append(measure(registry, folder, url))
                if options.promptfoo:
                    peer = command_ms("--version", folder, url, str(options.promptfoo.absolute()))
                    columns[-1]["`promptfoo --version`"] = f"{peer:.0f} ms"
    print("| Operation | 10 versions | 100,000 versions |\n| --- | --- | --- |")
    for operation, small in columns[0].items():
        print(f"| {operation} | {small} | {columns[1][operation]} |")


if __name__ == "__main__":
    main()
