"""Which assertions say whether an output keeps the format."""

from typing import Any

from promptward.content.digest import digest_of
from promptward.content.prompt import Prompt
from promptward.content.suite import Case, Suite
from promptward.monitoring.signals import FORMAT
from promptward.store.monitoring.reading import Observed

_OF_TEXT = tuple(f"{verb}-{form}" for verb in ("is", "contains") for form in ("json", "xml", "html", "sql"))
_VALID_CALLS = {"type": "is-valid-tool-call"}


class Format:
    """The `signal` changes with the assertions, so that a stricter check is never taken for a worse version."""

    def __init__(self, suite: Suite) -> None:
        self._given = suite.monitor.assertions
        self._shared, self._options = ([], {}) if self._given is not None else _shared_by(suite)
        written = [self._given, self._shared, self._options]
        code = {name: source for name, source in sorted(suite.code.items()) if name in str(written)}
        self.signal = FORMAT + digest_of([written, code])[:8]

    def case_for(self, observed: Observed, prompt: Prompt) -> Case | None:
        """None where nothing asks for a format."""
        options: dict[str, Any] = {}
        if self._given is not None:
            assertions = self._given
        elif observed.tool_calls:
            assertions = [_VALID_CALLS] if prompt.tools else []
        elif self._shared:
            assertions, options = self._shared, self._options
        else:
            assertions = _asked_for(prompt.response_format or {})
        return Case(observed.id, observed.inputs or {}, assertions, options=options) if assertions else None


def _shared_by(suite: Suite) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """What every ordinary case asks of the output's form, after the transforms that they all have."""
    first, *others = [case for case in suite.cases if not case.category] or [Case("", {}, [])]
    transform = first.options.get("transform")
    if any(case.options.get("transform") != transform for case in others):
        return [], {}
    shared = [
        each
        for each in first.assertions
        if each["type"] in _OF_TEXT and "file" not in each and all(each in case.assertions for case in others)
    ]
    return shared, {"transform": transform} if shared and transform else {}


def _asked_for(response_format: dict[str, Any]) -> list[dict[str, Any]]:
    if response_format.get("type") == "json_schema":
        return [{"type": "is-json", "value": response_format["json_schema"].get("schema")}]
    return [{"type": "is-json"}] if response_format.get("type") == "json_object" else []
