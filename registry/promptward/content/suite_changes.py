"""What a reviewer must see before approving a suite."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from promptward.content.diff import Difference, differences
from promptward.content.monitor import MonitorSettings
from promptward.content.suite import Case, Suite

_Finding = tuple[bool, str]


@dataclass(frozen=True)
class SuiteChanges:
    """A change counts as weaker unless it is plainly not: nobody can tell whether an edited input became easier."""

    weaker: tuple[str, ...]
    added: tuple[str, ...]
    other: tuple[str, ...]
    code: tuple[Difference, ...]


def suite_changes(before: Suite | None, after: Suite) -> SuiteChanges:
    known = before.by_id if before else {}
    added = tuple(case.id for case in after.cases if case.id not in known)
    code = tuple(differences(_code_parts(before), _code_parts(after)))
    if before is None:
        return SuiteChanges(
            (), added, tuple(text for _, text in _monitor_changes(MonitorSettings(), after.monitor)), code
        )
    findings = list(_setting_changes(before, after))
    findings += [(True, f"grader code changed: {change.part[5:]}") for change in code if change.before is not None]
    for case in before.cases:
        if case.id in after.by_id:
            changes = _case_changes(case, after.by_id[case.id], after)
            findings += [(weaker, f"{case.id}: {text}") for weaker, text in changes]
        else:
            findings.append((True, f"{case.id}: case dropped"))
    return SuiteChanges(
        tuple(text for weaker, text in findings if weaker),
        added,
        tuple(text for weaker, text in findings if not weaker),
        code,
    )


def _code_parts(suite: Suite | None) -> dict[str, str]:
    return {f"code {name}": source for name, source in suite.code.items()} if suite else {}


def describe_assertion(assertion: Mapping[str, Any]) -> str:
    value = f" {_shown(assertion['value'])}" if "value" in assertion else ""
    settings = "".join(f", {key} {_shown(item)}" for key, item in assertion.items() if key not in ("type", "value"))
    return f"{assertion['type']}{value}{settings}"


def _shown(value: Any) -> str:
    return "none" if value is None else json.dumps(value, ensure_ascii=False, default=vars)


def _setting_changes(before: Suite, after: Suite) -> Iterator[_Finding]:
    for name, old in vars(before.gate).items():
        if (new := getattr(after.gate, name)) == old:
            continue
        if name == "policy":
            weaker = new == "not_worse"
        elif old is None or new is None:
            weaker = new is None
        else:
            weaker = new > old if name.startswith("max_") else new < old
        yield weaker, f"gate.{name}: {_shown(old)} -> {_shown(new)}"
    if before.prices != after.prices:
        priced = after.gate.max_cost is not None or any(case.asserts_cost for case in after.cases)
        yield priced, f"prices: {_shown(before.prices)} -> {_shown(after.prices)}"
    for name in ("judge", "agent", "target"):
        old, new = (vars(part) if (part := getattr(suite, name)) else {} for suite in (before, after))
        for key in {**old, **new}:
            if (old.get(key) or None) != (new.get(key) or None):
                weaker = name != "judge" or bool(before.judged_cases)
                yield weaker, f"{name}.{key}: {_edit(_shown(old.get(key)), _shown(new.get(key)), 400)}"
    yield from ((True, f"no longer watched: {path}") for path in before.watch if path not in after.watch)
    yield from ((False, f"now watched: {path}") for path in after.watch if path not in before.watch)
    yield from _calibration_changes(before, after)
    yield from _monitor_changes(before.monitor, after.monitor)


def _monitor_changes(before: MonitorSettings, after: MonitorSettings) -> Iterator[_Finding]:
    for name, old in vars(before).items():
        if (new := getattr(after, name)) != old:
            weaker = name == "assertions" or (new > old if name.startswith("max_") else (new or 0) < (old or 0))
            yield weaker, f"monitor.{name.replace('assertions', 'assert')}: {_edit(_shown(old), _shown(new), 400)}"


def _calibration_changes(before: Suite, after: Suite) -> Iterator[_Finding]:
    decided, now = bool(before.standing and before.standing.decides), after.standing
    if now and decided and not now.decides:
        yield True, f"the judge's grades no longer decide: {now.detail}"
    elif now and after.calibration and after.calibration != before.calibration:
        passes, failures = after.calibration.passes, after.calibration.failures
        agreed = f"{passes.agreed} of {passes.labels} passes and {failures.agreed} of {failures.labels} failures"
        effect = "its grades decide" if now.decides else "its grades stay advice"
        yield False, f"calibration: the judge agreed on {agreed}, and {effect}"


def _case_changes(old: Case, new: Case, suite: Suite) -> Iterator[_Finding]:
    if old.required != new.required:
        yield old.required, "now required" if new.required else "no longer required"
    for name in {**old.vars, **new.vars}:
        if _shown(old.vars.get(name)) != _shown(new.vars.get(name)):
            yield name in old.vars, f"var {name}: {_edit(_shown(old.vars.get(name)), _shown(new.vars.get(name)))}"
    was, now = (Counter(map(describe_assertion, case.assertions)) for case in (old, new))
    yield from ((True, f"assertion removed: {text}") for text in was if text not in now)
    yield from ((new.is_scored, f"assertion added: {text}") for text in now if text not in was)
    if any(count != was[text] for text, count in now.items() if text in was):
        yield new.is_scored, "an assertion is repeated a different number of times"
    if old.threshold != new.threshold:
        lowered = new.threshold is not None and (old.threshold is None or new.threshold < old.threshold)
        yield lowered, f"threshold: {_shown(old.threshold)} -> {_shown(new.threshold)}"
    for name in ("tags", "description", "metadata", "options"):
        if getattr(old, name) != getattr(new, name):
            edit = _edit(_shown(getattr(old, name)), _shown(getattr(new, name)), 400 if name == "options" else 80)
            # Scripts can read metadata.
            yield (
                name in ("metadata", "options") or (name == "description" and suite.reads_descriptions),
                f"{name}: {edit}",
            )


def _edit(old: str, new: str, width: int = 80) -> str:
    """Shows long values from just before their first difference."""
    same = next((index for index, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), 0)
    start = max(0, same - 20) if max(len(old), len(new)) > width else 0
    return " -> ".join(
        "..." * (start > 0) + text[start : start + width] + "..." * (len(text) > start + width) for text in (old, new)
    )
