"""Builds cases from tests, for suites and promptfoo configs alike."""

import itertools
import math
import re
from collections.abc import Callable, Iterator
from typing import Any

from promptward import limits
from promptward.content.digest import digest_of
from promptward.content.judge import embeds
from promptward.content.suite import Case
from promptward.content.values import values_for
from promptward.errors import InvalidField, under
from promptward_evals.graders.assertions import Doubt, compile_assertion, refuse
from promptward_evals.graders.catalogue import TYPES
from promptward_evals.scripts.script import FILE, JAVASCRIPT, PYTHON, names_a_script
from promptward_evals.suites.formats import DefaultTestFormat, TestFormat, ToolResultFormat
from promptward_evals.suites.references import References, is_reference
from promptward_evals.suites.sources import matching

_FOR_A_JUDGE = ("rubricPrompt", "factuality")


class CaseBuilder:
    """`var` loads a var's value."""

    def __init__(self, files: References, defaults: DefaultTestFormat, var: Callable[[Any], Any] | None = None) -> None:
        self._files, self._defaults, self._var = files, defaults, var or files.var
        self._cases = self._characters = 0
        with under("defaultTest"):
            self._default_assertions = files.assertions(defaults.assertions)
            self._default_options = self._options(defaults)

    def expand(self, test: TestFormat) -> Iterator[Case]:
        """As in promptfoo, a list of strings gives one case for each of them, and a glob one for each file."""
        defaults, options = self._defaults, self._merged_options(test)
        values = {**(defaults.vars or {}), **(test.vars or {})}
        literal = (test.vars or {}) if options.pop("literalVars", None) else {}
        expandable = {name: value for name, value in values.items() if name not in literal} if literal else values
        lists = {} if options.pop("disableVarExpansion", None) else self._lists(expandable)
        self._cases += math.prod(map(len, lists.values()))
        if self._cases > limits.CASES:
            raise InvalidField(f"the suite has more than the limit of {limits.CASES:,} cases")
        inherited = [] if options.pop("disableDefaultAsserts", None) else self._default_assertions
        assertions = inherited + self._files.assertions(test.assertions)
        if for_a_judge := {key: options.pop(key) for key in _FOR_A_JUDGE if key in options}:
            assertions = [_with_options(each, for_a_judge) for each in assertions]
        title = " ".join((test.id or test.description or "").split())
        if not title.isprintable():
            title = "".join(character if character.isprintable() else ascii(character)[1:-1] for character in title)
        for picks in itertools.product(*lists.values()):
            chosen = values | dict(zip(lists, picks, strict=True))
            # From the values as written, so that editing a context file does not rename its case.
            if title and lists:
                case_id = f"{title}[{digest_of([chosen[name] for name in sorted(lists)])[:8]}]"
            else:
                case_id = title or digest_of(dict(sorted(chosen.items())))[:12]
            yield Case(
                id=case_id,
                vars={name: value if name in literal else self._loaded(name, value) for name, value in chosen.items()},
                assertions=assertions,
                threshold=defaults.threshold if test.threshold is None and not test.category else test.threshold,
                required=test.required,
                tags=test.tags or [],
                description=test.description,
                metadata={**(defaults.metadata or {}), **(test.metadata or {})},
                options=dict(options),
            )

    def check(self, case: Case, test: TestFormat, doubt: Doubt = refuse) -> None:
        inherited = len(case.assertions) - len(test.assertions or ())
        if case.required and not case.can_fail:
            raise InvalidField("a required case needs an assertion that can fail", ("required",))
        if (case.threshold or 0) > 1 and not _has_script(case):
            doubt(InvalidField("no score can reach this threshold. Write a share, like 0.8 for 80%.", ("threshold",)))
        unread = not test.assertions and values_for(case.vars, ["expected"]) and not _has_script(case)
        if unread and "expected" not in str([each.given() for each in self._defaults.assertions or ()]).lower():
            doubt(InvalidField("no assertion checks `expected`. Call the column __expected, or use {{ expected }}."))
        if "rubricPrompt" in self._default_options or (test.options and test.options.rubric_prompt is not None):
            for kind in {each["type"] for each in case.judged if "rubricPrompt" not in each and not embeds(each)}:
                doubt(InvalidField(f"{kind} does not use `options.rubricPrompt`. Put it on the assertions that do."))
        doubts: list[InvalidField] = []
        for index, assertion in enumerate(case.assertions):
            try:
                compile_assertion(assertion, case, doubts.append)
            except InvalidField as error:
                raise _placed(error, index, inherited) from error
            while doubts:
                doubt(_placed(doubts.pop(0), index, inherited))
        # Defaults and files are copied into every case, so a small file can make a huge suite.
        self._characters += len(str([case.vars, case.assertions, case.metadata]))
        if self._characters > limits.SUITE_CHARACTERS:
            raise InvalidField(f"the cases add up to more than the limit of {limits.SUITE_CHARACTERS // 2**20} MB")

    def _merged_options(self, test: TestFormat) -> dict[str, Any]:
        inherited, own = self._default_options, self._options(test)
        if test.category:
            # The defaults describe a good answer. Failing those would read as an attack that worked.
            inherited = {key: inherited[key] for key in inherited.keys() - {"transform", "assertScoringFunction"}}
            own |= {"disableDefaultAsserts": True, "category": re.sub(r"[\s_]+", "-", test.category.strip().lower())}
        options = inherited | own
        if "files" in inherited and "files" in own:
            options["files"] = inherited["files"] | own["files"]
        if "toolResults" in inherited and "toolResults" in own:
            replaced = [(each["tool"], each["args"]) for each in own["toolResults"]]
            kept = [each for each in inherited["toolResults"] if (each["tool"], each["args"]) not in replaced]
            options["toolResults"] = own["toolResults"] + kept
        return dict(sorted(options.items())) if test.category else options

    def _options(self, test: DefaultTestFormat) -> dict[str, Any]:
        options = test.options.given() if test.options else {}
        if "rubricPrompt" in options:
            with under("options"):
                options["rubricPrompt"] = self._files.rubric_prompt(options["rubricPrompt"])
        if test.files is not None:
            options["files"] = self._files.workspace_files(test.files)
        if test.tool_results is not None:
            with under("toolResults"):
                options["toolResults"] = list(map(self._tool_result, test.tool_results))
        if "transform" in options:
            with under("options"):
                options["transform"] = list(map(self._files.transform, options["transform"]))
        if test.scoring_function:
            options["assertScoringFunction"] = self._files.scoring_function(test.scoring_function)
        return options

    def _tool_result(self, written: ToolResultFormat) -> dict[str, Any]:
        if names_a_script(written.result):
            raise InvalidField("a function that computes results goes under `agent:`, as `tools`")
        result = self._files.load(written.result) if is_reference(written.result) else written.result
        return {"tool": written.tool, "args": written.args or {}, "result": result}

    def _lists(self, values: dict[str, Any]) -> dict[str, list[Any]]:
        lists = {}
        for name, value in values.items():
            if isinstance(value, list) and value and type(value[0]) is str:
                lists[name] = value
            elif is_reference(value) and not names_a_script(value):
                with under("vars", name):
                    files = [FILE + each for each in matching(value.removeprefix(FILE), self._files.folder)]
                lists |= {name: files} if files != [value] else {}
        return lists

    def _loaded(self, name: str, value: Any) -> Any:
        if not is_reference(value):
            return value
        with under("vars", name):
            return self._var(value)


def _with_options(assertion: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    """A case's options for the judge become those of each assertion that takes them and has none of its own."""
    if "assert" in assertion:
        return assertion | {"assert": [_with_options(each, options) for each in assertion["assert"]]}
    kind, given = assertion["type"].removeprefix("not-"), {}
    if "rubricPrompt" in options and kind in TYPES and "rubricPrompt" in TYPES[kind].takes:
        given["rubricPrompt"] = options["rubricPrompt"]
    if "factuality" in options and kind.endswith("factuality"):
        given["config"] = options["factuality"]
    return assertion | {key: value for key, value in given.items() if key not in assertion}


def _placed(error: InvalidField, index: int, inherited: int) -> InvalidField:
    if index < inherited:
        return InvalidField(f"defaultTest.assert[{index}]: {error.problem}")
    return error.under("assert", index - inherited)


def _has_script(case: Case) -> bool:
    nested = (each for assertion in case.assertions for each in (assertion, *assertion.get("assert", ())))
    return any(each["type"].endswith((PYTHON, JAVASCRIPT)) or names_a_script(each.get("value")) for each in nested)
