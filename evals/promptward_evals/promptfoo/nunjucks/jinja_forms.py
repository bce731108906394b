"""How Nunjucks filters, tests and JavaScript methods are written in our own dialect."""

from enum import IntEnum
from typing import NamedTuple

from promptward import limits
from promptward.errors import InvalidField


class Level(IntEnum):
    """How tightly an expression binds in Jinja."""

    CHOICE, OR, AND, NOT, COMPARISON, SUM, CONCATENATION, PRODUCT, POWER, FILTER, ATOM = range(11)


class Code(NamedTuple):
    """`gives` is text, boolean, list or fraction, where that is known: they print differently in the two dialects."""

    text: str
    level: Level = Level.ATOM
    gives: str = ""

    def __format__(self, level: str) -> str:
        """`{:SUM}` brackets anything that binds less tightly than a sum."""
        return f"({self.text})" if level and self.level < Level[level] else self.text

    def filled(self, *operands: Code) -> Code:
        text = self.text.format(*operands)
        # Some forms repeat an operand, so a chain of them grows exponentially.
        if len(text) > limits.TEMPLATE_TAG_CHARACTERS:
            raise InvalidField(f"a tag would be longer than the limit of {limits.TEMPLATE_TAG_CHARACTERS:,} characters")
        return self._replace(text=text)


def _piped(filters: str, gives: str = "text") -> Code:
    return Code(f"{{0:FILTER}} | {filters}", Level.FILTER, gives)


# Filters that mean the same with up to this many arguments.
SHARED_FILTERS = {
    **dict.fromkeys(["abs", "first", "last", "length", "reverse", "sum"], (0, "")),
    **dict.fromkeys(["capitalize", "lower", "safe", "string", "striptags", "trim", "upper"], (0, "text")),
    **dict.fromkeys(["dictsort", "list", "sort"], (0, "list")),
    **dict.fromkeys(["selectattr", "rejectattr"], (1, "list")),
    **dict.fromkeys(["batch", "slice", "select", "reject"], (2, "list")),
    **dict.fromkeys(["d", "default"], (2, "")),
    "float": (1, "fraction"),
    "int": (1, ""),
    "join": (2, "text"),
    "replace": (3, "text"),
}
UNSHARED_TESTS = ("callable", "falsy", "truthy")

# tojson escapes these for HTML, and has no compact form.
_UNESCAPE = " | ".join(rf'replace("\\u{ord(sign):04x}", "{sign}")' for sign in "<>&'")
DUMP_MACRO = (
    "{% macro dump(value) %}"
    '{% if value is mapping %}{{ "{" }}{% for key, item in value | items %}'
    '{{ dump(key) }}:{{ dump(item) }}{{ "," if not loop.last }}{% endfor %}{{ "}" }}'
    '{% elif value is sequence %}[{% for item in value %}{{ dump(item) }}{{ "," if not loop.last }}{% endfor %}]'
    "{% else %}{{ value | tojson | " + _UNESCAPE + " }}{% endif %}{% endmacro %}"
)

_ESCAPED = _piped(
    """replace("&", "&amp;") | replace("<", "&lt;") | replace(">", "&gt;") | replace('"', "&quot;")"""
    r""" | replace("'", "&#39;") | replace("\\", "&#92;")"""
)
_INDENTED = _piped(r'replace("\n", "\n" ~ " " * {1:POWER})')
_CUT = '{0:ATOM}[:{0:ATOM}[:{1:SUM} + 1].rfind(" ") if " " in {0:ATOM}[:{1:SUM} + 1] else {1}]'
_IF_LONG = " if {0:FILTER} | length > {1:SUM} else {0:OR}"

