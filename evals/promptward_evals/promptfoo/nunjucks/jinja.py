"""Writes a Nunjucks template in our own dialect, by editing only what the two read differently."""

import json
from collections.abc import Mapping

from promptward_evals.promptfoo.nunjucks.expressions import TOO_DEEP, Node
from promptward_evals.promptfoo.nunjucks.jinja_forms import DUMP_MACRO, Code, as_printed
from promptward_evals.promptfoo.nunjucks.jinja_values import ValueWriter
from promptward_evals.promptfoo.nunjucks.names import Names
from promptward_evals.promptfoo.nunjucks.statements import parse_tree
from promptward_evals.promptfoo.nunjucks.template import parse
from promptward_evals.promptfoo.nunjucks.tokens import error_at
lazy from promptward.content.analysis import analyse

_PRINTED_AS = {bool: " | lower", list: ' | join(",")'}


def to_jinja(source: str, types: Mapping[str, type] | None = None) -> str:
    """A list, a boolean or null may still print differently, unless it is a variable whose type is given."""
    parse(source)
    try:
        translation = _Translation(source, parse_tree(source), types or {}).text()
    except RecursionError:
        raise error_at(source, 0, TOO_DEEP) from None
    analyse(translation)
    return translation


class _Translation:
    def __init__(self, source: str, tree: Node, types: Mapping[str, type]) -> None:
        self._source, self._tree, self._types = source, tree, types
        self._writer = ValueWriter(source, Names(source, tree))
        self._edits: list[tuple[int, int, str]] = []

    def text(self) -> str:
        self._find_carried(self._tree, set())
        self._statement(self._tree)
        pieces = [DUMP_MACRO * self._writer.needs_dump, "{% set ns = namespace() %}" * bool(self._writer.renamed)]
        position = 0
        for start, end, text in sorted(self._edits):
            pieces += [self._source[position:start], text]
            position = end
        return "".join(pieces) + self._source[position:]

    def _find_carried(self, node: Node, already_set: set[str]) -> None:
        """Jinja forgets what a loop sets after each turn, so a variable that must outlast one moves to a namespace."""
        if node.kind == "set":
            already_set |= _set_within(node)
        elif node.kind == "macro":
            already_set = {parameter.word for parameter in node.children[0].children}
        elif node.kind == "for":
            reads = self._writer.names.reads
            outside = already_set | {name for at, name in reads.items() if node.start < at < node.end}
            for name in _set_within(node) & outside:
                if {name, "ns"} & {*reads.values(), *_parameters_within(self._tree)}:
                    raise self._writer.refusal(node, f"a loop that changes the outer variable {name!r}")
                self._writer.renamed[name] = f"ns.{name}"
            already_set = already_set | {name.word for name in node.children[0].children}
        for child in node.children:
            self._find_carried(child, already_set)

    def _replace(self, node: Node, text: str) -> None:
        self._edits.append((node.start, node.end, text))

    def _statement(self, node: Node) -> None:
        writer = self._writer
        match node.kind, node.children:
            case "raw", _:
                self._raw(node)
            case "print", [value]:
                kind = self._types.get(value.word, str) if value.kind == "name" else str
                self._replace(value, as_printed(writer.value(value)).text + _PRINTED_AS.get(kind, ""))
            case "if", [condition, body, otherwise]:
                if node.word == "elseif":
                    self._edits.append((node.start, node.start + len(node.word), "elif"))
                self._replace(condition, f"{writer.truth(condition):OR}")
                with writer.assuming(condition):
                    self._statement(body)
                self._statement(otherwise)
                return
            case "for", [names, values, *_]:
                self._replace(values, self._looped(values, unpacked=len(names.children) > 1))
            case "set", [names, value]:
                self._set(names, value)
            case "macro", [parameters, _] if parameters.children:
                self._replace(parameters, writer.value(parameters).text)
            case "call block", [_, call, _]:
                self._replace(call, writer.value(call).text)
            case "filter block", _:
                self._filter_block(node)
        for child in node.children:
            if "body" in (node.kind, child.kind):
                self._statement(child)

    def _looped(self, values: Node, unpacked: bool) -> str:
        code = self._writer.value(values, "[]")
        if not unpacked or code.gives == "list":
            return f"{code:OR}"
        return f"({code:FILTER} | items if {code:FILTER} is mapping else {code:OR})"

    def _set(self, names: Node, value: Node) -> None:
        if len(names.children) > 1:
            raise self._writer.refusal(names, "setting several names to one value")
        self._replace(names, self._writer.value(names.children[0]).text)
        if value.kind != "body":
            self._replace(value, self._writer.value(value).text)
        elif self._source.endswith("-%}", 0, value.start):
            # Nunjucks ignores this "-".
            self._edits.append((value.start - 3, value.start, "%}"))

    def _filter_block(self, node: Node) -> None:
        body, *arguments = node.children
        code = self._writer.filter(node, Code("\0"), arguments).text
        if not code.startswith("\0 | ") or code.count("\0") > 1:
            raise self._writer.refusal(node, f"the filter {node.word!r} as a block")
        tag = self._source[node.start : body.start].removesuffix("%}").removesuffix("-").rstrip()
        self._edits.append((node.start, node.start + len(tag), code.replace("\0 |", "filter")))

    def _raw(self, node: Node) -> None:
        opener = self._writer.spelling(node).partition("%}")[0]
        before, after = "-" * opener.startswith("{%-"), "-" * opener.endswith("-")
        if "endraw" in node.word:
            self._replace(node, f"{{{{{before} {json.dumps(node.word, ensure_ascii=False)} {after}}}}}")
        elif after or "verbatim" in opener:
            self._replace(node, f"{{%{before} raw %}}{node.word}{{% endraw {after}%}}")


def _set_within(root: Node) -> set[str]:
    return {name.word for node in root.walk() if node.kind == "set" for name in node.children[0].children}


def _parameters_within(root: Node) -> set[str]:
    binders = ("for", "macro", "call block")
    return {name.word for node in root.walk() if node.kind in binders for name in node.children[0].children}
