"""One column's cases as a suite file."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from rapidfuzz.distance import Prefix

from promptward.content.prompt import Prompt
from promptward.content.suite import Case
from promptward.content.values import values_for
from promptward.errors import InvalidInput
from promptward.files.yaml_parser import parse_yaml
from promptward.files.yaml_writer import as_yaml
from promptward_evals.graders.assertions import compile_assertion, filled_value, unused_keys, with_templates
from promptward_evals.graders.expectation import quoted
from promptward_evals.promptfoo import nunjucks
from promptward_evals.promptfoo.cases import ConfigCase
from promptward_evals.promptfoo.config import Config
from promptward_evals.promptfoo.importing.prompt_file import PromptFile
from promptward_evals.promptfoo.plan import Cell, Plan
from promptward_evals.promptfoo.prompts import messages_in
from promptward_evals.running.targets import request_for
from promptward_evals.scripts.script import FILE
from promptward_evals.suites.loading import suite_in
from promptward_evals.suites.references import is_reference


class SuiteFile:
    """It refers to the config's case files where they mean the same in a suite. Otherwise it spells out each case."""

    def __init__(self, config: Config, path: Path, file: PromptFile, cells: Sequence[tuple[ConfigCase, Cell]]) -> None:
        self._config, self._path, self._file, self._cells = config, path, file, cells

    def text(self, plan: Plan, heading: dict[str, Any]) -> str:
        for each, _ in self._cells:
            with each.place.locating():
                for assertion in each.case.assertions:
                    compile_assertion(_meaningful(assertion), each.case)
        if not any("rubricPrompt" in assertion for each, _ in self._cells for assertion in each.case.judged):
            with suppress(InvalidInput):
                return self._checked(heading | self._as_written(plan))
        return self._checked(heading | self._spelt_out())

    def _as_written(self, plan: Plan) -> dict[str, Any]:
        defaults = self._test_as_written(plan.defaults.shared, first=self._file.transforms)
        own = {test.place.at: test for test in plan.tests if test.place.document is self._config.place.document}
        tests: list[Any] = []
        for place, entry in (self._config.place / "tests").entries(self._config.top.get("tests")):
            if isinstance(entry, str):
                tests.append(FILE + entry.removeprefix(FILE))
            elif place.at in own:
                tests.append(self._test_as_written(own[place.at].shared))
        return {"defaultTest": defaults, "tests": tests} if defaults else {"tests": tests}

    def _test_as_written(self, test: dict[str, Any], first: Sequence[str] = ()) -> dict[str, Any]:
        options = dict(test.get("options", {}))
        if first or "transform" in options:
            options["transform"] = _one_or_many([*self._file.transforms, *filter(None, [options.get("transform")])])
        values = {
            name: each.removesuffix("\n") if type(each) is str else each for name, each in test.get("vars", {}).items()
        }
        assertions = [_with_values(each, nunjucks.to_jinja) for each in test.get("assert", ())]
        return _filled_keys(test | {"vars": values, "assert": assertions, "options": options})

    def _spelt_out(self) -> dict[str, Any]:
        tests = [self._test_spelt_out(each.case) for each, _ in self._cells]
        # What every case starts with is written once.
        columns = zip(*(test["assert"] for test in tests), strict=False)
        shared = next((index for index, same in enumerate(columns) if any(each != same[0] for each in same)), None)
        common = tests[0]["assert"][: min(len(test["assert"]) for test in tests) if shared is None else shared]
        tests = [_filled_keys(test | {"assert": test["assert"][len(common) :]}) for test in tests]
        return {"defaultTest": {"assert": common}, "tests": tests} if common else {"tests": tests}

    def _test_spelt_out(self, case: Case) -> dict[str, Any]:
        # What is not set prints as nothing in a config.
        values = case.vars | {name: "" for name in self._file.prompt.variables if case.vars.get(name) is None}
        has_lists = any(isinstance(each, list) and each and type(each[0]) is str for each in values.values())
        options = {"transform": _one_or_many(self._transforms(case)), "disableVarExpansion": has_lists or None}
        needs_id = case.id != case.description and not re.fullmatch("[0-9a-f]{12}", case.id)
        return {
            "id": case.id if needs_id else None,
            "description": case.description,
            "tags": case.tags,
            "required": case.required or None,
            "vars": values,
            "assert": [_with_values(each, _literal) for each in case.assertions],
            "threshold": case.threshold,
            "metadata": case.metadata,
            "options": _filled_keys(options),
            "assertScoringFunction": case.options.get("assertScoringFunction"),
        }

    def _transforms(self, case: Case) -> list[str]:
        return [*self._file.transforms, *case.options.get("transform", ())]

    def _checked(self, document: dict[str, Any]) -> str:
        """The text, once it has been read back and gives the same requests and assertions as the config."""
        text = as_yaml(self._rebased(document))
        try:
            self.suite = suite_in(parse_yaml(text, self._path))
        except InvalidInput as error:
            raise InvalidInput(f"The tests cannot be imported. The suite would be refused: {error}") from error
        if len(cases := self.suite.cases) != len(self._cells):
            raise InvalidInput("The tests cannot be imported: the suite would have other cases.")
        for case, (original, cell) in zip(cases, self._cells, strict=True):
            for what, ours, theirs in self._compared(case, original.case, cell, self._file.prompt):
                if ours != theirs:
                    ours, theirs = _from_difference(ours, theirs)
                    raise original.place.error(
                        f"cannot be imported: its {what} would have {ours} where the config has {theirs}. "
                        "Jinja treats lists, mappings and null otherwise than Nunjucks: use `| dump` or `| join`."
                    )
        return text

    def _compared(self, case: Case, original: Case, cell: Cell, prompt: Prompt) -> Iterator[tuple[str, Any, Any]]:
        try:
            messages: Any = request_for(prompt, case).messages
        except InvalidInput as error:
            messages = str(error)
        is_echo = prompt.model == "echo" and prompt.messages is None
        yield "prompt", messages, [{"role": "user", "content": cell.text}] if is_echo else messages_in(cell.text)
        given = {name: value for name, value in original.vars.items() if value is not None}
        yield "vars", values_for(case.vars, given), given
        filled = [_with_values(each, lambda text: filled_value(text, case), to_jinja=False) for each in case.assertions]
        yield "assertions", filled, self._rebased([_with_values(each, str) for each in original.assertions])
        yield "transforms", case.options.get("transform", []), self._rebased(self._transforms(original))
        yield "threshold", case.threshold, original.threshold

    def _rebased(self, data: Any) -> Any:
        """Paths start at the suite's folder instead of the config's."""
        if isinstance(data, dict):
            return {key: item if key in ("metadata", "config") else self._rebased(item) for key, item in data.items()}
        if isinstance(data, list):
            return list(map(self._rebased, data))
        if not is_reference(data):
            return data
        return FILE + Path(os.path.relpath(self._config.folder / data.removeprefix(FILE), self._path.parent)).as_posix()


