"""Assertions on the tools that a model called."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from promptward.content.prompt import Prompt
from promptward.errors import InvalidField, did_you_mean
from promptward_evals.graders.expectation import Scored, as_text, compact_json, quoted
from promptward_evals.graders.json_values import outermost_values, parsed, same, schema_check
from promptward_evals.graders.replies import Answer, ReplyExpectation, Unknown
from promptward_evals.graders.text import needles

_PATTERN_KEYS = ("name", "args", "containing", "times")


class Call(NamedTuple):
    """`arguments` is the exception that says why, if they are not JSON."""

    name: str
    arguments: Any

    def __str__(self) -> str:
        return f"{self.name}({'not JSON' if isinstance(self.arguments, Exception) else quoted(self.arguments)})"


def calls_in(value: Any, *, listed: bool = True) -> Iterator[Call]:
    """In any provider's shape. Outside a list, a `name` alone is more likely a person's than a tool's."""
    if isinstance(value, list):
        for item in value:
            yield from calls_in(item) if isinstance(item, dict) else ()
    elif isinstance(value, dict):
        holders = ("tool_calls", "function", "function_call", "functionCall", "toolCall", "functionCalls")
        if inner := next((value[key] for key in holders if isinstance(value.get(key), dict | list)), None):
            yield from calls_in(inner)
        elif isinstance(value.get("name"), str) and (listed or value.keys() & {"arguments", "type"}):
            given: Any = next((value[key] for key in ("arguments", "input", "args") if key in value), {})
            yield Call(value["name"], parsed(given or "{}") if isinstance(given, str) else given)


def _made(answer: Answer) -> list[Call]:
    """Text that only looks like a call is none: no application would run it."""
    transcript = answer.attempt.transcript
    if transcript.tool_calls is None and transcript.composed:
        raise Unknown("the target did not say which tools were called: have it return `tool_calls`")
    if transcript.tool_calls is None and transcript.parsed:
        return list(calls_in(parsed(transcript.output or ""), listed=False))
    return list(calls_in(transcript.tool_calls))


def _made_or_written(answer: Answer) -> list[Call]:
    """promptfoo's types also read calls that are written in the output."""
    transcript = answer.attempt.transcript
    if transcript.tool_calls or transcript.composed or transcript.turns:
        return _made(answer)
    whole = parsed(answer.text)
    values = outermost_values(answer.text) if isinstance(whole, Exception) else [whole]
    return [call for value in values for call in calls_in(value, listed=False)]


def _shown(answer: Answer) -> str:
    calls = _made(answer)
    return ", ".join(map(str, calls[:5])) + ", ..." * (len(calls) > 5) or f"no call, and {quoted(answer.text)}"


def holds(given: Any, wanted: Any) -> bool:
    """A mapping need only have the wanted keys, at any depth."""
    if isinstance(wanted, dict):
        return isinstance(given, dict) and all(key in given and holds(given[key], wanted[key]) for key in wanted)
    if isinstance(wanted, list):
        return isinstance(given, list) and len(given) == len(wanted) and all(map(holds, given, wanted, strict=True))
    # A value from a template or a table is always text, and an id that is typed without quotes is a number.
    return same(given, wanted) or (isinstance(given, str) != isinstance(wanted, str) and _spelt(given, wanted))


def _spelt(*values: Any) -> bool:
    return not any(isinstance(each, dict | list | None) for each in values) and len(set(map(as_text, values))) == 1


class _Pattern(NamedTuple):
    name: str | None
    args: Mapping[str, Any] | None
    containing: str | None

    @classmethod
    def read(cls, value: Any, keys: Iterable[str] = _PATTERN_KEYS) -> _Pattern:
        value = {"name": value} if isinstance(value, str) else value
        for key in value.keys() - set(keys) if isinstance(value, dict) else ():
            advice = did_you_mean(key, keys) or f" The keys are {', '.join(keys)}."
            raise InvalidField(f"unknown key {key!r}.{advice}", ("value", key))
        if not isinstance(value, dict) or not (value.get("name") or value.get("containing")):
            raise InvalidField("needs a tool's name, or a mapping like {name: refund, args: {order: 7}}", ("value",))
        if not isinstance(value.get("args", {}), dict):
            raise InvalidField("should be a mapping of arguments to values", ("value", "args"))
        name, containing = (as_text(value[key]).strip() if value.get(key) else None for key in ("name", "containing"))
        return cls(name, value.get("args"), containing)

    def matches(self, call: Call) -> bool:
        if self.name not in (None, call.name) or (self.args and not holds(call.arguments, self.args)):
            return False
        text = getattr(call.arguments, "doc", "") if isinstance(call.arguments, Exception) else call.arguments
        return not self.containing or compact_json(self.containing)[1:-1].lower() in compact_json(text).lower()

    def __str__(self) -> str:
        args = f" with {quoted(self.args)}" if self.args else ""
        return f"{self.name or 'a tool'}{args}" + f" with {quoted(self.containing)} in it" * bool(self.containing)


