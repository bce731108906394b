"""Turns what graders give into verdicts and scores."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from promptward.results.samples import Check
from promptward_evals.graders.assertions import Assertion
from promptward_evals.graders.expectation import Found, quoted
from promptward_evals.scripts.script import PYTHON, Script, ScriptRaised


def returned_by_script(value: Any, script: Script, threshold: float | None) -> Found:
    reason = f"{script if script.code is None else quoted(script.code.strip(), 60)} returned {quoted(value)}"
    if isinstance(value, str) and script.language == PYTHON:
        with suppress(ValueError, RecursionError):
            value = json.loads(value.lower() if value.strip().lower() in ("true", "false") else value)
    if isinstance(value, bool):
        return Found(value, None, reason)
    if _is_score(value):
        return Found(value > 0 if threshold is None else value >= threshold, float(value), reason)
    if isinstance(value, dict) and isinstance(passed := value.get("pass", value.get("pass_")), bool):
        score = value.get("score", float(passed))
        if _is_score(score):
            named = value.get("namedScores") or value.get("named_scores")
            pairs = named.items() if type(named) is dict else ()
            metrics = {name: float(each) for name, each in pairs if _is_score(each) or type(each) is bool} or None
            # As in promptfoo, JavaScript's own verdict is final.
            passed = passed and (threshold is None or script.language != PYTHON or score >= threshold)
            return Found(passed, value.get("score"), str(value.get("reason") or reason), metrics)
    raise ScriptRaised(f"returned {quoted(value)}, not a boolean, a score or a mapping with `pass`")


def _is_score(value: Any) -> bool:
    return type(value) in (int, float) and -1e200 < value < 1e200


def combined(assertions: Sequence[Assertion], checks: Sequence[Check], threshold: float | None) -> Found:
    """The weighted mean score. With a threshold it alone decides; without, every assertion must pass."""
    total, weights, failed = 0.0, 0.0, None
    for assertion, check in zip(assertions, checks, strict=True):
        weight = assertion.written.get("weight", 1)
        total, weights = total + weight * check.score, weights + weight
        failed = failed or (None if check.passed else check)
    score = round(total / (weights or 1), 12) if checks else 1.0
    score = score if math.isfinite(score) else 0.0
    if threshold is not None:
        return Found(score >= threshold, score, f"the score {score:g} is under {threshold:g}" * (score < threshold))
    return Found(failed is None, score, f"{failed.assertion}: {failed.reason}" if failed else "")


def metrics_of(assertions: Sequence[Assertion], checks: Sequence[Check]) -> dict[str, float] | None:
    """Each named metric is the weighted mean of the scores that count towards it."""
    scores: dict[str, list[tuple[float, float]]] = {}
    for name, score, weight in _named_scores(assertions, checks, 1):
        scores.setdefault(name, []).append((score, weight))
    means = {name: sum(s * w for s, w in pairs) / (sum(w for _, w in pairs) or 1) for name, pairs in scores.items()}
    return means or None


def _named_scores(
    assertions: Sequence[Assertion], checks: Sequence[Check], outer: float
) -> Iterator[tuple[str, float, float]]:
    for assertion, check in zip(assertions, checks, strict=False):
        metric, weight = assertion.written.get("metric"), outer * (assertion.written.get("weight") or 1)
        if metric:
            yield metric, check.score, weight
        if check.metrics:
            yield from ((name, score, weight) for name, score in check.metrics.items() if name != metric)
        if check.members:
            yield from (each for each in _named_scores(assertion.members, check.members, weight) if each[0] != metric)
