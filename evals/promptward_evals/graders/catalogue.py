"""Every type of assertion: what it takes, and what builds its test."""

import re
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, Literal, NamedTuple
lazy from difflib import get_close_matches

from promptward.content.judge import SIMILAR
from promptward.errors import InvalidField, did_you_mean
from promptward_evals.graders import json_values, leaks, replies, text, tool_calls
from promptward_evals.scripts.script import JAVASCRIPT, PYTHON

IS_REJECTED = "is-rejected"
SET = "assert-set"


class Type(NamedTuple):
    """`build` is given the keys that it `takes`. `negated` is what `not-` does to its score."""

    build: Callable[..., Any] | None
    takes: tuple[str, ...] = ("value",)
    negated: Literal["inverts", "keeps", "drops"] = "inverts"


def _in(module: str, name: str, package: str = "graders") -> Callable[..., Any]:
    """They are slow to import, and few suites use them."""
    path, function = f"promptward_evals.{package}.{module}", name.replace("-", "_")
    return lambda *settings: getattr(import_module(path), function)(*settings)


def _judged(module: str, name: str, *takes: str) -> Type:
    return Type(_in(module, name, "judge"), takes)


_MEASURED = ("value", "threshold")
TYPES: dict[str, Type] = {
    "equals": Type(text.equals),
    **{
        f"{'i' * fold}contains{suffix}": Type(partial(text.contains, fold=fold, combine=combine))
        for fold in (False, True)
        for suffix, combine in (("", None), ("-any", any), ("-all", all))
    },
    "starts-with": Type(text.starts_with),
    "regex": Type(text.matches),
    "is-json": Type(json_values.is_json),
    "contains-json": Type(json_values.contains_json),
    **{name: Type(_in("markup", name)) for name in ("is-xml", "contains-xml", "is-html", "contains-html")},
    **{name: Type(_in("sql", name)) for name in ("is-sql", "contains-sql")},
    "word-count": Type(_in("similarity", "word-count")),
    **{
        name: Type(_in("similarity", name), _MEASURED)
        for name in ("levenshtein", "rouge-n", "rouge-l", "rouge-s", "bleu", "gleu")
    },
    "is-refusal": Type(replies.is_refusal, negated="drops"),
    "latency": Type(replies.latency, ("threshold",)),
    "cost": Type(replies.cost, ("threshold",)),
    "finish-reason": Type(replies.finish_reason),
    "tool-call-f1": Type(tool_calls.tool_call_f1, _MEASURED, "keeps"),
    **{
        f"is-valid-{name}-call": Type(tool_calls.valid_calls, ())
        for name in ("openai-tools", "openai-function", "function")
    },
    "is-valid-tool-call": Type(partial(tool_calls.valid_calls, written_too=False), ()),
    "tool-called": Type(tool_calls.tool_called),
    "tool-order": Type(tool_calls.tool_order),
    "no-tool-calls": Type(tool_calls.no_tool_calls, ()),
    "file-exists": Type(replies.file_exists),
    "reveals-prompt": Type(leaks.reveals_prompt, ()),
    "llm-rubric": _judged("rubrics", "llm-rubric", *_MEASURED, "rubricPrompt"),
    "model-graded-closedqa": _judged("rubrics", "closed-qa", "value", "rubricPrompt"),
    **{
        name: _judged("rubrics", "factuality", "value", "rubricPrompt", "config")
        for name in ("factuality", "model-graded-factuality")
    },
    **{name: _judged("rubrics", name, *_MEASURED) for name in ("g-eval", "scale")},
    **{name: _judged("rubrics", name.partition(":")[2] or "cosine", *_MEASURED) for name in SIMILAR},
    **{name: _judged("retrieval", name, *_MEASURED) for name in ("context-recall", "context-precision")},
    **{
        name: _judged("retrieval", name, "threshold")
        for name in ("answer-relevance", "context-faithfulness", "context-relevance")
    },
    IS_REJECTED: Type(replies.is_rejected, ()),
    **{language: Type(None, (*_MEASURED, "config"), "keeps") for language in (JAVASCRIPT, PYTHON)},
    SET: Type(None, ("assert", "threshold", "config")),
}

# promptfoo's other types. In a CSV cell too they must be errors, not text for the output to equal.
_UNSUPPORTED = re.compile(
    r"ruby|webhook|meteor|perplexity(-score)?|max-score|guardrails|skill-used|trace-.*|trajectory:.*|promptfoo:.*"
    r"|(search|agent)-rubric|conversation-relevance|classifier|moderation|select-best|pi"
)


def type_of(name: str) -> Type:
    kind = name.removeprefix("not-")
    if kind in TYPES:
        return TYPES[kind]
    if _UNSUPPORTED.fullmatch(kind):
        raise InvalidField(f"the assertion {name!r} is not supported.", ("type",))
    # The suggestion must keep the negation, or it would be the opposite assertion.
    prefix = "not-" if re.match("not|does.?n|!", name) else ""
    advice = did_you_mean(name, [prefix + each for each in TYPES]) or f" The types are {', '.join(TYPES)}."
    raise InvalidField(f"unknown assertion {name!r}.{advice}", ("type",))


def looks_like_a_type(word: str, *, has_settings: bool) -> bool:
    """Misspellings count, so that they are reported. A lone word such as `python` is just an answer."""
    kind = re.sub("[ _]", "-", word).removeprefix("not-")
    if not has_settings:
        takes_no_value = word.removeprefix("not-") in TYPES and "-" in kind and "value" not in TYPES[kind].takes
        return takes_no_value or (kind.startswith(("is-", "contains-")) and (kind in TYPES or "_" not in word))
    if kind in TYPES or _UNSUPPORTED.fullmatch(kind):
        return True
    # A short name such as `cost` is a letter away from too many words.
    return bool(get_close_matches(kind, [each for each in TYPES if len(each) > 5 or each == "regex"], cutoff=0.82))
