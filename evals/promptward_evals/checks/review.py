"""The edits that a check ignores, and that a person must therefore see."""

import re
from collections.abc import Iterator
from dataclasses import replace

from promptward.content.suite import Suite
from promptward.content.suite_changes import suite_changes
from promptward.errors import InvalidInput
from promptward.project import CONFIG_FILE, STATE_FOLDER
from promptward.terminal import a_few
from promptward_evals.checks.baseline_file import read_baseline
from promptward_evals.checks.pairing import Pair
from promptward_evals.checks.trees import Trees
from promptward_evals.suites.loading import baseline_path

_WIRING = re.compile(r"(^|/)(CODEOWNERS$|\.claude/settings\.json|\.github/workflows/prompts-|\.gitlab/prompts)")
_FALLS_NAMED = 10


def project_edits(trees: Trees) -> list[str]:
    paths = [path for path in trees.changed if path == CONFIG_FILE or _WIRING.search(path)]
    edits = [f"{path} changed" for path in paths if trees.from_top(path) in trees.checkout.entries]
    if any(path.startswith(f"{STATE_FOLDER}/") for path in trees.changed):
        edits.append(f"{STATE_FOLDER}/ is part of the change, with the samples that checks keep there")
    return edits


def suite_edits(at_fork: Suite, rules: Suite, working: Suite) -> list[str]:
    """Without what the base has gained or merged since the fork, which the change did not do."""
    edits = _edits(at_fork, working)
    if rules is at_fork or not edits:
        return edits
    unmerged = {text.partition(": ")[0] for text in _edits(rules, working)}
    return [text for text in edits if text.partition(": ")[0] in unmerged]


def _edits(before: Suite, after: Suite) -> list[str]:
    if before is after or before == after:
        return []
    changes = suite_changes(before, after)
    edited = {text.partition(": assertion removed: ")[0] for text in changes.weaker} | {"calibration"}
    return [
        *changes.weaker,
        *(text for text in changes.other if re.split(": (?=assertion added|the judge)", text)[0] in edited),
    ]


def expects_otherwise(case_id: str, at_fork: Suite | None, working: Suite | None) -> bool:
    if not at_fork or not (case := at_fork.by_id.get(case_id)):
        return False
    if not working or not (now := working.by_id.get(case_id)):
        return True
    same = replace(now, tags=case.tags, description=case.description, required=case.required) == case
    return not same or (working.code != at_fork.code and "file://" in str([case.assertions, case.options]))


def baseline_edits(trees: Trees, pair: Pair) -> Iterator[str]:
    """Lower counts would let later regressions pass."""
    if not pair.working or not (path := baseline_path(trees.root / pair.working)).is_file():
        return
    if (name := path.relative_to(trees.root).as_posix()) not in trees.changed:
        return
    try:
        old = read_baseline(baseline_path(trees.fork.root / pair.at_fork)) if pair.at_fork else None
        new = read_baseline(path)
    except InvalidInput as error:
        yield trees.fork.placed(str(error))
        return
    was, now = (each.shares if each else {} for each in (old, new))
    fell = [case for case, share in now.items() if share < was.get(case, 0)]
    lower = f", with lower counts for {a_few(fell, _FALLS_NAMED)}" * bool(fell)
    yield f"{name} {'changed' if old else 'is new'}{lower}"
