"""Sentences and Penn Treebank tokens, which the ROUGE measures count."""

import re
import unicodedata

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
_ABBREVIATION = re.compile(rf"(?:\b(?:{_SHORTENED})|\.\.)\.$")
_CONTINUATION = re.compile(
    r"[^a-z]|(?:and|n?or|but|for|yet|so|at|in|on|of|to|from|with|by|as|then|because|while|after|before|when|if)\b"
)
_STOP = re.compile(r"[.!?][\"'”’)\]]*$")


def sentences(text: str) -> list[list[str]]:
    """The tokens of each sentence."""
    parts = words(text.lower())
    found, start = [], 0
    for end, (word, following) in enumerate(zip(parts, [*parts[1:], ""], strict=False), 1):
        if not following or _ends_sentence(word[-12:], following):
            found.append(tokens(" ".join(parts[start:end])))
            start = end
    return found


def _ends_sentence(word: str, following: str) -> bool:
    if not _STOP.search(word) or _TITLE.search(word):
        return False
    return not (_ABBREVIATION.search(word) and _CONTINUATION.match(following))
