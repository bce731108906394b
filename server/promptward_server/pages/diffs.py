"""Differences, word by word, with long unchanged stretches folded."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from promptward.content.diff import Difference, part_lines
from promptward.content.words import pieces_between

_CONTEXT_LINES, _FEWEST_FOLDED = 4, 6


class Span(NamedTuple):
    kind: Literal["same", "folded", "removed", "added"]
    text: str


class WordDiff(NamedTuple):
    part: str
    state: Literal["added", "removed", "changed"]
    spans: list[Span]


def word_diffs(changes: Iterable[Difference]) -> list[WordDiff]:
    return [
        WordDiff(
            each.part,
            "added" if each.before is None else "removed" if each.after is None else "changed",
            list(_spans(each)),
        )
        for each in changes
    ]


def _spans(change: Difference) -> Iterator[Span]:
    before, after = ("\n".join(part_lines(change.part, side)) for side in (change.before, change.after))
    # Half of a number or of a model's name means nothing.
    is_one_value = not any(character.isspace() for character in before + after)
    pieces = [(before, after)] if is_one_value else pieces_between(before, after)
    for index, (old, new) in enumerate(pieces):
        if old != new:
            yield from (each for each in (Span("removed", old), Span("added", new)) if each.text)
            continue
        lines = old.splitlines(keepends=True)
        head, tail = _CONTEXT_LINES * (index > 0), len(lines) - _CONTEXT_LINES * (index < len(pieces) - 1)
        if tail - head < _FEWEST_FOLDED:
            yield Span("same", old)
        else:
            yield from (
                Span("same", "".join(lines[:head])),
                Span("folded", "".join(lines[head:tail])),
                Span("same", "".join(lines[tail:])),
            )