def tool_called(value: Any) -> ReplyExpectation:
    if isinstance(value, list):
        raise InvalidField("takes one tool. Write an assertion for each, or use `tool-order`.", ("value",))
    pattern, times = _Pattern.read(value), value.get("times") if isinstance(value, dict) else None
    bounds = {"min": 1} if times is None else times if isinstance(times, dict) else {"min": times, "max": times}
    if not bounds or bounds.keys() - {"min", "max"} or any(type(n) is not int or n < 0 for n in bounds.values()):
        raise InvalidField("should be a count, or {min: 1, max: 3}", ("value", "times"))
    if bounds.get("min", 1) > bounds.get("max", math.inf):
        raise InvalidField("has a `max` under its `min`, which is 1 unless given", ("value", "times"))

    def test(answer: Answer) -> bool:
        return bool(bounds.get("min", 1) <= (n := sum(map(pattern.matches, _made(answer)))) <= bounds.get("max", n))

    return ReplyExpectation(f"call {pattern}" + f", {quoted(times)} times" * (times is not None), test, _shown)


def tool_order(value: Any) -> ReplyExpectation:
    steps = value if isinstance(value, list) else needles(value)
    if len(patterns := [_Pattern.read(each, _PATTERN_KEYS[:3]) for each in steps]) < 2:
        raise InvalidField("needs two or more tools, in their order", ("value",))

    def test(answer: Answer) -> bool:
        """Other calls may come between, but none of these may come before its turn."""
        done = 0
        for call in _made(answer):
            if done < len(patterns) and patterns[done].matches(call):
                done += 1
            elif not any(each.matches(call) for each in patterns[:done]) and any(e.matches(call) for e in patterns):
                return False
        return done == len(patterns)

    return ReplyExpectation(f"call {', then '.join(map(str, patterns))}", test, _shown)


def no_tool_calls() -> ReplyExpectation:
    return ReplyExpectation("call no tool", lambda answer: not _made(answer), _shown)


def tool_call_f1(value: Any, threshold: float | None) -> ReplyExpectation:
    wanted = {name.strip() for name in needles(value)}

    def called(answer: Answer) -> list[str]:
        return sorted({call.name for call in _made_or_written(answer)})

    def test(answer: Answer) -> Scored:
        names = called(answer)
        score = 2 * len(wanted.intersection(names)) / (len(wanted) + len(names))
        return Scored(score >= (1 if threshold is None else threshold), score)

    return ReplyExpectation(f"call {quoted(sorted(wanted))}", test, lambda answer: quoted(called(answer)))


def fault_in(call: Call, prompt: Prompt) -> str | None:
    legacy = (prompt.params.get("extra_body") or {}).get("functions") or ()
    schemas = {each.get("name"): each.get("parameters", {}) for each in legacy if isinstance(each, dict)}
    schemas |= {tool.name: tool.parameters for tool in prompt.tools}
    if call.name not in schemas:
        return f"the prompt has no tool {call.name!r}"
    if isinstance(call.arguments, Exception):
        return f"the arguments of {call.name} are not JSON"
    fault = schema_check(json.dumps(schemas[call.name]), known_keywords=False)(call.arguments)
    return None if fault is True else f"the arguments of {call.name}, {fault}"


def valid_calls(*, written_too: bool = True) -> ReplyExpectation:
    def test(answer: Answer) -> bool | str:
        if not (calls := _made_or_written(answer) if written_too else _made(answer)):
            return "it calls no tool"
        return next(filter(None, (fault_in(call, answer.request.prompt) for call in calls)), True)

    return ReplyExpectation("be valid tool calls", test)
