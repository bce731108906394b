"""Checks XML documents, and finds XML elements among other text."""

import re
from dataclasses import dataclass, field
from xml.parsers import expat

_NAME = r"(?:[^\W\d]|:)[\w:.\-\u00b7\u0300-\u036f]*+"
# Whatever is left open runs to the end of the text, so that nothing is scanned twice.
_TOKEN = re.compile(
    r"<!--.*?(?:-->|\Z)|<\?.*?(?:\?>|\Z)|<!\[CDATA\[.*?(?:]]>|\Z)|<![^>]*+"
    rf"""|<(?P<closing>/?)(?P<name>{_NAME})(?P<rest>(?:[^<>"']++|"[^"]*+"|'[^']*+')*+)>""",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""([^\s=/]++)(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'))?""")


@dataclass(slots=True, eq=False)
class Element:
    name: str = ""
    attributes: str = ""
    has_text: bool = False
    children: list[Element] = field(default_factory=list)


def _refuse_subset(name: str, system_id: str | None, public_id: str | None, has_subset: int) -> None:
    if has_subset:
        # Entities declared there can expand without bound.
        raise expat.ExpatError("a DOCTYPE with declarations of its own is not supported")


def xml_fault(text: str) -> str | None:
    if "\0" in text:
        return "it holds a NUL character"  # expat would take it for UTF-16
    parser = expat.ParserCreate("utf-8", namespace_separator="\x01")
    parser.StartDoctypeDeclHandler = _refuse_subset
    try:
        parser.Parse(text.encode("utf-8", "surrogatepass"), True)
    except expat.ExpatError as error:
        return str(error)
    return None


def fragments(text: str) -> list[Element]:
    """Each run of complete sibling elements, under a parent that is nameless or was never closed."""
    top = Element()
    unclosed, opened = [top], list[Element]()
    position = 0
    for token in _TOKEN.finditer(text):
        if opened and (text[position : token.start()].strip() or token[0].startswith("<![CDATA[")):
            opened[-1].has_text = True
        position = token.end()
        if not token["name"]:
            continue
        if not token["closing"]:
            opened.append(Element(token["name"], token["rest"]))
            if not token["rest"].rstrip().endswith("/"):
                continue
        if opened and opened[-1].name == token["name"]:
            complete = opened.pop()
            (opened[-1] if opened else top).children.append(complete)
        else:
            unclosed += opened
            opened = []
    return [parent for parent in unclosed + opened if parent.children]


def has_path(parent: Element, path: str) -> bool:
    """Steps are joined by dots. `0` picks the first of several elements, `@_id` an attribute and `#text` the text."""
    found = [parent]
    for step in path.split("."):
        if step.isascii() and step.isdigit():
            found = [element for index, element in enumerate(found) if str(index) == step]
        elif step == "#text":
            found = [Element() for element in found if element.has_text]
        elif step.startswith("@_"):
            found = [Element() for element in found if step[2:] in _ATTRIBUTE.findall(element.attributes)]
        else:
            found = [child for element in found for child in element.children if child.name == step]
    return bool(found)
