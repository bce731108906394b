"""Checks a template once, when it is pushed, and finds what it needs.

MiniJinja renders but shows no syntax tree, so Jinja2 parses here. Jinja2 never renders.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import jinja2
from jinja2 import nodes
from minijinja import TemplateError

from promptward import limits
from promptward.content.templates import OUT_OF_FUEL, has_tags, new_environment
from promptward.errors import InvalidField

_PARSER = jinja2.Environment(extensions=["jinja2.ext.loopcontrols"])
_FUNCTIONS = frozenset({"range", "dict", "namespace"})
_SCOPED_CALLS = frozenset({"loop", "caller"})
_LIST_FILTERS = frozenset({"join", "map", "select", "reject", "selectattr", "rejectattr", "sort", "unique"})
_LITERAL_BRACES = "To write braces literally, put them between {% raw %} and {% endraw %}."
_TOO_DEEP = f"the template is nested more than {limits.TEMPLATE_DEPTH} deep"


@dataclass(frozen=True)
class Needs:
    required: frozenset[str] = frozenset()
    optional: frozenset[str] = frozenset()
    iterated: frozenset[str] = frozenset()


@lru_cache(maxsize=1024)
def analyse(source: str) -> Needs:
    check_length(len(source))
    if not has_tags(source):
        return Needs()
    tree = list(_walk(_parse(source)))
    _check_calls(tree)
    used = _compile(source) - _FUNCTIONS.intersection(name for name, _ in _called(tree))
    optional = used & _guarded(tree)
    return Needs(frozenset(used - optional), frozenset(optional), frozenset(used & _iterated(tree)))


def check_length(characters: int) -> None:
    if characters > limits.TEMPLATE_CHARACTERS:
        raise InvalidField(f"the template is longer than the limit of {limits.TEMPLATE_CHARACTERS:,} characters")


def _syntax_error(problem: str | None, line: int | None) -> InvalidField:
    return InvalidField(f"line {line} of the template: {str(problem).rstrip('.')}. {_LITERAL_BRACES}", line=line)


def _parse(source: str) -> nodes.Template:
    if len(re.findall(r"\{[{%]", source)) > limits.TEMPLATE_TAGS:
        raise InvalidField(f"the template has more than the limit of {limits.TEMPLATE_TAGS:,} tags")
    try:
        in_tag = 0
        for line, token, text in _PARSER.lex(source):
            in_tag = (
                0 if token == "data" or token.startswith("comment") or token.endswith("_end") else in_tag + len(text)
            )
            if in_tag > limits.TEMPLATE_TAG_CHARACTERS:
                raise InvalidField(
                    f"a tag is longer than the limit of {limits.TEMPLATE_TAG_CHARACTERS:,} characters", line=line
                )
        return _PARSER.parse(source)
    except jinja2.TemplateSyntaxError as error:
        raise _syntax_error(error.message, error.lineno) from error
    except RecursionError:
        raise InvalidField(_TOO_DEEP) from None
    except ValueError:
        raise InvalidField("the template has a number with too many digits") from None


def _walk(root: nodes.Node) -> Iterator[nodes.Node]:
    """Bounds the depth too: MiniJinja recurses on long chains of operators until the process crashes."""
    pending = [(root, 0)]
    while pending:
        node, depth = pending.pop()
        if depth > limits.TEMPLATE_DEPTH:
            raise InvalidField(_TOO_DEEP, line=node.lineno)
        yield node
        children = list(node.iter_child_nodes())
        chain = len(children) if isinstance(node, nodes.Concat | nodes.Compare) else 1 + len(getattr(node, "elif_", ()))
        pending.extend((child, depth + chain) for child in children)


def _called(tree: list[nodes.Node]) -> Iterator[tuple[str, int]]:
    for node in tree:
        if isinstance(node, nodes.Call) and isinstance(node.node, nodes.Name):
            yield node.node.name, node.lineno


def _check_calls(tree: list[nodes.Node]) -> None:
    """MiniJinja reports these only when a render reaches them, which might first be in production."""
    known = _FUNCTIONS | _SCOPED_CALLS | {node.name for node in tree if isinstance(node, nodes.Macro)}
    for name, line in _called(tree):
        if name not in known:
            raise InvalidField(f"line {line} of the template: there is no function {name!r}", line=line)
    for node in tree:
        problem = None
        if isinstance(node, nodes.Include | nodes.Extends | nodes.Import | nodes.FromImport):
            problem = 'another template can be used only as {% include "name" %}'
        elif isinstance(node, nodes.Filter):
            problem = _filter_problem(node)
        elif isinstance(node, nodes.Test) and _error_kind(f"1 is {node.name}") == "UnknownTest":
            problem = f"there is no test {node.name!r}"
        if problem:
            raise InvalidField(f"line {node.lineno} of the template: {problem}", line=node.lineno)


def _filter_problem(node: nodes.Filter) -> str | None:
    if _error_kind(f"1 | {node.name}") == "UnknownFilter":
        return f"there is no filter {node.name!r}"
    arguments = ", ".join(["1"] * len(node.args) + [f"{each.key}=1" for each in node.kwargs])
    kind = None if node.dyn_args or node.dyn_kwargs else _error_kind(f"'' | {node.name}({arguments})")
    if kind == "TooManyArguments":
        return f"the filter {node.name!r} does not take these arguments. Try naming them, as in truncate(length=20)"
    return f"the filter {node.name!r} lacks an argument" if kind == "MissingArgument" else None


@lru_cache(maxsize=256)
def _error_kind(probe: str) -> str | None:
    try:
        new_environment().eval_expr(probe)
    except TemplateError as error:
        return error.kind
    return None


def _compile(source: str) -> set[str]:
    environment = new_environment()
    try:
        environment.add_template("template", source)
    except TemplateError as error:
        raise _syntax_error(error.detail or error.message, error.line) from error
    environment.undefined_behavior = "chainable"
    try:
        environment.render_template("template")
    except TemplateError as error:
        # Any other failure may come from the absent values. A runaway without values never works.
        if error.kind == "OutOfFuel":
            raise InvalidField(OUT_OF_FUEL, line=error.line) from error
    return environment.undeclared_variables_in_template("template")


def _guarded(tree: list[nodes.Node]) -> set[str]:
    """Variables that the template tests for, or gives a default at every use."""
    tested, defaulted = set(), set()
    for node in tree:
        if isinstance(node, nodes.Test) and node.name in ("defined", "undefined") and isinstance(node.node, nodes.Name):
            tested.add(node.node.name)
        elif isinstance(node, nodes.Filter) and node.name in ("default", "d"):
            defaulted.add(id(node.node))
    uses = [node for node in tree if isinstance(node, nodes.Name) and node.ctx == "load"]
    return tested | ({node.name for node in uses} - {node.name for node in uses if id(node) not in defaulted})


def _iterated(tree: list[nodes.Node]) -> set[str]:
    subjects = [node.iter for node in tree if isinstance(node, nodes.For)]
    subjects += [
        node.node for node in tree if isinstance(node, nodes.Filter) and node.name in _LIST_FILTERS and node.node
    ]
    return {node.name for node in subjects if isinstance(node, nodes.Name)}
