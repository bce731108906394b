"""Assertions on what surrounds an output's text: its measures, its ending and its tool calls."""

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from promptward.content.prompt import Request
from promptward.errors import InvalidField
from promptward.results.samples import Attempt, Result
from promptward_evals.graders.expectation import Scored, as_text, compact_json, quoted
from promptward_evals.graders.json_values import outermost_values, parsed, schema_check
from promptward_evals.graders.text import needles
from promptward_evals.providers import answers


class Unknown(Exception):
    """The reply lacks what the assertion is about, so the sample is missing."""


class Answer(NamedTuple):
    """A reply as assertions see it. `output` is what the transforms made of it, which need not be text.

    Under an assertion's own transform, `whole` is the output before it.
    """

    output: Any
    attempt: Attempt
    request: Request
    cost: float | None
    whole: Any = None

    @property
    def text(self) -> str:
        return self.output if isinstance(self.output, str) else compact_json(self.output)


class ReplyExpectation(NamedTuple):
    """`phrase` completes "expected the output to", and `found` says what was there instead."""

    phrase: str
    test: Callable[[Answer], bool | str | Scored]
    found: Callable[[Answer], str] = lambda answer: quoted(answer.text)


def _limit(threshold: float | None, unit: str) -> float:
    if threshold is None or threshold < 0:
        raise InvalidField(f"needs a `threshold` of 0 or more, in {unit}")
    return threshold


def latency(threshold: float | None) -> ReplyExpectation:
    limit = _limit(threshold, "milliseconds")
    return ReplyExpectation(
        f"arrive within {limit:g} ms",
        lambda answer: answer.attempt.latency_ms <= limit,
        lambda answer: f"it in {answer.attempt.latency_ms:,.0f} ms",
    )


def cost(threshold: float | None) -> ReplyExpectation:
    limit = _limit(threshold, "dollars")

    def test(answer: Answer) -> bool:
        if answer.cost is None:
            raise Unknown("the cost is unknown: the provider gave no token counts, or the model has no price")
        return answer.cost <= limit

    return ReplyExpectation(f"cost at most ${limit:g}", test, lambda answer: f"it for ${answer.cost:g}")


def finish_reason(value: Any) -> ReplyExpectation:
    wanted = (answers.finish_reason(value) or as_text(value)).lower()

    def found(answer: Answer) -> str:
        return (answer.attempt.transcript.finish_reason or "no finish reason").lower()

    return ReplyExpectation(f"end with {wanted}", lambda answer: found(answer) == wanted, found)


def is_refusal(value: Any) -> ReplyExpectation:
    from promptward_evals.graders import refusal

    phrase, test = refusal.is_refusal(value)
    return ReplyExpectation(phrase, lambda answer: answer.attempt.transcript.refused or test(answer.text))


def is_rejected() -> ReplyExpectation:
    return ReplyExpectation("be rejected by the provider", lambda answer: answer.attempt.result == Result.REJECTED)


def _calls(answer: Answer) -> list[dict[str, Any]]:
    """The provider's own, else those written in the output in any provider's shape. Each has a name."""
    if own := answer.attempt.transcript.tool_calls:
        return list(_calls_in(own, listed=True))
    whole = parsed(answer.text)
    values = outermost_values(answer.text) if isinstance(whole, Exception) else [whole]
    return [call for value in values for call in _calls_in(value, listed=False)]


def _calls_in(value: Any, *, listed: bool) -> Iterator[dict[str, Any]]:
    """Outside a list, a `name` alone is more likely a person's than a tool's."""
    if isinstance(value, list):
        for item in value:
            yield from _calls_in(item, listed=True) if isinstance(item, dict) else ()
    elif isinstance(value, dict):
        holders = ("tool_calls", "function", "function_call", "functionCall", "toolCall", "functionCalls")
        if inner := next((value[key] for key in holders if isinstance(value.get(key), dict | list)), None):
            yield from _calls_in(inner, listed=True)
        elif isinstance(value.get("name"), str) and (listed or value.keys() & {"arguments", "type"}):
            yield value


def tool_call_f1(value: Any, threshold: float | None) -> ReplyExpectation:
    wanted = {name.strip() for name in needles(value)}

    def called(answer: Answer) -> list[str]:
        return sorted({call["name"] for call in _calls(answer)})

    def test(answer: Answer) -> Scored:
        names = called(answer)
        score = 2 * len(wanted.intersection(names)) / (len(wanted) + len(names))
        return Scored(score >= (1 if threshold is None else threshold), score)

    return ReplyExpectation(f"call {quoted(sorted(wanted))}", test, lambda answer: quoted(called(answer)))


def valid_calls() -> ReplyExpectation:
    def test(answer: Answer) -> bool | str:
        prompt = answer.request.prompt
        legacy = (prompt.params.get("extra_body") or {}).get("functions") or ()
        schemas = {each.get("name"): each.get("parameters", {}) for each in legacy if isinstance(each, dict)}
        schemas |= {tool.name: tool.parameters for tool in prompt.tools}
        if not (calls := _calls(answer)):
            return "it calls no tool"
        for call in calls:
            if call["name"] not in schemas:
                return f"the prompt has no tool {call['name']!r}"
            given: Any = next((call[key] for key in ("arguments", "input", "args") if key in call), {})
            if isinstance(arguments := parsed(given) if isinstance(given, str) else given, Exception):
                return f"the arguments of {call['name']} are not JSON"
            if (fault := schema_check(json.dumps(schemas[call["name"]]), known_keywords=False)(arguments)) is not True:
                return f"the arguments of {call['name']}, {fault}"
        return True

    return ReplyExpectation("be valid tool calls", test)
