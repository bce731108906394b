"""The base's cases cannot know of a variable that a change introduces, so they take it from their twins in it."""

from collections.abc import Sequence
from dataclasses import replace

from promptward.content.digest import digest_of
from promptward.content.suite import Suite
from promptward.content.values import values_for


def with_the_old_ids(working: Suite, base: Suite) -> Suite:
    """A case without an id is named after its vars, so a new variable would make it another case."""
    gone = [case for case in base.cases if case.id not in working.by_id]
    ids = {digest_of(case.vars): case.id for case in gone}
    shapes, renamed = {tuple(case.vars) for case in gone}, {}
    for case in (each for each in working.cases if gone and each.id not in base.by_id):
        keys = (digest_of({name: case.vars[name] for name in names}) for names in shapes if {*names} < case.vars.keys())
        if key := next((each for each in keys if each in ids), None):
            renamed[case.id] = ids.pop(key)
    if not renamed:
        return working
    return replace(working, cases=tuple(replace(case, id=renamed.get(case.id, case.id)) for case in working.cases))


def with_new_variables(rules: Suite, working: Suite, wanted: Sequence[str] | None) -> tuple[Suite, list[str]]:
    """Also returns the variables that were taken. Without a list of those `wanted`, all new ones are."""
    cases, taken = [], set[str]()
    for case in rules.cases:
        twin = working.by_id[case.id].vars if case.id in working.by_id else {}
        new = values_for(
            twin, [name for name in (twin if wanted is None else wanted) if not values_for(case.vars, [name])]
        )
        cases.append(replace(case, vars=dict(sorted((case.vars | new).items()))) if new else case)
        taken |= new.keys()
    return replace(rules, cases=tuple(cases)) if taken else rules, sorted(taken)
