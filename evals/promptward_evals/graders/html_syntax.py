"""Tells HTML from other text. html.parser is not used: it takes quadratic time on unfinished tags."""

import html
import re
from collections import Counter
from collections.abc import Iterator

from promptward_evals.graders.output_text import SPACES


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_HEADINGS = _names("h1 h2 h3 h4 h5 h6")
_VOID = _names("area base br col embed hr img input link meta param source track wbr")
_RAW_TEXT = _names("iframe script style textarea title")
_WRAPPERS = _names("body head html")
_METADATA = _names("base link meta noscript script style template title")
_TABLE_FRAME = _names("colgroup table tbody tfoot thead tr")
_TABLE_PARTS = _TABLE_FRAME - {"table"} | _names("caption col td th")
_BLOCKS = _HEADINGS | _names(
    "address article aside blockquote dd details dialog div dl dt fieldset figcaption figure footer form header hr"
    " li main menu nav ol p pre section summary ul"
)
_INLINE = _names(
    "a abbr audio b bdi bdo button canvas cite code data datalist del dfn em i ins kbd label legend map mark math"
    " meter object optgroup option output picture progress q rp rt ruby s samp select slot small span strong sub sup"
    " svg time u var video"
)
_KNOWN = _VOID | _RAW_TEXT | _WRAPPERS | _METADATA | _TABLE_FRAME | _TABLE_PARTS | _BLOCKS | _INLINE

_TOKEN = re.compile(
    r"<!--(?:-?>|.*?(?:--!?>|\Z))|<(?:[!?]|/(?![a-z]))[^>]*+>?"
    r"""|<(?P<tag>/?[a-z][^\s/>]*+)(?:=\s*+(?:"[^"]*+"?|'[^']*+'?)|[^>])*+(?P<end>>?)"""
    r"|(?P<text>.[^<]*+)",
    re.DOTALL,
)


def _tags(text: str) -> Iterator[str]:
    """Gives `p` for <p>, `/p` for </p>, and the empty string for visible text."""
    position, in_foreign = 0, False
    while token := _TOKEN.match(text, position):
        position = token.end()
        # Cut short, because unescape raises an error on a number with thousands of digits.
        if token["text"] and html.unescape(token["text"].strip(SPACES)[:1000]).strip(SPACES):
            yield ""
        elif token["end"]:
            tag = token["tag"]
            yield tag
            in_foreign = tag in ("svg", "math") or (in_foreign and tag not in ("/svg", "/math"))
            if in_foreign and token[0].endswith("/>"):
                yield f"/{tag}"
            elif tag in _RAW_TEXT and (position := text.find(f"</{tag}", position)) < 0:
                return


class _OpenElements:
    """The part of a browser's tree building that decides whether text is inside an element."""

    def __init__(self) -> None:
        self.stack: list[str] = []
        self.counts: Counter[str] = Counter()

    def open(self, name: str) -> None:
        if name in _BLOCKS:
            self.close("p")
        if name in ("a", "dd", "dt", "li", "option") and self.stack[-1:] == [name]:
            self.close(name)
        if name not in _VOID and name not in _WRAPPERS:
            self.stack.append("h1" if name in _HEADINGS else name)
            self.counts[self.stack[-1]] += 1

    def close(self, name: str) -> None:
        name = "h1" if name in _HEADINGS else name
        remaining = self.counts[name] - 1
        while self.counts[name] > remaining >= 0:
            self.counts[self.stack.pop()] -= 1

    def encloses_text(self) -> bool:
        # Text between a table's cells is moved out in front of the table.
        return len(self.stack) > 3 or not _TABLE_FRAME.issuperset(self.stack)


def html_fault(text: str) -> str | None:
    text = text.strip(SPACES).lower()
    if text.startswith("<?xml"):
        return "it is XML"
    elements = _OpenElements()
    recognised = in_body = False
    for tag in _tags(text):
        if not tag:
            if not elements.encloses_text():
                return "it has text outside any element"
        elif tag == "body" and not in_body:
            return None  # Browsers put all that follows inside it.
        elif tag.startswith("/"):
            elements.close(tag[1:])
        elif tag not in _TABLE_PARTS or elements.counts["table"]:
            recognised |= (tag in _KNOWN and not (in_body and tag in _WRAPPERS)) or "-" in tag
            in_body |= not elements.stack and tag not in _METADATA and tag not in _WRAPPERS
            elements.open(tag)
    return None if recognised else "it has no HTML element"


_CLEAR_SIGN = re.compile(
    r"<(?:!doctype\s+html|(?:html|head|body|meta|link|script|style|div|span|p|a|img|[bh]r|h[1-6]|[ou]l|li"
    r"|table|t[rdh]|form|input|button)\b)",
    re.IGNORECASE | re.ASCII,
)
_WEAK_SIGNS = [
    re.compile(sign)
    for sign in (
        r"<[a-zA-Z][a-zA-Z0-9-]*+(?:\s[^<>]*+)?>",
        r"<[a-zA-Z][a-zA-Z0-9-]*+(?:\s[^<>]*)?/>",
        r"</[a-zA-Z][a-zA-Z0-9-]*+\s*+>",
        r"&(?:[a-zA-Z]++|#[0-9]++|#x[0-9a-fA-F]++);",
        r"<!--(?:-?[^-]++)*+-->",
        r"""\s[a-zA-Z-]++=\s*+["'][^"']*+["']""",
    )
]


def has_html(text: str) -> bool:
    return bool(_CLEAR_SIGN.search(text)) or sum(bool(sign.search(text)) for sign in _WEAK_SIGNS) >= 2
