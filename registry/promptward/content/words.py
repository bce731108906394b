"""Compares texts word by word."""

import re
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from rapidfuzz.distance import Indel, Levenshtein

# Chinese, Japanese and Thai have no spaces, so each of their characters stands alone.
_WORD = re.compile(r"[^\W\u0e00-\u0e7f\u3040-\u9fff]+|[^\S\n]+|.", re.DOTALL)
_LINE = re.compile(r".*\n|.+")
# Aligning words takes this many bits. A larger block counts as replaced whole.
_MOST_PAIRS = 400_000_000


class Piece(NamedTuple):
    """The two are equal where nothing changed."""

    before: str
    after: str


def words_in(text: str) -> list[str]:
    return _WORD.findall(text)


def pieces_between(before: str, after: str) -> list[Piece]:
    """Changes with only a space between them are one piece, which reads better than alternating words."""
    runs: list[tuple[bool, list[str], list[str]]] = []
    for old, new in _aligned(before, after):
        is_same = old == new
        if not is_same and len(runs) > 1 and runs[-1][:2] == (True, [" "]):
            old, new = " " + old, " " + new
            runs.pop()
        if not runs or runs[-1][0] != is_same:
            runs.append((is_same, [], []))
        runs[-1][1].append(old)
        runs[-1][2].append(new)
    return _on_whole_lines([Piece("".join(old), "".join(new)) for _, old, new in runs])


def _on_whole_lines(pieces: list[Piece]) -> list[Piece]:
    """A new line that ends like the one before it could as well begin at that one's ending. It should not."""
    for index in range(1, len(pieces) - 1):
        (before, _), (old, new), (after, _) = pieces[index - 1 : index + 2]
        ending = after[: after.find("\n") + 1]
        if ending and not (old and new) and not before.endswith("\n") and (old or new).startswith(ending):
            moved, rest = (old or new).removeprefix(ending) + ending, after.removeprefix(ending)
            changed = Piece(moved if old else "", moved if new else "")
            pieces[index - 1 : index + 2] = Piece(before + ending, before + ending), changed, Piece(rest, rest)
    return pieces


def _aligned(before: str, after: str) -> Iterator[Piece]:
    """Lines first, which keeps the work small in a long text."""
    old, new = _LINE.findall(before), _LINE.findall(after)
    at_old = at_new = 0
    for block in Levenshtein.opcodes(old, new).as_matching_blocks():
        same = "".join(old[block.a : block.a + block.size])
        # A blank line matches any other, and would keep the paragraphs around it from finding theirs.
        if same.strip() or not block.size:
            yield from _by_word("".join(old[at_old : block.a]), "".join(new[at_new : block.b]))
            yield from [Piece(same, same)] * bool(same)
            at_old, at_new = block.a + block.size, block.b + block.size


def _by_word(before: str, after: str) -> Iterator[Piece]:
    old, new = words_in(before), words_in(after)
    first = next((index for index, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), 0)
    last = next((index for index, (a, b) in enumerate(zip(old[::-1], new[::-1], strict=False)) if a != b), 0)
    if max(len(old) - first - last, 0) * max(len(new) - first - last, 0) > _MOST_PAIRS:
        yield Piece(before, after)
        return
    for each in Indel.opcodes(old, new):
        yield Piece("".join(old[each.src_start : each.src_end]), "".join(new[each.dest_start : each.dest_end]))


def lacks_edit(text: str, before: str, after: str) -> bool:
    """Whether it has a changed place as it was before, lacks most of the new words, or is no nearer to the result."""
    edit, own = _changes(before, after), _changes(text, after)
    added = _new_words(edit)
    return bool(
        edit.items() & own.items()
        or 2 * len(added & _new_words(own)) > len(added)
        or (_size(edit) and _size(_changes(before, text)) <= _size(own))
    )


def _changes(before: str, after: str) -> dict[int, Piece]:
    """By where each begins in `after`."""
    pieces = pieces_between(before, after)
    starts = accumulate((len(each.after) for each in pieces), initial=0)
    return {start: each for start, each in zip(starts, pieces, strict=False) if each.before != each.after}


def _new_words(changes: dict[int, Piece]) -> set[int]:
    return {at + word.start() for at, each in changes.items() for word in _WORD.finditer(each.after) if word[0].strip()}


def _size(changes: dict[int, Piece]) -> int:
    return sum(not word.isspace() for each in changes.values() for text in each for word in words_in(text))
