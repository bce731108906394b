"""Writes Nunjucks expressions in our own dialect, keeping the source's own spelling wherever it serves."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from promptward.errors import InvalidField
from promptward_evals.promptfoo.nunjucks import jinja_forms as forms
from promptward_evals.promptfoo.nunjucks.expressions import COMPARISONS, Node
from promptward_evals.promptfoo.nunjucks.jinja_forms import Code, Level
from promptward_evals.promptfoo.nunjucks.names import Names
from promptward_evals.promptfoo.nunjucks.tokens import error_at

_LEVELS = {
    **dict.fromkeys([*COMPARISONS, "in", "not in"], Level.COMPARISON),
    **dict.fromkeys(["*", "/", "//", "%"], Level.PRODUCT),
    "or": Level.OR,
    "and": Level.AND,
    "+": Level.SUM,
    "-": Level.SUM,
    "~": Level.CONCATENATION,
    "**": Level.POWER,
}
_LOOKUPS = ("attribute", "item")


class ValueWriter:
    def __init__(self, source: str, names: Names) -> None:
        self.source, self.names = source, names
        self.renamed: dict[str, str] = {}
        self.needs_dump = False
        self._defined: set[str] = set()

    def refusal(self, node: Node, construct: str) -> InvalidField:
        return error_at(self.source, node.start, f"{construct} has no equivalent in promptward's templates")

    def spelling(self, node: Node) -> str:
        return self.source[node.start : node.end]

    @contextmanager
    def assuming(self, condition: Node) -> Iterator[None]:
        """Within the block, what the condition proves to be defined needs no guard."""
        before, self._defined = self._defined, self._defined | self._proved(condition)
        yield
        self._defined = before

    def _proved(self, condition: Node) -> set[str]:
        if condition.kind == "group" or (condition.kind, condition.word) == ("operation", "and"):
            return {path for child in condition.children for path in self._proved(child)}
        if (condition.kind, condition.word) in (("test", "defined"), ("failed test", "undefined")):
            condition = condition.children[0]
        return {self.spelling(step) for step in _needed(condition)}

    def _may_be_absent(self, node: Node) -> bool:
        optional = node.kind == "name" and node.start in self.names.reads and node.word not in self.names.unguarded
        return optional and node.word not in self._defined

    def truth(self, node: Node) -> Code:
        """The node as a condition. Our renderer is strict, so what may be absent is tested for first."""
        if node.kind == "not":
            return self._spliced(node, [f"{self._negated(node):NOT}"], Level.NOT, "boolean")
        if node.kind == "group" and len(node.children) == 1:
            return self._spliced(node, [self.truth(node.children[0]).text])
        if node.kind == "operation" and node.word in ("and", "or"):
            return self._logic(node, as_condition=True)
        doubtful = [step for step in _needed(node) if self._is_doubtful(step)]
        with self.assuming(node):
            code = self.value(node)
            guards = [f"{self._unguarded(step).text} is defined and " for step in doubtful]
        return Code(f"{''.join(guards)}{code:AND}", Level.AND) if guards else code

    def _is_doubtful(self, step: Node) -> bool:
        spelling = self.spelling(step)
        certain = spelling in self._defined or spelling.startswith("loop.") or step.word == "length"
        return self._may_be_absent(step) or (step.kind in _LOOKUPS and not certain)

    def _negated(self, node: Node) -> Code:
        [operand] = node.children
        if operand.kind == "operation" and operand.word not in ("in", "not in"):
            raise self.refusal(node, f"`not a {operand.word} b`, which Nunjucks reads as `(not a) {operand.word} b`,")
        return self.truth(operand)

    def value(self, node: Node, fallback: str = '""') -> Code:
        code = self._unguarded(node)
        return Code(f"{code.text} | default({fallback})", Level.FILTER) if self._may_be_absent(node) else code

    def _spliced(self, node: Node, children: Sequence[str], level: Level = Level.ATOM, gives: str = "") -> Code:
        pieces, position = [], node.start
        for child, text in zip(node.children, children, strict=True):
            pieces += [self.source[position : child.start], text]
            position = child.end
        return Code("".join(pieces) + self.source[position : node.end], level, gives)

    def _unguarded(self, node: Node) -> Code:
        match node.kind, node.children:
            case "name" | "string" | "number" | "constant" | "regex", _:
                return self._word(node)
            case "attribute" | "item", _:
                return self._lookup(node)
            case "operation", _:
                return self._logic(node) if node.word in ("and", "or") else self._operation(node)
            case "filter", [subject, *arguments]:
                piped = self._unguarded(subject) if node.word in ("default", "d") else self.value(subject)
                return self.filter(node, piped, arguments)
            case "test" | "failed test", _:
                return self._test(node)
            case "call", _:
                return self._call(node)
            case "not", _:
                return self.truth(node)
            case "choice", [value, condition, *otherwise]:
                with self.assuming(condition):
                    chosen = self.value(value)
                others = [f"{self.value(other):OR}" for other in otherwise]
                gives = chosen.gives if otherwise and chosen.gives in ("text", "boolean") else ""
                return self._spliced(
                    node, [f"{chosen:OR}", f"{self.truth(condition):OR}", *others], Level.CHOICE, gives
                )
            case "sign", [value] if node.word == "-":
                return self._spliced(node, [f"{self.value(value):ATOM}"], Level.FILTER)
            case "group", [value]:
                inner = self.value(value)
                return self._spliced(node, [inner.text], gives=inner.gives)
            case "pair", [value] if self.source[node.start] not in "\"'":
                return Code(f"{json.dumps(node.word)}: {self.value(value)}")
            case "list" | "object" | "pair" | "keyword" | "parameters", items:
                return self._spliced(node, [self.value(item).text for item in items], gives=node.kind)
        raise self.refusal(node, f"`{self.spelling(node)[:40]}`")

    def _word(self, node: Node) -> Code:
        text = self.spelling(node)
        if node.kind == "string":
            shared = set(re.findall(r"(?s)\\(.)", text)) <= set("ntr\\\"'")
            return Code(text if shared else json.dumps(node.word, ensure_ascii=False), gives="text")
        if node.kind == "number":
            return Code(re.sub(r"^0+(?=\d)|\.0*$", "", text))
        if node.kind == "constant":
            return Code("none") if node.word == "null" else Code(text, gives="boolean")
        if node.kind == "regex" or not text.isidentifier() or text in ("True", "False", "None"):
            raise self.refusal(node, f"the {node.kind} `{text[:40]}`")
        return Code(self.renamed.get(text, text))

    def _lookup(self, node: Node) -> Code:
        owner = self.value(node.children[0], "{}")
        if node.word == "length" and owner.text != "loop":
            return Code(f"{owner:FILTER} | length", Level.FILTER)
        if node.kind == "attribute" and (hasattr(dict, node.word) or not node.word.isidentifier()):
            return Code(f"{owner:ATOM}[{json.dumps(node.word)}]")
        if node.kind == "item" and node.children[1].kind == "sign":
            raise self.refusal(node, "a negative index, which finds nothing in Nunjucks,")
        return self._spliced(node, [f"{owner:ATOM}", *(self.value(key).text for key in node.children[1:])])

    def _logic(self, node: Node, as_condition: bool = False) -> Code:
        left, right = node.children
        level, write = _LEVELS[node.word], self.truth if as_condition else self.value
        if node.word == "and":
            first = self.truth(left)
            with self.assuming(left):
                second = write(right)
        elif not as_condition and any(map(self._is_doubtful, _path(left))):
            return Code(f"{self._unguarded(left):FILTER} | default({self.value(right)}, true)", Level.FILTER)
        else:
            first, second = write(left), write(right)
        gives = second.gives if first.gives == second.gives else ""
        return self._spliced(node, [format(first, level.name), format(second, level.name)], level, gives)

    def _operation(self, node: Node) -> Code:
        left, right = node.children
        level, sign = _LEVELS[node.word], {"===": "==", "!==": "!="}.get(node.word, node.word)
        if node.word in COMPARISONS and left.kind == "operation" and left.word in COMPARISONS:
            raise self.refusal(node, "a chain of comparisons")
        if sign == "~" and right.kind == "operation" and right.word in ("+", "-"):
            raise self.refusal(node, f"`a ~ b {right.word} c`, which Nunjucks reads as `(a ~ b) {right.word} c`,")
        if node.word in ("==", "!=") and (right.kind, right.word) == ("constant", "null"):
            test = "is none" if sign == "==" else "is not none"
            return Code(f"{self._unguarded(left):FILTER} | default(none) {test}", Level.COMPARISON, "boolean")
        fallback = "none" if sign in ("==", "!=") else '""'
        first, second = self.value(left, fallback), self.value(right, fallback)
        if sign == "~" or (sign == "+" and "text" in (first.gives, second.gives)):
            sign, level, gives = "~", Level.CONCATENATION, "text"
            first, second = forms.as_printed(first), forms.as_printed(second)
        elif level == Level.COMPARISON:
            gives = "boolean"
        else:
            has_fraction = "fraction" in (first.gives, second.gives) or "." in left.word + right.word
            gives = "fraction" if sign == "/" or has_fraction else ""
        # Only // keeps its operands to itself in the JavaScript that Nunjucks writes.
        right_level = Level.POWER if right.word == "//" and level == Level.PRODUCT else level
        between = self.source[left.end : right.start].replace(node.word, sign)
        return Code(format(first, level.name) + between + format(second, right_level.name), level, gives)

    def _test(self, node: Node) -> Code:
        subject, *arguments = node.children
        if node.word in forms.UNSHARED_TESTS:
            raise self.refusal(node, f"the test {node.word!r}")
        tested = self._unguarded(subject) if node.word in ("defined", "undefined") else self.value(subject, "{}")
        texts = [f"{tested:FILTER}", *(self.value(argument).text for argument in arguments)]
        code = self._spliced(node, texts, Level.COMPARISON, "boolean")
        return code._replace(text=re.sub(r"null$", "none", code.text))

    def _call(self, node: Node) -> Code:
        callee, *arguments = node.children
        if callee.kind == "name" and callee.word not in ("cycler", "joiner"):
            texts = [callee.word, *(self.value(argument).text for argument in arguments)]
            return self._spliced(node, texts, gives="list" if callee.word == "range" else "text")
        if callee.kind == "attribute" and (form := forms.METHOD_FORMS.get((callee.word, len(arguments)))):
            return form.filled(*map(self.value, [*callee.children, *arguments]))
        raise self.refusal(node, f"this call of {callee.word or 'a value'}()")

    def filter(self, node: Node, subject: Code, arguments: Sequence[Node]) -> Code:
        codes = [self.value(argument) for argument in arguments]
        most, gives = forms.SHARED_FILTERS.get(node.word, (-1, ""))
        named = [argument.word for argument in arguments if argument.kind == "keyword"]
        if node.word == "sort" and len(named) == len(arguments):
            most = len(named)
        elif named and (node.word, named) != ("default", ["boolean"]):
            raise self.refusal(node, f"the filter {node.word!r} with named arguments")
        if len(arguments) > most:
            if not (form := forms.FILTER_FORMS.get((node.word, len(arguments)))):
                raise self.refusal(node, f"the filter {node.word!r}{' with these arguments' * bool(arguments)}")
            self.needs_dump |= form.text.startswith("dump")
            return form.filled(subject, *codes)
        if node.kind == "filter block":
            return Code(f"{subject} | {node.word}" + f"({', '.join(code.text for code in codes)})" * bool(codes))
        gives = subject.gives if node.word in ("reverse", "abs") else gives
        return self._spliced(node, [f"{subject:FILTER}", *(code.text for code in codes)], Level.FILTER, gives)


def _path(node: Node) -> list[Node]:
    """For `a.b.c`: a, a.b and a.b.c. Nothing for any other kind of expression."""
    if node.kind in _LOOKUPS and (steps := _path(node.children[0])):
        return [*steps, node]
    return [node] if node.kind == "name" else []


def _needed(condition: Node) -> list[Node]:
    """What has to be defined for the condition to hold."""
    if condition.kind != "operation":
        return _path(condition)
    equals_literal = condition.word in ("==", "===") and condition.children[1].kind in ("string", "number")
    if equals_literal or condition.word in ("<", ">", "<=", ">="):
        return [name for operand in condition.children for name in _path(operand)[:1]]
    return []
