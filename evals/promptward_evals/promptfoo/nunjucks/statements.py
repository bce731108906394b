"""Parses a whole template. The children of each kind of statement are:

print: value. if: condition, body, else body. for: names, values, body, else body. set: names, value or body.
macro: parameters, body. call block: parameters, call, body. filter block: body, arguments.
"""

from promptward_evals.promptfoo.nunjucks.expressions import TOO_DEEP, ExpressionParser, Node
from promptward_evals.promptfoo.nunjucks.tokens import LITERAL_BRACES, Token, error_at

_UNSUPPORTED = ("include", "import", "from", "extends", "block", "switch", "asyncEach", "asyncAll", "ifAsync")


def parse_tree(source: str) -> Node:
    parser = _Parser(source)
    try:
        return parser.body(None)
    except RecursionError:
        raise error_at(source, parser.last.start, TOO_DEEP) from None


class _Parser(ExpressionParser):
    def body(self, opener: Token | None, *closers: str) -> Node:
        """Statements up to the tag named by one of `closers`, which is left as the last token taken."""
        start, statements = self.last.end if opener else 0, []
        while (token := self.take()).kind != "end":
            if token.kind != "open":
                statements.append(self.node(token.kind, token.text, token.start))
            elif token.text == "{{":
                value = self.expression()
                self.expect("}}")
                statements.append(self.node("print", "", token.start, value))
            elif self.skip(*closers):
                return self.node("body", "", start, *statements)
            else:
                statements.append(self._statement(closers))
        if opener:
            raise error_at(self.source, opener.start, f"this {opener.text!r} has no {{% {closers[-1]} %}}")
        return self.node("body", "", start, *statements)

    def _statement(self, closers: tuple[str, ...]) -> Node:
        tag = self.take()
        match tag.text:
            case "if":
                return self._if(tag)
            case "for":
                return self._for(tag)
            case "set":
                names = self._names()
                if not self.skip("="):
                    return self.node("set", "", tag.start, names, self._block(tag))
                value = self.expression()
                self.expect("%}")
                return self.node("set", "", tag.start, names, value)
            case "macro":
                return self.node("macro", self.name().word, tag.start, self._parameters(), self._block(tag))
            case "call":
                parameters, call = self._parameters(), self.expression()
                if call.kind != "call":
                    raise error_at(self.source, call.start, "a call block needs a call to a macro")
                return self.node("call block", "", tag.start, parameters, call, self._block(tag))
            case "filter":
                name, arguments = self.filter()
                return self.node("filter block", name, tag.start, self._block(tag), *arguments)
        if tag.text in _UNSUPPORTED:
            raise error_at(self.source, tag.start, f"the Nunjucks tag {tag.text!r} is not supported")
        hint = f"The open block ends with {{% {closers[-1]} %}}." if closers else LITERAL_BRACES
        raise error_at(self.source, tag.start, f"Nunjucks has no tag {tag.text[:40]!r} that can stand here. {hint}")

    def _block(self, tag: Token) -> Node:
        self.expect("%}")
        body = self.body(tag, f"end{tag.text}")
        self.expect("%}")
        return body

    def _else(self, tag: Token) -> Node:
        if self.last.text == "else":
            return self._block(tag)
        self.expect("%}")
        return self.node("body", "", self.last.end)

    def _if(self, tag: Token) -> Node:
        keyword, condition = self.last, self.expression()
        self.expect("%}")
        body = self.body(tag, "elif", "elseif", "else", "endif")
        otherwise = self._if(tag) if self.last.text in ("elif", "elseif") else self._else(tag)
        return self.node("if", keyword.text, keyword.start, condition, body, otherwise)

    def _for(self, tag: Token) -> Node:
        names = self._names()
        self.expect("in")
        values = self.expression()
        self.expect("%}")
        return self.node("for", "", tag.start, names, values, self.body(tag, "else", "endfor"), self._else(tag))

    def _names(self) -> Node:
        names = [self.name()]
        while self.skip(","):
            names.append(self.name())
        return self.node("names", "", names[0].start, *names)

    def _parameters(self) -> Node:
        start, parameters = self.next.start, self.arguments()
        for parameter in parameters:
            if parameter.kind not in ("name", "keyword"):
                raise error_at(self.source, parameter.start, "a parameter must be a name")
        return self.node("parameters", "", start, *parameters)
