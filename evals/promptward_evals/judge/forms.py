"""The shapes of a judge's verdicts, and how each is found in a reply and checked."""

import json
import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from promptward.results.samples import Transcript
from promptward_evals.graders.expectation import quoted

Verdict = dict[str, Any]

CATEGORIES = "ABCDE"
_REASON_CHARACTERS = 1_000
_OPENING = re.compile(r'\{\s*"')
_CLOSING_MARKS = " \t\r\n`*.]"


class InvalidVerdict(Exception):
    """Its message completes "the reply"."""


class Form(NamedTuple):
    """`shape` shows the judge what to write, and `properties` is the same as a schema.

    `check` returns the verdict's own fields. `plain` reads a reply to a user's prompt that asks for no JSON.
    """

    shape: str
    properties: dict[str, Any]
    check: Callable[[Verdict], Verdict]
    plain: Callable[[str], Verdict | None] = lambda _: None

    @property
    def schema(self) -> dict[str, Any]:
        return _object(reason={"type": "string"}, **self.properties)

    def read(self, reply: Transcript, asked: str) -> Verdict:
        text = (reply.output or "").strip()
        if reply.finish_reason == "length":
            raise InvalidVerdict("was cut off at the limit on tokens")
        if verdict := self.plain(text):
            return verdict | {"reason": text[:_REASON_CHARACTERS]}
        found, before = _last_object(text, asked)
        reason = found.get("reason") or found.get("reasoning") or before[-_REASON_CHARACTERS:].strip(_CLOSING_MARKS)
        return self.check(found) | {"reason": str(reason)[:_REASON_CHARACTERS]}


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _without_repeats(pairs: list[tuple[str, Any]]) -> Verdict:
    if len(verdict := dict(pairs)) < len(pairs):
        raise ValueError("a key appears twice")
    return verdict


_decode = json.JSONDecoder(object_pairs_hook=_without_repeats, strict=False).raw_decode


def _last_object(text: str, asked: str) -> tuple[Verdict, str]:
    """And the text before it. An earlier one is an example, or a quotation of the graded output."""
    found, start, end, position = None, 0, 0, 0
    while opening := _OPENING.search(text, position):
        try:
            found, end = _decode(text, start := opening.start())
            position = end
        except (ValueError, RecursionError) as error:
            found, position = None, max(opening.end(), getattr(error, "pos", 0))
    after = text[end:].strip(_CLOSING_MARKS)
    if found is None or "{" in after or "}" in after:
        raise InvalidVerdict(f"does not end in a JSON verdict: {quoted(text[-100:])}")
    # A verdict that is also in the question may be a quotation of the graded output, unless it is all there is.
    before = text[:start].removesuffix("json\n")
    if (after or before.strip(_CLOSING_MARKS)) and "".join(text[start:end].split()) in "".join(asked.split()):
        raise InvalidVerdict("quotes a verdict from the data, and gives none of its own after it")
    return found, before


def _number(verdict: Verdict, least: float, most: float) -> float:
    score: Any = verdict.get("score")
    if type(score) not in (int, float) or not least <= score <= most:
        raise InvalidVerdict(f"has the score {quoted(score)}, which is not from {least:g} to {most:g}")
    return float(score)


def _flag(value: Any, key: str) -> bool:
    if not isinstance(value, bool):
        raise InvalidVerdict(f"has {quoted(value)} for `{key}`, which is not true or false")
    return value


def _pass_and_score(verdict: Verdict) -> Verdict:
    passed = _flag(verdict.get("pass"), "pass")
    score = _number(verdict, 0, 1) if "score" in verdict else float(passed)
    if score == (not passed):
        raise InvalidVerdict(f"contradicts itself: `pass` is {quoted(passed)} and the score {score:g}")
    return {"pass": passed, "score": score}


PASS_AND_SCORE = Form(
    '"pass": <true or false>, "score": <from 0 for not at all to 1 for fully>',
    {"pass": {"type": "boolean"}, "score": {"type": "number"}},
    _pass_and_score,
)


def own_scale(has_threshold: bool) -> Form:
    """For a user's own prompt or scale. Without `pass`, only a threshold can say what a score means."""

    def check(verdict: Verdict) -> Verdict:
        score = _number(verdict, 0, 1e9) if "score" in verdict else None
        if "pass" not in verdict and score is not None and (has_threshold or score in (0, 1)):
            return {"pass": has_threshold or score == 1, "score": score}
        if score is None or score < 1:
            return _pass_and_score(verdict)
        return {"pass": _flag(verdict.get("pass"), "pass"), "score": score}

    return PASS_AND_SCORE._replace(shape='"pass": <true or false>, "score": <a number>', check=check)


def _letter(pattern: str, verdict: Callable[[str], Verdict]) -> Callable[[str], Verdict | None]:
    return lambda text: verdict(match[1]) if (match := re.search(pattern, text)) else None


YES_OR_NO = Form('"pass": <true or false>', {"pass": {"type": "boolean"}}, _pass_and_score)
ENDS_IN_Y_OR_N = YES_OR_NO._replace(plain=_letter(r"(?<!\w)([YN])[*.]*\Z", lambda letter: {"pass": letter == "Y"}))


def _category(verdict: Verdict) -> Verdict:
    if (category := str(verdict.get("category")).strip("() ").upper()) not in set(CATEGORIES):
        raise InvalidVerdict(f"has the category {quoted(verdict.get('category'))}, which is not one of A to E")
    return {"category": category}


CATEGORY = Form('"category": <"A" to "E">', {"category": {"type": "string", "enum": list(CATEGORIES)}}, _category)
STARTS_WITH_A_CATEGORY = CATEGORY._replace(
    plain=_letter(r"\A\(?([A-E])(?:\)[^{]*)?\Z", lambda letter: {"category": letter})
)


def rating(least: int, most: int) -> Form:
    return Form(
        f'"score": <a whole number from {least} to {most}>',
        {"score": {"type": "integer", "enum": list(range(least, most + 1))}},
        lambda verdict: {"score": _number(verdict, least, most)},
    )


def checklist(count: int | None = None) -> Form:
    """The judge answers for each item, and code does the arithmetic."""

    def check(verdict: Verdict) -> Verdict:
        items = verdict.get("items")
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            raise InvalidVerdict("has no list of `items`")
        if count not in (None, len(items)):
            raise InvalidVerdict(f"has {len(items)} items, and there are {count} passages")
        return {"items": [[str(item.get("text", ""))[:200], _flag(item.get("yes"), "yes")] for item in items]}

    items = {"type": "array", "items": _object(text={"type": "string"}, yes={"type": "boolean"})}
    return Form('"items": [{"text": <a few words>, "yes": <true or false>}, ...]', {"items": items}, check)


def nearness(vectors: Sequence[Sequence[float]]) -> Verdict:
    """Of the first vector to each of the others. Vectors are large, so only these measures are kept."""
    output, *others = vectors
    dots = [math.fsum(a * b for a, b in zip(output, other, strict=True)) for other in others]
    if not all(lengths := [math.hypot(*output) * math.hypot(*other) for other in others]):
        raise InvalidVerdict("holds a vector of zeros")
    return {
        "cosine": [round(dot / length, 9) for dot, length in zip(dots, lengths, strict=True)],
        "dot": dots,
        "euclidean": [math.dist(output, other) for other in others],
    }
