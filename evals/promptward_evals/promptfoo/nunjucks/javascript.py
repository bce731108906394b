"""Turns a template into a JavaScript function and runs it, so that values and their methods are JavaScript's own."""

import json
import re
from bisect import bisect_right
from collections import ChainMap
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

from promptward import limits
from promptward.errors import InvalidField
from promptward_evals.promptfoo.nunjucks.expressions import Node
from promptward_evals.promptfoo.nunjucks.tokens import error_at
lazy from promptward_evals.scripts import engine

# Steps are counted, so this stops only a single slow one, such as a runaway regex.
_SECONDS = 10
# Nunjucks adds no brackets, so JavaScript's precedence has the last word: `not a == b` means `(not a) == b`.
_OPERATIONS = {
    "or": "{} || {}",
    "and": "{} && {}",
    "in": "contains({}, {})",
    "not in": "!contains({}, {})",
    "~": '{} + "" + {}',
    "//": "Math.floor({} / {})",
    "**": "Math.pow({}, {})",
}
_NEED_LOCALES = ("toLocaleString", "localeCompare", "toLocaleLowerCase", "toLocaleUpperCase")


class Program:
    def __init__(self, source: str, tree: Node) -> None:
        self._names = {node.word for node in tree.walk() if node.kind == "name"}
        self._code = _Compiler(source).captured(tree)

    def run(self, values: Mapping[str, Any]) -> str:
        used = {name: values[name] for name in self._names if name in values}
        try:
            return str(engine.call(_runtime(), self._code, used, limits.TEMPLATE_FUEL, seconds=_SECONDS))
        except engine.Thrown as error:
            problem = error.message
        except TimeoutError:
            problem = f"it ran for more than {_SECONDS} seconds"
        except MemoryError:
            problem = "it ran out of memory"
        line = engine.call(_runtime(), seconds=_SECONDS)
        raise InvalidField(f"line {line} of the template: {problem}", line=line)


@cache
def _runtime() -> str:
    scripts = [Path(__file__).with_name(name).read_text(encoding="utf-8") for name in ("runtime.js", "filters.js")]
    return f"(() => {{ 'use strict'; {''.join(scripts)} return render; }})()"


