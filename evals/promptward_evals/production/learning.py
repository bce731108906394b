"""Turns an observed call into a case in the suite's file."""

import asyncio
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from promptward.content.suite import Case, Suite
from promptward.errors import InvalidInput
from promptward.files.documents import Located, shown
from promptward.files.yaml_parser import parse_yaml
from promptward.registry import Registry
from promptward.store.monitoring.reading import Observed
from promptward_evals.production.outputs import grade_observed
from promptward_evals.running.blocking import blocking
from promptward_evals.running.targets import check_cases
from promptward_evals.scripts.runtime import Runtime
from promptward_evals.suites.columns import assertion_in_cell
from promptward_evals.suites.editing import with_cases_appended
from promptward_evals.suites.loading import load_suite
from promptward_evals.suites.references import is_reference
from promptward_evals.suites.spelling import keep_as_typed
from promptward_evals.suites.working import suite_file

FROM_PRODUCTION = "production"


@dataclass(frozen=True)
class Learned:
    """`catches` says whether the observed output fails the case. It is None where that would take a judge."""

    file: str
    case: str
    observation: str
    catches: bool | None


def written_assertion(given: str | Mapping[str, Any]) -> dict[str, Any]:
    """`type: value` as in a CSV cell, or a mapping in YAML. Unlike in a cell, a misspelt type is no expected text."""
    if not isinstance(given, str):
        return dict(given)
    if (text := given.strip()).startswith("{"):
        document = parse_yaml(text, Path("--assert"))
        if not isinstance(value := document.value, dict) or "type" not in value:
            raise InvalidInput("An assertion in braces should be like {type: contains, value: refund}.")
        keep_as_typed(document, {"assert": [value]})
        return value
    assertion = assertion_in_cell(text)
    if assertion == {"type": "equals", "value": text}:
        raise InvalidInput(f"{text[:80]!r} names no assertion. Write it like 'contains: 30 days', or 'equals: yes'.")
    return {key: value for key, value in assertion.items() if value is not None}


def written_case(
    observed: Observed,
    assertions: Sequence[str | Mapping[str, Any]],
    case_id: str | None = None,
    values: Mapping[str, Any] | None = None,
    required: bool = False,
) -> dict[str, Any]:
    """As it is written in a suite's file. `values` replace observed inputs."""
    if not (inputs := (observed.inputs or {}) | dict(values or {})):
        raise InvalidInput(
            f"The observation {observed.id} has no inputs: the application did not send them, or their time is up. "
            "See `capture` in the client, or give them with --var."
        )
    origin = {"observation": observed.id, "version": observed.version, "at": observed.at.isoformat(timespec="seconds")}
    # A user who types file://... must not have a file read, and a list is one value.
    literal = any(is_reference(each) or isinstance(each, list) for each in inputs.values())
    test = {
        "id": case_id or f"observed-{observed.id}",
        "tags": list(dict.fromkeys([FROM_PRODUCTION, *observed.tags])),
        "required": required,
        "metadata": {"origin": origin | ({"trace_id": observed.trace_id} if observed.trace_id else {})},
        # An application that cuts text short may leave half an emoji, which no file can hold.
        "vars": json.loads(re.sub("[\ud800-\udfff]", "\ufffd", json.dumps(inputs, ensure_ascii=False))),
        "options": {"literalVars": True} if literal else None,
        "assert": list(map(written_assertion, assertions)),
    }
    return {key: part for key, part in test.items() if part}


async def add_case_async(
    suite: str | Path,
    observation_id: str,
    assertions: Sequence[str | Mapping[str, Any]] = (),
    *,
    case_id: str | None = None,
    values: Mapping[str, Any] | None = None,
    required: bool = False,
    registry: Registry | None = None,
) -> Learned:
    """`suite` is a suite's file, or its prompt's name. The case guards releases once the suite is approved."""
    registry, path = registry or Registry(), suite_file(suite)
    before, observed = load_suite(path), await asyncio.to_thread(registry.read_observation, observation_id)
    check_is_new(before, observed)
    test = written_case(
        observed, [assertions] if isinstance(assertions, str) else assertions, case_id, values, required
    )
    try:
        after, write = with_cases_appended(path, "tests", [test])
    except Located as error:
        advice = ". Give it with --var NAME=TEXT." * ("lacks the variable" in str(error))
        raise InvalidInput(f"The case was not added. {error}{advice}") from error
    cases = [case for case in after.cases if case.id not in before.by_id]
    catches = await checked_against(observed, cases, after, registry)
    write()
    return Learned(shown(path), cases[0].id, observed.id, catches)


add_case = blocking(add_case_async)


def check_is_new(suite: Suite, observed: Observed) -> None:
    if observed.prompt != suite.prompt:
        raise InvalidInput(
            f"The observation {observed.id} is of {observed.prompt}, and the suite is for {suite.prompt}."
        )
    for case in suite.cases:
        if isinstance(origin := case.metadata.get("origin"), dict) and origin.get("observation") == observed.id:
            raise InvalidInput(f"The observation {observed.id} is the case {case.id} already. Edit that.")


async def checked_against(observed: Observed, cases: list[Case], suite: Suite, registry: Registry) -> bool | None:
    """Raises unless the cases can run and fail. Returns whether they fail the observed output."""
    if not all(case.can_fail for case in cases):
        raise InvalidInput("The case needs an assertion that the output should have met, like --assert 'contains: 30'.")
    prompt = (await asyncio.to_thread(registry.fetch, observed.prompt, version=observed.version)).prompt
    if prompt.model and not suite.target:
        check_cases(prompt, cases)
    if observed.output is None and not observed.tool_calls:
        return None
    async with aclosing(Runtime(suite.code)) as runtime:
        passed = (await grade_observed(observed, cases[0], prompt, runtime, suite.prices)).passed
    return None if passed is None or (passed and cases[0].judged) else not passed
