"""Scores from 0 to 1 for the wording that an output shares with reference texts."""

import math
from collections import Counter
from collections.abc import Iterator

from promptward_evals.graders.output_text import bounded, limit, words
from promptward_evals.graders.treebank import sentences, tokens

_ORDERS = (1, 2, 3, 4)
_SMOOTHING = 1e-7
_MAX_ORDERED_CHARACTERS = 100_000
_MAX_STEPS = 5_000_000


def _ngrams(items: list[str], order: int) -> Iterator[tuple[str, ...]]:
    return zip(*(items[offset:] for offset in range(order)), strict=False)


def _shared(output: list[str], reference: list[str], order: int) -> int:
    wanted = Counter(_ngrams(reference, order))
    return (Counter(filter(wanted.__contains__, _ngrams(output, order))) & wanted).total()


def _f1(shared: int, in_output: int, in_reference: int) -> float:
    # One division, so that a score of exactly 0.75 is not rounded to just under the threshold.
    return 2 * shared / (in_output + in_reference) if shared else 0.0


def bleu_score(output: str, references: list[str]) -> float:
    said = words(output.lower())
    wanted = [found for reference in references if (found := words(reference.lower()))]
    if not said or not wanted:
        return 0.0
    orders = _ORDERS[: len(said)]
    precisions = [max(_shared(said, one, order) for one in wanted) / (len(said) - order + 1) for order in orders]
    closest = min(map(len, wanted), key=lambda length: (abs(length - len(said)), length))
    brevity = math.exp(min(0, 1 - closest / len(said)))
    return brevity * math.exp(sum(1 / len(orders) * math.log(precision or _SMOOTHING) for precision in precisions))


def gleu_score(output: str, references: list[str]) -> float:
    said, *wanted = ([word.rstrip(".") for word in words(text.lower())] for text in (output, *references))

    def score(reference: list[str]) -> float:
        longest = max(len(said), len(reference))
        orders = _ORDERS[:longest]
        return sum(_shared(said, reference, order) for order in orders) / sum(longest - order + 1 for order in orders)

    return max(map(score, filter(any, wanted)), default=0.0) if any(said) else 0.0


def rouge_n_score(output: str, reference: str) -> float:
    said, wanted = tokens(output), tokens(reference)
    return _f1(_shared(said, wanted, 1), len(said), len(wanted))


def rouge_l_score(output: str, reference: str) -> float:
    """Summary-level: a reference token counts if it is in the subsequence shared with any output sentence."""
    said, wanted = sentences(bounded(output, _MAX_ORDERED_CHARACTERS)), sentences(reference)
    available = Counter(token for sentence in said for token in sentence)
    in_output, in_reference = available.total(), sum(map(len, wanted))
    walked = in_output * len(wanted) + in_reference * len(said) + 4 * len(said) * len(wanted)
    limit(2 * walked + in_output * in_reference / 50, _MAX_STEPS, "steps")
    matched = Counter(sentence[index] for sentence in wanted for index in _subsequence_union(said, sentence))
    return _f1((matched & available).total(), in_output, in_reference)


def _subsequence_union(said: list[list[str]], reference: list[str]) -> set[int]:
    """Bit-parallel longest common subsequence. rapidfuzz breaks ties differently, which changes the union."""
    places: dict[str, int] = {}
    for index, token in enumerate(reference):
        places[token] = places.get(token, 0) | 1 << index
    union = set()
    for sentence in said:
        # A clear bit in a row marks a column of the usual table at which the length grows.
        rows = [-1]
        for token in sentence:
            hits = rows[-1] & places.get(token, 0)
            rows.append((rows[-1] + hits) | (rows[-1] - hits))
        row, column = len(sentence), len(reference) - 1
        while row and column >= 0:
            if sentence[row - 1] == reference[column]:
                union.add(column)
                row, column = row - 1, column - 1
            elif rows[row] >> column & 1:
                column -= 1
            else:
                row -= 1
    return union


def rouge_s_score(output: str, reference: str) -> float:
    """Counts the ordered pairs of tokens, however far apart."""
    said, wanted = (
        [token for sentence in sentences(text) for token in sentence]
        for text in (bounded(output, _MAX_ORDERED_CHARACTERS), reference)
    )
    common = set(said) & set(wanted)
    both = [[token for token in text if token in common] for text in (said, wanted)]
    limit(len(common) * sum(map(len, both)), _MAX_STEPS, "steps")
    shared = sum(sum(map(min, *(_pairs_from(first, text, common) for text in both), strict=False)) for first in common)
    return _f1(shared, math.comb(len(said), 2), math.comb(len(wanted), 2))


def _pairs_from(first: str, text: list[str], seconds: set[str]) -> list[int]:
    pairs, seen = dict.fromkeys(seconds, 0), 0
    for token in text:
        pairs[token] += seen
        if token == first:
            seen += 1
    return list(pairs.values())
