"""Nunjucks, the template language of promptfoo configs. Its values follow JavaScript's rules."""

from promptward_evals.promptfoo.nunjucks.jinja import to_jinja
from promptward_evals.promptfoo.nunjucks.template import Template, parse

__all__ = ["Template", "parse", "to_jinja"]
