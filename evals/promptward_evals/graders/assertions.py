"""Prepares a case's assertions: checks their type and value, and fills in the case's variables."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from promptward.content.suite import Case
from promptward.content.templates import as_data, render
from promptward.errors import InvalidField, did_you_mean, under
from promptward_evals.graders.python_worker import compile_inline
from promptward_evals.graders.text import BUILDERS, Expectation
from promptward_evals.suites.values import values_for

PYTHON = "python"
IS_REJECTED = "is-rejected"
TYPES = (*BUILDERS, PYTHON, IS_REJECTED)

# promptfoo's other types. In a CSV cell they must be errors, not text for the output to equal.
_ELSEWHERE = re.compile(
    r"javascript|fn|eval|grade|ruby|webhook|similar|levenshtein|word-count|rouge-.|bleu|gleu|meteor|latency|cost"
    r"|perplexity.*|finish-reason|tool-call-f1|(is|contains)-[a-z-]+|llm-rubric|factuality|model-graded-.*|g-eval"
    r"|answer-relevance|context-.*|classifier|moderation|select-best|max-score|assert-set"
)


class Assertion(NamedTuple):
    """`expectation` is None for the types that do not test text."""

    name: str
    kind: str
    negated: bool
    expectation: Expectation | None
    written: Mapping[str, Any]


def is_python(assertion: Mapping[str, Any]) -> bool:
    return assertion["type"] in (PYTHON, f"not-{PYTHON}")


def looks_like_a_type(word: str, *, has_value: bool) -> bool:
    """Misspellings count, so that they are reported. A lone word such as `python` is just an answer."""
    kind = re.sub("[ _]", "-", word).removeprefix("not-")
    if not has_value:
        return kind.startswith(("is-", "contains-")) and (kind in TYPES or "_" not in word)
    from difflib import get_close_matches

    return kind in TYPES or bool(_ELSEWHERE.fullmatch(kind) or get_close_matches(kind, TYPES, cutoff=0.82))


def compile_assertion(written: Mapping[str, Any], case: Case) -> Assertion:
    name, value = written["type"], written.get("value")
    kind = name.removeprefix("not-")
    if kind not in TYPES:
        # The suggestion must keep the negation, or it would be the opposite assertion.
        prefix = "not-" if re.match("not|does.?n|!", name) else ""
        advice = "" if _ELSEWHERE.fullmatch(kind) else did_you_mean(name, [prefix + each for each in TYPES])
        raise InvalidField(
            f"unknown assertion {name!r}.{advice or ' The types are ' + ', '.join(TYPES) + '.'}", ("type",)
        )
    expectation = None
    if kind == PYTHON:
        _check_python(value, case)
    elif unused := written.keys() & (
        {"threshold", "config", "value"} if kind == IS_REJECTED else {"threshold", "config"}
    ):
        raise InvalidField(f"has no meaning for {name}", (min(unused),))
    elif kind != IS_REJECTED:
        if not kind.endswith("json"):
            value = [_filled(item, case) for item in value] if isinstance(value, list) else _filled(value, case)
        expectation = _expect_text(kind, value) if isinstance(value, str) else BUILDERS[kind](value)
    return Assertion(name, kind, name != kind, expectation, written)


@lru_cache(maxsize=4096)
def _expect_text(kind: str, value: str) -> Expectation:
    return BUILDERS[kind](value)


def _filled(value: Any, case: Case) -> Any:
    if not isinstance(value, str) or ("{{" not in value and "{%" not in value):
        return value
    from promptward.content.analysis import analyse

    with under("value"):
        needs = analyse(value)
        values = values_for(case, needs.required | needs.optional)
        if absent := sorted(needs.required - values.keys()):
            raise InvalidField(f"the case {case.id} lacks the variable {', '.join(absent)}")
        return render(value, as_data(values))


def _check_python(code: Any, case: Case) -> None:
    if not isinstance(code, str) or not code.strip():
        raise InvalidField("needs Python code, or file://grader.py", ("value",))
    if code.startswith("file://"):
        return
    for name in re.findall(r"\{\{\s*(\w+)\s*\}\}", code):
        if name in case.vars:
            raise InvalidField(f"values are never pasted into code. Write context['vars'][{name!r}]", ("value",))
    try:
        compile_inline(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise InvalidField(f"is not valid Python: {error}", ("value",)) from error
