"""Times the library's calls on a registry of a usual size and of ten times that, on its database and over HTTP.

python -m benchmarks.library_speed [--postgres URL] [--factor 10]

The usual registry has a suite of 5,000 cases, 10,000 versions, 50 promotions of a small suite and 20,000 observations.
"""

import argparse
import gc
import timeit
from collections.abc import Callable
from contextlib import ExitStack, chdir
from datetime import UTC, datetime
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from benchmarks.monitor_speed import DAYS, batches, release_versions
from benchmarks.peer_servers import free_port, started
from benchmarks.registries import add_versions, database_in
from benchmarks.runner_speed import PROMPTS
from benchmarks.scale_speed import cases
from promptward.content.draft import Draft
from promptward.content.names import Kind
from promptward.registry import Registry
from promptward_evals import evaluate, lint_suite, load_suite, promote, suggest_cases

Calls = dict[str, Callable[[Registry], object]]
_fresh, _EXPORT = count(), Path("all.jsonl")


def _text(name: str) -> Draft:
    return Draft(Kind.PROMPT, name, {"template": f"Text {next(_fresh)}"})


def fill(registry: Registry, folder: Path, factor: int) -> None:
    """All but the large suite, whose release is timed."""
    release_versions(registry, folder)
    for body in batches(20_000 * factor, DAYS):
        registry.record_body(body)
    for number in range(50 * factor):
        template = f"{{{{ context }}}} {{{{ question }}}} {number}"
        [pushed] = registry.push([Draft(Kind.PROMPT, "p0", {"model": "echo", "template": template})])
        promote("p0", pushed.version, registry=registry)
    add_versions(registry, 10_000 * factor)
    cases(folder, registry, factor)
    registry.push_files("v1.json")
    registry.push_files("v2.json")


def _observations(total: int) -> list[dict[str, object]]:
    return [{"id": uuid4().hex, "prompt": "p0", "version": 1, "scores": {"quality": True}} for _ in range(total)]


def _export(registry: Registry) -> None:
    with _EXPORT.open("wb") as file:
        file.writelines(registry.export())


def _import(registry: Registry) -> None:
    with _EXPORT.open("rb") as file:
        registry.import_export(file)


# `scale_speed` times these through a server.
WORKFLOWS: Calls = {
    "lint_suite": lambda _: lint_suite("evals/p.json"),
    "load_suite, approve_suite": lambda registry: registry.approve_suite(load_suite("evals/p.json")),
    "promote, a first version": lambda registry: promote("p", 1, registry=registry),
    "promote": lambda registry: promote("p", 2, registry=registry),
    "evaluate": lambda registry: evaluate("p", [2], registry=registry),
}


def operations(run: int) -> Calls:
    """`run` is the large suite's promotion."""
    return {
        "fetch": lambda registry: registry.fetch("long", label="staging"),
        "push": lambda registry: registry.push([_text("long")]),
        "pull": lambda registry: registry.pull("long", 1, file=f"copy{next(_fresh)}.yaml"),
        "set_label": lambda registry: registry.set_label("long", "staging", 1 + next(_fresh) % 1_000),
        "rollback": lambda registry: registry.rollback("long", label="staging"),
        "archive": lambda registry: registry.archive("long", 4_001),
        "history": lambda registry: registry.history("long"),
        "live_at": lambda registry: registry.live_at("long", datetime.now(UTC)),
        "list_names": lambda registry: registry.list_names(),
        "list_versions": lambda registry: registry.list_versions("long"),
        "find_prompts": lambda registry: registry.find_prompts("edition 77"),
        "list_canaries": lambda registry: registry.list_canaries(),
        "read_suite": lambda registry: registry.read_suite("p"),
        "list_runs": lambda registry: registry.list_runs(),
        "read_pass_rates": lambda registry: registry.read_pass_rates("p0"),
        "read_report": lambda registry: registry.read_report(run),
        "read_grid": lambda registry: registry.read_grid(run),
        "read_samples of a case": lambda registry: registry.read_samples(run, "case-7"),
        "read_samples": lambda registry: registry.read_samples(run),
        "record_observations, 500": lambda registry: registry.record_observations(_observations(500)),
        "read_monitor": lambda registry: registry.read_monitor("p0"),
        "open_alerts": lambda registry: registry.open_alerts(),
        "list_observations, poor": lambda registry: registry.list_observations("p0", poor=True),
        "list_observations of a version": lambda registry: registry.list_observations("p0", version=1),
        "list_observations of a trace": lambda registry: registry.list_observations("p0", trace_id="0" * 32),
        "suggest_cases": lambda registry: suggest_cases("p0", registry=registry),
    }


def timed(calls: Calls, registry: Registry, tries: int = 1) -> dict[str, float]:
    """The best of the tries, with the garbage collector on, as it is in an application."""
    return {
        title: min(timeit.repeat(partial(call, registry), gc.enable, repeat=tries, number=1))
        for title, call in calls.items()
    }


def measure(factor: int, postgres: str | None) -> tuple[dict[str, float], dict[str, float]]:
    """On the database, and through a server on the same database."""
    with ExitStack() as stack:
        (folder := Path(stack.enter_context(TemporaryDirectory()))).joinpath("prompts.yaml").touch()
        stack.enter_context(chdir(folder))
        registry = stack.enter_context(Registry(url := stack.enter_context(database_in(folder, postgres))))
        fill(registry, folder, factor)
        direct = timed(WORKFLOWS, registry)
        calls = operations(registry.list_runs("p", kind="promote")[0].id)
        direct |= timed(calls, registry, 2) | timed({"export": _export}, registry)
        (folder / "copy").mkdir()
        with database_in(folder / "copy", postgres) as empty, Registry(empty) as copy:
            direct |= timed({"import_export": _import}, copy)
        serve = [PROMPTS, "serve", "--no-worker", "--port", str(port := free_port())]
        token = registry.create_token("admin", "admin")
        address = stack.enter_context(started(serve, port, "/readyz", folder, {"PROMPTS_URL": url}))
        remote = Registry(address, token=token)
        return direct, timed(calls, remote, 2) | timed({"export": _export}, remote)


def _shown(seconds: float) -> str:
    return f"{1000 * seconds:,.{int(seconds < 0.01)}f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--postgres", help="a PostgreSQL URL whose role may create databases; by default SQLite")
    parser.add_argument("--factor", type=int, default=10)
    options = parser.parse_args()
    columns = list(zip(*(measure(factor, options.postgres) for factor in (1, options.factor)), strict=True))
    print("| Milliseconds | On the database | Over HTTP |\n| --- | --- | --- |")
    for title in columns[0][0]:
        cells = (" to ".join(_shown(size[title]) for size in each if title in size) for each in columns)
        print(f"| {title} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
