"""Nunjucks, the template language of promptfoo configs. Its values follow JavaScript's rules."""

from promptward_evals.promptfoo.nunjucks.template import Template, parse

__all__ = ["Template", "parse"]
