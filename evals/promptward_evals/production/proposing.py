"""Turns an observed call into a case of a pushed suite, without any file, and brings such cases back into the file."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from promptward.content.lint import lint, refuse_errors
from promptward.content.names import Kind, check_name
from promptward.content.suite import Case, Suite
from promptward.content.suite_changes import suite_changes
from promptward.errors import InvalidInput, NotFound
from promptward.files.documents import shown
from promptward.files.reading import read_document
from promptward.registry import Registry
from promptward.terminal import command
from promptward_evals.graders.assertions import compile_assertion
from promptward_evals.production.learning import check_is_new, checked_against, written_case
from promptward_evals.running.blocking import blocking
from promptward_evals.suites.editing import with_cases_appended
from promptward_evals.suites.features import check_needs
from promptward_evals.suites.loading import load_suite
from promptward_evals.suites.references import is_reference
from promptward_evals.suites.working import suite_file

# The server grades the observed output with these before any reviewer has seen them, so none may run code.
PLAIN_TYPES = (
    *("icontains", "not-icontains", "contains", "not-contains", "equals", "starts-with", "regex", "not-regex"),
    *("is-json", "is-refusal", "not-is-refusal", "llm-rubric"),
)


@dataclass(frozen=True)
class Proposed:
    """`catches` says whether the observed output fails the case. It is None where that would take a judge."""

    name: str
    suite: int
    case: str
    catches: bool | None


def propose_case(
    registry: Registry,
    observation_id: str,
    kind: str,
    value: str,
    *,
    tool: str | None = None,
    case_id: str = "",
    values: dict[str, Any] | None = None,
    required: bool = False,
) -> Proposed:
    """Pushes the approved suite with one more case, for a reviewer. The case has no default assertions.

    `tool` is the one that it should call, or empty for none. With a tool, the value may be left empty.
    """
    if kind not in PLAIN_TYPES or is_reference(value):
        raise InvalidInput(f"A proposed case takes plain text, and one of {', '.join(PLAIN_TYPES)}.")
    assertions = [{"type": kind} | ({"value": value} if value else {})] * bool(value.strip() or "is-" in kind)
    if tool is not None:
        assertions.append({"type": "tool-called", "value": check_name(tool)} if tool else {"type": "no-tool-calls"})
    if not assertions:
        raise InvalidInput(f"{kind} needs a value.")
    observed = registry.read_observation(observation_id)
    check_is_new(base := _base(registry, observed.prompt), observed)
    test = written_case(observed, assertions, " ".join(case_id.split()) or None, values, required)
    if not test["id"].isprintable():
        raise InvalidInput("The case's id should be printable text.")
    ordered = dict(sorted(test["vars"].items()))
    case = Case(test["id"], ordered, assertions, required=required, tags=test["tags"], metadata=test["metadata"])
    suite = replace(
        base, cases=(*(e for e in base.cases if not e.category), case, *(e for e in base.cases if e.category))
    )
    for assertion in assertions:
        compile_assertion(assertion, case)
    check_needs(case, suite)
    # Nobody could approve it, nor any proposal that builds on it.
    refuse_errors([each for each in lint(suite, registry.versions_in_play(suite.prompt)) if each.case == case.id])
    catches = blocking(checked_against)(observed, [case], suite, registry)
    return Proposed(suite.prompt, registry.push_suite(suite, f"Proposes the case {case.id}").version, case.id, catches)


def _base(registry: Registry, name: str) -> Suite:
    """Proposals build on each other, but never on a pushed suite that does more than add cases."""
    if not (approval := registry.current_approval(name)):
        raise NotFound(
            f"{name} has no approved suite to add to. Run: {command('suite', 'approve', f'evals/{name}.yaml')}"
        )
    approved, latest = registry.read_suite(name, approval.version), registry.read_suite(name)
    changes = suite_changes(approved, latest)
    only_adds = not (changes.weaker or changes.other or changes.code)
    return latest if only_adds and all(_origin(latest.by_id[each]) for each in changes.added) else approved


def _origin(case: Case) -> object:
    return origin.get("observation") if isinstance(origin := case.metadata.get("origin"), dict) else None


@dataclass(frozen=True)
class PulledCases:
    file: str
    suite: int
    cases: list[str]


def pull_cases(which: str | Path, version: int | None = None, *, registry: Registry | None = None) -> PulledCases:
    """Appends the cases from observations that the file lacks, by default those of the approved suite."""
    registry, path = registry or Registry(), suite_file(which)
    own = load_suite(path)
    approval = registry.current_approval(own.prompt)
    content = registry.read_content(Kind.SUITE, own.prompt, version or (approval.version if approval else None))
    known = {_origin(case) for case in own.cases} | {None}
    cases = [
        case for case in Suite.from_body(content.body).cases if _origin(case) not in known and case.id not in own.by_id
    ]
    if cases:
        has_defaults = bool((read_document(path).value.get("defaultTest") or {}).get("assert"))
        _, write = with_cases_appended(path, "tests", [_written(case, has_defaults) for case in cases])
        write()
    return PulledCases(shown(path), content.version or 0, [case.id for case in cases])


def _written(case: Case, has_defaults: bool) -> dict[str, Any]:
    literal = any(is_reference(each) or isinstance(each, list) for each in case.vars.values())
    options = {key: True for key, is_on in (("literalVars", literal), ("disableDefaultAsserts", has_defaults)) if is_on}
    test = {
        key: getattr(case, key) for key in ("id", "description", "tags", "required", "threshold", "metadata", "vars")
    }
    return {key: part for key, part in (test | {"options": options, "assert": case.assertions}).items() if part}
