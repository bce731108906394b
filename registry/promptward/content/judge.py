"""A suite's judge, and the assertions that need one."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from promptward.content.names import split_model

# Counts the changes to our own questions, each of which lapses every calibration. A test ties it to their text.
WORDING = 1

SIMILAR = ("similar", "similar:cosine", "similar:dot", "similar:euclidean")
# Their value is a case's own right answer. It is data for the judge, and no rubric.
WITH_A_REFERENCE = ("factuality", "model-graded-factuality", "context-recall", "context-precision", *SIMILAR)
ON_CONTEXT = ("context-faithfulness", "context-recall", "context-relevance", "context-precision")
JUDGED_TYPES = frozenset(
    {"llm-rubric", "model-graded-closedqa", "g-eval", "scale", "answer-relevance", *ON_CONTEXT, *WITH_A_REFERENCE}
)

_SNAPSHOT = re.compile(r"([-:@](latest|chat|free|online|nitro|\d{4}-\d\d-\d\d|\d{8}|\d{4}|00\d))+$")


@dataclass(frozen=True)
class Judge:
    """`model` reads and answers; `embedding` serves `similar`. `thinking` is low, medium or high."""

    model: str | None = None
    params: dict[str, Any] = field(default_factory=dict)
    thinking: str | None = None
    instructions: str = ""
    votes: int = 3
    structured: bool = False
    embedding: str | None = None

    def __str__(self) -> str:
        return f"{self.model or self.embedding}{f' (thinking {self.thinking})' if self.thinking else ''}"

    def is_model(self, model: str | None) -> bool:
        """Under any API, gateway, snapshot date or fine-tune: a model favours its own writing however it is reached."""
        return bool(self.model and model) and _family(self.model or "") == _family(model or "")


def _family(model: str) -> str:
    api, name = split_model(model)
    name = re.sub(r"^ft:([^:]+).*|^chat(?=gpt)", r"\1", name.lower().rpartition("/")[2])
    return _SNAPSHOT.sub("", name).replace(".", "-") or api


def is_judged(assertion_type: str) -> bool:
    return assertion_type.removeprefix("not-") in JUDGED_TYPES


def embeds(assertion: Mapping[str, Any]) -> bool:
    return assertion["type"].removeprefix("not-") in SIMILAR


def flattened(assertions: Iterable[Mapping[str, Any]]) -> Iterator[Mapping[str, Any]]:
    """With each set's members in its place."""
    for assertion in assertions:
        yield from assertion.get("assert") or (assertion,)