def _meaningful(assertion: dict[str, Any]) -> dict[str, Any]:
    """Without its judge, or the keys that its type does not use, which a config may have and a suite may not."""
    unused = {"provider", *unused_keys(assertion | {"type": assertion["type"].strip().lower()})}
    kept = {key: each for key, each in assertion.items() if each is not None and key not in unused}
    return kept | ({"assert": list(map(_meaningful, kept["assert"]))} if "assert" in kept else {})


def _with_values(assertion: dict[str, Any], change: Any, *, to_jinja: bool = True) -> dict[str, Any]:
    """With `change` applied to each text that a suite treats as a template. A `rubricPrompt` stays one."""
    assertion = _meaningful(assertion)
    if "assert" in assertion:
        return assertion | {"assert": [_with_values(each, change, to_jinja=to_jinja) for each in assertion["assert"]]}
    if to_jinja and isinstance(messages := assertion.get("rubricPrompt"), list):
        assertion["rubricPrompt"] = [each | {"content": nunjucks.to_jinja(each["content"])} for each in messages]
    if "value" in assertion:
        assertion["value"] = with_templates(assertion["type"], assertion["value"], change)
    return assertion


def _literal(text: str) -> str:
    return re.sub(r"\{(?=[{%#])", '{{ "{" }}', text) if "{{" in text or "{%" in text else text


def _one_or_many(items: list[str]) -> Any:
    return items[0] if len(items) == 1 else items


def _filled_keys(mapping: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if value not in (None, [], {})}


def _from_difference(ours: Any, theirs: Any) -> list[str]:
    texts = str(ours), str(theirs)
    start = max(Prefix.similarity(*texts) - 10, 0)
    return [quoted(text[start:], 60) for text in texts]
