"""Assertions that measure an output: its length, or how close it is to a reference text."""

import math
from collections.abc import Callable
from typing import Any

lazy from rapidfuzz.distance import Levenshtein

from promptward.errors import InvalidField
from promptward_evals.graders import overlap
from promptward_evals.graders.expectation import Expectation, Scored, as_text, quoted
from promptward_evals.graders.output_text import bounded, limit, words

# Counting stops here, or at the threshold if that is higher, which keeps the time linear.
_REPORTED_DISTANCE = 1000
_MAX_COMPARISONS = 5_000_000_000


def _utf16_units(text: str) -> list[int]:
    return memoryview(text.encode("utf-16-le", "surrogatepass")).cast("H").tolist()


def levenshtein(value: Any, threshold: float | None) -> Expectation:
    text = as_text(value)
    most = 5 if threshold is None else threshold
    if not 0 <= most < math.inf:
        raise InvalidField("should be a number of edits, 0 or more", ("threshold",))
    wanted = _utf16_units(text)

    def test(output: str) -> bool | str:
        said = _utf16_units(bounded(output))
        shorter, longer = sorted((len(said), len(wanted)))
        cutoff = min(max(int(most), _REPORTED_DISTANCE), longer)
        limit(longer * min(shorter, cutoff), _MAX_COMPARISONS, "comparisons")
        distance = Levenshtein.distance(said, wanted, score_cutoff=cutoff)
        return distance <= most or f"the distance is {distance if distance <= cutoff else f'over {cutoff}'}"

    return Expectation(f"be within {most:g} edits of {quoted(text)}", test)


def _reaches(name: str, score: Callable[[str, Any], float], reference: Any, least: float) -> Expectation:
    if not 0 <= least <= 1:
        raise InvalidField(f"should be from 0 to 1, as {name} scores are", ("threshold",))

    def test(output: str) -> Scored:
        measured = score(bounded(output), reference)
        return Scored(measured >= least, measured)

    return Expectation(f"have a {name} score of at least {least:g} against {quoted(reference)}", test)


def _references(value: Any) -> list[str]:
    if value == []:
        raise InvalidField("needs a reference text, or a list of them", ("value",))
    return [as_text(item) for item in (value if isinstance(value, list) else [value])]


def rouge_n(value: Any, threshold: float | None) -> Expectation:
    return _reaches("ROUGE-N", overlap.rouge_n_score, as_text(value), 0.75 if threshold is None else threshold)


def rouge_l(value: Any, threshold: float | None) -> Expectation:
    return _reaches("ROUGE-L", overlap.rouge_l_score, as_text(value), 0.75 if threshold is None else threshold)


def rouge_s(value: Any, threshold: float | None) -> Expectation:
    return _reaches("ROUGE-S", overlap.rouge_s_score, as_text(value), 0.75 if threshold is None else threshold)


def bleu(value: Any, threshold: float | None) -> Expectation:
    return _reaches("BLEU", overlap.bleu_score, _references(value), 0.5 if threshold is None else threshold)


def gleu(value: Any, threshold: float | None) -> Expectation:
    return _reaches("GLEU", overlap.gleu_score, _references(value), 0.5 if threshold is None else threshold)


def _count(value: Any) -> int:
    try:
        number = float(str(value))
    except ValueError:
        number = math.nan
    if not (number >= 0 and number.is_integer()):
        raise InvalidField("should be a whole number of words, or a range such as {min: 10, max: 50}", ("value",))
    return int(number)


def word_count(value: Any) -> Expectation:
    if isinstance(value, dict) and value and value.keys() <= {"min", "max"}:
        least, most = _count(value.get("min", 0)), _count(value["max"]) if "max" in value else math.inf
    else:
        least = most = _count(value)
    if least > most:
        raise InvalidField("has a min above its max, so no output would match", ("value",))
    amount = f"{least}" if least == most else f"at least {least}" if most == math.inf else f"{least} to {most}"

    def test(output: str) -> bool | str:
        count = len(words(bounded(output)))
        return least <= count <= most or f"it has {count}"

    return Expectation(f"have {amount} word{'s' * (amount != '1')}", test)
