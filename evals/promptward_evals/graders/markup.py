"""Assertions that an output is, or holds, XML or HTML."""

from typing import Any

from promptward.errors import InvalidField
from promptward_evals.graders.expectation import Expectation, quoted
from promptward_evals.graders.html_syntax import has_html, html_fault
from promptward_evals.graders.output_text import bounded, limit
from promptward_evals.graders.xml_syntax import fragments, has_path, xml_fault

_MAX_TAGS = 200_000


def _markup(output: str) -> str:
    limit(bounded(output).count("<"), _MAX_TAGS, "tags")
    return output


def _required_paths(value: Any) -> list[str]:
    if value in (None, "", {}):
        return []
    paths = value.get("requiredElements") if isinstance(value, dict) else value
    if isinstance(paths, str):
        paths = paths.split(",")
    if not isinstance(paths, list) or not all(isinstance(path, str) and path.strip() for path in paths):
        raise InvalidField("should list element paths, such as {requiredElements: [order.id]}", ("value",))
    return [path.strip() for path in paths]


def _holds(output: str, paths: list[str]) -> bool | str:
    gaps = ([path for path in paths if not has_path(fragment, path)] for fragment in fragments(output))
    missing = min(gaps, key=len, default=None)
    return missing is not None and (not missing or f"it lacks {quoted(missing)}")


def _xml_with(paths: list[str]) -> str:
    return f"XML with the elements {quoted(paths)}" if paths else "XML"


def is_xml(value: Any) -> Expectation:
    paths = _required_paths(value)
    return Expectation(
        f"be {_xml_with(paths)}", lambda output: xml_fault(_markup(output)) or not paths or _holds(output, paths)
    )


def contains_xml(value: Any) -> Expectation:
    paths = _required_paths(value)
    return Expectation(f"contain {_xml_with(paths)}", lambda output: _holds(_markup(output), paths))


def is_html(value: Any) -> Expectation:
    """The value is ignored, as in promptfoo."""
    return Expectation("be HTML", lambda output: html_fault(_markup(output)) or True)


def contains_html(value: Any) -> Expectation:
    """The value is ignored, as in promptfoo."""
    return Expectation("contain HTML", lambda output: has_html(bounded(output)))
