"""Chooses the outputs for people to label, and gathers their labels."""

import json
import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from promptward.content.calibration import JUDGE_FAILED, JUDGE_PASSED
from promptward.content.suite import Case, Suite, rubrics_of
from promptward.errors import InvalidInput, NoRegistry
from promptward.files.documents import shown
from promptward.files.reading import read_document
from promptward.registry import Registry
from promptward.results.examples import Example, Label
from promptward_evals.judge.calibration_file import read_judged
from promptward_evals.suites.loading import calibration_path, suite_in
from promptward_evals.suites.working import suite_file

_SURROGATE = re.compile("[\ud800-\udfff]")


class Labelling:
    """A suite that has judged cases, with the outputs and labels that the registry holds for it."""

    def __init__(self, suite: Suite, registry: Registry) -> None:
        self.suite, self._registry = suite, registry

    def labels(self) -> list[Label]:
        """The later label of an output counts."""
        last = {label.example.key: label for label in sorted(self._all_labels(), key=lambda label: label.at)}
        return [label for label in last.values() if label.passed is not None]

    def _all_labels(self) -> Iterator[Label]:
        with suppress(NoRegistry):
            yield from self._registry.read_output_labels(self.suite.prompt)

    def add_labels(self, labels: Sequence[tuple[Example, bool | None]]) -> None:
        self._registry.label_outputs(self.suite.prompt, [(_writable(each), passed) for each, passed in labels])

    @cached_property
    def stored(self) -> list[Example]:
        try:
            return list(map(_writable, self._registry.stored_outputs(self.suite)))
        except NoRegistry:
            return []

    def case_of(self, example: Example) -> Case | None:
        """None if nothing would judge it. A case whose id has changed is known by its vars."""
        case = self.shared if example.case is None else self.suite.by_id.get(example.case)
        if case is None and example.vars:
            alike = [each for each in self.suite.judged_cases if example.vars.items() <= each.vars.items()]
            case = alike[0] if len(alike) == 1 else None
        return case if case and any(rubrics_of(case)) else None

    @cached_property
    def shared(self) -> Case:
        """What the judged cases have in common, for an output that belongs to none."""
        first, *others = [case for case in self.suite.judged_cases if not case.category] or self.suite.judged_cases
        assertions = [each for each in first.assertions if all(each in other.assertions for other in others)]
        options = {key: each for key, each in first.options.items() if all(o.options.get(key) == each for o in others)}
        threshold = first.threshold if all(other.threshold == first.threshold for other in others) else None
        return Case("", {}, assertions, threshold, options=options)

    def to_label(self, most: int) -> list[Example]:
        """Failures are rare, so half are outputs that the judge failed or did not see. The order hides which."""
        stored = [each for each in self.stored if self.case_of(each)]
        labelled = {label.example.key: label.example for label in self.labels()}
        # Labelling goes on with the same draw for as long as no new output is stored.
        earlier = [each for each in labelled.values() if each.draw and each.draw[0] == len(stored)]
        left = _shuffled([each for each in stored if each.key not in labelled])
        pools = Counter(each.stratum for each in (*left, *earlier))
        draw = [len(stored), pools[JUDGE_PASSED], pools[JUDGE_FAILED]]
        passed, failed, unjudged = (
            [replace(each, draw=draw) for each in left if each.stratum == name]
            for name in (JUDGE_PASSED, JUDGE_FAILED, None)
        )
        have = Counter(each.stratum == JUDGE_PASSED for each in earlier)
        return _shuffled(list(_balanced({True: passed, False: unjudged + failed}, have, most)))


class JudgedSuite(Labelling):
    """A suite's working file. The labels in its calibration file count too."""

    def __init__(self, which: str | Path, registry: Registry) -> None:
        self.file = suite_file(which, having="judge")
        super().__init__(suite_in(read_document(self.file)), registry)
        self.calibration_file = calibration_path(self.file)
        if not self.suite.judged_cases:
            raise InvalidInput(f"No assertion in {shown(self.file)} uses a judge, so there is nothing to calibrate.")

    def _all_labels(self) -> Iterator[Label]:
        """One that was edited in the file has the same time as the registry's, and wins by coming after it."""
        yield from super()._all_labels()
        if self.calibration_file.exists():
            yield from (each.label for each in read_judged(self.calibration_file)[-1])


def _shuffled(examples: list[Example]) -> list[Example]:
    return random.sample(examples, len(examples))


def _balanced(queues: dict[bool, list[Example]], have: Counter[bool], most: int) -> Iterator[Example]:
    """Each comes from the end of the queue that the fewest have come from."""
    for _ in range(min(most, sum(map(len, queues.values())))):
        kind = min((kind for kind in (False, True) if queues[kind]), key=lambda kind: have[kind])
        have[kind] += 1
        yield queues[kind].pop()


def _writable(example: Example) -> Example:
    """Half of a surrogate pair, as a reply that is cut short may end in, cannot be written to the YAML file."""
    text = json.dumps([example.vars, example.output, example.details], ensure_ascii=False)
    if not _SURROGATE.search(text):
        return example
    values, output, details = json.loads(_SURROGATE.sub("\ufffd", text))
    return replace(example, vars=values, output=output, details=details)
