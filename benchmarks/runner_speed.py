"""Times whole `prompts eval` and `promptfoo eval` processes on the same cases, mock and assertions.

Both start from files and an empty store, and store every result. `make bench` runs this without a network.
"""

import argparse
import json
import os
import sqlite3
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

PROMPTS = str(Path(sys.executable).with_name("prompts"))
TEMPLATE = "Summarise this ticket: {{ ticket }}"
_REGEX = "{type: regex, value: 'Order \\d+'}"
# Each case's third assertion. promptward runs `suite` from a prompt file and a suite, and the rest from the config.
WORK = {
    "suite": _REGEX,
    "config": _REGEX,
    "cached": _REGEX,
    "javascript": "{type: javascript, value: 'output.includes(context.vars.ticket)'}",
    "python": """{type: python, value: 'context["vars"]["ticket"] in output'}""",
    "judged": "{type: llm-rubric, value: It names the order, threshold: 0.8}",
}


def tests_for(work: str, cases: int) -> str:
    return "tests:\n" + "".join(
        f"  - vars: {{ticket: 'Order {number} has not arrived{', and I am waiting' * (number % 40)}.'}}\n"
        f"    assert:\n"
        f"      - {{type: contains, value: '{number}'}}\n"
        f"      - {{type: not-icontains, value: sorry}}\n"
        f"      - {WORK[work]}\n"
        for number in range(cases)
    )


def write_project(folder: Path, work: str, cases: int) -> None:
    tests = tests_for(work, cases)
    (folder / "prompts.yaml").touch()
    (folder / "ticket.yaml").write_text(f"model: openai:gpt-4o-mini\ntemplate: {json.dumps(TEMPLATE)}\n")
    (folder / "suite.yaml").write_text(f"prompt: ticket\n{tests}")
    config = f"prompts: [{json.dumps(TEMPLATE)}]\nproviders: [openai:chat:gpt-4o-mini]\n{tests}"
    (folder / "promptfooconfig.yaml").write_text(config)


def timed(command: list[str], folder: Path, environment: dict[str, str]) -> tuple[float, float]:
    """Seconds, and the peak memory of its largest process in MB."""
    started = time.perf_counter()
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{command[0]} failed:\n{(folder / 'log').read_text()[-2000:]}")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def environment_for(store: Path, port: int) -> dict[str, str]:
    return os.environ | {
        "OPENAI_BASE_URL": f"http://127.0.0.1:{port}/v1",
        "OPENAI_API_KEY": "mock",
        "PROMPTS_URL": f"sqlite:///{store}/registry.db",
        "PROMPTFOO_CONFIG_DIR": str(store),
        "PROMPTFOO_DISABLE_TELEMETRY": "1",
        "PROMPTFOO_DISABLE_UPDATE": "1",
        "DO_NOT_TRACK": "1",
        # The interpreter itself, so that neither tool pays for a version manager's shim.
        "PROMPTFOO_PYTHON": sys.executable,
    }


@contextmanager
def mock_provider(latency: float) -> Iterator[int]:
    """Yields its port."""
    command = [sys.executable, str(Path(__file__).with_name("mock_provider.py")), str(latency)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield int(server.stdout.readline()) if server.stdout else 0
        finally:
            server.kill()


def measure(tool: str, program: str, work: str, cases: int, concurrency: int, port: int) -> tuple[float, float]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        write_project(folder, work, cases)
        environment = environment_for(folder, port)
        arguments = ["--no-table", "--no-progress-bar", *([] if work == "cached" else ["--no-cache"])]
        arguments += ["--grader", "openai:chat:judge"] * (work == "judged")
        if tool == "promptward":
            arguments = ["ticket.yaml", "--suite", "suite.yaml", "--repeat", "1"] if work == "suite" else arguments
            store, passes = "registry.db", "SELECT count(*) FROM grades WHERE passed AND source <> 'code-only'"
        else:
            store, passes = "promptfoo.db", "SELECT count(*) FROM eval_results WHERE success"
        runs = 2 if work == "cached" else 1
        results = [
            timed([program, "eval", *arguments, "-j", str(concurrency)], folder, environment) for _ in range(runs)
        ]
        with closing(sqlite3.connect(folder / store)) as database:
            if database.execute(passes).fetchone() != (cases * runs,):
                sys.exit(f"{tool} did not store {cases} passing results")
        return results[-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--promptfoo", help="its executable; without it, only promptward is timed")
    parser.add_argument("--work", nargs="+", choices=WORK, default=list(WORK))
    parser.add_argument("--cases", type=int, nargs="+", default=[1, 5000])
    parser.add_argument("--latency", type=float, default=0, help="seconds that the mock takes to answer")
    parser.add_argument("--concurrency", type=int, default=64)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    tools = {"promptward": PROMPTS}
    if options.promptfoo:
        tools["promptfoo"] = str(Path(options.promptfoo).absolute())
    with mock_provider(options.latency) as port:
        print("| Work | Calls | Tool | Median seconds | Range | Peak MB |\n| --- | --- | --- | --- | --- | --- |")
        for work, cases in ((work, cases) for work in options.work for cases in options.cases):
            rounds = [
                [measure(tool, program, work, cases, options.concurrency, port) for tool, program in tools.items()]
                for _ in range(options.runs)
            ]
            for tool, results in zip(tools, zip(*rounds, strict=True), strict=True):
                seconds, memory = zip(*results, strict=True)
                times = f"{statistics.median(seconds):.2f} | {min(seconds):.2f} to {max(seconds):.2f}"
                print(f"| {work} | {cases:,} | {tool} | {times} | {max(memory):.0f} |", flush=True)


if __name__ == "__main__":
    main()