# By name and number of arguments. Jinja has most of these names, but treats halves, blank lines or hyphens otherwise.
FILTER_FORMS = {
    ("dump", 0): Code("dump({0})", gives="text"),
    ("dump", 1): _piped("tojson({1}) | " + _UNESCAPE),
    ("e", 0): _ESCAPED,
    ("escape", 0): _ESCAPED,
    ("indent", 0): _piped(r'replace("\n", "\n    ")'),
    ("indent", 1): _INDENTED,
    ("indent", 2): Code('(" " * {1:POWER} if {2:OR} else "") ~ ' + _INDENTED.text, Level.CONCATENATION, "text"),
    ("nl2br", 0): _piped(r'replace("\r\n", "\n") | replace("\n", "<br />\n")'),
    ("round", 0): Code("(({0:SUM} + 0.5) // 1) | int", Level.FILTER),
    ("round", 1): Code("({0:PRODUCT} * 10 ** {1:FILTER} + 0.5) // 1 / 10 ** {1:FILTER}", Level.PRODUCT, "fraction"),
    ("sort", 1): _piped("sort(reverse={1})", "list"),
    ("sort", 2): _piped("sort(reverse={1}, case_sensitive={2})", "list"),
    ("sort", 3): _piped("sort(reverse={1}, case_sensitive={2}, attribute={3})", "list"),
    ("sum", 1): _piped("sum(attribute={1})", ""),
    ("title", 0): _piped('split(" ") | map("capitalize") | join(" ")'),
    ("truncate", 1): Code(_CUT + ' ~ "..."' + _IF_LONG, Level.CHOICE, "text"),
    ("truncate", 2): Code("({0:ATOM}[:{1}] if {2:OR} else " + _CUT + ') ~ "..."' + _IF_LONG, Level.CHOICE, "text"),
    ("truncate", 3): Code(
        "({0:ATOM}[:{1}] if {2:OR} else " + _CUT + ") ~ {3:PRODUCT}" + _IF_LONG, Level.CHOICE, "text"
    ),
}
METHOD_FORMS = {
    ("at", 1): Code("{0:ATOM}[{1}]"),
    ("charAt", 1): Code("{0:ATOM}[{1}:{1:SUM} + 1]", gives="text"),
    ("endsWith", 1): Code("{0:ATOM}.endswith({1})", gives="boolean"),
    ("includes", 1): Code("{1:SUM} in {0:SUM}", Level.COMPARISON, "boolean"),
    ("join", 0): _piped('join(",")'),
    ("join", 1): _piped("join({1})"),
    ("repeat", 1): Code("{0:PRODUCT} * {1:POWER}", Level.PRODUCT, "text"),
    ("replace", 2): _piped("replace({1}, {2}, 1)"),
    ("replaceAll", 2): _piped("replace({1}, {2})"),
    ("slice", 1): Code("{0:ATOM}[{1}:]"),
    ("slice", 2): Code("{0:ATOM}[{1}:{2}]"),
    ("split", 1): Code("{0:ATOM}.split({1})", gives="list"),
    ("startsWith", 1): Code("{0:ATOM}.startswith({1})", gives="boolean"),
    ("substring", 1): Code("{0:ATOM}[{1}:]", gives="text"),
    ("substring", 2): Code("{0:ATOM}[{1}:{2}]", gives="text"),
    ("toFixed", 1): Code('("%." ~ {1:PRODUCT} ~ "f") | format({0})', Level.FILTER, "text"),
    ("toLowerCase", 0): _piped("lower"),
    ("toString", 0): _piped("string"),
    ("toUpperCase", 0): _piped("upper"),
    ("trim", 0): _piped("trim"),
    ("trimEnd", 0): Code("{0:ATOM}.rstrip()", gives="text"),
    ("trimStart", 0): Code("{0:ATOM}.lstrip()", gives="text"),
}
_PRINTED_FORMS = {
    "boolean": _piped("lower"),
    "list": _piped('join(",")'),
    "fraction": Code("{0:FILTER} | int if {0:PRODUCT} % 1 == 0 else {0:OR}", Level.CHOICE),
}


def as_printed(code: Code) -> Code:
    """Makes the value print as JavaScript prints it."""
    return _PRINTED_FORMS[code.gives].filled(code) if code.gives in _PRINTED_FORMS else code
