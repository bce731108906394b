"""Renders a config's templates, and its vars, which are templates too."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from promptward import limits
from promptward.content.templates import has_tags
from promptward.content.values import values_for
from promptward.errors import InvalidField, did_you_mean
from promptward_evals.promptfoo import nunjucks
from promptward_evals.promptfoo.places import Place, Warnings
from promptward_evals.suites.references import FromFile

_ENV_TAG = re.compile(r"\{\{[^{}]*\benv\b[^{}]*\}\}")
_PLAIN_ENV_TAG = re.compile(r"\{\{\s*env\.(\w+)\s*\}\}")
_PLAIN_TAG = re.compile(r"\{\{\s*(\w+)\s*\}\}")


class Templates:
    def __init__(self, env: Mapping[str, str], warnings: Warnings) -> None:
        self._env, self._warnings = env, warnings

    def render(self, source: str, values: Mapping[str, Any]) -> str:
        if not has_tags(source):
            return source
        template = nunjucks.parse(source)
        return template.render({"env": self._env, **values} if "env" in template.variables else values)

    def render_noting(self, source: str, values: Mapping[str, Any], place: Place) -> str:
        """As a missing variable is only empty, it warns of each."""
        lacking = nunjucks.parse(source).printed - values.keys() - {"env"}
        if lacking:
            values = {**values, **values_for(values, lacking)}
        for name in sorted(lacking - values.keys()):
            self._warnings.add(place, f"the variable {name} is not set, so it is empty.{did_you_mean(name, values)}")
        return self.render(source, values)

    def render_all(self, data: Any, values: Mapping[str, Any]) -> Any:
        """Each string in the data, apart."""
        if isinstance(data, dict):
            return {key: self.render_all(item, values) for key, item in data.items()}
        if isinstance(data, list):
            return [self.render_all(item, values) for item in data]
        return self.render(data, values) if isinstance(data, str) and not isinstance(data, FromFile) else data

    def with_env(self, data: Any, place: Place) -> Any:
        """Fills the tags that read only `env`, and leaves the rest for each case."""
        if isinstance(data, dict):
            return {key: self.with_env(item, place / key) for key, item in data.items()}
        if isinstance(data, list):
            return [self.with_env(item, place / index) for index, item in enumerate(data)]
        if not isinstance(data, str) or "env" not in data:
            return data
        self.warn_of_unset(data, place)
        with place.locating():
            return _ENV_TAG.sub(lambda tag: self.render(tag[0], {}) if _reads_only_env(tag[0]) else tag[0], data)

    def warn_of_unset(self, source: str, place: Place) -> None:
        for name in _PLAIN_ENV_TAG.findall(source):
            if name not in self._env:
                self._warnings.add(place, f"the environment has no {name}, so it is empty here.")

    def resolved(self, values: Mapping[str, Any], place: Place, *, whole: bool) -> dict[str, Any]:
        """Text loses one final newline, and may refer to other vars. With `whole`, it is a template in full."""
        values = {name: each.removesuffix("\n") if isinstance(each, str) else each for name, each in values.items()}
        pending = {name for name, each in values.items() if isinstance(each, str) and has_tags(each)}
        while pending:
            # Those that refer to none of the others go first, so that a filter is applied to a finished value.
            ready = {name for name in pending if pending.isdisjoint(_reads(values[name]) - {name})} or pending
            values |= {name: self._var(name, values, place, whole) for name in ready}
            pending = pending - ready
        return values

    def _var(self, name: str, values: Mapping[str, Any], place: Place, whole: bool) -> str:
        source, others = values[name], {key: each for key, each in values.items() if key != name}
        self.warn_of_unset(source, place)
        # Much text only looks like a template. It is data, and arrives as typed.
        with suppress(InvalidField):
            if whole and nunjucks.parse(source).variables - {"env"} <= others.keys():
                source = self.render(source, others)
            else:
                source = _PLAIN_ENV_TAG.sub(lambda tag: self.render(tag[0], {}), source)
                source = _PLAIN_TAG.sub(lambda tag: self.render(tag[0], others) if tag[1] in others else tag[0], source)
        if len(source) > limits.FILE_BYTES:
            raise (place / "vars" / name).error("grows past the limit of a file's size.")
        return str(source)


def _reads(source: str) -> frozenset[str]:
    with suppress(InvalidField):
        return nunjucks.parse(source).variables
    return frozenset()


def _reads_only_env(tag: str) -> bool:
    return _reads(tag) == {"env"}
