"""Sentences and Penn Treebank tokens, which the ROUGE measures count."""

import re
import unicodedata
from collections.abc import Iterator

from promptward_evals.graders.output_text import words

_QUOTE = re.compile(r"``|''|\"")
_PUNCTUATION = re.compile(r"(\.\.\.|--|[:,](?!\d)|[;@#$%&?!()\[\]{}<>])")
_FINAL_STOP = re.compile(r"(?<=[^.])(?<!\b[a-z]\.[a-z])\.(?=[\])}>' ]*+$)", re.ASCII)
_CLITICS = [re.compile(clitic) for clitic in (r"(?<!')'(?= )", r"'[smd](?= )", r"(?:'ll|'re|'ve|n't)(?= )")]
_FUSED = re.compile(r"(?<!\w)(?:cannot|d'ye|gimme|gonna|gotta|lemme|more'n|wanna(?= )|'tis|'twas)(?!\w)")
_FUSED_HEAD = re.compile(r"'t|d|more|...")


def tokens(text: str) -> list[str]:
    """Lowercased. Only the last full stop is split off, since the text is taken for one sentence."""
    text = _mark_quotes(" ".join(words(text.lower().replace("\x85", " "))))
    text = " ".join(_PUNCTUATION.split(_FINAL_STOP.sub(" .", text))) + " "
    for clitic in _CLITICS:
        text = clitic.sub(r" \g<0>", text)
    return words(_FUSED.sub(lambda fused: _FUSED_HEAD.sub(r" \g<0> ", fused[0], count=1) + " ", text))


def _mark_quotes(text: str) -> str:
    """Opening and closing quotes are different tokens."""
    inside = False

    def mark(quote: re.Match[str]) -> str:
        nonlocal inside
        inside = quote[0] == "``" or (not inside and _opens(quote))
        return " `` " if inside else " '' "

    return _QUOTE.sub(mark, text)


def _opens(quote: re.Match[str]) -> bool:
    text, (start, end) = quote.string, quote.span()
    before = text[start - 1] if start else " "
    if quote[0] == "''":
        closer = _QUOTE.search(text, end)
        if not (start and closer and closer[0] == "''" and text[end].isalnum()):
            return False
    kind = unicodedata.category(before)
    return before in " <" or kind == "Ps" or (kind[0] == "P" and before not in ".!?" and end < len(text))


_TITLES = "mrs?|ms|dr|prof|[js]r|sen|rep|gov|rev|gen|col|lt|capt|sgt|hon|corp|st|mt|ft|vs|e\\.g|i\\.e|ca|esp|ex"
_SHORTENED = (
    r"etc|al|inc|ltd|co|bros|dept|univ|ave|blvd|rd|[ap]\.m|u\.s(?:\.a)?|e\.u|b\.c|a\.d"
    r"|jan|feb|mar|apr|ju[nl]|aug|sept?|oct|nov|dec"
)
_TITLE = re.compile(rf"\b(?:{_TITLES})\.$")
_ABBREVIATION = re.compile(rf"\b(?:{_SHORTENED})\.$")
_LINKING_WORD = re.compile(
    r"(?:and|n?or|but|for|yet|so|at|in|on|of|to|from|with|by|as|then|because|while|after|before|when|what|if)\b"
)
_NEW_CLAUSE = re.compile(r"\w+\s[^,.!?]{1,120},|(?:and|but|or|yet|so|then)\s+\w+\s+\w")
_LIST_ITEM = re.compile(r"^(?=[ \t]*+\d++[.)]\s)", re.MULTILINE)
# A quotation is passed over whole, so that a stop inside it does not end the sentence.
_STOP = re.compile(r"""(?:(?<!\S)"[^"\n]*+"|“[^“”\n]*+”|(?<![.!?])[.!?]++["'”’)\]]*+)(?:\s++|\Z)|[!?](?=[a-z])""")
_STOPPED = re.compile(r"""[.!?]["'”’)\]]*$""")


def sentences(text: str) -> list[list[str]]:
    """The tokens of each sentence. Letter case is not used as a clue."""
    items = _LIST_ITEM.split(text.lower())
    is_list = len(items) > 2
    return [
        found
        for item in (items if is_list else ["".join(items)])
        for sentence in _split(item.strip(), is_list)
        if (found := tokens(sentence))
    ]


def _split(text: str, numbered: bool) -> Iterator[str]:
    start = 0
    for stop in _STOP.finditer(text):
        if numbered and not start and stop.start() < 10 and text[: stop.start()].isdigit():
            continue
        end = stop.start() + len(stop[0].rstrip())
        if _ends_sentence(text[max(start, end - 12) : end], text[stop.end() : stop.end() + 140]):
            sentence, start = text[start:end], stop.end()
            # Prose may be wrapped; in bullets and headings a line break ends the sentence.
            yield from [sentence] if sentence[0].isalpha() else sentence.split("\n")
    yield from text[start:].split("\n")


def _ends_sentence(ending: str, following: str) -> bool:
    if not _STOPPED.search(ending) or _TITLE.search(ending):
        return False
    runs_on = _LINKING_WORD.match(following) and not _NEW_CLAUSE.match(following)
    if _ABBREVIATION.search(ending) or ending.endswith("..."):
        return following[:1].isalpha() and not runs_on
    return ending[-1] in ".!?" or not runs_on
