"""Turns a config's tests into cases whose vars and assertions are filled in."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from promptward.content.judge import is_judged
from promptward.content.suite import Case
from promptward.content.templates import has_tags
from promptward.content.values import values_for
from promptward.errors import InvalidField, under
from promptward_evals.graders.assertions import FROM_CONFIG, with_templates
from promptward_evals.promptfoo.config import Config
from promptward_evals.promptfoo.judges import ConfigJudges, Named
from promptward_evals.promptfoo.places import Place
from promptward_evals.promptfoo.prompts import ConfigPrompt, structure_of
from promptward_evals.promptfoo.tests import ConfigTest, merged
from promptward_evals.scripts.script import names_a_script, script_of
from promptward_evals.suites.cases import CaseBuilder
from promptward_evals.suites.features import check_context
from promptward_evals.suites.formats import DefaultTestFormat, TestFormat

_PACKAGE = re.compile(r"package:[@\w./-]+:[\w.$]+")


class ConfigCase(NamedTuple):
    """`own` is as for a test. `prompts` are those that its vars were made for, and `test` counts the tests."""

    case: Case
    place: Place
    own: dict[str, Any]
    prompts: Sequence[ConfigPrompt]
    test: int


class ConfigCases:
    def __init__(self, config: Config, defaults: ConfigTest, prompts: Sequence[ConfigPrompt]) -> None:
        self._config, self._defaults, self._prompts = config, defaults, prompts
        self._wanted = frozenset().union(*(prompt.variables for prompt in prompts))
        self._has_text_prompt = any(isinstance(structure_of(prompt.raw), str) for prompt in prompts)
        self._ids: Counter[str] = Counter()
        self.judges = ConfigJudges(config)
        if config.is_on("DISABLE_VAR_EXPANSION"):
            defaults.shared["options"] = defaults.shared.get("options", {}) | {"disableVarExpansion": True}
        with defaults.place.locating():
            written = DefaultTestFormat.read(defaults.shared)
        with config.place.locating():
            self._builder = CaseBuilder(
                config.files, written, lambda each: each if names_a_script(each) else config.files.var(each)
            )

    async def of(self, test: ConfigTest, number: int) -> list[ConfigCase]:
        own, cases = merged(self._defaults.own, test.own), []
        try:
            shared = test.shared
            if "transformVars" in own:
                shared = shared | {"vars": await self._transformed(test, own["transformVars"])}
            written = TestFormat.read(shared)
            for expanded in self._builder.expand(written):
                for values, prompts in await self._by_prompt(expanded.vars, test.place):
                    case = self._filled(expanded, values, test.place)
                    if case.judged:
                        case = self._with_judges(case, own.get("judges", {}))
                    self._builder.check(case, written, lambda doubt: self._config.warnings.add(test.place, doubt))
                    cases.append(ConfigCase(case, test.place, own, prompts, number))
        except InvalidField as error:
            raise test.place.error(error) from error
        return cases

    def _with_judges(self, case: Case, named: Named) -> Case:
        def with_judge(assertion: dict[str, Any]) -> dict[str, Any]:
            if "assert" in assertion:
                return assertion | {"assert": list(map(with_judge, assertion["assert"]))}
            if not is_judged(assertion["type"]):
                return assertion
            check_context(assertion, case)
            return assertion | {"provider": self.judges.name_for(assertion, named)}

        return replace(case, assertions=list(map(with_judge, case.assertions)))

    async def _transformed(self, test: ConfigTest, source: str) -> dict[str, Any]:
        values: dict[str, Any] = self._defaults.shared["vars"] | test.shared.get("vars", {})
        place, script = (
            test.place / "options" / "transformVars",
            script_of(source, ("vars", "context"), "get_transform"),
        )
        if not isinstance(changed := await self._config.run(place, script, values, {"prompt": {}}), dict):
            raise place.error("should give a mapping of vars")
        return values | changed

    async def _by_prompt(self, values: dict[str, Any], place: Place) -> list[tuple[Any, Sequence[ConfigPrompt]]]:
        """A script that supplies a var is told the prompt, so it may give each another value."""
        if not (scripted := [name for name, value in values.items() if names_a_script(value)]):
            return [(values, self._prompts)]
        groups: list[tuple[Any, list[ConfigPrompt]]] = []
        for prompt in self._prompts:
            own = dict(values)
            for name in scripted:
                own[name] = await self._var(place / "vars" / name, name, prompt, own)
            if not (group := next((each for each in groups if each[0] == own), None)):
                groups.append(group := (own, []))
            group[1].append(prompt)
        return list(groups)

    async def _var(self, place: Place, name: str, prompt: ConfigPrompt, values: dict[str, Any]) -> str:
        script = script_of(values[name], ("name", "prompt", "vars"), "get_var")
        result = await self._config.run(place, script, name, prompt.raw, values)
        if not isinstance(result, dict) or result.get("error") or not isinstance(result.get("output"), str):
            problem = self._config.runtime.redact(str(result.get("error", "") if isinstance(result, dict) else ""))
            raise place.error(f"{script} should return {{'output': text}}. {problem}".strip())
        return str(result["output"].strip() if script.language == "python" else result["output"])

    def _filled(self, case: Case, values: dict[str, Any], place: Place) -> Case:
        for value in (*values.values(), *(each.get("value") for each in case.assertions)):
            if isinstance(value, str) and _PACKAGE.fullmatch(value):
                raise InvalidField(f"{value} is not supported. Export it from a file, and name that with file://.")
        if lacking := self._wanted - values.keys():
            # A column headed `Order ID` supplies `order_id`.
            values = values | values_for(values, lacking)
        values = self._config.templates.resolved(values, place, whole=self._has_text_prompt)
        self._ids[case.id] += 1
        while (case_id := f"{case.id}#{self._ids[case.id]}".removesuffix("#1")) != case.id and case_id in self._ids:
            self._ids[case.id] += 1
        self._ids[case_id] += case_id != case.id
        assertions = [self._assertion(each, values, place) for each in case.assertions]
        options = case.options | {FROM_CONFIG: True}
        return replace(case, id=case_id, vars=values, assertions=assertions, options=options)

    def _assertion(self, assertion: dict[str, Any], values: dict[str, Any], place: Place) -> dict[str, Any]:
        """Text values are templates, and so is the text in a list. A mapping is left as it is."""
        if "assert" in assertion:
            assertion = assertion | {"assert": [self._assertion(each, values, place) for each in assertion["assert"]]}
        if "provider" in assertion and not is_judged(assertion["type"]):
            assertion = {key: each for key, each in assertion.items() if key != "provider"}
        for key in ("value", "metric"):
            value = assertion.get(key)
            if isinstance(value, dict | list) and assertion["type"].endswith(("tool-called", "tool-order", "scale")):
                fill = partial(self._text, values=values, place=place, assertion=assertion)
                assertion = assertion | {key: with_templates(assertion["type"], value, fill)}
            elif isinstance(value, list):
                assertion = assertion | {key: [self._text(each, values, place, assertion) for each in value]}
            elif isinstance(value, str) and has_tags(value):
                assertion = assertion | {key: self._text(value, values, place, assertion)}
        return assertion

    def _text(self, source: Any, values: dict[str, Any], place: Place, assertion: dict[str, Any]) -> Any:
        if type(source) is not str or not has_tags(source):
            return source
        with under("assert", assertion["type"]):
            return self._config.templates.render_noting(source, values, place)
