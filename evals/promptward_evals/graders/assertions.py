"""Prepares a case's assertions: checks their type and value, and fills in the case's variables."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from promptward.content.judge import JUDGED_TYPES, ON_CONTEXT
from promptward.content.suite import Case
from promptward.content.templates import as_data, has_tags, render
from promptward.content.values import values_for
from promptward.errors import InvalidField, under
from promptward_evals.graders import patterns
from promptward_evals.graders.catalogue import SET, TYPES, type_of
from promptward_evals.graders.expectation import Expectation
from promptward_evals.scripts.inline import check_inline
from promptward_evals.scripts.script import FILE, JAVASCRIPT, PYTHON, Script, ScriptFaulty, names_a_script, script_of
lazy from promptward.content.analysis import analyse

# Set on the cases of a promptfoo config: their values are filled in already, and a faulty assertion fails.
FROM_CONFIG = "fromConfig"

Doubt = Callable[[InvalidField], None]
_PARAMETERS = ("output", "context")
_DEPEND_ON_THE_TYPE = ("value", "threshold", "config", "assert", "rubricPrompt", "contextTransform")
_WITH_NESTED_TEMPLATES = ("tool-called", "tool-order", "scale", "llm-rubric")
FOR_A_RUBRIC_PROMPT = frozenset({"output", "completion", "input", "vars", "rubric", "criteria", "ideal"})
_BLANK_CASES = {False: Case("", {}, []), True: Case("", {}, [], options={FROM_CONFIG: True})}
_NORMAL_FORMS = {True: "NFC", "NFC": "NFC", "NFD": "NFD", "NFKC": "NFKC", "NFKD": "NFKD"}


class Assertion(NamedTuple):
    """`script` is the grader for the script types. For any other it supplies the value, and there is no expectation.

    `fault` says why it can never be checked. `picks_context` is its `contextTransform`.
    """

    name: str
    kind: str
    negated: bool
    written: Mapping[str, Any]
    expectation: Any = None
    script: Script | None = None
    transform: Script | None = None
    members: tuple[Assertion, ...] = ()
    fault: str | None = None
    picks_context: Script | None = None

    @property
    def is_judged(self) -> bool:
        return self.kind in JUDGED_TYPES or any(member.is_judged for member in self.members)

    def scripts(self) -> Iterator[Script]:
        yield from filter(None, (self.script, self.transform, self.picks_context))
        for member in self.members:
            yield from member.scripts()


def refuse(doubt: InvalidField) -> None:
    raise doubt


def assertion_script(source: str, language: str = JAVASCRIPT) -> Script:
    return script_of(source, _PARAMETERS, "get_assert", language)


def transform_script(source: str) -> Script:
    script = script_of(source, _PARAMETERS, "get_transform")
    try:
        _check_script(script)
    except ScriptFaulty as error:
        raise InvalidField(str(error), ("transform",)) from error
    return script


def scoring_script(source: str) -> Script:
    return script_of(source, ("named_scores", "context"), "get_score")


def compile_assertion(written: Mapping[str, Any], case: Case, doubt: Doubt = refuse) -> Assertion:
    """`doubt` is told of what promptfoo would run, but is probably a mistake."""
    value, from_config = written.get("value"), FROM_CONFIG in case.options
    is_plain = len(written) == 2 and type(value) is str and (from_config or not has_tags(value))
    return (is_plain and _for_any_case(written["type"], value, from_config)) or _compiled(written, case, doubt)


@lru_cache(maxsize=2**14)
def _for_any_case(name: str, value: str, from_config: bool) -> Assertion | None:
    """Most assertions recur, and each is compiled to check it and again to grade. None if it has a problem."""
    try:
        return _compiled({"type": name, "value": value}, _BLANK_CASES[from_config], refuse)
    except InvalidField:
        return None


def _compiled(written: Mapping[str, Any], case: Case, doubt: Doubt) -> Assertion:
    name, value = written["type"], written.get("value")
    kind = name.removeprefix("not-")
    for key in unused_keys(written):
        if key == "rubricPrompt" and kind in JUDGED_TYPES:
            raise InvalidField(f"is not supported for {name}", (key,))
        doubt(InvalidField(f"has no meaning for {name}", (key,)))
    if "provider" in written and FROM_CONFIG not in case.options:
        raise InvalidField("a suite has one judge. Name it under `judge:`.", ("provider",))
    transform = transform_script(written["transform"]) if "transform" in written else None
    picks_context = transform_script(written["contextTransform"]) if "contextTransform" in written else None
    common = name, kind, name != kind, written
    if kind == SET:
        return Assertion(*common, None, None, transform, _members(written, case, doubt))
    try:
        if kind in (PYTHON, JAVASCRIPT):
            return Assertion(*common, None, _grader(kind, value, case), transform)
        if names_a_script(value):
            return Assertion(*common, None, assertion_script(str(value)), transform, picks_context=picks_context)
        if FROM_CONFIG not in case.options:
            value = with_templates(kind, value, lambda text: filled_value(text, case))
            _check_rubric_prompt(written.get("rubricPrompt"), case)
        if kind == "regex" and isinstance(value, str):
            value = _pattern(value, case, doubt)
        return Assertion(*common, expectation_for(kind, value, written), None, transform, picks_context=picks_context)
    except (ScriptFaulty, patterns.InvalidPattern) as error:
        problem = getattr(error, "problem", str(error))
        doubt(InvalidField(problem, ("value",)))
        return Assertion(*common, fault=f"the assertion's value {problem}")


def unused_keys(written: Mapping[str, Any]) -> list[str]:
    takes = type_of(written["type"]).takes
    takes += ("config",) * names_a_script(written.get("value"))
    takes += ("contextTransform",) * written["type"].endswith(ON_CONTEXT)
    return [key for key in _DEPEND_ON_THE_TYPE if key in written and key not in takes]


def with_templates(kind: str, value: Any, change: Callable[[str], Any]) -> Any:
    """With `change` applied to each text of the value that a suite treats as a template."""
    if kind.endswith(("json", PYTHON, JAVASCRIPT)):
        return value
    if isinstance(value, dict) and kind.endswith(_WITH_NESTED_TEMPLATES):
        return {key: with_templates(kind, item, change) for key, item in value.items()}
    if isinstance(value, list) and kind.endswith(_WITH_NESTED_TEMPLATES):
        return [with_templates(kind, item, change) for item in value]
    if isinstance(value, list):
        return [change(item) if isinstance(item, str) else item for item in value]
    return change(value) if isinstance(value, str) else value


def _check_rubric_prompt(messages: Any, case: Case) -> None:
    for message in messages or ():
        with under("rubricPrompt"):
            if absent := sorted(analyse(message["content"]).required - case.vars.keys() - FOR_A_RUBRIC_PROMPT):
                raise InvalidField(f"the case {case.id} lacks the variable {', '.join(absent)}")


def expectation_for(kind: str, value: Any, written: Mapping[str, Any]) -> Any:
    """An Expectation, a ReplyExpectation, or for a judged type a Rubric."""
    threshold, form = written.get("threshold"), written.get("normalizeUnicode")
    if "rubricPrompt" in written or (kind in JUDGED_TYPES and "config" in written):
        return _built(kind, value, threshold, written)
    if not form:
        return _built_once(kind, value, threshold) if isinstance(value, str | None) else _built(kind, value, threshold)
    if form not in _NORMAL_FORMS or not re.fullmatch("equals|i?contains(-any|-all)?", kind):
        raise InvalidField("is true, NFC, NFD, NFKC or NFKD, on `equals` or `contains`", ("normalizeUnicode",))

    def normal(text: Any) -> Any:
        return unicodedata.normalize(_NORMAL_FORMS[form], text) if isinstance(text, str) else text  # type: ignore[arg-type]

    plain = _built(kind, list(map(normal, value)) if isinstance(value, list) else normal(value), None)
    return Expectation(plain.phrase, lambda output: plain.test(normal(output)))


def _built(kind: str, value: Any, threshold: float | None, written: Mapping[str, Any] | None = None) -> Any:
    build, takes, _ = TYPES[kind]
    assert build
    return build(*map({**(written or {}), "value": value, "threshold": threshold}.get, takes))


_built_once = lru_cache(maxsize=8192)(_built)


def _members(written: Mapping[str, Any], case: Case, doubt: Doubt) -> tuple[Assertion, ...]:
    if not written.get("assert") or written["type"] != SET:
        raise InvalidField("a set needs assertions under `assert`, and cannot be negated")
    members = []
    for index, member in enumerate(written["assert"]):
        doubts: list[InvalidField] = []
        with under("assert", index):
            if member["type"] == SET:
                raise InvalidField("a set cannot hold another")
            members.append(compile_assertion(member, case, doubts.append))
        for each in doubts:
            doubt(each.under("assert", index))
    return tuple(members)


def _pattern(pattern: str, case: Case, doubt: Doubt) -> str:
    if surprise := patterns.surprise_in(pattern):
        doubt(InvalidField(surprise, ("value",)))
    if pattern.startswith(patterns.IGNORE_CASE) and FROM_CONFIG not in case.options:
        return f"(?i:{pattern.removeprefix(patterns.IGNORE_CASE)})"
    return pattern


def filled_value(value: Any, case: Case) -> Any:
    if not isinstance(value, str) or ("{{" not in value and "{%" not in value):
        return value
    with under("value"):
        needs = analyse(value)
        values = values_for(case.vars, needs.required | needs.optional)
        if absent := sorted(needs.required - values.keys()):
            raise InvalidField(f"the case {case.id} lacks the variable {', '.join(absent)}")
        return render(value, as_data(values))


def _grader(language: str, code: Any, case: Case) -> Script:
    if not isinstance(code, str) or not code.strip():
        raise InvalidField(f"needs {language} code, or {FILE} and a file's path", ("value",))
    script = assertion_script(code, language)
    if script.language != language:
        raise InvalidField(f"is a {script.language} file, and the type is {language}", ("value",))
    for name in re.findall(r"\{\{\s*(\w+)[^{}]*\}\}", code) if FROM_CONFIG not in case.options else ():
        if name in case.vars:
            raise InvalidField(f"values are never pasted into code. Write context['vars'][{name!r}]", ("value",))
    _check_script(script)
    return script


def _check_script(script: Script) -> None:
    if script.code is not None and script.code.startswith(FILE):
        raise InvalidField(f"{script.code} is not a Python or JavaScript file")
    if script.code is not None:
        check_inline(script)
