"""Narrows a run to some of its tests, prompts and providers."""

import json
import random
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from promptward.content.suite import Case
from promptward.errors import InvalidField, InvalidInput
from promptward.files.reading import read_document
from promptward.registry import Registry
from promptward_evals.graders.patterns import search_for
from promptward_evals.promptfoo.settings import Filters
from promptward_evals.promptfoo.tests import ConfigTest
from promptward_evals.redaction import Secrets

T = TypeVar("T")


def matching_pattern(items: Sequence[T], pattern: str | None, flag: str, names: Callable[[T], Any]) -> list[T]:
    if pattern is None:
        return list(items)
    try:
        search = search_for(pattern)
        kept = [item for item in items if any(name and search(name) for name in names(item))]
    except (InvalidField, TimeoutError) as error:
        raise InvalidInput(f"{flag} {getattr(error, 'problem', error)}") from error
    if not kept:
        raise InvalidInput(f"Nothing matches {flag} {pattern!r}.")
    return kept


def chosen_tests(tests: list[ConfigTest], filters: Filters) -> list[ConfigTest]:
    for condition in filters.metadata:
        key, _, listed = condition.partition("=")
        if not all(wanted := [each.replace("\\,", ",") for each in re.split(r"(?<!\\),", listed)]):
            raise InvalidInput(f"--filter-metadata takes key=value, not {condition!r}.")
        tests = [test for test in tests if _holds(test.shared.get("metadata", {}).get(key), wanted)]
    tests = matching_pattern(tests, filters.pattern, "--filter-pattern", lambda test: [test.shared.get("description")])
    if filters.range is not None:
        if not (ends := re.fullmatch(r"(\d{0,9}):(\d{0,9})", filters.range.strip())):
            raise InvalidInput(f"--filter-range takes start:end, such as 0:10, not {filters.range!r}.")
        tests = tests[slice(*(int(end) if end else None for end in ends.groups()))]
    if min(filters.first or 0, filters.sample or 0) < 0:
        raise InvalidInput("A count of tests should not be negative.")
    tests = tests[: filters.first]
    if filters.sample is not None:
        picks = random.Random(filters.seed).sample(range(len(tests)), min(filters.sample, len(tests)))
        tests = [tests[index] for index in sorted(picks)]
    return tests


def _holds(value: Any, wanted: list[str]) -> bool:
    items = [] if value is None else value if isinstance(value, list) else [value]
    return any(part in (item if isinstance(item, str) else json.dumps(item)) for item in items for part in wanted)


def case_filter(filters: Filters, registry: Registry, secrets: Secrets) -> Callable[[Case], bool]:
    """For the filters that need a test's cases, not just the test."""
    asked = ((filters.failing, ("failed", "missing")), (filters.failed, ("failed",)), (filters.errors, ("missing",)))
    earlier = [
        {key for key, status in _statuses(run, registry) if status in wanted}
        for run, wanted in asked
        if run is not None
    ]

    def keeps(case: Case) -> bool:
        if (filters.cases and case.id not in filters.cases) or (filters.tags and not {*filters.tags} & {*case.tags}):
            return False
        return not earlier or any(
            key in each
            for key in (case.id, _key(case.description, secrets.removed_from(case.vars)))
            for each in earlier
        )

    return keeps


def _key(description: str | None, values: Any) -> str:
    return json.dumps([description, values], sort_keys=True)


def _statuses(run: str, registry: Registry) -> list[tuple[str, str]]:
    """Each sample's case and status, from a run's number or from a JSON file that we or promptfoo wrote."""
    if run.isdecimal():
        report = registry.read_report(int(run[:20]))
        if not (rows := getattr(report, "rows", None)):
            raise InvalidInput(f"Run {run} is not a finished eval.")
        cells = [(row.case, cell) for row in rows for cell in row.cells]
        failed = [(case, "failed") for case, cell in cells if cell.passed < cell.graded]
        return failed + [(case, "missing") for case, cell in cells if cell.missing]
    try:
        results = read_document(Path(run)).value["results"]["results"]
        statuses = [
            "passed" if each["success"] else ("failed", "missing")[each["failureReason"] == 2] for each in results
        ]
        keys = [
            each["testCase"].get("id") or _key(each["testCase"].get("description"), each["vars"]) for each in results
        ]
    except (LookupError, TypeError, AttributeError):
        raise InvalidInput(f"{run} is not the JSON that `-o results.json` writes.") from None
    return list(zip(keys, statuses, strict=True))
