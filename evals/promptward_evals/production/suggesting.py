"""Picks the observed calls that are most worth making into cases."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from rapidfuzz import fuzz, process

from promptward.content.suite import Case
from promptward.errors import InvalidInput
from promptward.registry import Registry
from promptward.store.monitoring.reading import Observed
from promptward_evals.suites.loading import load_suite
from promptward_evals.suites.working import suite_file

_LOOKED_AT, _MOST_GROUPS = 2_000, 200
_ALIKE = 88
_ENDS = 300
# A retriever gives one question other passages each time, and one passage to many questions.
_RETRIEVED = re.compile(r"context|documents?|passages?|sources?", re.IGNORECASE)


@dataclass
class Suggestion:
    """`alike` counts the other poor calls with nearly the same inputs."""

    observation: Observed
    alike: int = 0


def suggest_cases(
    name: str, *, days: float = 7, version: int | str | None = None, most: int = 10, registry: Registry | None = None
) -> list[Suggestion]:
    """The lowest scores first, then the most frequent. Inputs that are nearly those of a case are left out."""
    if not 0 < days <= 10_000:
        raise InvalidInput("The days should be above 0, and at most 10,000.")
    registry, since = registry or Registry(), datetime.now(UTC) - timedelta(days)
    found = registry.list_observations(name, version=version, since=since, poor=True, teachable=True, most=_LOOKED_AT)
    cases, groups = _Inputs(), _Inputs()
    for case in _cases_of(name, registry) if found else ():
        cases.add(case.vars)
    suggestions: list[Suggestion] = []
    for each in sorted((each for each in found if each.inputs), key=_rank):
        assert each.inputs
        if (group := groups.find(each.inputs)) is not None:
            suggestions[group].alike += 1
        elif len(suggestions) < _MOST_GROUPS:
            groups.add(each.inputs)
            suggestions.append(Suggestion(each))
    ranked = sorted(suggestions, key=lambda each: (_rank(each.observation), -each.alike))
    return [each for each in ranked if cases.find(each.observation.inputs or {}) is None][: max(most, 0)]


def _rank(observed: Observed) -> float:
    """An error beside full marks is still a failure of sorts."""
    return min([*observed.scores.values(), 0.5 if observed.error else 1])


def _cases_of(name: str, registry: Registry) -> tuple[Case, ...]:
    with suppress(InvalidInput):
        return load_suite(suite_file(name)).cases
    approval = registry.current_approval(name)
    return registry.read_suite(name, approval.version).cases if approval else ()


class _Inputs:
    """Two are alike when each variable is, so that a long text which they share hides no short one that differs."""

    def __init__(self) -> None:
        self._texts: list[dict[str, str]] = []
        self._joined: list[str] = []

    def add(self, inputs: Mapping[str, Any]) -> None:
        self._texts.append(texts := _texts(inputs))
        self._joined.append(" ".join(texts.values()))

    def find(self, inputs: Mapping[str, Any]) -> int | None:
        texts = _texts(inputs)
        for _, _, index in process.extract_iter(
            " ".join(texts.values()), self._joined, scorer=fuzz.ratio, score_cutoff=_ALIKE
        ):
            other = self._texts[index]
            if all(fuzz.ratio(texts.get(name, ""), other.get(name, "")) >= _ALIKE for name in texts.keys() | other):
                return index
        return None


def _texts(inputs: Mapping[str, Any]) -> dict[str, str]:
    """Without letter case, punctuation or the values of numbers. Of a long text, both ends."""
    names = sorted(name for name in inputs if not _RETRIEVED.fullmatch(name)) or sorted(inputs)
    texts = {}
    for name in names:
        text = str(inputs[name])
        text = text if len(text) <= 2 * _ENDS else f"{text[:_ENDS]} {text[-_ENDS:]}"
        texts[name] = " ".join(re.findall(r"\w+", re.sub(r"\d+", "0", text.casefold()))) or text
    return texts
