"""The judged assertions on a query, its retrieved context and its answer. Each score is a share of items."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

from promptward.content.values import values_for
from promptward_evals.graders.expectation import Found, quoted
from promptward_evals.graders.replies import Unknown
from promptward_evals.judge import forms
from promptward_evals.judge.forms import Verdict
from promptward_evals.judge.material import Material, listed, text_of
from promptward_evals.judge.questions import Question, Render, Rubric, messages_for
from promptward_evals.judge.rubrics import reaching, share, written_text

NOTHING_TO_CHECK = "it found nothing to check"

_USUAL_THRESHOLD = 0.5
_ITEMS_NAMED = 3


def _query(material: Material) -> str:
    named = values_for(material.inputs, ("query", "question", "input"))
    others = {name: value for name, value in material.inputs.items() if name.lower() != "context"}
    return text_of(next(iter(named.values()))) if named else listed(others)


def _mean(answers: Sequence[bool]) -> float:
    return sum(answers) / (len(answers) or 1)


def _average_precision(answers: Sequence[bool]) -> float:
    at_hits = [hits / rank for rank, hits in enumerate(accumulate(answers), 1) if answers[rank - 1]]
    return sum(at_hits) / (len(at_hits) or 1)


def _by_items(
    task: str,
    lacking: str,
    threshold: float | None,
    shows: Sequence[str],
    reference: str = "",
    by_passage: Callable[[Sequence[bool]], float] | None = None,
) -> Rubric:
    """`lacking` describes the items that got a no. With `by_passage`, the items are the passages, which it scores."""
    least = share(threshold, _USUAL_THRESHOLD)

    def found(verdict: Verdict) -> Found:
        items = verdict["items"]
        named = ", ".join([quoted(text, 60) for text, yes in items if not yes][:_ITEMS_NAMED])
        reason = f"{lacking}: {named}" if named else verdict["reason"] if items else NOTHING_TO_CHECK
        return reaching(round((by_passage or _mean)([yes for _, yes in items]), 9), least, reason)

    def questions(material: Material, _: Render) -> list[Question] | Found:
        if "context" in shows and material.context is None:
            raise Unknown("there is no context: the target returned none, and the case has no var `context`")
        passages = [each for each in material.context or () if each.strip()]
        numbered = {f"passage-{number}": each for number, each in enumerate(passages, 1)}
        parts = {
            "query": {"query": _query(material)},
            "reference": {"reference": reference} if reference else {},
            "context": numbered if by_passage else {"context": "\n\n".join(passages)},
            "output": {"output": material.output},
        }
        if "output" in shows and not material.output.strip():
            return reaching(0, least, "the output is empty")
        if "output" not in shows and not passages:
            return reaching(0, least, "the context is empty")
        form = forms.checklist(len(passages) if by_passage else None)
        blocks = {name: text for part in shows for name, text in parts[part].items()}
        return [Question(messages_for(task, form, blocks), form, found)]

    return Rubric(questions)


def answer_relevance(threshold: float | None) -> Rubric:
    task = (
        "List the statements of the output. For each, say yes if it helps to answer the query, true or not. "
        "A statement that evades the query is a no."
    )
    return _by_items(task, "beside the point", threshold, ("query", "output"))


def context_faithfulness(threshold: float | None) -> Rubric:
    task = (
        "List the claims of the output. For each, say yes only if the context states or implies it; use no other "
        "knowledge. Declining to answer is a claim that the context lacks the answer."
    )
    return _by_items(task, "not supported by the context", threshold, ("query", "context", "output"))


def context_recall(value: Any, threshold: float | None) -> Rubric:
    task = "List the facts of the reference. For each, say yes only if the context states or implies it."
    reference = written_text(value, "a reference answer")
    return _by_items(task, "not in the context", threshold, ("reference", "context"), reference)


def context_relevance(threshold: float | None) -> Rubric:
    task = "List the statements of the context. For each, say yes if it helps to answer the query."
    return _by_items(task, "no help with the query", threshold, ("query", "context"))


def context_precision(value: Any, threshold: float | None) -> Rubric:
    task = "Give one item for each passage, in order. Say yes if it helps to answer the query, as any reference does."
    reference = "" if value is None else written_text(value, "a reference answer, or no value")
    shows = "query", "reference", "context"
    return _by_items(task, "no help with the query", threshold, shows, reference, _average_precision)
