"""Times each feature's command at a usual size and at ten times that, to show what grows faster than its work.

python -m benchmarks.scale_speed [--postgres URL] [--on sqlite postgres server] [--grow cases versions outputs]
"""

import argparse
import json
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.peer_servers import free_port, started
from benchmarks.registries import add_versions, database_in
from benchmarks.runner_speed import PROMPTS, timed
from promptward.registry import Registry

# Each prepares a folder and a registry, and returns the commands to run in order.
Growth = Callable[[Path, Registry, int], list[str]]
_RELEASE = ["suite approve evals/p.json --yes", "push v1.json", "promote p v1", "push v2.json", "promote p v2"]
_READING = ["eval p v1 v2", "show 2", "show 2 --case case-7", "show 2 --json", "export all.jsonl"]


def _write_project(folder: Path, tests: list[dict[str, object]], template: str) -> None:
    (folder / "evals").mkdir()
    gate = {"threshold": 0.5, "repeats": 1}
    (folder / "evals/p.json").write_text(json.dumps({"gate": gate, "tests": tests}))
    for version, greeting in (("v1", "{{ 'Hello' if number % 4 else 'Hi' }}"), ("v2", "Hello")):
        prompt = {"name": "p", "model": "echo", "template": f"{greeting} {{{{ number }}}} {template}"}
        (folder / f"{version}.json").write_text(json.dumps(prompt))


def _test(number: int) -> dict[str, object]:
    assertions = [("starts-with", "Hello"), ("not-icontains", "sorry"), ("regex", rf"\b{number}\b")]
    return {
        "id": f"case-{number}",
        "vars": {"number": number, "question": f"Où est la commande {number} ? " * (1 + number % 9)},
        "assert": [{"type": kind, "value": value} for kind, value in assertions],
    }


def cases(folder: Path, _: Registry, factor: int) -> list[str]:
    """5,000 cases, then 50,000."""
    _write_project(folder, list(map(_test, range(5_000 * factor))), "{{ question }}")
    return [*_RELEASE, *_READING, "lint", "suite diff evals/p.json", "suite show p"]


def outputs(folder: Path, _: Registry, factor: int) -> list[str]:
    """40 cases with outputs of 100 KB, then of 1 MB."""
    _write_project(folder, list(map(_test, range(40))), f"{{{{ 'Some words. ' * {8_333 * factor} }}}}")
    return [*_RELEASE, *_READING]


def versions(folder: Path, registry: Registry, factor: int) -> list[str]:
    """10,000 versions, then 100,000."""
    add_versions(registry, 10_000 * factor)
    (folder / "long.json").write_text('{"template": "Another"}')
    reading = ["get long -l staging", "list", "list long", "history long", "diff long v1 v2"]
    writing = ["push long.json", "label long staging v3", "rollback long -l staging", "archive long v7"]
    return [*reading, "pull long v1 --file copy.yaml", *writing, "export all.jsonl"]


GROWTHS: dict[str, Growth] = {each.__name__: each for each in (cases, versions, outputs)}


def prepare(growth: Growth, folder: Path, url: str, factor: int) -> tuple[list[str], str]:
    with Registry(url) as registry:
        return growth(folder, registry, factor), registry.create_token("admin", "admin")


def measure(growth: Growth, factor: int, on: str, postgres: str | None) -> dict[str, tuple[float, float]]:
    """Through a server, the memory is the command's alone."""
    with ExitStack() as stack:
        (folder := Path(stack.enter_context(TemporaryDirectory()))).joinpath("prompts.yaml").touch()
        variables = {"PROMPTS_URL": stack.enter_context(database_in(folder, postgres if on == "postgres" else None))}
        # Apart, because a command's peak memory starts at that of the process which runs it.
        with ProcessPoolExecutor(1) as pool:
            commands, token = pool.submit(prepare, growth, folder, variables["PROMPTS_URL"], factor).result()
        if on == "server":
            serve = [PROMPTS, "serve", "--port", str(port := free_port())]
            url = stack.enter_context(started(serve, port, "/readyz", folder, variables))
            variables = {"PROMPTS_URL": url, "PROMPTS_TOKEN": token}
        return {each: timed([PROMPTS, *each.split()], folder, os.environ | variables) for each in commands}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--postgres", help="a PostgreSQL URL whose role may create databases")
    parser.add_argument("--on", nargs="+", choices=("sqlite", "postgres", "server"))
    parser.add_argument("--grow", nargs="+", choices=GROWTHS, default=list(GROWTHS))
    options = parser.parse_args()
    places = options.on or ["sqlite", *["postgres"] * bool(options.postgres), "server"]
    for growth in map(GROWTHS.__getitem__, options.grow):
        print(f"\n{growth.__doc__}\n\n| Command | {' | '.join(places)} |\n{'| --- ' * (len(places) + 1)}|")
        results = [[measure(growth, factor, on, options.postgres) for factor in (1, 10)] for on in places]
        for command in results[0][0]:
            pairs = ((small[command], large[command]) for small, large in results)
            cells = (f"{a[0]:.1f} to {b[0]:.1f} s, {a[1]:.0f} to {b[1]:.0f} MB" for a, b in pairs)
            print(f"| `{command}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
