"""Narrows a run to some of its tests, prompts and providers."""

import json
import random
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from promptward.content.suite import Case
from promptward.errors import InvalidField, InvalidInput
from promptward.files.reading import read_document
from promptward.registry import Registry
from promptward_evals.graders.expectation import compact_json
from promptward_evals.graders.patterns import search_for
from promptward_evals.promptfoo.settings import Filters
from promptward_evals.promptfoo.tests import ConfigTest
from promptward_evals.redaction import Secrets


def matching_pattern[T](items: Sequence[T], pattern: str | None, flag: str, names: Callable[[T], Any]) -> list[T]:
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


class CaseFilter:
    """For the filters that need a test's cases, not just the test."""

    def __init__(self, filters: Filters, registry: Registry | None, secrets: Secrets) -> None:
        self._filters, self._secrets = filters, secrets
        asked = (filters.failing, {"failed", "missing"}), (filters.failed, {"failed"}), (filters.errors, {"missing"})
        earlier = [(run, wanted) for run, wanted in asked if run is not None]
        found = {key for run, wanted in earlier for key, status in _statuses(run, registry) if status in wanted}
        self._wanted = found if earlier else None
        self.unmatched = set(found)

    def keeps(self, case: Case, written: Mapping[str, Any]) -> bool:
        """promptfoo's files may hold the vars as they were `written`."""
        ids, tags = self._filters.cases, self._filters.tags
        if self._wanted is not None:
            keys = {case.id, *(_key(case.description, self._secrets.removed_from(v)) for v in (case.vars, written))}
            self.unmatched -= keys
            if self._wanted.isdisjoint(keys):
                return False
        return (not ids or case.id in ids) and (not tags or bool({*tags} & {*case.tags}))


def _key(description: str | None, values: Mapping[str, Any]) -> str:
    """A description is enough, so that a test is still found after an edit to its vars."""
    trimmed = {name: each.strip() if isinstance(each, str) else each for name, each in sorted(values.items())}
    return description or compact_json(trimmed)


def _statuses(run: str, registry: Registry | None) -> list[tuple[str, str]]:
    """Each sample's case and status, from a run's number or from a JSON file that we or promptfoo wrote."""
    if run.isdecimal():
        report = (registry or Registry()).read_report(int(run[:20]))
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
    except LookupError, TypeError, AttributeError:
        raise InvalidInput(f"{run} is not the JSON that `-o results.json` writes.") from None
    return list(zip(keys, statuses, strict=True))
