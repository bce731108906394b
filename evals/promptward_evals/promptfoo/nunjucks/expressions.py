"""Parses what stands inside a tag."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from promptward import limits
from promptward.errors import InvalidField, did_you_mean
from promptward_evals.promptfoo.nunjucks.tokens import LITERAL_BRACES, Token, error_at, tokenize

# fmt: off
FILTERS = frozenset({
    "abs", "batch", "capitalize", "center", "d", "default", "dictsort", "dump", "e", "escape", "first", "float",
    "forceescape", "groupby", "indent", "int", "join", "last", "length", "list", "load", "lower", "nl2br", "random",
    "reject", "rejectattr", "replace", "reverse", "round", "safe", "select", "selectattr", "slice", "sort", "string",
    "striptags", "sum", "title", "trim", "truncate", "upper", "urlencode", "urlize", "wordcount",
})
TESTS = frozenset({
    "callable", "defined", "divisibleby", "eq", "equalto", "escaped", "even", "falsy", "ge", "greaterthan", "gt",
    "iterable", "le", "lessthan", "lower", "lt", "mapping", "ne", "none", "null", "number", "odd", "sameas", "string",
    "truthy", "undefined", "upper",
})
# fmt: on
COMPARISONS = ("==", "===", "!=", "!==", "<", ">", "<=", ">=")
TOO_DEEP = f"the template is nested more than {limits.TEMPLATE_DEPTH} deep"
# From the loosest to the tightest. Between two operands, "not" starts "not in".
_LEVELS = [("or",), ("and",), ("in", "not"), ("is",), COMPARISONS, *zip(["~", "+", "-", "*", "/", "//", "%", "**"])]
_BINDING = {operator: level for level, operators in enumerate(_LEVELS) for operator in operators}
_CONSTANTS = {"true": "true", "false": "false", "none": "null", "null": "null"}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


@dataclass(frozen=True, slots=True)
class Node:
    """`word` is its name, operator or text. `start` and `end` are offsets in the source."""

    kind: str
    word: str
    children: Sequence[Node]
    start: int
    end: int
    depth: int

    def walk(self) -> Iterator[Node]:
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending.extend(node.children)


class ExpressionParser:
    def __init__(self, source: str) -> None:
        self.source = source
        self._tokens = tokenize(source)
        self.next = self.last = next(self._tokens)

    def take(self) -> Token:
        self.last, self.next = self.next, next(self._tokens, self.next)
        return self.last

    def skip(self, *words: str) -> bool:
        return self.next.text in words and bool(self.take())

    def expect(self, word: str) -> None:
        if not self.skip(word):
            raise self.unexpected(repr(word))

    def unexpected(self, wanted: str) -> InvalidField:
        problem = f"expected {wanted}, not {self.next.text[:40]!r}. {LITERAL_BRACES}"
        return error_at(self.source, self.next.start, problem)

    def node(self, kind: str, word: str, start: int, *children: Node) -> Node:
        """A node that ends with the last token taken."""
        depth = 1 + max((child.depth for child in children), default=0)
        if depth > limits.TEMPLATE_DEPTH:
            raise error_at(self.source, start, TOO_DEEP)
        return Node(kind, word, children, start, self.last.end, depth)

    def name(self) -> Node:
        if self.next.kind != "name":
            raise self.unexpected("a name")
        return self.node("name", self.take().text, self.last.start)

    def expression(self) -> Node:
        value = self._operation(0)
        if not self.skip("if"):
            return value
        condition = self._operation(0)
        otherwise = [self._operation(0)] if self.skip("else") else []
        return self.node("choice", "", value.start, value, condition, *otherwise)

    def arguments(self) -> list[Node]:
        return self._items(")", self._argument) if self.skip("(") else []

    def filter(self) -> tuple[str, list[Node]]:
        name = self.name()
        self._check_known("filter", name, FILTERS)
        arguments = self.arguments()
        if name.word in ("select", "reject") and arguments and arguments[0].kind == "string":
            self._check_known("test", arguments[0], TESTS - {"none"})
        return name.word, arguments

    def _check_known(self, kind: str, name: Node, known: frozenset[str]) -> None:
        if name.word not in known:
            hint = " Use 'dump'." if name.word in ("tojson", "json") else did_you_mean(name.word, known)
            raise error_at(self.source, name.start, f"Nunjucks has no {kind} {name.word!r}.{hint}")

    def _operation(self, level: int) -> Node:
        if level <= _BINDING["not"] and self.skip("not"):
            left = self.node("not", "", self.last.start, self._operation(_BINDING["not"]))
        else:
            left = self._signed()
            while self.skip("|"):
                name, arguments = self.filter()
                left = self.node("filter", name, left.start, left, *arguments)
        while (binding := _BINDING.get(self.next.text, -1)) >= level:
            operator = self.take().text
            if operator == "is":
                left = self._test(left)
                continue
            if operator == "not":
                self.expect("in")
                operator = "not in"
            left = self.node("operation", operator, left.start, left, self._operation(binding + 1))
        return left

    def _test(self, subject: Node) -> Node:
        kind = "failed test" if self.skip("not") else "test"
        name = self.name()
        self._check_known("test", name, TESTS)
        test = self.node(kind, _CONSTANTS.get(name.word, name.word), subject.start, subject, *self.arguments())
        if _BINDING.get(self.next.text, -1) >= _BINDING["is"]:
            raise self.unexpected("the end of the test")
        return test

    def _signed(self) -> Node:
        if self.skip("-", "+"):
            return self.node("sign", self.last.text, self.last.start, self._signed())
        value = self._atom()
        while True:
            if self.next.text == "(":
                value = self.node("call", "", value.start, value, *self.arguments())
            elif self.skip("."):
                value = self.node("attribute", self.name().word, value.start, value)
            elif self.skip("["):
                key = self.expression()
                if self.next.text == ":":
                    raise error_at(self.source, self.next.start, "Nunjucks has no [a:b] slices. Use .slice(a, b).")
                self.expect("]")
                value = self.node("item", "", value.start, value, key)
            else:
                return value

    def _atom(self) -> Node:
        kind, text, start, _ = self.next
        if self.skip("["):
            return self.node("list", "", start, *self._items("]", self.expression))
        if self.skip("{"):
            return self.node("object", "", start, *self._items("}", self._pair))
        if self.skip("("):
            if self.next.text == ")":
                raise self.unexpected("a value")
            return self.node("group", "", start, *self._items(")", self.expression))
        if kind in ("sign", "close"):
            raise self.unexpected("a value")
        self.take()
        if kind == "string":
            return self.node(kind, re.sub(r"(?s)\\(.)", lambda each: _ESCAPES.get(each[1], each[1]), text[1:-1]), start)
        return self.node("constant", _CONSTANTS[text], start) if text in _CONSTANTS else self.node(kind, text, start)

    def _items(self, closer: str, item: Callable[[], Node]) -> list[Node]:
        items: list[Node] = []
        while not self.skip(closer):
            if items and not self.skip(","):
                raise self.unexpected(f"',' or {closer!r}")
            items.append(item())
        return items

    def _pair(self) -> Node:
        key = self._atom() if self.next.kind == "string" else self.name()
        self.expect(":")
        return self.node("pair", key.word, key.start, self.expression())

    def _argument(self) -> Node:
        value = self.expression()
        if value.kind == "name" and self.skip("="):
            return self.node("keyword", value.word, value.start, self.expression())
        return value
