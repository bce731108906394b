"""Finds the variables that a template takes from outside."""

from promptward_evals.promptfoo.nunjucks.expressions import Node
from promptward_evals.promptfoo.nunjucks.tokens import error_at

_FUNCTIONS = frozenset({"range", "cycler", "joiner"})


class Names:
    """`reads` holds each use of a free name, by its offset. Calling one is an error, since values are only data."""

    def __init__(self, source: str, tree: Node) -> None:
        self.reads: dict[int, str] = {}
        self._source = source
        self._covered: set[str] = set()
        self._defaulted: set[int] = set()
        self._assigned = {name.word for node in tree.walk() if node.kind == "names" for name in node.children}
        macros = [node for node in tree.walk() if node.kind == "macro"]
        bound = {macro.word for macro in macros}
        self._visit(tree, bound)
        # A macro sees what the top level has set by the time of the call, which may follow its definition.
        for macro in macros:
            self._function(macro.children[0], macro.children[1], bound | {"caller"})
        self.free = frozenset(self.reads.values())
        self.unguarded = frozenset(name for at, name in self.reads.items() if at not in self._defaulted) - self._covered

    def _visit(self, node: Node, bound: set[str]) -> None:
        match node.kind, node.children:
            case "name", _ if node.word not in bound:
                self.reads[node.start] = node.word
            case "call", [callee, *arguments] if callee.kind == "name" and callee.word not in bound:
                if callee.word not in _FUNCTIONS and callee.word not in self._assigned:
                    raise error_at(self._source, node.start, f"Nunjucks has no function {callee.word!r}")
                for argument in arguments:
                    self._visit(argument, bound)
            case "if", [condition, body, otherwise]:
                self._cover(condition)
                self._visit(condition, bound)
                self._visit(body, if_true := set(bound))
                self._visit(otherwise, if_false := set(bound))
                bound |= if_true & if_false
                self._covered |= if_true ^ if_false
            case "for", [names, values, body, otherwise]:
                self._visit(values, bound)
                self._visit(body, bound | {"loop"} | {name.word for name in names.children})
                self._visit(otherwise, set(bound))
            case "set", [names, value]:
                self._visit(value, bound)
                bound.update(name.word for name in names.children)
            case "call block", [parameters, call, body]:
                self._visit(call, bound)
                self._function(parameters, body, bound)
            case kind, children if kind != "macro":
                self._note_guard(node)
                for child in children:
                    self._visit(child, bound)

    def _function(self, parameters: Node, body: Node, bound: set[str]) -> None:
        bound = bound | {parameter.word for parameter in parameters.children}
        self._visit(parameters, bound)
        self._visit(body, bound)

    def _note_guard(self, node: Node) -> None:
        match node.kind, node.word:
            case "choice", _:
                self._cover(node.children[1])
            case ("test" | "failed test", "defined" | "undefined") | ("operation", "and"):
                self._cover(node.children[0])
            case ("filter", "default" | "d") | ("operation", "or"):
                self._defaulted.update(each.start for each in node.children[0].walk())

    def _cover(self, condition: Node) -> None:
        self._covered.update(node.word for node in condition.walk() if node.kind == "name")
