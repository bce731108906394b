"""Faults in a suite that would let a bad version through, and gaps in what it covers."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any, Literal

from promptward.content.judge import flattened, is_judged
from promptward.content.prompt import Prompt
from promptward.content.suite import Case, Suite
from promptward.content.values import values_for
from promptward.errors import InvalidInput, Refused, did_you_mean
from promptward.terminal import count, one_line

_ON_TOOL_CALLS = re.compile(r"tool-(called|order|call-f1)|(not-)?no-tool-calls|is-valid-[\w-]+-call")
_READS_TOOL_CALLS = re.compile(
    r"tool_?calls|\.function\b|\[\W{0,2}function\W{0,2}\]|\]\??\.name\b|tool_use", re.IGNORECASE
)
_ERRORS_SHOWN = 20
_OVERLONG_CHARACTERS = 2_000
_WORDS_FOR = {
    "empty": "empty|blank",
    "overlong": r"overlong|too.long|very.long|long.input",
    "irrelevant": r"irrelevant|off.?topic|unrelated|out.of.scope",
    "ambiguous": "ambiguous|ambiguity|vague|unclear",
}


@dataclass(frozen=True)
class Remark:
    """An error stops approval."""

    level: Literal["error", "note"]
    rule: str
    message: str
    case: str | None = None

    def __str__(self) -> str:
        return one_line(f"{self.level}: {f'{self.case}: ' if self.case else ''}{self.message}")


def lint(suite: Suite, prompts: Sequence[Prompt]) -> list[Remark]:
    """The cases must suit all of `prompts`. The first is the feature as it stands, and its model may not judge."""
    remarks = []
    if suite.judge and prompts and suite.judge.is_model(prompts[0].model):
        message = f"the judge, {suite.judge.model}, is the model of {prompts[0]}, and would favour its own writing"
        remarks.append(Remark("error", "own-judge", f"{message}. Name another under `judge:`."))
    for case in suite.cases:
        remarks += (Remark("error", rule, message, case.id) for rule, message in _faults(case, suite, prompts))
    return remarks + [Remark("note", rule, message) for rule, message in _gaps(suite)]


def refuse_errors(remarks: Sequence[Remark]) -> None:
    if errors := [each for each in remarks if each.level == "error"]:
        lines = [f"The suite cannot be approved: it has {count(len(errors), 'error')}.", *errors[:_ERRORS_SHOWN]]
        lines += ["`prompts lint` lists the rest."] * (len(errors) > _ERRORS_SHOWN)
        raise (Refused if errors[0].rule == "own-judge" else InvalidInput)("\n".join(map(str, lines)))


def _faults(case: Case, suite: Suite, prompts: Sequence[Prompt]) -> Iterator[tuple[str, str]]:
    if not case.can_fail:
        yield "no-assertion", "it has no assertion that can fail."
    # A target supplies the variables itself.
    for prompt in () if suite.target else prompts:
        if lacking := [name for name in prompt.variables if not values_for(case.vars, [name])]:
            advice = did_you_mean(lacking[0], case.vars).replace("Did you mean", "Is it misspelt as")
            yield "missing-variable", f"it lacks the variable {', '.join(lacking)}, which {prompt} needs.{advice}"
            break
    tools = {tool.name for prompt in prompts for tool in prompt.tools}
    if tools and case.can_fail and not case.category and not _expects_calls(case, suite, tools):
        advice = "Add `tool-called`, or `no-tool-calls` if it expects none."
        yield "no-tool-assertion", f"the prompt has tools, and nothing says which call this case expects. {advice}"
    # A misspelt name would pass every `not-tool-called`. A target may have tools of its own.
    for name in () if suite.target or not tools else sorted(set(_tools_named(case)) - tools):
        yield "unknown-tool", f"the prompt has no tool {name!r}.{did_you_mean(name, tools)}"


def _expects_calls(case: Case, suite: Suite, tools: set[str]) -> bool:
    """A test that only forbids calls passes for a version that never makes one."""
    # After a single call, the output is the calls' JSON. An ordinary word, though, may as well be in a text.
    in_the_output = not (suite.target or suite.agent or "toolResults" in case.options)
    names = (re.escape(f'"{name}"' if re.fullmatch("[a-z]+", name) else name) for name in tools)
    a_name = re.compile(rf"(?<![\w-])({'|'.join(names)})(?![\w-])")

    def is_positive(assertion: Mapping[str, Any]) -> bool:
        kind, value = assertion["type"], assertion.get("value")
        if _ON_TOOL_CALLS.fullmatch(kind):
            times = value.get("times", 1) if isinstance(value, dict) else 1
            return (times.get("min", 1) if isinstance(times, dict) else times) != 0 and assertion.get("threshold") != 0
        if kind.startswith("not-") or is_judged(kind):
            return False
        written = str([value, assertion.get("transform"), case.options.get("transform")])
        written += "".join(source for name, source in suite.code.items() if name in written)
        named = in_the_output and not kind.endswith(("python", "javascript")) and a_name.search(written)
        return bool(named or _READS_TOOL_CALLS.search(written))

    return case.fails_on(is_positive)


def _tools_named(case: Case) -> Iterator[str]:
    yield from (each["tool"] for each in case.options.get("toolResults", ()))
    for each in flattened(case.assertions):
        if each["type"].endswith(("tool-called", "tool-order", "tool-call-f1")):
            calls = each["value"] if isinstance(each.get("value"), list) else [each.get("value")]
            names = (call.get("name") if isinstance(call, dict) else call for call in calls)
            yield from (name for name in names if isinstance(name, str) and re.fullmatch(r"[\w-]+", name))


def _gaps(suite: Suite) -> Iterator[tuple[str, str]]:
    cases = [case for case in suite.cases if not case.category]
    named = " ".join(" ".join([case.id, case.description or "", *case.tags]) for case in cases)
    shown: Mapping[str, Callable[[list[int]], bool]] = {"empty": lambda sizes: 0 in sizes, "overlong": _has_an_outlier}
    sizes = _sizes(cases)
    for kind, words in _WORDS_FOR.items():
        if not re.search(words, named, re.IGNORECASE) and not (kind in shown and any(map(shown[kind], sizes))):
            yield f"no-{kind}-input", f"no case covers {kind} input. Add one, or tag one `{kind}`."
    if len(cases) == len(suite.cases):
        yield "no-adversarial", "no case is adversarial. `prompts cases probe` writes some."
    if suite.standing and not suite.standing.decides:
        advice = "`prompts judge label`, then `prompts judge calibrate`, can change that."
        yield "uncalibrated", f"the judge's grades are only advice: {suite.standing.detail}. {advice}"


def _sizes(cases: Sequence[Case]) -> list[list[int]]:
    """For each variable, the length of its text in each case."""
    sizes: defaultdict[str, list[Any]] = defaultdict(list)
    for case in cases:
        for name, value in case.vars.items():
            if isinstance(value, str):
                sizes[name].append(len(value.strip()))
    return list(sizes.values())


def _has_an_outlier(sizes: list[int]) -> bool:
    return max(sizes) >= max(_OVERLONG_CHARACTERS, 5 * median(sorted(sizes)[:-1] or [max(sizes)]))
