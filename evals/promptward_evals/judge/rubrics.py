"""The judged assertions on an output. Each builder checks its settings, and returns what to ask."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from statistics import fmean
from typing import Any

from promptward.content.prompt import Message
from promptward.errors import InvalidField, did_you_mean
from promptward_evals.graders.expectation import Found, as_text
from promptward_evals.judge import forms
from promptward_evals.judge.forms import Form, Verdict
from promptward_evals.judge.material import Material, text_of
from promptward_evals.judge.questions import (
    Question,
    Render,
    Rubric,
    check_own_prompt,
    messages_for,
    own_messages,
    whole_sample,
)

_FACTUALITY = {
    "subset": "The output says part of what the reference says, and nothing against it",
    "superset": "The output says all that the reference says and more, and nothing against it",
    "agree": "The output and the reference say the same",
    "disagree": "The output contradicts the reference, or does not answer at all",
    "differButFactual": "They differ, but in nothing that matters to the facts",
}


def share(threshold: float | None, usual: float) -> float:
    if threshold is not None and not 0 <= threshold <= 1:
        raise InvalidField("should be a share from 0 to 1, like 0.8", ("threshold",))
    return usual if threshold is None else threshold


def written_text(value: Any, what: str) -> str:
    if value is None or not (text := text_of(value).strip()):
        raise InvalidField(f"needs {what}", ("value",))
    return text


def reaching(score: float, threshold: float, reason: str, passed: bool = True) -> Found:
    under = f"the score {score:.3g} is under {threshold:g}: " if score < threshold else ""
    return Found(passed and score >= threshold, score, under + reason)


def _one_question(
    built_in: Callable[[Material], tuple[list[Message], Form]],
    own: tuple[Sequence[Message] | None, Form, dict[str, str]],
    found: Callable[[Verdict], Found],
) -> Rubric:
    """`own` is a `rubricPrompt`, the form of its replies, and what it can show besides the vars and the output."""
    prompt, own_form, named = own
    if prompt:
        check_own_prompt(prompt)

    def questions(material: Material, render: Render) -> list[Question]:
        if prompt:
            return [Question(own_messages(prompt, material, render, **named), own_form, found)]
        return [Question(*built_in(material), found)]

    return Rubric(questions)


def llm_rubric(value: Any, threshold: float | None, prompt: Sequence[Message] | None) -> Rubric:
    rubric = "" if prompt and value is None else written_text(value, "a rubric")
    own_form = forms.own_scale(threshold is not None)
    form = own_form if (threshold or 0) > 1 else forms.PASS_AND_SCORE
    task = "Decide whether the output meets the rubric, and score how well. Judge by the rubric alone."

    def found(verdict: Verdict) -> Found:
        result = reaching(verdict["score"], threshold or 0, verdict["reason"], verdict["pass"])
        # A score on another scale must not outweigh the case's other assertions.
        on_another_scale = verdict["score"] > 1 or (threshold or 0) > 1
        return result._replace(score=None) if on_another_scale else result

    return _one_question(
        lambda material: (messages_for(task, form, whole_sample(material), f"Rubric:\n{rubric}"), form),
        (prompt, own_form, {"rubric": rubric}),
        found,
    )


def closed_qa(value: Any, prompt: Sequence[Message] | None) -> Rubric:
    criterion, form = written_text(value, "a criterion"), forms.YES_OR_NO
    task = "Decide whether the output meets the criterion."
    return _one_question(
        lambda material: (messages_for(task, form, whole_sample(material), f"Criterion:\n{criterion}"), form),
        (prompt, forms.ENDS_IN_Y_OR_N, {"criteria": criterion}),
        lambda verdict: Found(verdict["pass"], None, verdict["reason"]),
    )


def factuality(value: Any, prompt: Sequence[Message] | None, config: Mapping[str, Any] | None) -> Rubric:
    reference, form = written_text(value, "a reference answer"), forms.CATEGORY
    scores = {name: float(name != "disagree") for name in _FACTUALITY}
    for name, score in (config or {}).items():
        if name not in scores or type(score) not in (int, float) or not 0 <= score <= 1:
            advice = did_you_mean(name, scores) * (name not in scores)
            raise InvalidField(f"takes scores from 0 to 1 for {', '.join(scores)}.{advice}", ("config", name))
        scores[name] = score
    task = "Compare the facts in the output with those in the reference, which is true. Ignore style and wording."
    choices = "\n".join(
        f"{letter}: {text}." for letter, text in zip(forms.CATEGORIES, _FACTUALITY.values(), strict=True)
    )

    def found(verdict: Verdict) -> Found:
        name = list(_FACTUALITY)[forms.CATEGORIES.index(verdict["category"])]
        return Found(scores[name] > 0, scores[name], f"{_FACTUALITY[name].lower()}: {verdict['reason']}")

    def built_in(material: Material) -> tuple[list[Message], Form]:
        blocks = {"reference": reference} | whole_sample(material)
        return messages_for(task, form, blocks, f"Categories:\n{choices}"), form

    return _one_question(built_in, (prompt, forms.STARTS_WITH_A_CATEGORY, {"ideal": reference}), found)


def g_eval(value: Any, threshold: float | None) -> Rubric:
    criteria = [written_text(each, "criteria") for each in (value if isinstance(value, list) and value else [value])]
    least, form = share(threshold, 0.7), forms.rating(0, 10)
    task = "Write three or four steps that would check the criterion, follow them, and rate the output from 0 to 10."

    def found(verdict: Verdict) -> Found:
        return Found(verdict["score"] / 10 >= least, verdict["score"] / 10, verdict["reason"])

    def questions(material: Material, _: Render) -> list[Question]:
        blocks = whole_sample(material)
        return [Question(messages_for(task, form, blocks, f"Criterion:\n{each}"), form, found) for each in criteria]

    def combine(results: Sequence[Found]) -> Found:
        lowest = min(results, key=lambda each: each.score or 0)
        return reaching(round(fmean(each.score or 0 for each in results), 9), least, lowest.reason)

    return Rubric(questions, combine)


def scale(value: Any, threshold: float | None) -> Rubric:
    """Each criterion is asked apart, so that one impression does not colour the others."""
    criteria, least, form = _criteria(value), 4 if threshold is None else threshold, forms.rating(1, 5)
    if not 1 <= least <= 5:
        raise InvalidField("should be a point on the scale, from 1 to 5", ("threshold",))
    task = "Rate the output on one criterion alone. Unless it says otherwise, 1 is very poor, 3 fair and 5 excellent."

    def found(verdict: Verdict) -> Found:
        return Found(verdict["score"] >= least, verdict["score"], verdict["reason"])

    def questions(material: Material, _: Render) -> list[Question]:
        standards = (f"Criterion: {name}\n{about}".strip() for name, about in criteria.items())
        return [Question(messages_for(task, form, whole_sample(material), each), form, found) for each in standards]

    def combine(results: Sequence[Found]) -> Found:
        named = dict(zip(criteria, results, strict=True))
        shown = {name: each for name, each in named.items() if not each.passed} or named
        reason = "; ".join(f"{name} is {each.score:g} of 5: {each.reason}" for name, each in shown.items())
        ratings = {name: each.score or 1 for name, each in named.items()}
        return Found(all(each.passed for each in results), (fmean(ratings.values()) - 1) / 4, reason, ratings)

    return Rubric(questions, combine)


def _criteria(value: Any) -> dict[str, str]:
    """A name may have a description, or one for each of some points of the scale."""
    names = [value] if isinstance(value, str) else value
    if isinstance(names, list) and all(isinstance(name, str) for name in names):
        value = dict.fromkeys(names, "")
    if not isinstance(value, dict) or not value or not all(str(name).strip() for name in value):
        raise InvalidField("needs named criteria, like {clarity: Is it easy to follow?}", ("value",))
    criteria = {}
    for name, about in value.items():
        if isinstance(about, dict) and not set(map(str, about)) <= set("12345"):
            raise InvalidField("describes points from 1 to 5, like {1: Rude, 5: Warm}", ("value", name))
        points = (f"{point}: {text}" for point, text in about.items()) if isinstance(about, dict) else None
        criteria[str(name)] = "\n".join(points) if points else text_of(about or "")
    return criteria


def _similar(measure: str, value: Any, threshold: float | None) -> Rubric:
    texts = value if isinstance(value, list) and value else [value]
    references = [written_text(as_text(each), "text to compare with") for each in texts]
    limit = share(threshold, 0.75) if measure == "cosine" else 0.75 if threshold is None else threshold

    def found(verdict: Verdict) -> Found:
        if measure == "euclidean":
            distance = min(verdict[measure])
            return Found(
                distance <= limit, 1 / (1 + distance), f"the distance is {distance:.3g}; {limit:g} is the most"
            )
        best = max(verdict[measure])
        return Found(best >= limit, min(max(best, 0), 1), f"the similarity is {best:.3g}; {limit:g} is the least")

    def questions(material: Material, _: Render) -> list[Question] | Found:
        if not material.output.strip():
            return Found(False, 0, "the output is empty")
        return [Question([{"role": "user", "content": each} for each in (material.output, *references)], None, found)]

    return Rubric(questions)


cosine, dot, euclidean = (partial(_similar, measure) for measure in ("cosine", "dot", "euclidean"))
