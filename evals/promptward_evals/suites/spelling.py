"""YAML reads `19.90` as 19.9 and `007` as 7. A case must test what its author typed."""

from collections.abc import Iterator
from typing import Any

from promptward.errors import under
from promptward.files.documents import Document


def keep_as_typed(document: Document, test: Any) -> None:
    """Names and expected text become the text that was typed. A var could be meant as a number, so it is refused."""
    if not document.spellings or not isinstance(test, dict):
        return
    with under("vars"):
        document.refuse_respelt(test.get("vars"))
    with under("toolResults"):
        document.refuse_respelt(test.get("toolResults"))
    for key in ("id", "description"):
        _restore(document, test, key)
    for assertion in assertions_in(test):
        value = _restore(document, assertion, "value")
        if "tool-" in str(assertion.get("type")):
            with under("assert"):
                document.refuse_respelt(value)
        # For `equals`, a list is JSON.
        if isinstance(value, list) and "contains" in str(assertion.get("type")).lower():
            for index in range(len(value)):
                _restore(document, value, index)


def assertions_in(test: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Those of sets too. The test has not been validated yet."""
    assertions = test.get("assert")
    for assertion in assertions if isinstance(assertions, list) else ():
        if isinstance(assertion, dict):
            yield assertion
            yield from assertions_in(assertion)


def _restore(document: Document, container: Any, key: str | int) -> Any:
    if typed := document.spellings.get((id(container), key)):
        container[key] = typed
    return container.get(key) if isinstance(container, dict) else container[key]