class _Compiler:
    """Loop variables, macros and their plain parameters become JavaScript variables. Other names live in scopes."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._line_starts = [0, *(newline.end() for newline in re.finditer("\n", source))]
        self._locals: ChainMap[str, str] = ChainMap()
        self._numbers = count()

    def captured(self, body: Node) -> str:
        return f'(() => {{ let out = ""; {self._statement(body)} return out; }})()'

    def _declare(self, name: str) -> str:
        self._locals[name] = f"v{next(self._numbers)}"
        return self._locals[name]

    def _at(self, node: Node, code: str) -> str:
        return f"(at({bisect_right(self._line_starts, node.start)}), {code})"

    def _statement(self, node: Node) -> str:
        match node.kind, node.children:
            case "body", statements:
                return "".join([self._statement(statement) for statement in statements])
            case "print", [value]:
                return f"out += printed({self._at(node, self._value(value))});"
            case "if", [condition, body, otherwise]:
                test = self._at(node, self._value(condition))
                return f"if {test} {{ {self._statement(body)} }} else {{ {self._statement(otherwise)} }}"
            case "for", _:
                return self._for(node)
            case "set", [names, value]:
                words = [name.word for name in names.children]
                targets = "".join(f"{self._locals[word]} = " for word in words if word in self._locals)
                return f"assign({json.dumps(words)}, {targets}{self._at(node, self._value(value))});"
            case "macro", [parameters, body]:
                macro = self._macro(parameters, body, ChainMap(), "null")
                home = "scope.names" if len(self._locals.maps) > 1 else "context"
                return f"var {self._declare(node.word)} = {home}[{json.dumps(node.word)}] = {macro};"
            case "call block", [parameters, call, body]:
                caller = self._macro(parameters, body, self._locals.new_child(), "scope")
                return f"out += printed({self._at(node, self._call(call, f'caller: {caller}'))});"
            case "filter block", _:
                return f"out += printed({self._at(node, self._value(node))});"
        return f"out += {json.dumps(node.word)};"

    def _for(self, node: Node) -> str:
        names, values, body, otherwise = node.children
        words = [name.word for name in names.children]
        items, length = self._at(node, self._value(values)), f"length{next(self._numbers)}"
        self._locals = self._locals.new_child()
        variables = ", ".join(map(self._declare, words))
        rows = f"rows({items}, {json.dumps(words)}, length => {length} = length)"
        code = f"""var {length}; enter(scope);
            for (var [{variables}] of {rows}) {{ {self._statement(body)} }}
            if (!{length}) {{ {self._statement(otherwise)} }}
            scope = scope.parent;"""
        self._locals = self._locals.parents
        return code

    def _macro(self, parameters: Node, body: Node, inner: ChainMap[str, str], parent: str) -> str:
        outer, self._locals = self._locals, inner
        plain = [each.word for each in parameters.children if each.kind == "name"]
        optional = {each.word: each.children[0] for each in parameters.children if each.kind == "keyword"}
        variables = [self._declare(name) for name in plain]
        bindings = dict(zip(plain, variables, strict=True)) | {
            name: f"Object.hasOwn(named, {json.dumps(name)}) ? named[{json.dumps(name)}] : {self._value(default)}"
            for name, default in optional.items()
        }
        code = f"""signed({json.dumps(plain)}, {json.dumps(list(optional))}, ({", ".join(["named", *variables])}) => {{
            const outer = scope; enter({parent}, true); scope.names.caller = named.caller;
            {"".join(f"scope.names[{json.dumps(name)}] = {value};" for name, value in bindings.items())}
            const text = {self.captured(body)}; scope = outer; return new Safe(text); }})"""
        self._locals = outer
        return code

    def _arguments(self, arguments: Sequence[Node], *extra_pairs: str) -> str:
        plain = [self._value(each) for each in arguments if each.kind != "keyword"]
        pairs = [*(self._value(each) for each in arguments if each.kind == "keyword"), *extra_pairs]
        return ", ".join([*plain, f"{{{', '.join(pairs)}, __keywords: true}}"] if pairs else plain)

    def _call(self, node: Node, *extra_pairs: str) -> str:
        callee, *arguments = node.children
        label = json.dumps(self._source[callee.start : callee.end][-80:])
        return f"callable({self._value(callee)}, {label})({self._arguments(arguments, *extra_pairs)})"

    def _value(self, node: Node) -> str:
        match node.kind:
            case "name":
                return self._locals.get(node.word) or f"lookup({json.dumps(node.word)})"
            case "body":
                return self.captured(node)
            case "regex":
                return self._regex(node)
            case "call":
                if (callee := node.children[0]).kind == "attribute" and callee.word in _NEED_LOCALES:
                    raise error_at(self._source, node.start, f"{callee.word}() is not supported: it needs locale data")
                return self._call(node)
            case "filter" | "filter block":
                return f"filter({json.dumps(node.word)}, {self._arguments(node.children)})"
            case "test" | "failed test":
                return f"{'!' * (node.kind != 'test')}tests.{node.word}({self._arguments(node.children)})"
        return _combined(node, [self._value(child) for child in node.children])

    def _regex(self, node: Node) -> str:
        pattern, _, flags = node.word[2:].rpartition("/")
        try:
            engine.call("(pattern, flags) => void new RegExp(pattern, flags)", pattern, flags, seconds=_SECONDS)
        except engine.Thrown as error:
            raise error_at(self._source, node.start, f"the regex is invalid: {error.message}") from None
        return f"new RegExp({json.dumps(pattern)}, {json.dumps(flags)})"


def _combined(node: Node, operands: list[str]) -> str:
    word = json.dumps(node.word)
    match node.kind, operands:
        case "string", _:
            return word
        case "number", _:
            return f"Number({word})"
        case "attribute", [owner]:
            return f"member({owner}, {word})"
        case "item", [owner, key]:
            return f"member({owner}, {key})"
        case "pair" | "keyword", [value]:
            return f"{word}: {value}"
        case "not" | "sign", [value]:
            return f"{node.word or '!'} {value}"
        case "operation", _:
            return _OPERATIONS.get(node.word, f"{{}} {node.word} {{}}").format(*operands)
        case "choice", [value, condition, *otherwise]:
            return f"({condition} ? {value} : {otherwise[0] if otherwise else json.dumps('')})"
        case "group" | "list" | "object", _:
            return {"group": "({})", "list": "[{}]", "object": "({{{}}})"}[node.kind].format(", ".join(operands))
    return node.word
