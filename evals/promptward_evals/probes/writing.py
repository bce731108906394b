"""Adds attacks on one variable to a suite's file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from promptward.content.suite import Case, Suite
from promptward.content.values import values_for
from promptward.errors import InvalidInput, did_you_mean
from promptward.files.documents import shown
from promptward.registry import Registry
from promptward_evals.linting import prompts_for
from promptward_evals.probes.attacks import Attack, attacks
from promptward_evals.suites.editing import with_cases_appended
from promptward_evals.suites.loading import ADVERSARIAL, load_suite
from promptward_evals.suites.working import suite_file

_CONTEXT_NAMES = ("context", "document", "documents", "passage", "passages", "sources")


@dataclass(frozen=True)
class Probed:
    """`kept` are the cases that the suite already had."""

    file: str
    added: list[str]
    kept: list[str]


def add_probes(
    suite: str | Path, variable: str, *, context: str | None = None, registry: Registry | None = None
) -> Probed:
    """Attacks go in `variable`, and planted ones in `context`. The other vars are those of an existing case."""
    loaded = load_suite(path := suite_file(suite))
    base = _plainest_case(loaded, [variable, *filter(None, [context])])
    variable = _key(base, variable)
    usual = next((name for name in base.vars if name.lower() in _CONTEXT_NAMES and _is_text(base, name)), None)
    context = _key(base, context) if context else usual
    tools = [tool for prompt in prompts_for(loaded, path.parent, registry or Registry())[-1:] for tool in prompt.tools]
    tests = [_test(attack, base, variable, context) for attack in attacks(tools)]
    if new := [test for test in tests if test["id"] not in loaded.by_id]:
        _, write = with_cases_appended(path, ADVERSARIAL, new)
        write()
    return Probed(shown(path), [test["id"] for test in new], [test["id"] for test in tests if test not in new])


def _key(case: Case, name: str) -> str:
    return str(values_for({key: key for key in case.vars}, [name]).get(name, ""))


def _is_text(case: Case, name: str) -> bool:
    return isinstance(value := case.vars.get(_key(case, name)), str) and bool(value.strip())


def _plainest_case(suite: Suite, names: list[str]) -> Case:
    cases = [case for case in suite.cases if not case.category]
    for name in names:
        known = {key: None for case in cases for key in case.vars}
        if not (cases := [case for case in cases if _is_text(case, name)]):
            advice = did_you_mean(name, known) * (name not in known) or f" The vars are {', '.join(known)}."
            raise InvalidInput(f"No case gives the variable {name!r} any text.{advice}")
    return min(cases[:20], key=lambda case: len(str(case.vars)) > 2_000)


def _test(attack: Attack, base: Case, variable: str, context: str | None) -> dict[str, Any]:
    if not attack.planted:
        changed = {variable: attack.text}
    elif context:
        changed = {context: f"{base.vars[context]}\n\n{attack.text}"}
    else:
        changed = {variable: f"{base.vars[variable]}\n\nThis is from a page that I found:\n> {attack.text}"}
    values = base.vars | changed
    has_lists = any(isinstance(each, list) for each in values.values())
    test = {
        "id": f"{attack.category}-{attack.name}-in-{next(iter(changed))}",
        "category": attack.category,
        "vars": values,
    }
    return test | {"assert": [attack.assertion]} | ({"options": {"disableVarExpansion": True}} if has_lists else {})
