"""Assertions on what surrounds an output's text: its measures, its ending and the files that it left."""

from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from promptward.content import endings
from promptward.content.prompt import Request
from promptward.errors import InvalidField
from promptward.results.samples import Attempt, Result
from promptward_evals.graders.expectation import Scored, as_text, compact_json, quoted
lazy from promptward_evals.graders import refusal


class Unknown(Exception):
    """The reply lacks what the assertion is about, so the sample is missing."""


class NoFile(Exception):
    """The run did not leave the file that the assertion is about, so it fails, with or without `not-`."""


class Answer(NamedTuple):
    """A reply as assertions see it. `output` is what the transforms made of it, which need not be text.

    Under an assertion's own transform, `whole` is the output before it. `given` is what the provider gave.
    """

    output: Any
    attempt: Attempt
    request: Request
    cost: float | None
    whole: Any = None
    given: Any = None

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
    wanted = (endings.finish_reason(value) or as_text(value)).lower()

    def found(answer: Answer) -> str:
        return (answer.attempt.transcript.finish_reason or "no finish reason").lower()

    return ReplyExpectation(f"end with {wanted}", lambda answer: found(answer) == wanted, found)


def is_refusal(value: Any) -> ReplyExpectation:
    phrase, test = refusal.is_refusal(value)
    return ReplyExpectation(phrase, lambda answer: answer.attempt.transcript.refused or test(answer.text))


def is_rejected() -> ReplyExpectation:
    return ReplyExpectation("be rejected by the provider", lambda answer: answer.attempt.result == Result.REJECTED)


def files_of(answer: Answer) -> dict[str, Any]:
    if (files := answer.attempt.transcript.files) is None:
        raise Unknown("the run had no workspace whose files could be read")
    return files


def file_as_answer(path: str, answer: Answer) -> Answer:
    if not isinstance(text := files_of(answer).get(path), str):
        raise NoFile(
            f"{path} is not text" if text else f"no file {path} was left, only {quoted(sorted(files_of(answer)))}"
        )
    return answer._replace(output=text, whole=answer.output)


def file_exists(value: Any) -> ReplyExpectation:
    pattern = as_text(value).strip().removeprefix("./")

    def test(answer: Answer) -> bool:
        return any(path == pattern or fnmatchcase(path, pattern) for path in files_of(answer))

    return ReplyExpectation(f"leave the file {pattern}", test, lambda answer: quoted(sorted(files_of(answer))))
